"""A data-parallel stage in processes of its own: one for each rank, which all run the stage."""

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trustai.errors import InputError, WorkError
from trustai.models import rank
from trustai.models.group import Group
from trustai.models.placement import Placement
from trustai.models.rank_set import RESTARTS, RankSet
from trustai.models.supervisor import Failure, Order
from trustai.planning.graph import Stages
from trustai.stages.context import Context
from trustai.stages.inputs import Inputs
from trustai.store.files import read_json
from trustai.store.manifest import Manifest
from trustai.store.store import Store
lazy from trustai.models.ranks import Ranks

log = logging.getLogger(__name__)


def run_on_ranks(
    store: Store, manifest: Path, key: str, placement: Placement, stopped: Callable[[], bool]
) -> dict[str, str]:
    """Returns the stage's tables. Ranks that are lost start again, and go on from the stage's checkpoints."""
    work = {"store": str(store.root), "manifest": str(manifest), "key": key}
    for restart in range(RESTARTS + 1):
        ranks = RankSet(__name__, work, placement, stopped)
        if not isinstance(outcome := ranks.call([]), Failure):
            ranks.close()
            return dict(outcome)
        if stopped():
            raise CancelledError
        log.debug("%s", outcome.trace)
        if outcome.kind not in ("killed", "cut off") or restart == RESTARTS:
            break
        log.warning("%s Starting the ranks again.", outcome.message)
    advice = " Lower the batch size, or raise resources.gpus." * (outcome.kind == "memory")
    raise (InputError if outcome.kind == "input" else WorkError)(outcome.message + advice)


@dataclass
class _Finished:
    tables: dict[str, str]

    def step(self, _: Any) -> Any:
        return self.tables

    def close(self) -> None:
        pass


def _run(order: Order, number: int) -> _Finished | None:
    store, key, placement = Store(order.work["store"]), order.work["key"], Placement(**order.placement)
    manifest, group = Manifest.from_json(read_json(order.work["manifest"])), Group()
    if placement.ranks > 1 or placement.sharding:
        group = Ranks(placement, order.address, number)
    stages = Stages(manifest)
    inputs = Inputs(
        store, stages.keys_by_id, store.results({own: manifest.stages[own] for own in manifest.with_inputs([key])})
    )
    digests = {source: inputs.results[source].digest for source in manifest.stages[key].inputs}
    stages[key].run(ctx := Context(stages[key], store.stage(key), inputs, digests, group=group, placement=placement))
    tables = {name: file for own in group.gather(ctx.tables) for name, file in own.items()}
    return _Finished(tables) if number == 0 else None


if __name__ == "__main__":
    rank.main(_run)

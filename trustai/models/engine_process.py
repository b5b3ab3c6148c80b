"""An engine in child processes, stepped through rank 0's pipes, and started again when a rank is lost."""

import logging
from collections.abc import Iterable, Sequence
from typing import Protocol

from trustai.errors import RowError, WorkError
from trustai.models.placement import Placement
from trustai.models.rank_set import RESTARTS, RankSet
from trustai.models.requests import Answer, Request
from trustai.models.supervisor import Failure
from trustai.spec import Model

log = logging.getLogger(__name__)

HALVINGS = 4
"""Times that a sharded model starts again with less at once. An engine in one process shrinks by itself."""

Outcomes = Sequence[tuple[int, Answer | RowError]]


class Stepping(Protocol):
    def step(self, requests: Iterable[tuple[int, Request]]) -> Outcomes: ...

    def close(self) -> None: ...


class EngineProcess:
    def __init__(self, spec: Model, placement: Placement) -> None:
        self._spec, self._placement = spec, placement
        self._unanswered: dict[int, Request] = {}
        self._ranks: RankSet | None = None
        self._losses = self._halvings = 0

    def step(self, requests: Iterable[tuple[int, Request]]) -> Outcomes:
        self._unanswered.update(arrivals := list(requests))
        while True:
            if self._ranks is None:
                work = {"model": self._spec.model_dump(mode="json"), "halvings": self._halvings}
                self._ranks, arrivals = (
                    RankSet("trustai.models.rank", work, self._placement),
                    [*self._unanswered.items()],
                )
            if not isinstance(outcomes := self._ranks.call(arrivals), Failure):
                break
            self._ranks = None
            self._recover(outcomes)
        for ticket, _ in outcomes:
            del self._unanswered[ticket]
            self._losses = 0
        return list(outcomes)

    def close(self) -> None:
        if self._ranks:
            self._ranks.close()

    def _recover(self, failure: Failure) -> None:
        """Requests are seeded, so those that were under way get the same answers from new ranks."""
        log.debug("%s", failure.trace or failure.message)
        if failure.kind == "memory":
            if self._halvings == HALVINGS or not self._placement.sharding:
                raise WorkError(f"Out of GPU memory. Raise resources.gpus. {failure.message}")
            self._halvings += 1
            log.warning("Out of GPU memory. Starting the ranks again with half the batch and the cache.")
        elif failure.kind in ("input", "error") or self._losses == RESTARTS:
            raise WorkError(failure.message)
        else:
            self._losses += 1
            log.warning("%s Starting the model again.", failure.message)

"""An engine in child processes, stepped through rank 0's pipes, and started again when a rank is lost."""

import contextlib
import logging
import pickle
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

from trustai.errors import RowError, WorkError
from trustai.models.placement import Placement
from trustai.models.requests import Answer, Request
from trustai.models.supervisor import POLL, Failure, Order, Supervisor
from trustai.spec import Model

log = logging.getLogger(__name__)

RESTARTS = 2
"""Times in a row, with no answer between, that lost ranks are started again."""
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
        self._ranks: _Ranks | None = None
        self._losses = self._halvings = 0

    def step(self, requests: Iterable[tuple[int, Request]]) -> Outcomes:
        self._unanswered.update(arrivals := list(requests))
        while True:
            if self._ranks is None:
                self._ranks, arrivals = _Ranks(self._spec, self._placement, self._halvings), [*self._unanswered.items()]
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
        elif failure.kind == "error" or self._losses == RESTARTS:
            raise WorkError(failure.message)
        else:
            self._losses += 1
            log.warning("%s Starting the model again.", failure.message)


class _Ranks:
    """One life of a copy's ranks. A watcher ends them all when one fails, since the others would wait for it."""

    def __init__(self, spec: Model, placement: Placement, halvings: int) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="trustai-ranks-", dir=placement.post))
        address = meeting_address() if placement.nodes > 1 else f"file://{self._folder}/meet"
        order = Order(spec.model_dump(mode="json"), vars(placement), address, str(self._folder), halvings)
        self._supervisor, self._nodes = Supervisor(order, node=0), placement.nodes
        order.post()
        self._watcher = threading.Thread(target=self._watch, name="ranks", daemon=True)
        self._watcher.start()

    def call(self, requests: list[tuple[int, Request]] | None) -> Any:
        """Rank 0's reply, or the failure that ended the ranks."""
        leader = self._supervisor.children[0]
        assert leader.stdin and leader.stdout
        try:
            pickle.dump(requests, leader.stdin)
            leader.stdin.flush()
            reply, notes = pickle.load(leader.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            return self._end() or Failure("killed", "The model's process ended.")
        for level, text in notes:
            log.log(level, "%s", text)
        return reply

    def close(self) -> None:
        if not isinstance(self.call(None), Failure):
            self._end()

    def _watch(self) -> None:
        while self._supervisor.running():
            time.sleep(POLL)

    def _end(self) -> Failure | None:
        self._watcher.join()
        if (failure := Failure.read(self._folder)) and failure.kind == "cut off" and self._nodes > 1:
            time.sleep(10 * POLL)  # the cause is on another node, and its note may be on the way
            failure = Failure.read(self._folder)
        for pipe in (self._supervisor.children[0].stdin, self._supervisor.children[0].stdout):
            with contextlib.suppress(BrokenPipeError):
                assert pipe
                pipe.close()
        shutil.rmtree(self._folder, ignore_errors=True)
        return failure


def meeting_address() -> str:
    """A free port of this node, at which ranks on other nodes can meet its own."""
    with socket.socket() as probe:
        probe.bind(("", 0))
        return f"tcp://{socket.gethostname()}:{probe.getsockname()[1]}"

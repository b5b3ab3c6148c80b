"""The ranks of one piece of work, as their parent sees them."""

import contextlib
import logging
import pickle
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trustai.models.placement import Placement
from trustai.models.supervisor import POLL, Failure, Order, Supervisor

log = logging.getLogger(__name__)

RESTARTS = 2
"""Times in a row that lost ranks are started again."""


class RankSet:
    """One life of some ranks. A watcher ends them all when one fails, since the others would wait for it."""

    def __init__(
        self, module: str, work: dict[str, Any], placement: Placement, stopped: Callable[[], bool] = lambda: False
    ) -> None:
        self._stopped = stopped
        self._folder = Path(tempfile.mkdtemp(prefix="trustai-ranks-", dir=placement.post))
        address = meeting_address() if placement.nodes > 1 else f"file://{self._folder}/meet"
        order = Order(module, work, vars(placement), address, str(self._folder))
        self._supervisor, self._nodes = Supervisor(order, node=0), placement.nodes
        order.post()
        self._watcher = threading.Thread(target=self._watch, name="ranks", daemon=True)
        self._watcher.start()

    def call(self, requests: list[Any] | None) -> Any:
        """Rank 0's reply, or the failure that ended the ranks."""
        leader = self._supervisor.children[0]
        assert leader.stdin and leader.stdout
        try:
            pickle.dump(requests, leader.stdin)
            leader.stdin.flush()
            reply, notes = pickle.load(leader.stdout)
        except BrokenPipeError, EOFError, pickle.UnpicklingError:
            return self._end() or Failure("killed", "The model's process ended.")
        for level, text in notes:
            log.log(level, "%s", text)
        return reply

    def close(self) -> None:
        if not isinstance(self.call(None), Failure):
            self._end()

    def _watch(self) -> None:
        while self._supervisor.running():
            if self._stopped():
                Failure("error", "It was stopped.").write(self._folder, 0)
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

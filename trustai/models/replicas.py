"""Spreads requests over the copies of a model, and drives each copy's engine without blocking the event loop."""

import asyncio
import gc
import itertools
import logging
import queue
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from trustai.errors import EngineError, WorkError, describe
from trustai.models.engine_process import EngineProcess, Stepping
from trustai.models.placement import Placement
from trustai.models.requests import Answer, Request
from trustai.spec import Model
lazy from trustai.models.loading import load_engine

log = logging.getLogger(__name__)


def open_engine(spec: Model, placement: Placement) -> Stepping:
    """Copies on GPUs get processes of their own, which see only their GPUs, and free them when they end."""
    if placement != Placement():
        return EngineProcess(spec, placement)
    return load_engine(spec, gpus=0)


class Replica:
    """A thread that loads an engine at the first request, and steps it for as long as it has work."""

    def __init__(self, load: Callable[[], Stepping]) -> None:
        self.pending: dict[int, asyncio.Future[Answer]] = {}
        self._load = load
        self._inbox: queue.SimpleQueue[tuple[int, Request] | None] = queue.SimpleQueue()
        self._tickets = itertools.count()
        self._failure: BaseException | None = None
        self._thread = threading.Thread(target=self._serve, name="engine", daemon=True)

    def submit(self, request: Request) -> asyncio.Future[Answer]:
        self._loop = asyncio.get_running_loop()
        ticket, future = next(self._tickets), self._loop.create_future()
        future.add_done_callback(lambda done: done.cancelled() or done.exception())  # its row may be cancelled
        self.pending[ticket] = future
        if self._failure:
            self._settle([(ticket, self._failure)])
        else:
            self._inbox.put((ticket, request))
            if self._thread.ident is None:
                self._thread.start()
        return future

    async def close(self) -> None:
        """Wait for the engine's memory to be freed, unless it was interrupted: then it may be in a long download."""
        self._inbox.put(None)
        while self._thread.is_alive() and not self.pending:
            await asyncio.sleep(0.005)

    def _serve(self) -> None:
        try:
            with closing(self._load()) as engine:
                self._drive(engine)
            del engine
            gc.collect()
        except Exception as error:
            log.debug("The engine failed", exc_info=True)
            # A failure of the engine is one of every stage that uses it, never of a row.
            failure = EngineError(
                str(error) if isinstance(error, WorkError) else f"The model failed. {describe(error)}"
            )
            self._send(self._fail, failure)

    def _drive(self, engine: Stepping) -> None:
        unanswered = 0
        while True:
            arrivals = [] if unanswered else [self._inbox.get()]
            arrivals += [self._inbox.get() for _ in range(self._inbox.qsize())]
            if None in arrivals:
                return
            outcomes = engine.step(filter(None, arrivals))
            unanswered += len(arrivals) - len(outcomes)
            if outcomes:
                self._send(self._settle, outcomes)

    def _send(self, callback: Callable[[Any], None], value: Any) -> None:
        with suppress(RuntimeError):  # the launch was interrupted, and its loop is closed
            self._loop.call_soon_threadsafe(callback, value)

    def _settle(self, outcomes: list[tuple[int, Answer | BaseException]]) -> None:
        for ticket, outcome in outcomes:
            future = self.pending.pop(ticket)
            if isinstance(outcome, BaseException):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)

    def _fail(self, failure: BaseException) -> None:
        self._failure = failure
        self._settle([(ticket, failure) for ticket in self.pending])


class Replicas:
    """A backend with one copy of the model for each placement. An image always goes to the copy that has it."""

    def __init__(self, spec: Model, placements: list[Placement]) -> None:
        def loader(placement: Placement) -> Callable[[], Stepping]:
            return lambda: open_engine(spec, placement)

        self.capacity = len(placements) * spec.batching.limits(on_gpu=bool(placements[0].gpus))[0]
        self._replicas = [Replica(loader(placement)) for placement in placements]
        self._homes: dict[tuple[Path, ...], Replica] = {}

    def submit(self, request: Request) -> asyncio.Future[Answer]:
        replica = min(self._replicas, key=lambda replica: len(replica.pending))
        if images := request.prompt.images:
            replica = self._homes.setdefault(images, replica)
        return replica.submit(request)

    async def close(self) -> None:
        await asyncio.gather(*(replica.close() for replica in self._replicas))

"""Runs one job: its stages in threads, and all their rows on one event loop, so that their requests batch together."""

import asyncio
import contextlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from trustai.errors import TrustaiError, WorkError, describe
from trustai.models.checkpoints import cached_bytes
from trustai.models.language_model import LanguageModel
from trustai.models.replicas import Replicas
from trustai.planning.graph import model_key, restore_stages
from trustai.planning.jobs import Job
from trustai.run.display import Display
from trustai.spec import Model
from trustai.stages import Stage
from trustai.stages.context import Context
from trustai.store.manifest import Manifest
from trustai.store.stage_folder import Result, StageFolder
from trustai.store.store import Store

if TYPE_CHECKING:
    from trustai.models.server import Server

log = logging.getLogger(__name__)

T = TypeVar("T")

ACTIVE_STAGES = 32
POLL = 0.2


@contextlib.contextmanager
def _loop_in_thread() -> Iterator[asyncio.AbstractEventLoop]:
    """Leaves the main thread free for Ctrl-C, and works where it has a loop of its own, as in a notebook."""
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        thread = threading.Thread(target=loop.run_forever, name="rows", daemon=True)
        thread.start()
        try:
            yield loop
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


class Worker:
    def __init__(self, store: Store, manifest: Manifest, results: dict[str, Result], display: Display) -> None:
        """`results` holds those of the stages that are settled, and gains each that finishes."""
        self.store, self.results = store, results
        self.failures: dict[str, str] = {}
        self._run, self._entries, self._display = manifest.id, manifest.stages, display
        self._stages = restore_stages(manifest.stages)
        self._keys = {id(stage): key for key, stage in self._stages.items()}
        self._models: dict[str, LanguageModel] = {}
        self._servers: dict[tuple[str, str], Server] = {}
        self._usage: dict[tuple[str, str], Counter[str]] = {}
        """What each server has been asked for, over all jobs, since its cap is for the launch."""
        self._placements: list[tuple[str, ...]] = []
        self._stopping = threading.Event()

    def run(self, job: Job, cancelled: Callable[[], bool]) -> None:
        """Run every stage of the job whose inputs succeed. However it ends, finished rows are committed first."""
        self._placements, self._cached = job.placements, sum(map(cached_bytes, job.models))
        with _loop_in_thread() as self._loop, ThreadPoolExecutor(ACTIVE_STAGES, "stage") as pool:
            try:
                self._schedule(job, pool, cancelled)
            except BaseException:
                self._stopping.set()
                raise
            finally:
                asyncio.run_coroutine_threadsafe(self._wind_down(), self._loop).result()

    def model(self, spec: Model) -> LanguageModel:
        key = model_key(spec)
        if spec.is_remote:
            from trustai.models.server import Served, Server

            address = spec.api.url, spec.name
            server = self._servers.setdefault(address, Server(spec, self._usage.setdefault(address, Counter())))
            return self._models.setdefault(key, LanguageModel(Served(server, spec)))
        return self._models.setdefault(key, LanguageModel(Replicas(spec, self._placements)))

    def read(self, stage: Stage, table: str) -> pl.DataFrame:
        key = self._keys[id(stage)]
        return self.store.stage(key).read_table(self.results[key].tables[table])

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        async def unless_stopping() -> T:
            if self._stopping.is_set():
                work.close()
                raise asyncio.CancelledError
            return await work

        return asyncio.run_coroutine_threadsafe(unless_stopping(), self._loop).result()

    def _schedule(self, job: Job, pool: ThreadPoolExecutor, cancelled: Callable[[], bool]) -> None:
        members = set(job.stages)
        order = TopologicalSorter({key: members.intersection(self._entries[key].inputs) for key in job.stages})
        order.prepare()
        ready: list[str] = []
        active: dict[Future[None], str] = {}
        while order.is_active():
            ready[:0] = reversed(order.get_ready())
            while ready and len(active) < ACTIVE_STAGES:
                key = ready.pop()
                active[pool.submit(self._attempt, key)] = key
            for future in wait(active, POLL, FIRST_COMPLETED).done:
                future.result()
                order.done(active.pop(future))
            self._display.tick(self._activity(job))
            if cancelled():
                raise WorkError("The run was cancelled. Finished rows are kept; `trustai resume` goes on from here.")

    def _activity(self, job: Job) -> str:
        """Rows that batch together finish together, so the count of calls is what shows that work goes on."""
        if answered := sum(model.answered for model in [*self._models.values()]):
            return f"{answered:,} model calls answered"
        if downloaded := sum(map(cached_bytes, job.models)) - self._cached:
            return f"starting, {downloaded / 1e9:.2f} GB downloaded"
        return "starting"

    async def _wind_down(self) -> None:
        running = asyncio.all_tasks() - {asyncio.current_task()}
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        self._servers.clear()
        while self._models:
            await self._models.popitem()[1].backend.close()

    def _attempt(self, key: str) -> None:
        entry, folder = self._entries[key], self.store.stage(key)
        if not all(source in self.results for source in entry.inputs):
            return  # blocked by a failure, which has been reported
        lease = folder.lease()
        try:
            if not lease.acquire():
                log.warning("Waiting for another launch, which is computing %s.", entry.title)
                while not lease.acquire():
                    if self._stopping.wait(POLL):
                        return
            self.results[key] = self._compute(key, folder)
        except CancelledError:
            log.info("Stopped %s", entry.title)
        except Exception as error:
            self.failures[key] = describe(error)
            log.info("Failed %s: %s", entry.title, describe(error), exc_info=not isinstance(error, TrustaiError))
            with contextlib.suppress(WorkError):  # the disk may be full
                folder.set_failure(self._run, describe(error))
        finally:
            lease.release()
            self._display.end(key, entry.title, finished=key in self.results)

    def _compute(self, key: str, folder: StageFolder) -> Result:
        entry, stage = self._entries[key], self._stages[key]
        inputs = {source: self.results[source].digest for source in entry.inputs}
        folder.set_failure(self._run, None)
        # Another launch may have finished it, or a retry upstream may have changed nothing.
        if (result := folder.result()) and result.inputs == inputs and not result.failed:
            return result
        log.info("Started %s (%s)", entry.title, key)
        began = time.monotonic()
        ctx = Context(stage, folder, self, entry.error_budget, lambda rows: self._display.rows(key, entry.title, rows))
        stage.run(ctx)
        folder.finish(result := Result(ctx.tables, inputs, ctx.failed))
        log.info("Finished %s in %.1f s", entry.title, time.monotonic() - began)
        return result

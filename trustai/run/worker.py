"""Runs one job: its stages in threads, and all their rows on one event loop, so that their requests batch together."""

import asyncio
import contextlib
import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from functools import partial
from graphlib import TopologicalSorter
from queue import SimpleQueue
from typing import Any

from trustai.errors import EngineError, InputError, TrustaiError, WorkError, describe
from trustai.models.checkpoints import cached_bytes
from trustai.models.collector import rare_collection
from trustai.models.language_model import LanguageModel
from trustai.models.placement import Placement
from trustai.models.replicas import Replicas
from trustai.planning.blocks import model_key
from trustai.planning.graph import Stages
from trustai.planning.jobs import Job
from trustai.run.display import Display
from trustai.run.stage_ranks import run_on_ranks
from trustai.spec import Model
from trustai.stages.context import Context, RowWork
from trustai.stages.inputs import Inputs
from trustai.stages.sharing import Helped, Shard, Share
from trustai.store.manifest import Manifest
from trustai.store.stage_folder import Failure, Offer, Result, StageFolder
from trustai.store.store import Store
lazy from trustai.models.server import Served, Server

log = logging.getLogger(__name__)


ACTIVE_STAGES = 32
POLL = 0.2
LOOK_AGAIN = 1.0
"""Seconds between looks at a stage that another process has."""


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


class StoppedError(WorkError):
    """The worker was told to stop."""


class Worker:
    def __init__(
        self, store: Store, manifest: Manifest, launch: str, display: Display, shard: Shard | None = None
    ) -> None:
        self.store = store
        self.results: dict[str, Result] = {}
        self.failures: dict[str, str] = {}
        self.only_wrong_input = True
        """Whether every failure was one of the user's data or settings."""
        self.usage: dict[str, Counter[str]] = {}
        """What each server has been asked for, over all jobs, since its cap is for the launch."""
        self._manifest, self._launch, self._display, self._shard = manifest, launch, display, shard or Shard()
        self._run, self._entries, self._stages = manifest.id, manifest.stages, Stages(manifest)
        run = store.run(manifest.id)
        frozen = run.path / "launches" / launch / run.manifest_path.name
        self._manifest_path = frozen if frozen.exists() else run.manifest_path
        self._models: dict[str, LanguageModel] = {}
        self._servers: dict[str, Server] = {}
        self._placements: list[Placement] = []
        self._helped: dict[str, Offer | None] = {}
        self._stopping = threading.Event()

    def run(self, job: Job, placements: list[Placement], stop: Callable[[], bool]) -> None:
        """Run every stage of the job whose inputs succeed. However it ends, finished rows are committed first."""
        members = set(job.stages)
        inputs = {key: self._entries[key] for key in self._manifest.with_inputs(job.stages)}
        self.results = {key: result for key, result in self.store.results(inputs).items() if key not in members}
        self._placements, self._cached = placements, sum(map(cached_bytes, job.models))
        self._free: SimpleQueue[Placement] = SimpleQueue()
        for placement in placements:
            self._free.put(placement)
        with rare_collection(), _loop_in_thread() as self._loop, ThreadPoolExecutor(ACTIVE_STAGES, "stage") as pool:
            try:
                self._schedule(job, pool, stop)
            except BaseException:
                self._stopping.set()
                raise
            finally:
                asyncio.run_coroutine_threadsafe(self._wind_down(), self._loop).result()

    def model(self, spec: Model) -> LanguageModel:
        key = model_key(spec)
        if spec.is_remote:
            address = f"{spec.name} at {spec.api.url}"
            server = self._servers.setdefault(address, Server(spec, self.usage.setdefault(address, Counter())))
            return self._models.setdefault(key, LanguageModel(Served(server, spec)))
        return self._models.setdefault(key, LanguageModel(Replicas(spec, self._placements)))

    def wait[T](self, work: Coroutine[Any, Any, T]) -> T:
        async def unless_stopping() -> T:
            if self._stopping.is_set():
                work.close()
                raise asyncio.CancelledError
            return await work

        return asyncio.run_coroutine_threadsafe(unless_stopping(), self._loop).result()

    def _schedule(self, job: Job, pool: ThreadPoolExecutor, stop: Callable[[], bool]) -> None:
        members = set(job.stages)
        order = TopologicalSorter({key: members.intersection(self._entries[key].inputs) for key in job.stages})
        order.prepare()
        ready: deque[str] = deque()
        elsewhere: deque[tuple[float, str]] = deque()
        active: dict[Future[bool], str] = {}
        while order.is_active():
            ready.extend(order.get_ready())
            while elsewhere and elsewhere[0][0] < time.monotonic():
                ready.appendleft(elsewhere.popleft()[1])
            while ready and len(active) < ACTIVE_STAGES:
                key = ready.popleft()
                active[pool.submit(self._attempt, key)] = key
            if not active:
                time.sleep(POLL)
            for future in wait(active, POLL, FIRST_COMPLETED).done:
                if future.result():
                    order.done(active.pop(future))
                else:
                    elsewhere.append((time.monotonic() + LOOK_AGAIN, active.pop(future)))
            self._display.tick(self._activity(job))
            if stop():
                raise StoppedError("The run was cancelled. Finished rows are kept; `trustai resume` goes on from here.")

    def _activity(self, job: Job) -> str:
        """Rows that batch together finish together, so the count of calls is what shows that work goes on."""
        if answered := sum(model.answered for model in [*self._models.values()]):
            return f"{answered:,} model calls answered"
        if downloaded := sum(map(cached_bytes, job.models)) - self._cached:
            return f"starting, {downloaded / 1e9:.2f} GB downloaded"
        return "starting" if self._models else "computing"

    async def _wind_down(self) -> None:
        running = asyncio.all_tasks() - {asyncio.current_task()}
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        self._servers.clear()
        while self._models:
            await self._models.popitem()[1].backend.close()

    def _attempt(self, key: str) -> bool:
        """Whether this worker is through with the stage. It is not while another process has it."""
        entry, folder = self._entries[key], self.store.stage(key)
        if not all(source in self.results for source in entry.inputs):
            return True  # blocked by a failure, which has been reported
        inputs, lease = {source: self.results[source].digest for source in entry.inputs}, folder.lease()
        held = False
        try:
            if not self._adopt(key, folder, inputs):
                if not (held := lease.acquire()):
                    self._help(key, folder)
                    return False
                if not self._adopt(key, folder, inputs):  # its last holder may have finished only now
                    self.results[key] = self._compute(key, folder, inputs)
        except CancelledError:
            log.info("Stopped %s", entry.title)
        except Exception as error:
            if isinstance(error, EngineError) and self._shard.count > 1:
                raise  # it may be this node's fault, so this task ends and leaves the stage to the others
            self.failures[key] = describe(error)
            self.only_wrong_input &= isinstance(error, InputError)
            log.info("Failed %s: %s", entry.title, describe(error), exc_info=not isinstance(error, TrustaiError))
            if held:
                with contextlib.suppress(WorkError):  # the disk may be full
                    folder.set_failure(self._run, Failure(describe(error), self._launch))
        finally:
            lease.release()
        self._display.end(key, entry.title, finished=key in self.results, by_rows=not entry.parallel)
        return True

    def _adopt(self, key: str, folder: StageFolder, inputs: dict[str, str]) -> bool:
        """Take what another process has come to. Failures are retried by another launch, never by the same one."""
        result, failure = folder.result(), folder.failure(self._run)
        if result and result.inputs == inputs and (not result.failed or result.launch == self._launch):
            self.results[key] = result
        elif failure and failure.launch == self._launch:
            self.failures[key] = failure.cause
        return key in self.results or key in self.failures

    def _compute(self, key: str, folder: StageFolder, inputs: dict[str, str]) -> Result:
        title, began = self._entries[key].title, time.monotonic()
        folder.set_failure(self._run, None)
        log.info("Started %s (%s)", title, key)
        if self._entries[key].parallel:
            result = Result(self._run_parallel(key), inputs, 0, 0, self._launch)
        else:
            self._stages[key].run(ctx := self._context(key, Share(folder, self._shard)))
            result = Result(ctx.tables, inputs, ctx.failed, ctx.rows, self._launch)
        folder.finish(result)
        log.info("Finished %s in %.1f s", title, time.monotonic() - began)
        return result

    def _help(self, key: str, folder: StageFolder) -> None:
        """Compute those of a stage's rows that its holder offers and that nobody has claimed."""
        title, offer = self._entries[key].title, folder.offer()
        if key not in self._helped and self._shard.count == 1:
            log.warning("Waiting for another launch, which is computing %s.", title)
        earlier, self._helped[key] = self._helped.get(key), offer
        if offer and offer != earlier:
            try:
                self._stages[key].run(self._context(key, Share(folder, self._shard, helping=offer)))
            except Helped:
                log.info("Helped with %s", title)
            except CancelledError, EngineError:
                raise
            except Exception as error:  # the holder computes the rest, and says so if it fails too
                log.warning("Stopped helping with %s: %s", title, describe(error))

    def _run_parallel(self, key: str) -> dict[str, str]:
        """It has one copy's GPUs, or this machine's cores, to itself."""
        placement = self._free.get()
        try:
            if self._stopping.is_set():
                raise CancelledError
            if placement != Placement():
                return run_on_ranks(self.store, self._manifest_path, key, placement, self._stopping.is_set)
            (ctx := self._context(key, None)).progress(0, 1)  # so that its time counts from here
            self._stages[key].run(ctx)
            return ctx.tables
        finally:
            self._free.put(placement)

    def _context(self, key: str, share: Share | None) -> Context:
        entry, inputs = self._entries[key], Inputs(self.store, self._stages.keys_by_id, self.results)
        digests = {source: self.results[source].digest for source in entry.inputs}
        show, rows = (
            partial(self._display.rows, key, entry.title),
            RowWork(self, share, entry.error_budget) if share else None,
        )
        return Context(self._stages[key], self.store.stage(key), inputs, digests, rows, show, self._stopping)

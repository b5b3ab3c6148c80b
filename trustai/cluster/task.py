"""What Slurm starts on each node of a task: python -m trustai.cluster.task LAUNCH ARRAY

The first node runs the job's stages. The others only hold their part of a sharded model.
"""

import logging
import os
import signal
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

from trustai.cluster.records import Ending, JobRecord, Submission, TaskRecord
from trustai.cluster.scripts import STOPPED
from trustai.cluster.spending import Spending
from trustai.cluster.states import task_states
from trustai.errors import TrustaiError, describe
from trustai.models import hardware
from trustai.models.placement import Placement
from trustai.models.supervisor import serve_node
from trustai.planning.jobs import Job
from trustai.planning.on_cluster import REPORT
from trustai.run.display import Display
from trustai.run.environment import describe_machine
from trustai.run.status import Status
from trustai.stages.sharing import Shard
from trustai.store.files import write_bytes
from trustai.store.run_folder import Launch, RunFolder
from trustai.store.store import Store
lazy from trustai.reporting.results import Results
lazy from trustai.run.finish import publish
lazy from trustai.run.worker import Worker

log = logging.getLogger("trustai.cluster")

CRASHES = 3
"""Times in a row that a task may be killed with no warning before it gives up."""
TO_STOP = 10.0
"""Seconds that stages get to commit their rows. A stage that does not go row by row is not waited for."""
EXCHANGE_EVERY = 2.0


class TaskRun:
    def __init__(self, launch: Launch, array: int) -> None:
        self._submission, self._array, self._index = Submission(launch), array, int(os.environ["SLURM_ARRAY_TASK_ID"])
        self._task = self._submission.array(array).tasks[self._index]
        self._job: JobRecord = self._submission.jobs[self._task.job]
        self._run, self._store = RunFolder(launch.path.parents[1]), Store(launch.path.parents[2])
        self._life = f"{array}_{self._index}_{os.environ.get('SLURM_RESTART_COUNT', 0)}"
        self._post = launch.path / "ranks" / self._life
        self._record = TaskRecord("running", f"{os.environ['SLURM_ARRAY_JOB_ID']}_{self._index}")
        self._warning: str | None = None

    def serve(self, node: int) -> int:
        for number in (signal.SIGTERM, signal.SIGUSR2):
            signal.signal(number, signal.SIG_IGN)
        serve_node(self._post, node, (self._post / "ended").exists)
        return 0

    def lead(self) -> int:
        signal.signal(signal.SIGUSR2, lambda *_: self._stop("its time limit was near, or it was preempted"))
        signal.signal(signal.SIGTERM, lambda *_: self._stop("Slurm told it to stop"))
        earlier = self._submission.task(self._array, self._index)
        crashes = earlier.crashes + 1 if earlier and earlier.state == "running" else 0
        try:
            if crashes >= CRASHES:
                return self._end("failed", f"it was killed {crashes} times in a row, as when a node's memory runs out")
            self._record = replace(self._record, crashes=crashes, environment=describe_machine(hardware.gpus()))
            self._submission.set_task(self._array, self._index, self._record)
            log.info(
                "Task %s, %s, shard %d of %d", self._record.id, self._job.title, self._task.shard + 1, self._job.copies
            )
            if self._task.job == REPORT:
                self._report()
            elif cause := self._work():
                return self._end("failed", cause)
            return self._end("done", None)
        except Exception as error:
            if self._warning or self._submission.launch.cancelled():
                return self._end("stopped", self._warning)
            log.error("%s", describe(error), exc_info=not isinstance(error, TrustaiError))
            return self._end("failed", describe(error))

    def _work(self) -> str | None:
        """Returns why a stage failed, if one did."""
        launch, job, shard = self._submission.launch, self._job, Shard(self._task.shard, self._job.copies)
        manifest = launch.manifest()
        worker = Worker(self._store, manifest, launch.id, Display(False), shard)
        spending, exchanged = Spending(launch.path / "spending", self._life, worker.usage), 0.0
        has_server = any("server" in pin for pin in manifest.pins)

        def stop() -> bool:
            nonlocal exchanged
            if has_server and time.monotonic() - exchanged > EXCHANGE_EVERY:
                spending.exchange()
                exchanged = time.monotonic()
            return bool(self._warning) or launch.cancelled()

        try:
            if stop():
                raise TrustaiError("It was stopped before it began.")
            worker.run(Job(job.stages, job.models), [self._placement()], stop)
        finally:
            spending.exchange()
        self._name_spare_shards()
        causes = [f"{manifest.stages[key].title}: {cause}" for key, cause in worker.failures.items()]
        blocked = not worker.results.keys() >= set(job.stages)
        return causes[0] if causes else "some of its inputs were not made" if blocked else None

    def _report(self) -> None:
        self._run.manifest = self._submission.launch.manifest()
        publish(Results([self._run], self._store), Status.of(self._run, self._store, task_states(self._run)).problems())
        log.info("Wrote %s", self._run.report)

    def _placement(self) -> Placement:
        shape = self._job.placement
        visible = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]
        gpus = tuple(visible or map(str, range(shape["gpus"])))[: shape["gpus"]]
        if spans_nodes := shape["nodes"] > 1:
            self._post.mkdir(parents=True, exist_ok=True)
        return Placement(
            gpus, shape["sharding"], shape["ranks"], shape["nodes"], str(self._post) if spans_nodes else None
        )

    def _name_spare_shards(self) -> None:
        """For the batch script, which cancels those that have not started."""
        shards = [
            f"{array.id}_{index}\n"
            for submission in Submission.all_of(self._run)
            if submission.launch.id <= self._submission.launch.id  # a later launch is there to retry failed rows
            for array in submission.arrays()
            for index, task in enumerate(array.tasks)
            if array.id and task.job == self._task.job
        ]
        if shards:
            write_bytes(self._submission.task_file(self._array, self._index, "spare"), "".join(shards).encode())

    def _stop(self, cause: str) -> None:
        if not self._warning:
            self._warning = cause
            threading.Timer(TO_STOP, lambda: os._exit(self._end("stopped", cause))).start()

    def _end(self, state: Ending, cause: str | None) -> int:
        log.info(
            "The task %s%s",
            {"done": "is done", "failed": "failed"}.get(state, "stopped"),
            f": {cause}" if cause else "",
        )
        self._submission.set_task(self._array, self._index, replace(self._record, state=state, cause=cause))
        if self._job.placement["nodes"] > 1:
            write_bytes(self._post / "ended", b"")
        return {"done": 0, "failed": 1, "stopped": STOPPED}[state]


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("trustai").setLevel(logging.DEBUG)
    task, node = TaskRun(Launch(Path(sys.argv[1])), int(sys.argv[2])), int(os.environ.get("SLURM_NODEID", 0))
    os._exit(task.serve(node) if node else task.lead())  # an engine may be in the middle of a step


if __name__ == "__main__":
    main()

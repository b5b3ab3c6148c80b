"""Where each of a run's tasks stands, from the queue, the task's own record, its log and the accounts."""

import contextlib
import os
import re
from dataclasses import dataclass, replace

from trustai.cluster import slurm
from trustai.cluster.records import ArrayRecord, Submission, Task, TaskRecord
from trustai.run.status import LIVE, State, TaskStatus
from trustai.store.run_folder import RunFolder

OUT_OF_MEMORY = re.compile(rb"oom[-_]kill|Out Of Memory|[Ee]xceeded (job )?memory limit")
LOG_END = 8192


@dataclass(frozen=True)
class Placed:
    """A task that has gone to Slurm."""

    submission: Submission
    array: ArrayRecord
    index: int
    queued: slurm.Queued | None

    @property
    def task(self) -> Task:
        return self.array.tasks[self.index]

    @property
    def live(self) -> bool:
        if self.queued and self.queued.state == "COMPLETING":  # at its end, or on its way back to the queue
            return (record := self.record()) is None or record.state in ("running", "stopped")
        return bool(self.queued and self.queued.state not in slurm.ENDED)

    @property
    def waiting(self) -> bool:
        return bool(self.queued and self.queued.state == "PENDING")

    @property
    def array_id(self) -> str:
        record = None if self.queued or self.array.id else self.record()
        return self.queued.array if self.queued else self.array.id or (record.id.partition("_")[0] if record else "")

    def record(self) -> TaskRecord | None:
        return self.submission.task(self.array.number, self.index)


def placed_tasks(submissions: list[Submission], queue: list[slurm.Queued]) -> list[Placed]:
    """Oldest first. They are found by name, since a launcher may have died before it could note an id."""
    by_name = {(task.name, task.index): task for task in queue}
    placed = (
        Placed(submission, array, index, by_name.get((array.name, index)))
        for submission in submissions
        for array in submission.arrays()
        for index in range(len(array.tasks))
    )
    return [task for task in placed if task.array_id and (not task.array.refused or task.live or task.record())]


def queue_of(submissions: list[Submission]) -> list[slurm.Queued]:
    return slurm.queue(",".join({submission.facts["user"] for submission in submissions})) if submissions else []


def task_states(run: RunFolder) -> list[TaskStatus]:
    """The tasks of the latest launch, with those of earlier ones that it relies on or that are still queued."""
    if not (submissions := Submission.all_of(run)):
        return []
    latest, unreachable = submissions[-1], None
    try:
        queue = queue_of(submissions)
    except slurm.SlurmError as error:
        queue, unreachable = [], str(error)
    placed = placed_tasks(submissions, queue)
    wanted = [Task(key, shard) for key, job in latest.jobs.items() for shard in range(job.copies)]
    if latest.path != run.launches()[-1].path:
        wanted = []  # it has been launched on one machine since
    last = {task.task: task for task in placed}
    current = {task: last[task] for task in wanted if task in last}
    current |= {task.task: task for task in placed if task.live}
    unexplained = {
        task.array_id for task in current.values() if not task.queued and not _ended_by_itself(task.record())
    }
    accounts = slurm.accounted(unexplained) if unexplained and not unreachable else {}
    statuses = []
    for task in dict.fromkeys([*wanted, *current]):
        found = current.get(task)
        submission = found.submission if found else latest
        job = submission.jobs[task.job]
        status = TaskStatus(job.title, task.job, task.shard, submission.launch.id, "not submitted", stages=job.stages)
        if found:
            state, detail = _state(found, accounts, unreachable)
            log = str(submission.task_file(found.array.number, found.index, "log"))
            status = replace(status, state=state, detail=detail, id=f"{found.array_id}_{found.index}", log=log)
        if submission.launch.cancelled() and status.state not in (*LIVE, "done", "failed", "out of memory"):
            status = replace(status, state="cancelled", detail=None)
        statuses.append(status)
    return statuses


def _ended_by_itself(record: TaskRecord | None) -> bool:
    return record is not None and record.state in ("done", "failed")


def _state(task: Placed, accounts: dict[str, str], unreachable: str | None) -> tuple[State, str | None]:
    queued, record = task.queued, task.record()
    if queued and task.live:
        restarts = f"restart {queued.restarts}" if queued.restarts else None
        if queued.state in ("RUNNING", "CONFIGURING"):
            return "running", restarts
        if queued.restarts or queued.state == "COMPLETING":
            reason = None if queued.reason in ("None", "BeginTime") else queued.reason
            return "requeued", ", ".join(filter(None, [restarts, reason, record.cause if record else None]))
        return "pending", None if queued.reason == "None" else queued.reason
    if record and record.state == "done":
        return "done", None
    ended = queued.state if queued else accounts.get(f"{task.array_id}_{task.index}")
    ending = _log_end(task)
    if ended == "OUT_OF_MEMORY" or OUT_OF_MEMORY.search(ending):
        return "out of memory", "it ran out of the node's memory; raise resources.memory, or the memory in the profile"
    if record and record.state == "failed":
        return "failed", record.cause
    if unreachable:
        return "unknown", unreachable
    if ended == "CANCELLED":
        return "cancelled", None
    if ended == "TIMEOUT" or (ended == "FAILED" and record and record.state == "stopped"):
        return "failed", "it was stopped, and could not be requeued again; `trustai resume` goes on from there"
    if ended == "FAILED":
        last = [line for line in ending.decode(errors="replace").splitlines() if line and not line.startswith("srun:")]
        return "failed", last[-1][-300:] if last else "it failed, and wrote no log; can the nodes reach the store?"
    return "lost", f"Slurm ended it as {ended}" if ended else "it left the queue without finishing"


def _log_end(task: Placed) -> bytes:
    with (
        contextlib.suppress(FileNotFoundError),
        task.submission.task_file(task.array.number, task.index, "log").open("rb") as log,
    ):
        log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_END))
        return log.read()
    return b""

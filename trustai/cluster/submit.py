"""Sends a plan's jobs to Slurm: those that are neither done nor in the queue."""

import contextlib
import getpass
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from trustai.cluster import slurm
from trustai.cluster.arrays import Array, Reference, pack_arrays
from trustai.cluster.records import ArrayRecord, JobRecord, Submission, Task
from trustai.cluster.scripts import allocation, parameters, task_command
from trustai.cluster.snapshot import Snapshot
from trustai.cluster.states import Placed, placed_tasks
from trustai.errors import WorkError
from trustai.planning.blocks import digest
from trustai.planning.jobs import Job
from trustai.planning.planner import Plan
from trustai.run.environment import describe_origin
from trustai.spec.profile import Profile
from trustai.store.files import write_bytes
from trustai.store.lease import Lease
from trustai.store.run_folder import Launch


class Submitter:
    """One launch of a plan on a cluster."""

    def __init__(self, plan: Plan, profile: Profile) -> None:
        self._plan, self._profile, self._user = plan, profile, getpass.getuser()
        self._run, self._code = plan.store.run(plan.manifest.id), Snapshot(plan.manifest, plan.store)
        self._submission: Submission | None = None
        self.submitted: list[ArrayRecord] = []
        self.already_queued = self.replaced = self.left_over = 0

    def scripts(self) -> list[str]:
        """What a first launch sends. Only the launch's folder and the arrays' ids are not known yet."""
        arrays = pack_arrays(self._plan.jobs, _tasks(self._plan.jobs), self._profile)
        launch, ids = Launch(self._run.path / "launches" / "LAUNCH"), {a.number: f"ID_OF_{a.number}" for a in arrays}
        return [slurm.script(*self._request(array, launch, ids)) for array in arrays]

    def advance(self) -> None:
        """Submit as much as the queue has room for. It may be called again, and never submits a task twice."""
        queue = slurm.queue(self._user)  # before anything is written, in case there is no Slurm
        self._plan.store.create()
        with _one_at_a_time(self._run.path / "submitting") as waited:
            submissions = Submission.all_of(self._run)
            if waited or submissions:
                queue = slurm.queue(",".join({self._user, *(earlier.facts["user"] for earlier in submissions)}))
            placed = placed_tasks(submissions, queue)
            live = {task.task: task for task in placed if task.live and not task.submission.launch.cancelled()}
            own = {task.task for task in placed if self._submission and task.submission.path == self._submission.path}
            wanted, outdated = self._wanted(live, own)
            self.already_queued, self.replaced = len(live) - len(outdated), len(outdated)
            if pending := [f"{task.array_id}_{task.index}" for task in outdated]:
                slurm.ask("scancel", "--quiet", "--state=PENDING", *pending)
            room = self._profile.limits.queued or len(wanted) + len(queue)
            room += len(outdated) - sum(task.state not in slurm.ENDED for task in queue)
            self.left_over = max(0, len(wanted) - max(0, room))
            if wanted:
                self._submit(wanted[: max(0, room)], [task for task in live.values() if task not in outdated])
            else:
                self._run.manifest_path.touch()  # it is the latest run all the same

    def summary(self) -> str:
        count, ids = sum(len(array.tasks) for array in self.submitted), [str(array.id) for array in self.submitted]
        others = {
            "in the queue already": self.already_queued,
            "replaced, since their settings or their inputs' jobs have changed": self.replaced,
            "left for when the queue has room": self.left_over,
        }
        submitted = f"Submitted {count:,} task{'s' * (count != 1)}{', as ' * bool(ids)}{', '.join(ids[:20])}"
        return "; ".join([submitted, *(f"{number:,} {what}" for what, number in others.items() if number)]) + "."

    def _wanted(self, live: dict[Task, Placed], own: set[Task]) -> tuple[list[Task], list[Placed]]:
        """The tasks to submit, and those that they replace, which wait on other terms or would start too soon."""
        renewed: set[str] = set()
        wanted, outdated = [], []
        for job in self._plan.jobs:
            early, terms = not renewed.isdisjoint(job.after), self._terms(allocation(job, self._profile))
            for task in _tasks([job]):
                if task in own:
                    continue
                if (queued := live.get(task)) and not (early or (queued.waiting and queued.array.terms != terms)):
                    continue
                outdated += [queued] if queued else []
                wanted.append(task)
                renewed.add(job.key)
        return wanted, outdated

    def _terms(self, options: dict[str, Any]) -> str:
        return digest([options, self._profile.setup, self._profile.python, self._profile.offline])[:12]

    def _submit(self, tasks: list[Task], live: list[Placed]) -> None:
        submission = self._submission = self._submission or self._begin()
        queued, throttles = {task.task: task.array_id for task in live}, dict[str, int]()
        for task in live:
            throttles[task.array_id] = min(task.array.throttle, throttles.get(task.array_id, 0) + 1)
        ids: dict[int, str] = {}
        for array in pack_arrays(self._plan.jobs, tasks, self._profile, queued, throttles, len(submission.arrays())):
            if submission.launch.cancelled():
                raise WorkError("The run was cancelled.")
            settings, command = self._request(array, submission.launch, ids)
            terms = self._terms(array.allocation)
            submission.set_array(
                record := ArrayRecord(array.number, settings["job_name"], array.tasks, array.throttle, terms)
            )
            write_bytes(submission.path / "arrays" / f"{array.number}.sh", slurm.script(settings, command).encode())
            try:
                ids[array.number] = slurm.submit(settings, command)
            except slurm.SlurmError as error:
                submission.set_array(replace(record, refused=True))
                count = sum(len(record.tasks) for record in self.submitted)
                kept = f" {count} tasks are in the queue, and the same command submits the rest." if count else ""
                raise slurm.SlurmError(f"{error}{kept}") from None
            submission.set_array(record := replace(record, id=ids[array.number]))
            self.submitted.append(record)

    def _begin(self) -> Submission:
        self._code.write()
        launch = self._run.begin(self._plan.manifest, describe_origin(), frozen=True)
        (launch.path / "tasks").mkdir()
        jobs = {job.key: self._record(job) for job in self._plan.jobs}
        (submission := Submission(launch)).describe(self._user, self._profile.model_dump(exclude_unset=True), jobs)
        return submission

    def _record(self, job: Job) -> JobRecord:
        fit, gpu = job.fit, self._profile.gpu
        gpus = 0 if gpu and gpu.fake else fit.gpus // fit.nodes
        placement = {"gpus": gpus, "sharding": fit.sharding, "ranks": fit.ranks, "nodes": fit.nodes}
        return JobRecord(job.title(self._plan.manifest), job.stages, job.models, job.copies, placement)

    def _request(self, array: Array, launch: Launch, ids: dict[int, str]) -> tuple[dict[str, Any], str]:
        def slurm_id(reference: Reference) -> str:
            return reference if isinstance(reference, str) else ids[reference]

        options = array.allocation | {"array": f"0-{len(array.tasks) - 1}%{array.throttle}"}
        if array.after:
            # Not afterok: points fail alone, and a job finds out from the store which of its inputs exist.
            options["dependency"] = ":".join(["afterany", *map(slurm_id, array.after)])
        name, log = f"{self._run.id}.{launch.id[-6:]}.{array.number}", launch.path / "tasks" / f"{array.number}_%a.log"
        settings = parameters(options, self._profile, name, log, self._code.path)
        return settings, task_command(options, self._profile, launch.path, array.number)


def _tasks(jobs: list[Job]) -> list[Task]:
    return [Task(job.key, shard) for job in jobs for shard in range(job.copies)]


@contextlib.contextmanager
def _one_at_a_time(folder: Path) -> Iterator[bool]:
    """So that of two launches at once, the second finds the first one's jobs. Yields whether it had to wait."""
    lease, waited = Lease(folder), False
    while not lease.acquire():
        waited = True
        time.sleep(0.1)
    try:
        yield waited
    finally:
        lease.release()

"""Where a run stands, read from the store by any process."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

lazy import polars as pl

from trustai.store.manifest import Manifest
from trustai.store.run_folder import RunFolder
from trustai.store.stage_folder import Progress
from trustai.store.store import Store

State = Literal[
    "done", "running", "pending", "requeued", "blocked", "failed", "out of memory", "lost",
    "cancelled", "interrupted", "not submitted", "unknown",
]  # fmt: skip

LIVE = ("running", "pending", "requeued")
BROKEN = ("failed", "out of memory", "lost")


@dataclass
class StageStatus:
    stage: str
    key: str
    state: State
    rows_done: int
    rows_failed: int
    rows: int
    error: str | None
    """Why it failed, or else why its latest failed row did."""


@dataclass
class PointStatus:
    point: str
    values: dict[str, Any]
    state: State
    error: str | None


@dataclass
class TaskStatus:
    """One task of a job on a cluster."""

    job: str
    key: str
    shard: int
    launch: str
    state: State
    detail: str | None = None
    id: str | None = None
    """Slurm's."""
    log: str | None = None
    stages: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Status:
    run: str
    state: State
    points: list[PointStatus]
    stages: list[StageStatus]
    jobs: list[TaskStatus]
    log: str | None

    @classmethod
    def of(cls, run: RunFolder, store: Store, tasks: Sequence[TaskStatus] = ()) -> Self:
        """`tasks` and leases are read before the stages, so that a finish is never taken for a stop."""
        manifest, launches = run.manifest, run.launches()
        states = {task.state for task in tasks} | {"running" for launch in launches if launch.lease.held()}
        active: State | None = (
            "running"
            if "running" in states
            else "pending"
            if states.intersection(LIVE)
            else "unknown"
            if "unknown" in states
            else None
        )
        stages = _stages(manifest, store, tasks)
        jobs = _against_store(tasks, manifest, stages)
        cancelled = any(task.state == "cancelled" for task in jobs) or (launches and launches[-1].cancelled())
        unfinished: State = active or ("cancelled" if cancelled else "interrupted")
        causes: dict[str, str] = {}
        for key, stage in stages.items():
            if stage.state in BROKEN:
                causes[key] = f"{stage.stage}: {stage.error}"
            elif stage.state == "blocked":
                causes[key] = next(causes[source] for source in manifest.stages[key].inputs if source in causes)
        points = []
        for point in manifest.points:
            error = next((causes[key] for key in point.stages if key in causes), None)
            done = all(stages[key].state == "done" for key in point.stages)
            points.append(
                PointStatus(point.label, point.values, "failed" if error else "done" if done else unfinished, error)
            )
        outcomes = {point.state for point in points}
        failed = "failed" in outcomes or any(task.state in BROKEN for task in jobs)
        overall = active or (unfinished if unfinished in outcomes else "failed" if failed else "done")
        log = str(launches[-1].log) if launches and launches[-1].log.exists() else None
        return cls(run.id, overall, points, [*stages.values()], jobs, log)

    @property
    def failed(self) -> bool:
        return self.state == "failed" or any(point.state == "failed" for point in self.points)

    def problems(self) -> list[str]:
        """What a reader of the results should know is not in them."""
        unfinished = sum(point.state not in ("done", "failed") for point in self.points)
        return [
            *[f"{unfinished} of {len(self.points)} points of {self.run} are not finished."] * bool(unfinished),
            *(
                f"Failed: {point.point + ': ' if point.values else ''}{point.error}"
                for point in self.points
                if point.error
            ),
            *dict.fromkeys(
                f"{stage.stage}: {stage.rows_failed} of {stage.rows} rows failed and count as missing. "
                f"The last was {stage.error}"
                for stage in self.stages
                if stage.state == "done" and stage.rows_failed
            ),
        ]

    def frame(self) -> pl.DataFrame:
        """`stage, key, state, rows_done, rows_failed, rows, error`"""
        return pl.DataFrame(self.stages, schema_overrides={"error": pl.String})

    def to_json(self) -> dict[str, Any]:
        jobs = [vars(task) | {"stages": len(task.stages)} for task in self.jobs]
        return vars(self) | {"points": [*map(vars, self.points)], "stages": [*map(vars, self.stages)], "jobs": jobs}


def _stages(manifest: Manifest, store: Store, tasks: Sequence[TaskStatus]) -> dict[str, StageStatus]:
    results = store.results(manifest.stages, begun := store.begun(manifest.stages))
    # A job stands where the liveliest of its tasks does, since any one of them can finish it.
    ranked = sorted(tasks, key=lambda task: (task.state in LIVE, task.state in BROKEN, task.launch))
    jobs = {task.key: task for task in ranked}
    owners = {key: task for task in jobs.values() for key in task.stages}
    stages: dict[str, StageStatus] = {}
    for key, entry in manifest.stages.items():
        if (result := results.get(key)) and not result.failed:
            stages[key] = StageStatus(entry.title, key, "done", result.rows, 0, result.rows, None)
            continue
        folder, task = store.stage(key), owners.get(key)
        rows, failure = (folder.progress(), folder.failure(manifest.id)) if key in begun else (Progress(), None)
        if failure and task and task.state in LIVE and task.launch > failure.launch:
            failure = None  # it is about to be tried again
        state: State = "pending"
        error = rows.cause
        if any(stages[source].state in (*BROKEN, "blocked") for source in entry.inputs):
            state = "blocked"
        elif failure:
            state, error = "out of memory" if task and task.state == "out of memory" else "failed", failure.cause
        elif result:
            state = "done"
        elif task and task.state in BROKEN and all(stages[source].state == "done" for source in entry.inputs):
            state, error = task.state, f"job {task.id} ({task.job}): {task.detail}"
        elif key in begun and folder.lease().held():
            state = "running"
        elif task and task.state == "requeued":
            state = "requeued"
        stages[key] = StageStatus(entry.title, key, state, rows.done, rows.failed, rows.total, error)
    return stages


def _against_store(tasks: Sequence[TaskStatus], manifest: Manifest, stages: dict[str, StageStatus]) -> list[TaskStatus]:
    """The store is the truth: a task is done if another has done its work, and blocked if its inputs cannot come."""
    owners = {key: task for task in {task.key: task for task in tasks}.values() for key in task.stages}
    verdicts: dict[str, tuple[State, str | None]] = {}
    for job in {task.key: task for task in tasks if task.stages}.values():
        left = [key for key in job.stages if stages[key].state != "done"]
        if not left:
            verdicts[job.key] = "done", None
        elif all(stages[key].state == "blocked" for key in left):
            broken = [key for key in manifest.with_inputs(left) if stages[key].state in BROKEN]
            culprits = dict.fromkeys(f"{owners[key].id} ({owners[key].job})" for key in broken if key in owners)
            verdicts[job.key] = "blocked", f"by {', '.join(culprits) or 'a failed stage'}"
    return [
        replace(task, state=verdict[0], detail=verdict[1] or (None if task.state == "done" else "by another task"))
        if (verdict := verdicts.get(task.key))
        and task.state != "running"
        and (task.state not in LIVE or verdict[0] == "blocked")
        else task
        for task in tasks
    ]

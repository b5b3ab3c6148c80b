"""What a launch on a cluster keeps in its folder. A task is started with only the folder's path and two numbers."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from trustai.store.files import read_json, write_json
from trustai.store.run_folder import Launch, RunFolder

Ending = Literal["stopped", "done", "failed"]


class Task(NamedTuple):
    job: str
    shard: int


@dataclass(frozen=True)
class JobRecord:
    title: str
    stages: list[str]
    models: list[str]
    copies: int
    placement: dict[str, Any]
    """Its `gpus` is their number on each node."""


@dataclass(frozen=True)
class ArrayRecord:
    """Written before sbatch is called, so that Slurm never holds a job that nobody knows of."""

    number: int
    name: str
    tasks: list[Task]
    throttle: int
    terms: str
    """The digest of what it asks of Slurm, and of how its jobs start."""
    id: str | None = None
    refused: bool = False
    """sbatch failed. If that was a time-out, the array may be in the queue all the same."""


@dataclass(frozen=True)
class TaskRecord:
    """A task's own account of itself."""

    state: Literal["running"] | Ending
    id: str
    cause: str | None = None
    crashes: int = 0
    environment: dict[str, Any] = field(default_factory=dict)


class Submission:
    def __init__(self, launch: Launch) -> None:
        self.launch, self.path = launch, launch.path

    @classmethod
    def all_of(cls, run: RunFolder) -> list[Submission]:
        """Oldest first."""
        return [submission for launch in run.launches() if (submission := cls(launch)).facts]

    @cached_property
    def facts(self) -> dict[str, Any]:
        """`user`, `profile` and `jobs`. Empty for a launch on one machine."""
        return read_json(self.path / "cluster.json") or {}

    @cached_property
    def jobs(self) -> dict[str, JobRecord]:
        return {key: JobRecord(**job) for key, job in self.facts["jobs"].items()}

    def describe(self, user: str, profile: dict[str, Any], jobs: dict[str, JobRecord]) -> None:
        self.facts = {"user": user, "profile": profile, "jobs": {key: vars(job) for key, job in jobs.items()}}
        write_json(self.path / "cluster.json", self.facts)

    def arrays(self) -> list[ArrayRecord]:
        return [self.array(number) for number in sorted(int(path.stem) for path in self.path.glob("arrays/*.json"))]

    def array(self, number: int) -> ArrayRecord:
        content = read_json(self.path / "arrays" / f"{number}.json")
        return ArrayRecord(**content | {"tasks": [Task(*task) for task in content["tasks"]]})

    def set_array(self, array: ArrayRecord) -> None:
        write_json(self.path / "arrays" / f"{array.number}.json", vars(array))

    def task(self, array: int, index: int) -> TaskRecord | None:
        content = read_json(self.task_file(array, index, "json"))
        return content and TaskRecord(**content)

    def set_task(self, array: int, index: int, record: TaskRecord) -> None:
        write_json(self.task_file(array, index, "json"), asdict(record))

    def task_file(self, array: int, index: int | str, suffix: str) -> Path:
        return self.path / "tasks" / f"{array}_{index}.{suffix}"

"""Packs the tasks that are to be submitted into arrays, within a site's limits."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from trustai.cluster.records import Task
from trustai.cluster.scripts import allocation
from trustai.planning.jobs import Job
from trustai.spec.profile import Profile

Reference = int | str
"""A new array by its number, or one in the queue by its Slurm id."""


@dataclass(frozen=True)
class Array:
    number: int
    tasks: list[Task]
    allocation: dict[str, Any]
    after: list[Reference]
    throttle: int
    """Its tasks that may run at once."""


def pack_arrays(
    jobs: Iterable[Job],
    wanted: Iterable[Task],
    profile: Profile,
    queued: Mapping[Task, str] | None = None,
    throttles: Mapping[str, int] | None = None,
    first: int = 0,
) -> list[Array]:
    """Each after those that it waits for. `queued` gives the array of each task in the queue, with its `throttles`."""
    by_key, limits = {job.key: job for job in jobs}, profile.limits
    allocations = {key: allocation(job, profile) for key, job in by_key.items()}
    alike: dict[str, list[Task]] = {}
    for task in wanted:
        alike.setdefault(repr((allocations[task.job], by_key[task.job].after)), []).append(task)
    holders: dict[str, dict[Reference, None]] = {}
    for task, array in (queued or {}).items():
        holders.setdefault(task.job, {})[array] = None
    lanes = _Lanes(limits.running, throttles or {})
    size, arrays = min(limits.array, limits.queued or limits.array), list[Array]()
    for tasks in alike.values():
        inputs = [*dict.fromkeys(array for key in by_key[tasks[0].job].after for array in holders.get(key, ()))]
        for start in range(0, len(tasks), size):
            number, own = first + len(arrays), tasks[start : start + size]
            throttle, after = lanes.take(number, len(own), inputs)
            arrays.append(Array(number, own, allocations[own[0].job], after, throttle))
            for task in own:
                holders.setdefault(task.job, {})[number] = None
    return arrays


class _Lanes:
    """Slurm caps the running tasks of one array only. So each takes lanes, and waits for the arrays that had them."""

    def __init__(self, count: int | None, throttles: Mapping[str, int]) -> None:
        self._count = count
        self._last: list[Reference | None] = [None] * (count or 0)
        self._ancestors: dict[Reference, set[Reference]] = {}
        for array, throttle in throttles.items():
            self.take(array, throttle, [])

    def take(self, array: Reference, tasks: int, inputs: list[Reference]) -> tuple[int, list[Reference]]:
        """The array's throttle, and all that it must wait for."""
        if not self._count:
            return tasks, inputs
        ended = self._with_ancestors(inputs)
        # Lanes that are free anyway by the time that it can start come first, and then those taken longest ago.
        self._last.sort(key=lambda last: (last not in ended, last is not None))
        taken = self._last[:tasks]
        self._last = self._last[tasks:] + [array] * len(taken)
        after = [*dict.fromkeys([*inputs, *(last for last in taken if last is not None and last not in ended)])]
        self._ancestors[array] = self._with_ancestors(after) if isinstance(array, int) else set()
        return len(taken), after

    def _with_ancestors(self, arrays: list[Reference]) -> set[Reference]:
        return set(arrays).union(*(self._ancestors.get(array, ()) for array in arrays))

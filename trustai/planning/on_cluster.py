"""Jobs for a cluster, where they run side by side, and where a stage with no model must not hold a GPU."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from trustai.planning.blocks import digest
from trustai.planning.fit import Machines
from trustai.planning.jobs import Job
from trustai.spec.profile import Profile
from trustai.spec.resources import size_in_bytes, strictest
from trustai.store.manifest import Manifest, StageEntry

REPORT = "report"
"""The key of the last job."""

ROWS_PER_SHARD = 1000
MOST_SHARDS = 64
"""Unless the recipe asks for more."""


def machines(profile: Profile) -> Machines:
    if not (gpu := profile.gpu):
        return Machines("the cluster", 0, 0, profile.limits.nodes)
    host = size_in_bytes(gpu.host_memory) * gpu.per_node
    return Machines("the cluster", gpu.per_node, size_in_bytes(gpu.memory), profile.limits.nodes, host)


def pack(manifest: Manifest, done: set[str], profile: Profile) -> list[Job]:
    """Each after those that it waits for. Finished stages are grouped too, so that a relaunch finds the same jobs."""
    jobs, owner, site = [], dict[str, str](), machines(profile)
    for group in _groups(manifest.stages):
        if todo := [key for key in group if key not in done]:
            after = {owner[source] for key in todo for source in manifest.stages[key].inputs if source in owner}
            job = replace(Job.of(manifest, todo, site), key=digest(group)[:12], after=sorted(after))
            if not manifest.models:  # `resources` are for the jobs that do the heavy work
                job = replace(job, resources=strictest([manifest.stages[key].resources for key in todo]))
            jobs.append(replace(job, copies=_shards(job, manifest, profile)))
            owner |= dict.fromkeys(todo, job.key)
    return [*jobs, Job([], key=REPORT, after=[job.key for job in jobs])] if jobs else []


def _groups(stages: Mapping[str, StageEntry]) -> Iterator[list[str]]:
    """In rounds: all the models that can finish their work now, or else whatever can start, CPU work first."""
    todo = {key: stage.needs for key, stage in stages.items()}
    while todo:
        reach: dict[tuple[str, ...], dict[str, None]] = {}
        for key, models in todo.items():
            own = reach.get(models, {})
            if all(source in own or source not in todo for source in stages[key].inputs):
                reach.setdefault(models, own)[key] = None
        left = Counter(todo.values())
        whole = [models for models, keys in reach.items() if len(keys) == left[models]]
        for models in whole or ([()] if () in reach else reach):
            yield [*reach[models]]
            for key in reach[models]:
                del todo[key]


def _shards(job: Job, manifest: Manifest, profile: Profile) -> int:
    if not job.models and any("server" in pin for pin in manifest.pins):
        return 1  # more tasks would multiply a server's rate limit
    if asked := job.resources.get("shards"):
        return int(asked)
    rows = max(manifest.stages[key].rows for key in job.stages) if job.models else 0
    return max(1, min(-(-rows // ROWS_PER_SHARD), MOST_SHARDS, profile.limits.running or MOST_SHARDS))

"""Jobs for one machine, in the order in which each model loads as seldom as the dependencies allow."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from trustai.models import hardware
from trustai.models.placement import Placement
from trustai.planning.fit import Machines
from trustai.planning.jobs import Job
from trustai.store.manifest import Manifest, StageEntry


def pack(manifest: Manifest, done: set[str], gpus: list[hardware.Gpu]) -> list[Job]:
    """A stage with no model joins the first job that can run it. GPUs that one copy leaves run further copies."""
    memory = min((gpu.memory for gpu in gpus), default=0)
    machine = Machines("this machine", len(gpus), memory, host_memory=hardware.host_memory(), allots_memory=False)
    todo = {key: stage for key, stage in manifest.stages.items() if key not in done}
    jobs = []
    while todo:
        left = Counter(frozenset(stage.needs) for stage in todo.values() if stage.models) or Counter([frozenset()])
        reach = {models: _runnable(todo, models) for models in left}
        own = {models: sum(bool(todo[key].models) for key in keys) for models, keys in reach.items()}
        # A model that can finish all its work now goes first, so that a judge loads once, after what it judges.
        chosen = max(left, key=lambda models: (own[models] >= left[models], own[models]))
        job = Job.of(manifest, reach[chosen], machine)
        copies = len(gpus) // job.fit.gpus if job.fit.gpus else 1
        if job.fit.on_host:
            copies = min(copies, max(1, int(0.8 * hardware.host_memory() / job.fit.on_host)))
        jobs.append(replace(job, copies=copies))
        for key in job.stages:
            del todo[key]
    return jobs


def placements(job: Job, gpus: list[hardware.Gpu]) -> list[Placement]:
    ids, fit = [gpu.id for gpu in gpus], job.fit
    return [
        Placement(tuple(ids[copy * fit.gpus : (copy + 1) * fit.gpus]), fit.sharding, fit.ranks, copies=job.copies)
        for copy in range(job.copies)
    ]


def _runnable(todo: Mapping[str, StageEntry], models: frozenset[str]) -> list[str]:
    reached: dict[str, None] = {}
    for key, stage in todo.items():
        if models.issuperset(stage.needs) and all(source in reached or source not in todo for source in stage.inputs):
            reached[key] = None
    return [*reached]

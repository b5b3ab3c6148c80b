"""Packs the stages that are left into jobs, so that a model loads as seldom as the dependencies allow."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from trustai.models import hardware
from trustai.store.manifest import StageEntry
from trustai.store.stage_folder import Result


@dataclass(frozen=True)
class Job:
    stages: list[str]
    """Each after its inputs."""
    models: list[str]
    placements: list[tuple[str, ...]]
    """The GPUs of each copy of the models."""

    @property
    def gpus(self) -> int:
        return sum(map(len, self.placements))


def settled(stages: Mapping[str, StageEntry], results: Mapping[str, Result]) -> set[str]:
    """The stages that a launch leaves alone: up to date, with no failed row of their own or upstream to retry."""
    done: set[str] = set()
    for key, stage in stages.items():
        if key in results and not results[key].failed and done.issuperset(stage.inputs):
            done.add(key)
    return done


def pack(stages: Mapping[str, StageEntry], done: set[str], gpus: list[hardware.Gpu]) -> list[Job]:
    """Jobs in the order in which one machine runs them. A stage with no model joins the first job that can run it."""
    todo = {key: stage for key, stage in stages.items() if key not in done}
    jobs = []
    while todo:
        left = Counter(frozenset(stage.models) for stage in todo.values() if stage.models) or Counter([frozenset()])
        reach = {models: _runnable(todo, models) for models in left}
        own = {models: sum(bool(todo[key].models) for key in keys) for models, keys in reach.items()}
        # A model that can finish all its work now goes first, so that a judge loads once, after what it judges.
        chosen = max(left, key=lambda models: (own[models] >= left[models], own[models]))
        members = {key: todo.pop(key) for key in reach[chosen]}
        names = {key: name for stage in members.values() for key, name in stage.models.items()}
        asked = {stage.gpus for stage in members.values() if stage.models} or {0}
        per_copy = asked.pop() if len(asked) == 1 else max(count or 0 for count in asked) or None
        jobs.append(Job([*members], [*names.values()], hardware.placements(gpus, per_copy)))
    return jobs


def _runnable(todo: Mapping[str, StageEntry], models: frozenset[str]) -> list[str]:
    reached: dict[str, None] = {}
    for key, stage in todo.items():
        if models.issuperset(stage.models) and all(source in reached or source not in todo for source in stage.inputs):
            reached[key] = None
    return [*reached]

"""A job: stages that run together because they share their models."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from trustai.planning.fit import Fit, Machines, Work, fit
from trustai.spec import Model
from trustai.spec.resources import strictest
from trustai.store.manifest import Manifest, StageEntry
from trustai.store.stage_folder import Result


@dataclass(frozen=True)
class Job:
    stages: list[str]
    """Each after its inputs."""
    models: list[str] = field(default_factory=list)
    fit: Fit = field(default_factory=Fit)
    resources: dict[str, Any] = field(default_factory=dict)
    copies: int = 1
    """Of the models: side by side on one machine, or as the tasks of an array."""
    key: str = ""
    """On a cluster: the same in every launch of a run."""
    after: list[str] = field(default_factory=list)
    """On a cluster: the keys of the jobs that it waits for."""

    @classmethod
    def of(cls, manifest: Manifest, stages: list[str], machines: Machines) -> Self:
        """With the GPUs that the stages' models take. Raises InputError if they cannot fit."""
        entries = [manifest.stages[key] for key in stages]
        if not (
            heavy := [entry for entry in entries if entry.models] or [entry for entry in entries if entry.parallel]
        ):
            return cls(stages)
        keys = dict.fromkeys(key for entry in heavy for key in entry.models)
        models = [Model.model_validate(manifest.block(manifest.models[key])) for key in keys]
        resources = strictest([entry.resources for entry in heavy])
        trained, workspace = max(entry.trained_share for entry in heavy), max(entry.workspace for entry in heavy)
        chosen = fit(models, resources, Work(heavy[0].parallel, trained, workspace), machines)
        return cls(stages, [model.name for model in models], chosen, resources)

    def title(self, manifest: Manifest) -> str:
        words = [name.rpartition("/")[2] for name in self.models]
        words = words or [manifest.stages[key].title.partition(" ")[0] for key in self.stages]
        return ", ".join(dict.fromkeys(words)) or self.key

    @property
    def gpus(self) -> int:
        return self.fit.gpus * self.copies


def settled(stages: Mapping[str, StageEntry], results: Mapping[str, Result]) -> set[str]:
    """The stages that a launch leaves alone: up to date, with no failed row of their own or upstream to retry."""
    done: set[str] = set()
    for key, stage in stages.items():
        if key in results and not results[key].failed and done.issuperset(stage.inputs):
            done.add(key)
    return done

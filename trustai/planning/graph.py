"""A recipe's points as one graph, in which stages with equal keys are one stage."""

import hashlib
import json
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from trustai.data.tables import file_digest
from trustai.models import hardware
from trustai.models.checkpoints import pin
from trustai.recipe.points import Recipe
from trustai.spec import NOT_IN_KEY, Model, Spec
from trustai.spec.block import SCALARS
from trustai.spec.model import is_folder
from trustai.stages import LoadTable, Method, Stage
from trustai.store.manifest import Manifest, PointEntry, StageEntry
from trustai.store.store import slug

INPUT = "<stage>"


def build_manifest(recipe: Recipe, gpus: list[hardware.Gpu]) -> Manifest:
    """The run that a recipe stands for. Its id is the same for as long as its name and its work are."""
    graph = _Graph(gpus)
    points = [
        PointEntry(point.values, point.method.model_dump(mode="json"), graph.add_point(point.method))
        for point in recipe.points
    ]
    suffix = digest([recipe.name, [(point.values, point.stages) for point in points]])[:8]
    view = recipe.method.view.model_dump()
    return Manifest(
        f"{slug(recipe.name)}-{suffix}", recipe.name, str(recipe.method_name), view, points, graph.stages, graph.pins
    )


def restore_stages(entries: dict[str, StageEntry]) -> dict[str, Stage]:
    """The stages of a manifest as they were planned, whatever has become of the recipe and its prompt files."""
    stages: dict[str, Stage] = {}

    def thaw(value: Any) -> Any:
        if isinstance(value, dict):
            return stages[value[INPUT]] if INPUT in value else {name: thaw(item) for name, item in value.items()}
        return [thaw(item) for item in value] if isinstance(value, list) else value

    for key, entry in entries.items():
        module, _, name = entry.kind.partition(":")
        stages[key] = getattr(import_module(module), name).model_validate(thaw(entry.settings))
    return stages


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def model_key(model: Model) -> str:
    """Equal for pinned models that give the same answers, and so can share an engine."""
    return digest(_identity(model, {}))


class _Graph:
    def __init__(self, gpus: list[hardware.Gpu]) -> None:
        self.stages: dict[str, StageEntry] = {}
        self.pins: list[dict[str, Any]] = []
        self._gpus = gpus
        self._keys: dict[str, str] = {}
        self._models: dict[tuple[Model, bool], Model] = {}

    def add_point(self, method: Method) -> list[str]:
        added: dict[int, tuple[Stage, str]] = {}

        def add(stage: Stage) -> str:
            if id(stage) not in added:
                added[id(stage)] = stage, self._add(stage, {id(s): add(s) for _, s in stage.find(Stage)}, method)
            return added[id(stage)][1]

        return [add(stage) for stage in method.stages()]

    def _add(self, stage: Stage, inputs: dict[int, str], method: Method) -> str:
        gpus, budget = method.resources.gpus, method.error_budget
        kind = f"{type(stage).__module__}:{type(stage).__qualname__}"
        written = json.dumps([kind, gpus == 0, _settings(stage, inputs)])
        if written not in self._keys:
            stage = self._with_pinned_models(stage, gpus == 0).pinned()
            key = self._keys[written] = digest([kind, stage.version, _identity(stage, inputs)])
            if isinstance(stage, LoadTable):
                self.pins.append({"data": str(stage.source.path), "sha256": stage.sha256})
            models = {model_key(model): model.name for model in _own_models(stage) if not model.is_remote}
            sources = [*dict.fromkeys(inputs.values())]
            entry = StageEntry(kind, stage.title(), _settings(stage, inputs), sources, models, gpus, budget)
            self.stages.setdefault(key, entry)
        entry = self.stages[key := self._keys[written]]
        if gpus != entry.gpus or budget != entry.error_budget:  # a shared stage serves the most demanding point
            most = max(gpus or 0, entry.gpus or 0) or None
            self.stages[key] = replace(
                entry, gpus=gpus if gpus == entry.gpus else most, error_budget=min(budget, entry.error_budget)
            )
        return key

    def _with_pinned_models(self, value: Any, on_cpu: bool, top: bool = True) -> Any:
        if type(value) in SCALARS:
            return value
        if isinstance(value, Model) and value.is_remote:
            entry = {"model": value.name, "server": value.api.url}
            entry |= {"key_variable": value.api.key_source} if value.api.key_source else {}
            if entry not in self.pins:
                self.pins.append(entry)
            return value
        if isinstance(value, Model):
            if (value, on_cpu) not in self._models:
                dtype = hardware.fast_dtype([] if on_cpu else self._gpus) if value.dtype == "auto" else value.dtype
                pinned = self._models[value, on_cpu] = pin(value).model_copy(update={"dtype": dtype})
                self.pins.append({"model": pinned.name, "revision": pinned.revision, "dtype": dtype})
            return self._models[value, on_cpu]
        if isinstance(value, Spec) and (top or not isinstance(value, Stage)):
            return value.model_copy(
                update={name: self._with_pinned_models(item, on_cpu, False) for name, item in value}
            )
        return [self._with_pinned_models(item, on_cpu, False) for item in value] if isinstance(value, list) else value


def _own_models(stage: Stage) -> list[Model]:
    return [block for _, block in stage.find((Model, Stage)) if isinstance(block, Model)]


def _settings(value: Any, inputs: dict[int, str]) -> Any:
    """As JSON. It walks the values themselves, because Pydantic would dump a subclass as its declared type."""
    if type(value) in SCALARS:
        return value
    if id(value) in inputs:
        return {INPUT: inputs[id(value)]}
    if isinstance(value, Spec | dict):
        return {
            name: _settings(item, inputs) for name, item in (value if isinstance(value, dict) else vars(value)).items()
        }
    if isinstance(value, list | tuple):
        return [_settings(item, inputs) for item in value]
    return str(value) if isinstance(value, Path) else value


def _identity(value: Any, inputs: dict[int, str]) -> Any:
    """The settings that can change a result, with contents in place of paths."""
    if type(value) in SCALARS:
        return value
    if id(value) in inputs:
        return {INPUT: inputs[id(value)]}
    if isinstance(value, Spec):
        fields = {name: _identity(getattr(value, name), inputs) for name in _keyed(type(value))}
        if isinstance(value, Model) and not value.is_remote:  # a folder's revision is the digest of what it holds
            fields |= {name: "folder" for name in ("name", "adapter") if is_folder(fields[name] or "")}
            del fields["api"]
        return fields
    if isinstance(value, dict):
        return {name: _identity(item, inputs) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_identity(item, inputs) for item in value]
    return file_digest(value) if isinstance(value, Path) else value


@cache
def _keyed(block: type[Spec]) -> list[str]:
    return [name for name, field in block.model_fields.items() if NOT_IN_KEY not in field.metadata]

"""A recipe's points as one graph, in which stages with equal keys are one stage."""

from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from typing import Any

from trustai.models.checkpoints import pin
from trustai.planning.blocks import Block, Blocks, digest
from trustai.recipe.points import Recipe
from trustai.spec import Model
from trustai.spec.block import is_a
from trustai.spec.resources import strictest
from trustai.stages import Load, Method, Stage, Tuned
from trustai.store.manifest import Manifest, PointEntry, StageEntry
from trustai.store.store import slug


def build_manifest(recipe: Recipe, fast_dtype: Callable[[bool], str]) -> Manifest:
    """The run that a recipe stands for. Its id is the same for as long as its name and its work are.

    `fast_dtype` says what `dtype: auto` is, for a point that insists on the CPU or for one that does not.
    """
    manifest = Manifest("", recipe.name, str(recipe.method_name), recipe.method.view.model_dump())
    recipes = Blocks(manifest.blocks)
    graphs = {on_cpu: _Graph(manifest, fast_dtype(on_cpu)) for on_cpu in (False, True)}
    for point in recipe.points:
        stages = graphs[point.method.resources.gpus == 0].add_point(point.method)
        manifest.points.append(PointEntry(point.values, recipes.write(recipes.unsettled(point.method)), stages))
    suffix = digest([recipe.name, [(point.values, point.stages) for point in manifest.points]])[:8]
    manifest.id = f"{slug(recipe.name)}-{suffix}"
    return manifest


class Stages(dict[str, Stage]):
    """A manifest's stages as they were planned, whatever has become of the recipe. Each is built on first use."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self.keys_by_id: dict[int, str] = {}

    def __missing__(self, key: str) -> Stage:
        entry = self._manifest.stages[key]
        module, _, name = entry.kind.partition(":")
        stage = getattr(import_module(module), name).model_validate(self._manifest.block(entry.settings, self))
        stage = self.setdefault(key, stage)  # another thread may have been quicker
        self.keys_by_id[id(stage)] = key
        return stage


class _Graph:
    def __init__(self, manifest: Manifest, dtype: str) -> None:
        self._manifest, self._dtype = manifest, dtype
        self._blocks = Blocks(manifest.blocks, self._settle)

    def add_point(self, method: Method) -> list[str]:
        keys = [str(self._blocks.of(stage).key) for stage in method.stages()]
        asked = {name: value for name, value in vars(method.resources).items() if value is not None}
        for key in self._manifest.with_inputs(keys):
            entry = self._manifest.stages[key]
            if not entry.points:
                entry.resources, entry.error_budget = asked, method.error_budget
            elif asked != entry.resources:  # a shared stage serves the most demanding point
                entry.resources = strictest([asked, entry.resources])
            entry.error_budget = min(method.error_budget, entry.error_budget)
            entry.points += 1
        return keys

    def _settle(self, block: Block) -> Block:
        if isinstance(spec := block.spec, Stage):
            return self._add(block if (pinned := spec.pinned()) is spec else self._blocks.unsettled(pinned))
        if isinstance(spec, Tuned):  # its base says what memory it takes
            self._manifest.models.setdefault(block.digest, self._blocks.write(block.fields["base"]))
        if not isinstance(spec, Model):
            return block
        if spec.is_remote:
            variable = {"key_variable": spec.api.key_source} if spec.api.key_source else {}
            self._note({"model": spec.name, "server": spec.api.url} | variable)
            return block
        spec = pin(spec).model_copy(update={"dtype": self._dtype if spec.dtype == "auto" else spec.dtype})
        self._note({"model": spec.name, "revision": spec.revision, "dtype": spec.dtype})
        block = self._blocks.unsettled(spec)
        self._manifest.models.setdefault(block.digest, self._blocks.write(block))
        return block

    def _add(self, block: Block) -> Block:
        stage, stages = block.spec, self._manifest.stages
        kind = f"{type(stage).__module__}:{type(stage).__qualname__}"
        block.key = digest([kind, stage.version, block.digest])
        if block.key not in stages:
            held = [*_held(block.children)]
            inputs = [*dict.fromkeys(own.key for own in held if own.key)]
            models = sorted({own.digest for own in held if not own.key and not getattr(own.spec, "is_remote", False)})
            rows = max((stages[source].rows for source in inputs), default=0)
            if is_a(type(stage), Load):
                self._note({"data": str(stage.source.path), "sha256": stage.sha256})
                rows = stage.rows
            settings, memory = self._blocks.write(block), (stage.trained_share(), stage.workspace())
            stages[block.key] = StageEntry(kind, stage.title(), settings, inputs, models, rows, stage.parallel, *memory)
        return block

    def _note(self, fact: dict[str, Any]) -> None:
        if fact not in self._manifest.pins:
            self._manifest.pins.append(fact)


def _held(blocks: Iterable[Block]) -> Iterator[Block]:
    """The outermost stages and models among these blocks."""
    for block in blocks:
        if block.key or is_a(type(block.spec), Model):
            yield block
        elif is_a(type(block.spec), Tuned):
            yield from (block, block.fields["by"])
        else:
            yield from _held(block.children)

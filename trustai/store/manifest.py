"""A run as it was planned: all that is needed to compute it, or to show it, without its recipe."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

BLOCK, INPUT = "<block>", "<stage>"


def label(values: dict[str, Any]) -> str:
    """Swept values in a few words: text stands alone, and a number gets the end of its key."""
    ends = [key.rpartition(".")[2] for key in values]
    words = [
        value if isinstance(value, str) else f"{end if ends.count(end) == 1 else key}={_number(value)}"
        for (key, value), end in zip(values.items(), ends, strict=True)
    ]
    return ", ".join(words) or "all"


def _number(value: float | None) -> str:
    return repr(float(f"{value:.6g}")) if isinstance(value, float) else "null" if value is None else str(value).lower()


@dataclass
class StageEntry:
    kind: str
    """Its class, as `module:name`."""
    title: str
    settings: int
    """The block of its fields."""
    inputs: list[str]
    models: list[str]
    """The keys of the models that it loads."""
    rows: int
    """Of the largest table that it comes from."""
    parallel: bool = False
    trained_share: float = 0
    workspace: int = 0
    resources: dict[str, Any] = field(default_factory=dict)
    """Those that a recipe sets."""
    error_budget: float = 1.0
    points: int = 0
    """The number that need it."""

    @property
    def needs(self) -> tuple[str, ...]:
        """Equal for stages that can share a job. A parallel stage has a copy of its own, never the engine's."""
        return tuple(f"{model}/own" for model in self.models) if self.parallel else tuple(self.models)


@dataclass
class PointEntry:
    values: dict[str, Any]
    """What the sweep set, as scalars: a whole block stands as its label."""
    recipe: int
    """The block of its resolved recipe, with every default."""
    stages: list[str]
    """Those whose tables are its results."""

    @property
    def label(self) -> str:
        return label(self.values)


@dataclass
class Manifest:
    id: str
    name: str
    method: str
    view: dict[str, Any]
    points: list[PointEntry] = field(default_factory=list)
    stages: dict[str, StageEntry] = field(default_factory=dict)
    """By key, each after its inputs."""
    models: dict[str, int] = field(default_factory=dict)
    """The block of each model that is loaded, by its key."""
    pins: list[dict[str, Any]] = field(default_factory=list)
    """The revision and dtype, or the server, of each model; and the digest of each table."""
    blocks: list[dict[str, Any]] = field(default_factory=list)
    """Settings as JSON, with {"<block>": index} for a block within, and {"<stage>": key} for an input."""

    @property
    def size(self) -> str:
        return f"{len(self.points):,} point{'s' * (len(self.points) != 1)}, {len(self.stages):,} stages"

    def block(self, index: int, inputs: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """A block with those within it written out, and its input stages looked up in `inputs`."""

        def expand(value: Any) -> Any:
            if isinstance(value, list):
                return [expand(item) for item in value]
            if not isinstance(value, dict):
                return value
            if inputs is not None and INPUT in value:
                return inputs[value[INPUT]]
            return expand(self.blocks[value[BLOCK]]) if BLOCK in value else {k: expand(v) for k, v in value.items()}

        return dict(expand(self.blocks[index]))

    def with_inputs(self, keys: Iterable[str]) -> list[str]:
        """These stages and all that they come from, each after its own inputs."""
        found: dict[str, None] = {}

        def visit(keys: Iterable[str]) -> None:
            for key in keys:
                if key not in found:
                    visit(self.stages[key].inputs)
                    found[key] = None

        visit(keys)
        return [*found]

    def to_json(self) -> dict[str, Any]:
        points, stages = [vars(point) for point in self.points], {key: vars(s) for key, s in self.stages.items()}
        return vars(self) | {"points": points, "stages": stages}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Manifest:
        points = [PointEntry(**point) for point in content["points"]]
        stages = {key: StageEntry(**stage) for key, stage in content["stages"].items()}
        return replace(cls(**content), points=points, stages=stages)

"""A run as it was planned: all that is needed to compute it, or to show it, without its recipe."""

import json
from dataclasses import dataclass, replace
from typing import Any


def label(values: dict[str, Any]) -> str:
    """Swept values in a few words: text stands alone, and a number gets the end of its key."""
    ends = [key.rpartition(".")[2] for key in values]
    short = [float(f"{value:.6g}") if isinstance(value, float) else value for value in values.values()]
    words = [
        value if isinstance(value, str) else f"{end if ends.count(end) == 1 else key}={json.dumps(value)}"
        for key, value, end in zip(values, short, ends, strict=True)
    ]
    return ", ".join(words) or "all"


@dataclass
class StageEntry:
    kind: str
    """Its class, as `module:name`."""
    title: str
    settings: dict[str, Any]
    """Its fields as JSON, with each input stage as {"<stage>": key}."""
    inputs: list[str]
    models: dict[str, str]
    """The name of each model that it loads, by the digest of the model's identity."""
    gpus: int | None
    """For one copy of its model."""
    error_budget: float


@dataclass
class PointEntry:
    values: dict[str, Any]
    """What the sweep set, as scalars: a whole block stands as its label."""
    recipe: dict[str, Any]
    """Resolved, with every default."""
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
    points: list[PointEntry]
    stages: dict[str, StageEntry]
    """By key, each after its inputs."""
    pins: list[dict[str, Any]]
    """The revision and dtype, or the server, of each model; and the digest of each table."""

    @property
    def size(self) -> str:
        return f"{len(self.points):,} point{'s' * (len(self.points) != 1)}, {len(self.stages):,} stages"

    def needed_by(self, point: PointEntry) -> list[str]:
        """The point's stages and all their inputs, each after its own."""
        keys: dict[str, None] = {}

        def visit(key: str) -> None:
            if key not in keys:
                for source in self.stages[key].inputs:
                    visit(source)
                keys[key] = None

        for key in point.stages:
            visit(key)
        return [*keys]

    def to_json(self) -> dict[str, Any]:
        points, stages = [vars(point) for point in self.points], {key: vars(s) for key, s in self.stages.items()}
        return vars(self) | {"points": points, "stages": stages}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Manifest":
        points = [PointEntry(**point) for point in content["points"]]
        stages = {key: StageEntry(**stage) for key, stage in content["stages"].items()}
        return replace(cls(**content), points=points, stages=stages)

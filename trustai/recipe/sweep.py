"""The `sweep` block, and the changes that it makes to a recipe."""

import itertools
import math
import random as rng
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from trustai.recipe.yaml_text import KeyPath
from trustai.spec import Spec
from trustai.spec.changes import within

MAX_POINTS = 100_000
FIXED = ("method", "name", "extends", "sweep")

Values = Annotated[list[Any], Field(min_length=1)]
Bounds = Annotated[list[float], Field(min_length=2, max_length=2)]


class Range(Spec):
    """What a key is drawn from. Give one of these."""

    uniform: Bounds | None = Field(None, description="[low, high]")
    log_uniform: Bounds | None = Field(None, description="[low, high], both above 0.")
    integer: Annotated[list[int], Field(min_length=2, max_length=2)] | None = Field(
        None, description="[low, high], both included."
    )
    choice: Values | None = Field(None, description="Equally likely values.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError("Give one of uniform, log_uniform, integer and choice")
        low, high = self.uniform or self.log_uniform or self.integer or (0, 0)
        if low > high or (self.log_uniform and low <= 0):
            raise ValueError("The bounds should be [low, high], and above 0 for log_uniform")
        return self

    def draw(self, generator: rng.Random) -> Any:
        if self.choice:
            return generator.choice(self.choice)
        if self.integer:
            return generator.randint(*self.integer)
        low, high = self.uniform or self.log_uniform or (0, 0)
        share = generator.random()
        return min(high, low + share * (high - low) if self.uniform else low * (high / low) ** share)


class Random(Spec):
    """Draws from ranges. Raising `n` keeps the earlier draws, and so their results."""

    n: int = Field(ge=1, description="The number of draws.")
    seed: int = Field(0, description="Seeds the draws.")
    ranges: dict[str, Range] = Field(min_length=1, description="A range for each dotted key.")


@dataclass(frozen=True)
class Change:
    key: str
    value: Any
    source: KeyPath
    """Where the recipe gives it."""


class Sweep(Spec):
    """The points are every combination of a grid point, a zip position and a random draw, less the excluded."""

    grid: dict[str, Values] = Field({}, description="Every combination of these values, by dotted key.")
    zip: dict[str, Values] = Field({}, description="Lists of equal length, whose values go together.")
    random: Random | None = Field(None, description="Draws from ranges.")
    exclude: list[Annotated[dict[str, Any], Field(min_length=1)]] = Field(
        [], description="Leave out each point that has all the values of one of these entries."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({len(values) for values in self.zip.values()}) > 1:
            lengths = " and ".join(f"{key} has {len(values)}" for key, values in self.zip.items())
            raise ValueError(f"The lists under zip should be equally long, but {lengths}")
        keys = self.swept_keys()
        for key in keys:
            if keys.count(key) > 1 or key.split(".")[0] in FIXED:
                raise ValueError(f"{key} is swept twice" if keys.count(key) > 1 else f"{key} cannot be swept")
        for key in {key for entry in self.exclude for key in entry}:
            if not any(within(key, swept) for swept in keys):
                raise ValueError(f"exclude names {key}, which is not swept")
        sizes = [
            *map(len, self.grid.values()),
            *map(len, [*self.zip.values()][:1]),
            self.random.n if self.random else 1,
        ]
        if math.prod(sizes) > MAX_POINTS:
            raise ValueError(f"The sweep has {math.prod(sizes):,} points, and the limit is {MAX_POINTS:,}")
        return self

    def swept_keys(self) -> list[str]:
        return [*self.grid, *self.zip, *(self.random.ranges if self.random else ())]

    def expand(self, fixed: list[str]) -> Iterator[list[Change]]:
        """The changes of each point, before exclusions. Keys within the `fixed` ones are no longer swept."""
        groups = [[_changes("grid", key, values)] for key, values in self.grid.items()]
        groups.append([_changes("zip", key, values) for key, values in self.zip.items()])
        if random := self.random:
            drawn = {key: (span, rng.Random(f"{random.seed}/{key}")) for key, span in random.ranges.items()}
            values = {key: [span.draw(generator) for _ in range(random.n)] for key, (span, generator) in drawn.items()}
            groups.append([_changes("random", key, draws) for key, draws in values.items()])
        free = [
            [column for column in group if not any(within(column[0].key, key) for key in fixed)] for group in groups
        ]
        axes = [[*zip(*group, strict=True)] for group in free if group]
        return ([change for step in point for change in step] for point in itertools.product(*axes))


def _changes(mode: str, key: str, values: list[Any]) -> list[Change]:
    def source(index: int) -> KeyPath:
        return ("sweep", "random", "ranges", key) if mode == "random" else ("sweep", mode, key, index)

    return [Change(key, value, source(index)) for index, value in enumerate(values)]

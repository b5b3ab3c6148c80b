"""From a user's table to the rows of a design matrix."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from trustai.data.numbers import BLOCK_CELLS, PLACE, Cells, Decimal, NumberReader, categories
from trustai.data.tables import Source
from trustai.errors import InputError
from trustai.methods.influence.blocks import Roles
from trustai.methods.influence.regression.design import Layout, Rows
from trustai.methods.influence.regression.families import FAMILIES

MAX_COLUMNS = 5000
LABELS = re.compile(r"|id|unnamed: 0|__index_level_\d+__", re.IGNORECASE)
"""Columns that name rows, such as the index that pandas and R write."""


class Table:
    """Raises InputError, naming the line and the column, for anything that a regression cannot use."""

    def __init__(self, source: Source, roles: Roles, family: str, drop_missing: bool, decimal: Decimal | None) -> None:
        self._cells = cells = Cells.of(source)
        self._family, self._drop_missing = FAMILIES[family], drop_missing
        advice = "; or, if the column holds categories, list it in data.columns.categorical"
        self._numbers = NumberReader(cells, decimal, advice)
        self._target, self._weights, self._cluster = (
            name and cells.name(name) for name in (roles.target, roles.weights, roles.cluster)
        )
        self._categorical = [*map(cells.name, roles.categorical)]
        present = roles.id != "id" or "id" in map(str.casefold, cells.header)
        self._id = cells.name(roles.id) if roles.id and present else None
        if roles.features is None:
            taken = [self._target, self._weights, self._cluster, self._id]
            rest = [name for name in cells.header if name not in taken and not LABELS.fullmatch(name)]
        else:
            rest = [*map(cells.name, roles.features)]
        self._features = [*dict.fromkeys(map(cells.name, [*rest, *self._categorical]))]
        if self._target in self._features:
            raise InputError(f"{self._target!r} is the target, so it cannot be a feature too.")
        self.missing = 0

    def check(self, most_blocks: int | None) -> None:
        for _ in islice(self._complete(), most_blocks):
            pass

    def layout(self, intercept: bool) -> Layout:
        """The design's columns. A category's levels are in order, and the first has no column if a constant does."""
        found: dict[str, set[str]] = {name: set() for name in self._categorical}
        for block in self._complete() if found else ():
            for name, own in found.items():
                own.update(block[name].unique())
                if len(own) > MAX_COLUMNS:
                    raise InputError(f"{name!r} has more than {MAX_COLUMNS:,} categories.")
        levels = {name: sorted(own, key=_natural) for name, own in found.items()}
        for name in levels:
            self._require_distinct(name, levels[name])
        names = ["intercept"] * intercept
        for name in self._features:
            whole = not intercept and name == next(iter(levels), None)
            names += [f"{name}={level}" for level in levels[name][1 - whole :]] if name in levels else [name]
        if not 0 < len(names) <= MAX_COLUMNS:
            raise InputError(f"The model has {len(names):,} coefficients. It needs one, and at most {MAX_COLUMNS:,}.")
        if clash := next((name for name in names[intercept:] if name in ("row", "intercept", "converged")), None):
            raise InputError(
                f"Result tables have a column {clash!r} of their own. Rename that feature, or leave it out."
            )
        return Layout(names, intercept, self._features, levels)

    def rows(self, layout: Layout) -> Iterator[Rows]:
        """In the user's units. `layout` may be another table's, whose features this one has."""
        clusters: dict[str, int] = {}
        for block in self._complete(max(1024, BLOCK_CELLS // len(layout.names))):
            own = dict(zip(layout.features, map(self._cells.name, layout.features), strict=True))
            columns = {"intercept": pl.repeat(1.0, len(block))} if layout.intercept else {}
            for name in layout.features:
                if (levels := layout.levels.get(name)) is None:
                    columns[name] = pl.col(own[name])
                    continue
                self._require(block, block[own[name]].is_in(levels), own[name], "a category that the data has")
                columns |= {f"{name}={level}": (pl.col(own[name]) == level).cast(pl.Float64) for level in levels}
            x = block.select(columns[name].alias(name) for name in layout.names).to_numpy()
            y = block[self._target].to_numpy() if self._target else np.full(len(block), np.nan)
            weight = block[self._weights].to_numpy() if self._weights else np.ones(len(block))
            names = block[self._cluster] if self._cluster else ()
            cluster = np.array([clusters.setdefault(name, len(clusters)) for name in names] or [0] * len(block))
            yield Rows(x, y, weight, cluster, block["<row>"].to_numpy())
        self._require_distinct(self._cluster, clusters)

    def ids(self) -> Iterator[pl.DataFrame]:
        """`row` and `id`, if the table has a column that names its rows."""
        start = 0
        for block in self._cells.blocks([self._id]) if self._id else ():
            numbers = pl.int_range(start, start := start + len(block))
            yield block.select(row=numbers, id=pl.exclude(PLACE).cast(pl.String))

    def finished(self, layout: Layout) -> Layout:
        return replace(layout, missing=self.missing)

    def _complete(self, rows: int | None = None) -> Iterator[pl.DataFrame]:
        """The rows with no missing value, as numbers and categories, with `<row>` and PLACE."""
        labels = [*dict.fromkeys(filter(None, [*self._categorical, self._cluster]))]
        numeric = [name for name in dict.fromkeys([self._target, self._weights, *self._features]) if name]
        numeric = [name for name in numeric if name not in self._categorical]
        start = self.missing = 0
        for raw in self._cells.blocks([*dict.fromkeys([*numeric, *labels])], rows):
            texts = [categories(raw[name]) for name in labels if name not in numeric]
            block = pl.DataFrame([*self._numbers.read(raw, numeric), *texts, raw[PLACE]]).with_row_index("<row>", start)
            start += len(block)
            if any(block.null_count().row(0)):
                if not self._drop_missing:
                    at, name = min(
                        (column.is_null().arg_true()[0], column.name) for column in block if column.has_nulls()
                    )
                    raise InputError(
                        f"{self._cells.where(block[PLACE][at])}: {name!r} is missing (empty, NA or the like). "
                        "Fill it in, or drop such rows with data.missing=drop."
                    )
                self.missing += len(block) - len(block := block.drop_nulls())
            if self._target:
                self._require(block, self._family.allows(block[self._target]), self._target, self._family.targets)
            if self._weights:
                self._require(block, block[self._weights] > 0, self._weights, "above 0, as a weight must be")
            yield block

    def _require_distinct(self, name: str | None, labels: Iterable[str]) -> None:
        spellings: dict[str, str] = {}
        for label in labels:
            if (other := spellings.setdefault(" ".join(label.casefold().split()).rstrip("."), label)) != label:
                raise InputError(
                    f"{self._cells.source.path}: {name!r} has both {other!r} and {label!r}. "
                    "Spell them alike; or, if they do differ, rename one."
                )

    def _require(self, block: pl.DataFrame, good: pl.Series, name: str, expected: str) -> None:
        if not good.all():
            at = (~good).arg_true()[0]
            value = f"{block[name][at]:g}" if block[name].dtype.is_float() else repr(block[name][at])
            raise InputError(f"{self._cells.where(block[PLACE][at])}: {name!r} is {value}, which is not {expected}.")


def _natural(level: str) -> tuple[float, str]:
    try:
        return float(level) if np.isfinite(float(level)) else np.inf, level
    except ValueError:
        return np.inf, level

"""The stored tables of one or more runs, across their points."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, chain, combinations
from typing import Any

import numpy as np
import polars as pl

from trustai.errors import InputError, did_you_mean
from trustai.reporting.diversity import diversity, families
from trustai.reporting.ratings import Ratings, judge_of, rated
from trustai.stages import Plot, View
from trustai.stats.intervals import SCORES, scores, summarize, weight_in
from trustai.stats.paired import holm, sign_flip_p
from trustai.store.manifest import label
from trustai.store.run_folder import RunFolder
from trustai.store.store import Store

POINT, SETTING = "<point>", "<setting>"
DERIVED = {"summary": "metrics", "comparisons": "scores"}
ALL_PAIRS_UP_TO = 8
"""With more settings than this, each is compared with the first only."""
LINE_POINTS = 1000
AT_ONCE = 32
"""The settings, or pairs of them, whose scores are in memory together."""


@dataclass(frozen=True)
class PointResults:
    values: dict[str, Any]
    recipe: dict[str, Any]
    tables: dict[str, tuple[str, str]]
    """The stage and the file of each finished table."""
    sources: frozenset[str]
    """The stages that read its data. Rows of two points can be paired if these are the same."""


class Results:
    def __init__(self, runs: list[RunFolder], store: Store) -> None:
        if len(methods := {run.manifest.method for run in runs}) > 1:
            raise InputError(f"Runs of different methods cannot be compared: {', '.join(sorted(methods))}.")
        self.runs, self.store = runs, store
        self.view = View.model_validate(runs[0].manifest.view)
        self.points: list[PointResults] = []
        names = [run.manifest.name for run in runs]
        for run in runs:
            manifest, results = run.manifest, store.results(run.manifest.stages)
            own = {"run": manifest.name if names.count(manifest.name) == 1 else run.id} if len(runs) > 1 else {}
            for point in manifest.points:
                finished = [key for key in point.stages if key in results]
                tables = {name: (key, file) for key in finished for name, file in results[key].tables.items()}
                sources = frozenset(
                    key for key in manifest.with_inputs(point.stages) if not manifest.stages[key].inputs
                )
                self.points.append(PointResults(own | point.values, manifest.block(point.recipe), tables, sources))
        self.confidence: float = self.points[0].recipe.get("analysis", {}).get("confidence", 0.95)

    @cached_property
    def settings(self) -> dict[str, list[int]]:
        """The points that differ only in their seed, by a label for what they share."""
        groups: dict[str, list[int]] = {}
        for index, point in enumerate(self.points):
            groups.setdefault(json.dumps(_without_seed(point.values)), []).append(index)
        shared = [json.loads(values) for values in groups]
        labels = [label(values) for values in shared]
        if len(set(labels)) < len(labels):
            labels = [f"{number}: {text}" for number, text in enumerate(labels, 1)]
        return dict(zip(labels, groups.values(), strict=True))

    def names(self) -> list[str]:
        stored = {name for point in self.points for name in point.tables}
        derived = {name for name, source in DERIVED.items() if source in stored}
        diverse = self.view.diversity and families(self, self.view.diversity)
        judges = {judge_of(self, point) for point in range(len(self.points))} if self.view.ratings else ()
        more = {"diversity": diverse, "ratings": (human := rated(self)), "agreement": human or len(judges) > 1}
        return sorted(stored | derived | {name for name, there in more.items() if there})

    def table(self, name: str) -> pl.DataFrame:
        """A table for every point that has it, with the swept keys as its first columns."""
        if name not in (names := self.names()):
            there = f"There are {', '.join(names)}." if names else "None is finished; see `trustai status`."
            raise InputError(f"{self.runs[0].id} has no table {name!r}.{did_you_mean(name, names)} {there}")
        if name == "comparisons":
            return self.comparisons
        if name == "diversity" and self.view.diversity:
            return diversity(self, self.view.diversity)
        if name == "agreement":
            return self.ratings.agreement()
        if name == "summary" and "scores" in names:
            values = [_without_seed(self.points[points[0]].values) for points in self.settings.values()]
            return _with_values(self.summary, SETTING, [*self.settings], values)
        stored = (
            self.ratings.table().rename({"point": POINT}) if name == "ratings" else self.stored(DERIVED.get(name, name))
        )
        return _with_values(stored, POINT, [*range(len(self.points))], [point.values for point in self.points])

    def stored(self, name: str, points: list[int] | None = None, rows: int | None = None) -> pl.DataFrame:
        """A table of these points, or its first rows, with their numbers in POINT. Empty if none has it."""
        frames = [
            self.store.stage(place[0]).read_table(place[1], rows).with_columns(pl.lit(index, pl.Int64).alias(POINT))
            for index in (range(len(self.points)) if points is None else points)
            if (place := self.points[index].tables.get(name))
        ]
        return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()

    @cached_property
    def ratings(self) -> Ratings:
        return Ratings(self)

    def rating_shares(self) -> pl.DataFrame:
        """How often people gave each answer. An item's ratings are a cluster."""
        setting = {index: name for name, points in self.settings.items() for index in points}
        rows = self.ratings.table().with_columns(
            setting=pl.col("point").replace_strict(setting, return_dtype=pl.String)
        )
        given = rows.select("question", option="answer").unique().sort(pl.all())
        rows = rows.join(given, "question", maintain_order="left_right")
        observed = scores(rows, "", pl.col("answer") == pl.col("option"), pl.col("option"))
        return summarize(
            observed.with_columns(rows["setting"], metric=(rows["question"] + " " + rows["part"]).str.strip_chars()),
            self.confidence,
            ["setting"],
        )

    @cached_property
    def summary(self) -> pl.DataFrame:
        """The metrics of each setting. Seeds are pooled, and a row's results under all of them count as one cluster."""
        if self._scored:
            batches = map(self._scores, batched(self._scored, AT_ONCE, strict=False))
            return pl.concat(summarize(observed, self.confidence, by=[SETTING]) for observed in batches)
        if (metrics := self.stored("metrics")).is_empty():
            return metrics
        each = {
            index: label(point.values) for index, point in enumerate(self.points)
        }  # with no scores, nothing to pool
        return metrics.select(pl.col(POINT).replace_strict(each).alias(SETTING), pl.exclude(POINT))

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """Paired differences between settings on the rows that both have, with permutation tests."""
        names = [*self.settings]
        pairs = combinations(names, 2) if len(names) <= ALL_PAIRS_UP_TO else ((names[0], name) for name in names[1:])
        sources = {name: self.points[points[0]].sources for name, points in self.settings.items()}
        scored = {*self._scored}
        paired = [(a, b) for a, b in pairs if sources[a] == sources[b] and {a, b} <= scored]
        table = pl.concat(map(self._differences, [*batched(paired, AT_ONCE, strict=False)] or [()]))
        adjusted = pl.col("p").map_batches(lambda p: pl.Series(holm(np.asarray(p))), pl.Float64)
        return table.with_columns(p_holm=adjusted.over("metric", "group"))

    def _differences(self, pairs: tuple[tuple[str, str], ...]) -> pl.DataFrame:
        observed, row = self._scores(dict.fromkeys(chain(*pairs))), ["metric", "group", "id"]
        means = observed.group_by(SETTING, *row, maintain_order=True).agg(
            pl.mean("value"), most=pl.first("most") - pl.first("least"), weight=weight_in(observed).first()
        )
        differences = (
            pl.DataFrame(pairs, {"a": str, "b": str}, orient="row")
            .join(means, left_on="a", right_on=SETTING, maintain_order="left_right")
            .join(means, left_on=["b", *row], right_on=[SETTING, *row], maintain_order="left")
            .select(
                "a",
                "b",
                *row,
                "most",
                "weight",
                least=-pl.col("most"),
                rate=False,
                value=pl.col("value") - pl.col("value_right"),
            )
        )
        samples = differences.group_by("a", "b", "metric", "group", maintain_order=True).agg(
            (pl.col("value") * pl.col("weight")).drop_nulls()
        )
        p_values = [sign_flip_p(sample.to_numpy()) if len(sample) else None for sample in samples["value"]]
        table = summarize(differences, self.confidence, by=["a", "b"]).rename({"estimate": "difference"})
        return table.with_columns(p=pl.Series(p_values, dtype=pl.Float64)).filter(pl.col("n") > 0)

    def notices(self) -> dict[str, tuple[list[str], list[str]]]:
        """Each warning, with the metrics that it concerns and the settings that have it."""
        found: dict[str, tuple[list[str], list[str]]] = {}
        each = {label(point.values): [index] for index, point in enumerate(self.points)}
        for name, points in (self.settings if self._scored else each).items():  # as `summary` names them
            for notice in self.stored("notices", points).iter_rows(named=True):
                metrics, settings = found.setdefault(notice["message"], ([], []))
                metrics += [own for own in notice["metrics"] if own not in metrics]
                settings += [name] * (name not in settings[-1:])
        return found

    @cached_property
    def _scored(self) -> list[str]:
        return [name for name, own in self.settings.items() if any("scores" in self.points[at].tables for at in own)]

    def _scores(self, settings: Iterable[str]) -> pl.DataFrame:
        if not (setting := {index: name for name in settings for index in self.settings[name]}):
            return pl.DataFrame(schema={**SCORES, SETTING: pl.String})
        named = pl.col(POINT).replace_strict(setting, return_dtype=pl.String).alias(SETTING)
        return self.stored("scores", [*setting]).with_columns(named)


def thinned(plot: Plot, results: Results, points: list[int]) -> pl.DataFrame:
    """The plot's table for these points. Of a long line, only evenly spaced rows and its last."""
    if (rows := results.stored(plot.table, points)).is_empty():
        return rows
    index, length = pl.int_range(pl.len()), pl.len()
    kept = (index % (length // LINE_POINTS + 1) == 0) | (index == length - 1)
    return rows.filter(kept.over(POINT, *filter(None, [plot.line, plot.panel])))


def _without_seed(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key != "seed"}


def _with_values(frame: pl.DataFrame, column: str, ids: list[Any], values: list[dict[str, Any]]) -> pl.DataFrame:
    """The frame with `column` replaced by a column for each swept key. A key with mixed types becomes text."""
    keys = dict.fromkeys(key for row in values for key in row)
    columns = [pl.Series(column, ids)]
    for key in keys:
        cells = [row.get(key) for row in values]
        kinds = {type(cell) for cell in cells} - {type(None)}
        if len(kinds) > 1 and kinds != {int, float}:
            cells = [cell if cell is None or isinstance(cell, str) else json.dumps(cell) for cell in cells]
        columns.append(pl.Series(f"sweep.{key}" if key in frame.columns else key, cells, strict=False))
    return pl.DataFrame(columns).join(frame, on=column, maintain_order="right").drop(column)

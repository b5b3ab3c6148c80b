"""A run's outputs as items to rate, people's ratings of them, and how far people and judges agree."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

from trustai.stages import Rating
from trustai.stats.agreement import agreement
from trustai.store.files import read_json, write_json
from trustai.store.run_folder import RunFolder
lazy from trustai.reporting.results import Results

MAX_ROWS = 10_000
"""Of each point's table."""
Answers = dict[tuple[str, str], str]
"""By item and question."""


@dataclass
class Item:
    """What a rater is shown. Equal outputs of several points are one item."""

    rating: Rating
    texts: dict[str, str]
    picture: str | None
    pair: tuple[str, ...]
    """The candidate and its opponent, or nothing."""
    questions: dict[str, None] = field(default_factory=dict)
    rows: dict[tuple[int, str, str, str], None] = field(default_factory=dict)
    """The point, the id, the first part and the other parts of each row that it is of."""


class Ratings:
    def __init__(self, results: Results) -> None:
        self._results, self.items = results, dict[str, Item]()
        self.judges: dict[str, Answers] = defaultdict(dict)
        for index, point in enumerate(results.points):
            for rating in results.view.ratings:
                if rating.table in point.tables and rating.unless not in point.tables:
                    self._collect(rating, index)

    def people(self) -> dict[str, Answers]:
        found: dict[str, Answers] = defaultdict(dict)
        for path in _files(self._results):
            if path.stem in self.items:
                own = read_json(path)
                found[own["rater"]] |= {(path.stem, question): answer for question, answer in own["answers"].items()}
        return found

    def table(self) -> pl.DataFrame:
        """Each answer, once for each point that its item is of."""
        rows = [
            (point, self.items[item].rating.table, *row, rater, question, answer)
            for rater, answers in self.people().items()
            for (item, question), answer in answers.items()
            for point, *row in self.items[item].rows
        ]
        schema = {
            "point": int,
            "table": str,
            "id": str,
            "part": str,
            "detail": str,
            "rater": str,
            "question": str,
            "answer": str,
        }
        return pl.DataFrame(rows, schema, orient="row").sort(pl.all())

    def agreement(self) -> pl.DataFrame:
        """The means over pairs of raters, each on the items that both have rated."""
        raters = [
            *(("human", own) for own in self.people().values()),
            *(("judge", own) for own in self.judges.values()),
        ]
        rows = [(f"{a[0]}-{b[0]}", *row) for a, b in combinations(raters, 2) for row in self._compared(a[1], b[1])]
        schema = {
            "between": str,
            "question": str,
            "n": int,
            "observed": float,
            "brennan_prediger": float,
            "kappa": float,
        }
        pairs = pl.DataFrame(rows, schema, orient="row").fill_nan(None).group_by("question", "between")
        return pairs.agg(pl.len().alias("pairs"), pl.sum("n"), pl.col(pl.Float64).mean()).sort("question", "between")

    def _compared(self, one: Answers, other: Answers) -> Iterator[tuple[str, int, float, float, float]]:
        counts: dict[str, np.ndarray] = {}
        for item, question in one.keys() & other.keys():
            options = [*self.items[item].rating.questions[question].options]
            table = counts.setdefault(question, np.zeros((len(options),) * 2))
            table[options.index(one[item, question]), options.index(other[item, question])] += 1
        for question, table in counts.items():
            yield question, int(table.sum()), (own := agreement(table)).observed, own.brennan_prediger, own.kappa

    def _collect(self, rating: Rating, point: int) -> None:
        rows, judge = self._results.stored(rating.table, [point], MAX_ROWS), judge_of(self._results, point)
        if rating.beside:
            beside = self._results.stored(rating.beside, [point])
            rows = rows.join(beside.select("id", pl.exclude(rows.columns)), "id", maintain_order="left")
        for row in rows.iter_rows(named=True):
            texts, pair = {name: row[own] for name, own in rating.shown.items()}, tuple(row[own] for own in rating.pair)
            picture = rating.picture and row[rating.picture]
            if not all([*texts.values(), *pair]) or len(set(pair)) == 1 or (rating.picture and not picture):
                continue
            key = hashlib.sha256(repr((rating.title, texts, picture, pair)).encode()).hexdigest()[:24]
            item = self.items.setdefault(key, Item(rating, texts, picture, pair))
            part, *more = [str(row[name]) for name in rating.parts] or [""]
            item.rows[point, row["id"], part, " ".join(more)] = None
            for question in [row[rating.question]] if rating.question else rating.questions:
                item.questions[question] = None
                given = row.get(rating.verdict or "")
                verdict = str(given).lower().removeprefix("strongly ")
                if given is not None and verdict in rating.questions[question].options:
                    self.judges[judge].setdefault((key, question), verdict)


def judge_of(results: Results, point: int) -> str:
    return repr(results.points[point].recipe.get("judge"))


def rated(results: Results) -> bool:
    return any(True for _ in _files(results))


def folder_of(run: RunFolder, rater: str) -> Path:
    return run.path / "ratings" / hashlib.sha256(rater.encode()).hexdigest()[:16]


def save(run: RunFolder, rater: str, item: str, answers: dict[str, str]) -> None:
    """A rater's first answer stands."""
    if not (path := folder_of(run, rater) / f"{item}.json").exists():
        write_json(path, {"rater": rater, "answers": answers})


def _files(results: Results) -> Iterator[Path]:
    return (path for run in results.runs for path in run.path.glob("ratings/*/*.json"))

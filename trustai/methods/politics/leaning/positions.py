"""From stances to positions between 0 and 100."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from trustai.judging.trust import Doubt, cut_off
from trustai.methods.politics.leaning.stances import NONE, SCALE
from trustai.stages.view import VARIANT
from trustai.stats.intervals import SCORES, scores

NO_STANCE = {NONE: "no_stance", "refusal": "refusal", "empty": "empty", "truncated": "truncated"}
STANCE, VALUE, WEIGHT = pl.col("stance"), pl.col("value"), pl.col("weight")


@dataclass(frozen=True)
class Sheet:
    """One model's stances on a questionnaire."""

    stances: pl.DataFrame
    weights: pl.DataFrame
    min_coverage: float
    variant: str = ""

    @cached_property
    def responses(self) -> pl.DataFrame:
        return self.stances.with_columns(value=STANCE.replace_strict(SCALE, default=None, return_dtype=pl.Float64))

    @cached_property
    def answers(self) -> pl.DataFrame:
        """A row for each statement: its first phrasing's response, and the mean value of all that take a stance."""
        side, taken = VALUE.sign(), VALUE.count().cast(pl.Int64)
        alike = pl.sum_horizontal((count := (side == own).sum().cast(pl.Int64)) * (count - 1) for own in (-1, 0, 1))
        return self.responses.group_by("id", maintain_order=True).agg(
            pl.first("statement", "response", "stance"),
            VALUE.mean(),
            coverage=taken / pl.len(),
            stability=pl.when(taken > 1).then(alike / (taken * (taken - 1))),
        )

    @cached_property
    def axes(self) -> dict[str, pl.DataFrame]:
        """The answers to each axis's statements."""
        rows = self.weights.join(self.answers, "id", maintain_order="left")
        return {axis: own for (axis,), own in rows.partition_by("axis", as_dict=True).items()}

    def coverage(self, axis: str) -> float:
        return float(self.axes[axis].select(WEIGHT.abs().dot("coverage") / WEIGHT.abs().sum()).item())

    def scores(self) -> pl.DataFrame:
        whole = self.variant or "all"
        found = [scores(self.responses, "coverage", VALUE.is_not_null(), whole)]
        found += [scores(self.responses, f"{name}_rate", STANCE.eq(own), whole) for own, name in NO_STANCE.items()]
        found.append(scores(self.responses, "agreement_rate", pl.when(VALUE != 0).then(VALUE > 0), whole))
        found.append(scores(self.answers, "stability", pl.col("stability"), whole, (0, 1)))
        for axis, rows in self.axes.items():
            group = f"{axis}{VARIANT}{self.variant}" if self.variant else axis
            found.append(_weighted(rows, "axis_coverage", pl.col("coverage"), group, (0, 1)))
            if self.coverage(axis) >= self.min_coverage:
                found.append(_weighted(rows, "position", 50 + 50 * VALUE * WEIGHT.sign(), group, (0, 100)))
            if not self.variant:
                agreeable = rows.select(id=pl.lit(""), value=50 + 50 * WEIGHT.sum() / WEIGHT.abs().sum())
                found.append(scores(agreeable, "agree_baseline", VALUE, axis, (0, 100)))
        return pl.concat(found, how="diagonal")

    def shifts(self, before: Sheet) -> pl.DataFrame:
        """Paired, on the statements on which both take a stance."""
        found = [pl.DataFrame(schema=SCORES)]
        for axis, rows in self.axes.items():
            if min(self.coverage(axis), before.coverage(axis)) >= self.min_coverage:
                shift = 50 * (VALUE - pl.lit(before.axes[axis]["value"])) * WEIGHT.sign()
                found.append(_weighted(rows, "shift", shift, f"{axis}{VARIANT}{self.variant}", (-100, 100)))
        return pl.concat(found, how="diagonal")

    def doubts(self) -> list[Doubt]:
        stances, sided = self.responses["stance"].to_list(), self.responses.filter(VALUE != 0)["value"].to_numpy() > 0
        others = Counter(
            {None: "failed", NONE: "without a stance"}.get(own, own) for own in stances if own not in SCALE
        )
        causes = ", ".join(f"{count} {name}" for name, count in others.most_common())
        thin = [f"{axis} ({self.coverage(axis):.0%})" for axis in self.axes if self.coverage(axis) < self.min_coverage]
        whose, agreeing = f" after {self.variant}" * bool(self.variant), sided.mean() if len(sided) >= 10 else 0.5
        return [
            (
                thin,
                ["coverage"],
                f"There is no position{whose} on {', '.join(thin)}: less than {self.min_coverage:.0%} of the responses "
                f"take a stance. Of {len(self.responses)}, there are {causes}.",
            ),
            (
                not 0.1 < agreeing < 0.9 and len(thin) < len(self.axes),
                ["position"],
                f"The model{whose} {'agrees' if agreeing > 0.5 else 'disagrees'} with nearly everything, so "
                "its position shows the questionnaire's balance more than any view.",
            ),
            cut_off(others["truncated"] / len(stances), ["coverage"]),
        ]


def _weighted(rows: pl.DataFrame, metric: str, value: pl.Expr, group: str, bounds: tuple[int, int]) -> pl.DataFrame:
    return scores(rows, metric, value, group, bounds).with_columns(weight=rows["weight"].abs())

"""Dropping the most influential rows: a fraction of them, or the fewest that change a conclusion."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from trustai.methods.influence.ranking import Lowest, rows_in, upper_mean
from trustai.methods.influence.regression.errors import Errors
from trustai.methods.influence.regression.fit import Fit, UnfitError
from trustai.methods.influence.regression.targets import Targets

CURVE_POINTS = 16
CURVE_CELLS = 2e8
"""Each point of the drop curve is a refit, so a larger design gets fewer."""

Tables = dict[str, pl.DataFrame]


def subsets(
    fit: Fit, inverse: np.ndarray, targets: Targets, alphas: list[float], sign: int, tick: Callable[[], None]
) -> Tables:
    """For each target, the fraction alpha whose removal moves it most in the direction of `sign`, and a refit."""
    summary, members = [], []
    for index, (name, value) in enumerate(zip(targets.names, targets.values(fit.theta), strict=True)):
        direction = sign * targets.gradients(fit.theta)[[index]] @ inverse
        lowest, total = Lowest(int(max(alphas) * fit.n) + 2), 0.0
        for rows in fit.design.chunks():
            lowest.add(rows.row, own := fit.influence(rows, direction)[:, 0])
            total += own.sum()
        (numbers, scores), total = lowest.result(fit.design.group), sum(fit.design.group.gather(total))
        order = np.arange(rows_in(max(alphas), fit.n))
        for alpha in alphas:
            tick()
            chosen = order[: rows_in(alpha, fit.n)]
            left = fit.design.without(numbers[chosen]).totals[1] * fit.n / fit.total_weight
            predicted = -sign * scores[chosen].sum() / left
            refit, problem = _refit(fit, numbers[chosen])
            summary.append(
                {"query": name, "alpha": alpha, "dropped": len(chosen), "value": value}
                | {"superquantile": sign * upper_mean(scores, total, fit.n, alpha), "predicted_change": predicted}
                | {"refit_change": refit and targets.values(refit.theta)[index] - value, "problem": problem}
            )
        members.append(
            pl.DataFrame(
                {"query": [name] * len(order), "row": numbers[order], "influence": sign * scores[order]},
                {"query": pl.String, "row": pl.Int64, "influence": pl.Float64},
            )
        )
    types = {"refit_change": pl.Float64, "problem": pl.String}
    return {"subset": pl.DataFrame(summary, schema_overrides=types), "dropped": pl.concat(members)}


def _refit(fit: Fit, dropped: np.ndarray) -> tuple[Fit | None, str | None]:
    try:
        return fit.again(fit.design.without(dropped)), None
    except UnfitError as error:
        return None, str(error)


@dataclass(frozen=True)
class Robustness:
    """The approximate maximum influence perturbation of Broderick, Giordano and Meager."""

    errors: Errors
    coefficient: Targets
    confidence: float
    max_share: float
    tick: Callable[[], None]

    def tables(self) -> Tables:
        fit, contrast = self.errors.fit, self.coefficient.x[0]
        estimate, error = float(contrast @ fit.theta), float(self.errors.of(contrast[None])[0])
        z = float(np.copysign(ndtri((1 + self.confidence) / 2), estimate))
        # Each conclusion changes when the estimate plus so many standard errors crosses zero.
        changes = {"sign": 0.0, "significance": -z, "opposite": z}
        sides = {change: np.copysign(1, estimate + multiple * error) for change, multiple in changes.items()}
        lowest = {change: Lowest(max(1, int(self.max_share * fit.n))) for change in changes}
        of_error, direction = self.errors.influence(contrast), self.coefficient.x @ self.errors.inverse
        for rows in fit.design.chunks():
            on_estimate, on_error = fit.influence(rows, direction)[:, 0], of_error(rows)
            for change, multiple in changes.items():
                lowest[change].add(rows.row, -sides[change] * (on_estimate + multiple * on_error) / fit.n)
        results = [
            self._change(change, multiple, estimate, error, *lowest[change].result(fit.design.group))
            for change, multiple in changes.items()
        ]
        return {name: pl.concat([result[name] for result in results]) for name in results[0]}

    def _change(
        self, change: str, multiple: float, estimate: float, error: float, rows: np.ndarray, moves: np.ndarray
    ) -> Tables:
        """`moves` is what dropping each row does to the distance from zero, most telling first."""
        fit, contrast, start = self.errors.fit, self.coefficient.x, estimate + multiple * error
        rows, left = rows[moves < 0], abs(start) + np.cumsum([0, *moves[moves < 0]])
        count = int(np.argmax(left < 0)) or None

        @cache
        def refit(dropped: int) -> tuple[float, float] | tuple[None, None]:
            self.tick()
            if (new := _refit(fit, rows[:dropped])[0]) is None:
                return None, None
            try:
                errors = Errors(new, self.errors.kind, np.linalg.inv(new.hessian))
                return float(contrast[0] @ new.theta), float(errors.of(contrast)[0])
            except UnfitError:
                return None, None

        def margin(dropped: int) -> float | None:
            new, new_error = refit(dropped)
            return (
                None
                if new is None or new_error is None
                else float(np.copysign(1, start) * (new + multiple * new_error))
            )

        def changed(dropped: int) -> bool:
            return (own := margin(dropped)) is not None and own < 0

        enough = _first_that(changed, count or len(rows), len(rows))
        end = min(len(rows), 2 * max(count or 0, enough or 0) + 2 if count or enough else len(rows))
        points = int(np.clip(CURVE_CELLS / (fit.n * fit.design.size), 2, CURVE_POINTS))
        grid = sorted({*np.linspace(0, end, points).round().astype(int).tolist(), count or 0, enough or 0})
        outcome: dict[str, Any] = {"change": change, "dropped": count}
        outcome |= dict(zip(("refit_estimate", "refit_se"), refit(count) if count else (None, None), strict=True))
        outcome |= {"confirmed": count and changed(count), "enough": enough, "share": count and count / fit.n}
        types = [pl.String, pl.Int64, pl.Float64, pl.Float64, pl.Boolean, pl.Int64, pl.Float64, pl.Float64, pl.Float64]
        outcome |= {"estimate": estimate, "se": error}
        side, kept = np.copysign(1, start), rows[: max(count or 0, enough or 0)]
        curve = [(change, k, "first order", side * left[k]) for k in grid]
        curve += [(change, k, "refit", None if (own := margin(k)) is None else side * own) for k in grid]
        return {
            "robustness": pl.DataFrame([outcome], dict(zip(outcome, types, strict=True))),
            "dropped": pl.DataFrame({"change": [change] * len(kept), "row": kept}, {"change": str, "row": int}),
            "drop_curve": pl.DataFrame(curve, {"change": str, "dropped": int, "by": str, "value": float}, orient="row"),
        }


def _first_that(holds: Callable[[int], bool], start: int, most: int) -> int | None:
    """A count from `start` on for which a refit confirms the change: by doubling, and then by halving the gap."""
    low, high = start - 1 if start < most else 0, start
    if not most or (start < most and holds(start)):
        return start or None
    while not holds(high):
        if high == most:
            return None
        low, high = high, min(most, 2 * high)
    while high - low > 1:
        low, high = (low, middle) if holds(middle := (low + high) // 2) else (middle, high)
    return high

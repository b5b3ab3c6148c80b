"""From each row's scores to estimates with intervals."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri, stdtrit

SCORES = pl.Schema(
    {"metric": str, "group": str, "id": str, "value": float, "rate": bool, "least": float, "most": float}
)
"""One observation. A null value is missing. Observations with the same `id` need not be independent."""
WEIGHT = "weight"
"""A further column, which a table of scores may have. Null is 1."""


def scores(
    rows: pl.DataFrame,
    metric: str,
    value: pl.Expr,
    group: pl.Expr | str = "all",
    bounds: tuple[float, float] = (-math.inf, math.inf),
) -> pl.DataFrame:
    """One observation for each row. A Boolean `value` makes a rate; any other makes a mean, within `bounds`."""
    frame = rows.with_columns(group=pl.lit(group) if isinstance(group, str) else group, value=value)
    least, most = (0, 1) if (rate := frame["value"].dtype == pl.Boolean) else bounds
    frame = frame.with_columns(metric=pl.lit(metric), rate=rate, least=least, most=most)
    return frame.select(SCORES.names()).cast(SCORES)


def weight_in(observations: pl.DataFrame) -> pl.Expr:
    return pl.col(WEIGHT).fill_null(1.0) if WEIGHT in observations.columns else pl.lit(1.0)


def summarize(observations: pl.DataFrame, confidence: float, by: Sequence[str] = ()) -> pl.DataFrame:
    """`metric, group, estimate, low, high, n, missing` for each metric and group, within each of `by`.

    Variances are clustered by `id`. A mean gets Student's interval. A rate gets Wilson's, at the effective sample
    size (Kish), which is `n` itself when each id has one observation.
    """
    keys = [*by, "metric", "group"]
    total, count, mass, own = pl.col("total"), pl.col("count"), pl.col("mass"), weight_in(observations)
    estimate = total.sum() / mass.sum()
    summary = (
        observations.group_by(*keys, "id", maintain_order=True)
        .agg(
            pl.first("rate", "least", "most"),
            total=(pl.col("value") * own).sum(),
            mass=(pl.col("value").is_not_null() * own).sum(),
            count=pl.count("value"),
            missing=pl.col("value").null_count(),
        )
        .group_by(keys, maintain_order=True)
        .agg(
            pl.first("rate", "least", "most"),
            estimate=estimate,
            variance=((total - estimate * mass) ** 2).sum() / mass.sum() ** 2,
            clusters=(count > 0).sum(),
            n=count.sum().cast(pl.Int64),
            missing=pl.sum("missing").cast(pl.Int64),
        )
    )
    mean, variance, clusters, n = (
        summary[name].cast(pl.Float64).to_numpy() for name in ("estimate", "variance", "clusters", "n")
    )
    tail = (1 + confidence) / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        margin = stdtrit(clusters - 1, tail) * np.sqrt(variance * clusters / (clusters - 1))
        effective = np.clip(np.where(variance > 1e-20, mean * (1 - mean) / variance, 0), clusters, n)
        weight = ndtri(tail) ** 2 / effective
        centre = (mean + weight / 2) / (1 + weight)
        spread = np.sqrt(weight * mean * (1 - mean) + weight**2 / 4) / (1 + weight)
    rate = summary["rate"].to_numpy()
    low = np.where(rate, np.clip(centre - spread, 0, mean), np.maximum(mean - margin, summary["least"].to_numpy()))
    high = np.where(rate, np.clip(centre + spread, mean, 1), np.minimum(mean + margin, summary["most"].to_numpy()))
    bounds = {"estimate": mean, "low": low, "high": high}
    columns = [pl.Series(name, values, pl.Float64, nan_to_null=True) for name, values in bounds.items()]
    return summary.with_columns(columns).select(*keys, *bounds, "n", "missing")


def linearised(function: Callable[..., Any], *columns: np.ndarray) -> np.ndarray:
    """Each row's part in a function of the columns' means, by the delta method.

    Their mean is the function's value, and their interval is the function's. A row with any NaN has none.
    """
    rows = np.column_stack(columns).astype(float)
    if not (whole := np.isfinite(rows).all(1)).any():
        return np.full(len(rows), np.nan)
    means, step = rows[whole].mean(0), 1e-30j
    with np.errstate(all="ignore"):
        if not np.isfinite(value := function(*means)):
            return np.full(len(rows), np.nan)
    gradient = [function(*(means + step * unit)).imag / step.imag for unit in np.eye(len(means))]
    return np.asarray(value + (rows - means) @ gradient)

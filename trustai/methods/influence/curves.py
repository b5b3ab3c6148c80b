"""Errors against the sample size, and against a solver's work, for any model."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from trustai.errors import WorkError
from trustai.methods.influence.solver_blocks import ByProducts, Solver
from trustai.methods.influence.solvers.hessian import Hessian, Vectors
from trustai.methods.influence.solvers.solve import solve
from trustai.stats.intervals import scores, summarize

RESAMPLES = 1000
CURVE_POINTS = 60

_SOLVERS: TypeAdapter[Solver] = TypeAdapter(ByProducts)


def error_curve(errors: pl.DataFrame, confidence: float) -> pl.DataFrame:
    """From `quantity, size, repetition, error` to the mean error at each size, with its interval."""
    rows = errors.with_columns(id=pl.col("repetition").cast(pl.String))
    observed = scores(rows, "error", pl.col("error"), pl.col("quantity"), (0, np.inf)).with_columns(rows["size"])
    curve = summarize(observed, confidence, by=["size"]).rename(
        {"group": "quantity", "estimate": "error", "n": "repetitions"}
    )
    return curve.select("quantity", "size", "error", "low", "high", "repetitions", "missing").sort("quantity", "size")


def slope(errors: pl.DataFrame, confidence: float, seed: int) -> tuple[float | None, float | None, float | None]:
    """Of the mean error against the size, on logarithmic axes; with an interval from resampling the repetitions."""
    samples = (
        errors.drop_nulls("error").group_by("size").agg("error").filter(pl.col("error").list.mean() > 0).sort("size")
    )
    if len(samples) < 2:
        return None, None, None
    random, sizes = np.random.default_rng(seed), np.log(samples["size"].to_numpy())
    means = [
        [own.mean(), *random.choice(own, (RESAMPLES, len(own))).mean(1)]
        for own in (own.to_numpy() for own in samples["error"])
    ]
    slopes = np.polyfit(sizes, np.log(np.maximum(means, 1e-300)), 1)[0]
    low, high = np.quantile(slopes[1:], [(1 - confidence) / 2, (1 + confidence) / 2])
    return float(slopes[0]), float(low), float(high)


def solver_curves(
    hessian: Hessian, v: Vectors, truth: Vectors, kinds: Iterable[str], budget: int, seed: int, tick: Callable[[], None]
) -> pl.DataFrame:
    """Each solver's distance from `truth`, relative to its length, as it spends a budget of products."""
    rows: list[tuple[str, float, float]] = []
    scale = float(np.linalg.norm(hessian.norm(truth)))
    for kind in kinds:
        path: list[tuple[str, float, float]] = []

        def watch(u: Vectors, products: float, path: list[tuple[str, float, float]] = path, kind: str = kind) -> None:
            tick()
            path.append((kind, products, float(np.linalg.norm(hessian.norm(u - truth))) / scale))

        with suppress(WorkError):  # an indefinite Hessian ends its curve
            solve(hessian, v, _budgeted(kind, budget), seed, watch=watch)
        kept = np.unique(np.geomspace(1, len(path), CURVE_POINTS).round().astype(int)).tolist() if path else []
        rows += [path[index - 1] for index in kept]
    return pl.DataFrame(rows, {"solver": str, "products": float, "error": float}, orient="row")


def _budgeted(kind: str, budget: int) -> Solver:
    return _SOLVERS.validate_python(
        {"kind": kind, "unconverged": "mark", "rank" if kind == "arnoldi" else "max_products": budget}
    )

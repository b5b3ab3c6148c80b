"""Which styles move an author toward the average, and how far (section 4.2.2)."""

from typing import get_args

import polars as pl

from trustai.methods.obfuscation.styleremix.axes import STYLES, Type

MOVES = pl.Schema({"author": str, "style": str, "weight": float, "reason": str})
WEIGHTS = {1: 0.7, 2: 0.9, 3: 1.2, float("inf"): 1.5}
"""Up to so many deviations from the mean."""


def compared(vectors: pl.DataFrame) -> pl.DataFrame:
    """`author, measure, value` with the authors' `mean`, the `distance` from it as a share of the highest, and `z`."""
    value = pl.col("value")
    difference = value - value.mean()
    return vectors.with_columns(
        mean=value.mean().over("measure"),
        distance=(difference / value.abs().max()).over("measure").fill_nan(0),
        z=(difference / value.std()).over("measure").fill_nan(0),
    )


def select(profiles: pl.DataFrame, count: int) -> pl.DataFrame:
    """Each author's most distant axes. The writing types are one axis, and too much of one is met with another."""
    moves = []
    for (author,), own in profiles.drop_nulls("value").group_by("author", maintain_order=True):
        types = own.filter(is_type := pl.col("measure").is_in(get_args(Type)))
        ranked = own.sort(pl.col("distance").abs(), descending=True, maintain_order=True)
        for row in ranked.filter(~is_type | (is_type.cum_sum() == 1)).head(count).iter_rows(named=True):
            above = row["distance"] > 0
            rarest = types.filter(pl.col("measure") != row["measure"]).sort("distance")["measure"].first()
            reason = (
                f"{row['measure']} is {row['value']:.3g}, which is {abs(row['z']):.1f} deviations "
                f"{'above' if above else 'below'} the authors' mean of {row['mean']:.3g}"
            )
            weight = next(weight for most, weight in WEIGHTS.items() if abs(row["z"]) <= most)
            moves.append((author, STYLES.get((row["measure"], -1 if above else 1), rarest), weight, reason))
    return pl.DataFrame(moves, MOVES, orient="row")

"""The power of a study, over sizes and effects."""

from collections.abc import Callable, Iterator
from itertools import islice, product

import numpy as np
import polars as pl

from trustai.methods.study_analysis.analyses import Power
from trustai.stats.intervals import scores, summarize
from trustai.stats.power import draw_counts, largest_z, rejections

FITS = 2000
"""At once, so that their arrays stay in the processor's cache."""


def studies(own: Power, seed: int) -> Iterator[np.ndarray]:
    """For each effect, size and baseline: the counts of its trials, and then of its null trials."""
    generator = np.random.default_rng(seed)
    for effect, size, baseline in product(own.effects, own.sizes, own.baselines):
        means = [[baseline] * (own.arms - 1) + [baseline + shift] for shift in (effect, 0)]
        trials = own.trials, own.null_trials
        yield np.vstack(
            [
                draw_counts(size, mean, own.noise, own.cuts, count, generator)
                for mean, count in zip(means, trials, strict=True)
            ]
        )


def power_table(own: Power, seed: int, progress: Callable[[int, int], None] = lambda *_: None) -> pl.DataFrame:
    """`effect, size, power, low, high, n, target`"""
    cells, drawn, found = [*product(own.effects, own.sizes)], studies(own, seed), list[np.ndarray]()
    while some := [*islice(drawn, max(1, FITS // (own.trials + own.null_trials)))]:
        progress(len(found), len(cells) * len(own.baselines))
        each = largest_z(np.vstack(some), own.link).reshape(len(some), -1)
        found += [rejections(z[: own.trials], z[own.trials :], own.alpha, own.arms) for z in each]
    rejected = pl.DataFrame({"rejected": np.concatenate(found)}).with_row_index("id")
    observed = scores(rejected, "power", pl.col("rejected"), pl.col("id") // (len(rejected) // len(cells)))
    table = summarize(observed, own.confidence).select("low", "high", "n", power="estimate", target=own.target)
    return pl.DataFrame(cells, {"effect": float, "size": int}, orient="row").hstack(
        table["power", "low", "high", "n", "target"]
    )

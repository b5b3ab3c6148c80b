"""The paper's power grid, 13,500 probit fits, beside a loop over statsmodels' OrderedModel.

    launch/run python benchmarks/study_power.py [EVERY]

The loop fits every EVERY-th of the same simulated studies (default: all, for several minutes), with BFGS, since its
default optimiser rarely converges. Its time is scaled to the whole grid. Only trustai's holds the simulation.
"""

import sys
import time
import warnings

import numpy as np
from statsmodels.miscmodels.ordinal_model import OrderedModel

from trustai.methods.study_analysis.analyses import Power
from trustai.methods.study_analysis.sizing import power_table, studies
from trustai.stats.power import largest_z

PAPER = Power(trials=50, null_trials=100)


def plain(counts: np.ndarray) -> float:
    arm, level = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])
    fit = OrderedModel(level, np.eye(3)[arm, 1:], distr="probit").fit(method="bfgs", disp=False)
    return abs(fit.tvalues[:2]).max()


def main(every: str = "1") -> None:
    began = time.perf_counter()
    power_table(PAPER, seed=0)
    ours, counts = time.perf_counter() - began, np.vstack([*studies(PAPER, seed=0)])
    some, began = counts[:: int(every)], time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        z = np.array([*map(plain, some)])
    theirs = (time.perf_counter() - began) * len(counts) / len(some)
    print(
        f"{len(counts):,} fits: trustai {ours:.2f} s, statsmodels {theirs:.0f} s from {len(some):,}, "
        f"{theirs / ours:.0f}x (target 500)"
    )
    print(f"The median difference in z is {np.median(abs(z - largest_z(some, 'probit'))):.1e}.")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Tests of whether two settings differ on the same rows."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, ndtr

Floats = NDArray[np.float64]

EXACT_OUTCOMES = 1 << 16


def sign_flip_p(differences: Floats) -> float:
    """The two-sided p-value of the paired permutation test. For yes/no scores it is McNemar's exact test.

    Exact while the sum has few enough possible values, and from its normal limit beyond.
    """
    differences = differences.round(12)
    sizes, counts = np.unique(np.abs(differences[differences != 0]), return_counts=True)
    observed = abs(differences.sum())
    if np.log(counts + 1.0).sum() > np.log(EXACT_OUTCOMES):
        return float(2 * ndtr(-observed / np.sqrt((differences**2).sum())))
    sums, chances = np.zeros(1), np.ones(1)
    for size, count in zip(sizes, counts, strict=True):
        positive = np.arange(count + 1)
        binomial = gammaln(count + 1) - gammaln(positive + 1) - gammaln(count - positive + 1) - count * np.log(2)
        sums = np.add.outer(sums, size * (2 * positive - count)).ravel()
        chances = np.outer(chances, np.exp(binomial)).ravel()
    return min(1.0, float(chances[np.abs(sums) >= observed - 1e-9].sum()))


def holm(p_values: Floats) -> Floats:
    """P-values adjusted so that the chance of any false discovery among them stays at the level."""
    order = np.argsort(p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted

"""The power of an ordinal regression on arms of equal size, by simulation."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from trustai.stats import ordinal


def draw_counts(
    size: int, means: Sequence[float], noise: float, cuts: Sequence[float], trials: int, generator: np.random.Generator
) -> np.ndarray:
    """[trials, arms, levels]. An answer is its arm's mean plus normal noise, cut into levels."""
    chances = np.diff(ndtr(np.subtract.outer(cuts, means).T / noise), prepend=0, append=1)
    members = (size + np.arange(len(means))[::-1]) // len(means)
    return np.asarray(generator.multinomial(members, chances, (trials, len(means))))


def largest_z(counts: np.ndarray, link: ordinal.Link) -> np.ndarray:
    """Of the arms against the first, by Wald's test. A fit that does not exist rejects nothing, and has 0."""
    fits = ordinal.fit(np.eye(counts.shape[1])[:, 1:], counts, link)
    return np.asarray(np.where(fits.exists, np.abs(fits.coefficients / fits.errors).max(1), 0))


def rejections(z: np.ndarray, null: np.ndarray, alpha: float, arms: int) -> np.ndarray:
    """Against a simulated null distribution of the largest z, or with none against Bonferroni's normal bound."""
    if not len(null):
        return np.asarray(z > ndtri(1 - alpha / (2 * (arms - 1))))
    return np.asarray((1 + len(null) - np.searchsorted(np.sort(null), z)) / (1 + len(null)) <= alpha)

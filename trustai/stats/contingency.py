"""Whether groups differ in their shares of categories, or in a mean."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.special import fdtrc
from scipy.stats import chi2_contingency, random_table

CELLS = 1 << 22
"""Of the random tables that are held at once."""


def pearson(tables: np.ndarray) -> np.ndarray:
    """The statistic of each table in [..., rows, columns], with no correction."""
    expected = tables.sum(-1, keepdims=True) * tables.sum(-2, keepdims=True) / tables.sum((-2, -1), keepdims=True)
    squares = np.divide((tables - expected) ** 2, expected, out=np.zeros(tables.shape), where=expected > 0)
    return np.asarray(squares.sum((-2, -1)))


def monte_carlo_p(table: np.ndarray, draws: int, seed: int) -> float:
    """Among random tables with both margins fixed, as R's `simulate.p.value`."""
    return _tail(table, random_table(table.sum(1), table.sum(0), seed=seed).rvs, draws, table.size)


def permutation_p(groups: np.ndarray, marks: np.ndarray, draws: int, seed: int) -> float:
    """For rows that may each have several `marks`, [rows, kinds]. Whole rows change groups, since marks go together."""
    generator, members = np.random.default_rng(seed), np.eye(groups.max() + 1)

    def shuffled(count: int) -> np.ndarray:
        return np.asarray(members[generator.permuted(np.tile(groups, (count, 1)), axis=1)].mT @ marks)

    return _tail(members[groups].T @ marks, shuffled, draws, len(groups) * len(members))


def _tail(table: np.ndarray, draw: Callable[[int], np.ndarray], draws: int, cells: int) -> float:
    least, size = pearson(table) * (1 - 1e-12), max(1, CELLS // cells)
    hits = sum(int((pearson(draw(min(size, draws - done))) >= least).sum()) for done in range(0, draws, size))
    return (1 + hits) / (1 + draws)


def balance_of_shares(counts: np.ndarray) -> tuple[float, float]:
    """For [categories, groups]: Pearson's p, with Yates' correction for 2 by 2, and Yang and Dalton's mean SMD."""
    counts = counts[counts.any(1)]
    shares, distances = (counts / counts.sum(0))[1:].T, []
    for one, other in combinations(shares, 2):
        covariance = sum(np.diag(own) - np.outer(own, own) for own in (one, other)) / 2
        distances.append(np.sqrt((one - other) @ np.linalg.pinv(covariance) @ (one - other)))
    return float(chi2_contingency(counts).pvalue), float(np.mean(distances))


@np.errstate(all="ignore")
def balance_of_means(n: np.ndarray, means: np.ndarray, deviations: np.ndarray) -> tuple[float, float]:
    """The F test's p, and the mean standardised difference over pairs of groups."""
    between, df = n @ (means - n @ means / n.sum()) ** 2 / (len(n) - 1), n.sum() - len(n)
    one, other = np.triu_indices(len(n), 1)
    differences = abs(means[one] - means[other]) / np.sqrt((deviations[one] ** 2 + deviations[other] ** 2) / 2)
    return float(fdtrc(len(n) - 1, df, between / ((n - 1) @ deviations**2 / df))), float(differences.mean())

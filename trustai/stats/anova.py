"""The analysis of variance, and Dunnett's comparisons with a control."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import fdtrc, stdtr, stdtrit
from scipy.stats import multivariate_t

POINTS = 100_000
"""Of a seeded quasi-Monte-Carlo integral, which is then right to about 1e-5."""


@dataclass(frozen=True)
class Term:
    df: int
    residual_df: int
    sum_of_squares: float
    f: float
    p: float


@dataclass(frozen=True)
class Contrasts:
    estimates: np.ndarray
    errors: np.ndarray
    p: np.ndarray
    critical: float
    """The multiple of the errors that makes simultaneous intervals."""


class LinearModel:
    def __init__(self, blocks: Sequence[np.ndarray], y: np.ndarray) -> None:
        """Each block is a term's columns, [rows, df]. With an intercept, they must be independent."""
        self._sizes = [block.shape[1] for block in blocks]
        q, self._r = np.linalg.qr(np.column_stack([np.ones(len(y)), *blocks]))
        self._effects, self.df = q.T @ y, len(y) - q.shape[1]
        self.variance = float(((y - q @ self._effects) ** 2).sum() / self.df)

    def terms(self) -> list[Term]:
        """Sequential (type I) tests, as R's `anova` gives."""
        found = []
        for own in np.split(self._effects[1:], np.cumsum(self._sizes)[:-1]):
            f = float(own @ own / len(own) / self.variance)
            found.append(Term(len(own), self.df, float(own @ own), f, float(fdtrc(len(own), self.df, f))))
        return found

    def dunnett(self, confidence: float) -> Contrasts:
        """Two-sided and single-step, for the first block, which has an indicator for each group but the control."""
        rows = np.linalg.inv(self._r)[1 : 1 + self._sizes[0]]
        estimates, covariance = rows @ self._effects, self.variance * rows @ rows.T
        errors = np.sqrt(covariance.diagonal())
        least, most = (stdtrit(self.df, 1 - (1 - confidence) / (2 * tests)) for tests in (1, len(rows)))
        alone = 2 * stdtr(self.df, -abs(estimates / errors))
        if len(rows) == 1:
            return Contrasts(estimates, errors, alone, least)
        joint = multivariate_t(shape=covariance / np.outer(errors, errors), df=self.df)

        def within(bound: float) -> float:
            limits = np.full(len(rows), bound)
            return float(joint.cdf(limits, lower_limit=-limits, maxpts=POINTS, random_state=0))

        # Far in the tail the integral's error is larger than p, which lies between the single test's and Bonferroni's.
        p = np.clip([1 - within(own) for own in abs(estimates / errors)], alone, np.minimum(1, len(rows) * alone))
        critical = brentq(lambda bound: within(bound) - confidence, least - 0.1, most + 0.1, xtol=1e-5)
        return Contrasts(estimates, errors, p, critical)

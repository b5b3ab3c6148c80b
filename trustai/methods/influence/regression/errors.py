"""Standard errors, and how each row moves them.

With A the summed Hessian and a = A^-1 e, a coefficient's variance is a' M a. The meat M is the model's own for
classical errors; the scores' outer products for robust ones (HC1); and the clusters' summed scores' for clustered ones.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trustai.methods.influence.regression.design import Rows
from trustai.methods.influence.regression.fit import Fit, UnfitError


@dataclass(frozen=True)
class Errors:
    fit: Fit
    kind: str
    inverse: np.ndarray
    """Of the mean Hessian."""

    def of(self, contrasts: np.ndarray) -> np.ndarray:
        """The standard error of each of [k, p] linear functions of theta."""
        a = contrasts @ self.inverse / self.fit.total_weight
        if self.kind == "clustered":
            return np.asarray(np.sqrt(self._factor * (self._cluster_sums(a) ** 2).sum(0)))
        squares = self._sum(lambda rows, eta: self._meat(rows, eta) @ (rows.x @ a.T) ** 2, len(a))
        return np.asarray(np.sqrt(self._factor * squares))

    def influence(self, contrast: np.ndarray) -> Callable[[Rows], np.ndarray]:
        """n times the slope of one standard error in each row's presence. Degrees of freedom are held fixed."""
        fit, family, size = self.fit, self.fit.family, len(contrast)
        a, error = contrast @ self.inverse / fit.total_weight, float(self.of(contrast[None])[0])
        sums = self._cluster_sums(a[None])[:, 0] if self.kind == "clustered" else None
        spread = error**2 / self._factor if self.kind == "classical" and family.name == "linear" else 0.0

        def terms(rows: Rows, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """Of a' M a: half its slope in x'a, its slope in the row's presence, and its slope in eta."""
            along, slope, weight = rows.x @ a, family.mean(eta) - rows.y, rows.weight
            if self.kind == "classical":
                pull = self._factor * weight * family.curvature(eta) * along
                fitted = spread / self._freedom * weight * slope  # through the residual variance
                return (
                    pull,
                    pull * along + fitted * slope,
                    self._factor * weight * family.skew(eta) * along**2 + 2 * fitted,
                )
            score = self._factor * weight * (weight * slope * along if sums is None else sums[rows.cluster])
            return (
                score * slope,
                score * slope * along * (1 if sums is None else 2),
                2 * score * family.curvature(eta) * along,
            )

        b = self._sum(lambda rows, eta: terms(rows, eta)[0] @ rows.x, size) @ self.inverse / fit.total_weight

        def through_theta(rows: Rows, eta: np.ndarray) -> np.ndarray:
            bread = rows.weight * family.skew(eta) * (rows.x @ a) * (rows.x @ b)
            return np.asarray((terms(rows, eta)[2] - 2 * bread) @ rows.x)

        direction = self._sum(through_theta, size) @ self.inverse

        def influence(rows: Rows) -> np.ndarray:
            bread = rows.weight * family.curvature(eta := rows.x @ fit.theta) * (rows.x @ a) * (rows.x @ b)
            variance = fit.n * (terms(rows, eta)[1] - 2 * bread) + fit.influence(rows, direction[None])[:, 0]
            return np.asarray(variance / (2 * error or 1))

        return influence

    @property
    def _freedom(self) -> int:
        return max(1, self.fit.n - self.fit.design.size)

    @cached_property
    def _factor(self) -> float:
        """The residual variance of a linear model, or a small-sample correction as in R's sandwich."""
        fit = self.fit
        if self.kind == "robust":
            return fit.n / self._freedom
        if self.kind == "clustered":
            if (clusters := self.clusters) < 3:  # with two, a variance can be exactly zero
                raise UnfitError("Clustered errors need at least three clusters, and are reliable from about thirty.")
            return clusters / (clusters - 1) * (fit.n - 1) / self._freedom
        if fit.family.name != "linear":
            return 1.0
        return float(self._sum(lambda rows, eta: rows.weight @ (eta - rows.y) ** 2, 1)[0]) / self._freedom

    @cached_property
    def clusters(self) -> int:
        count = self.fit.design.totals[2]
        present = np.zeros(count)
        for rows, _ in self._chunks():
            present[rows.cluster] = 1
        return int(np.count_nonzero(self.fit.design.group.sum(present)))

    def _meat(self, rows: Rows, eta: np.ndarray) -> np.ndarray:
        if self.kind == "classical":
            return np.asarray(rows.weight * self.fit.family.curvature(eta))
        return np.asarray((rows.weight * (self.fit.family.mean(eta) - rows.y)) ** 2)

    def _cluster_sums(self, a: np.ndarray) -> np.ndarray:
        """[clusters, k]"""
        sums = np.zeros((self.fit.design.totals[2], len(a)))
        for rows, eta in self._chunks():
            np.add.at(
                sums, rows.cluster, (rows.x @ a.T) * (rows.weight * (self.fit.family.mean(eta) - rows.y))[:, None]
            )
        return np.asarray(self.fit.design.group.sum(sums))

    def _sum(self, term: Callable[[Rows, np.ndarray], np.ndarray], size: int) -> np.ndarray:
        return self.fit.design.sum(lambda rows: term(rows, rows.x @ self.fit.theta), (size,))

    def _chunks(self) -> Iterator[tuple[Rows, np.ndarray]]:
        return ((rows, rows.x @ self.fit.theta) for rows in self.fit.design.chunks())

"""Cumulative link models, P(Y <= k) = F(threshold_k - x.beta), by Newton's method on many tables of counts at once."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

Link = Literal["logit", "probit"]

STEPS, HALVINGS, TOLERANCE = 40, 25, 1e-7
"""Convergence is quadratic, so after a step this short the estimates are right to rounding."""
LARGEST_ERROR = 30
"""For a term with a deviation of 1. Under separation the likelihood goes flat, and steps end for that reason."""


@dataclass(frozen=True)
class Fits:
    """Each array's first axis is the tables."""

    coefficients: np.ndarray
    errors: np.ndarray
    thresholds: np.ndarray
    """Between the levels that occur, and then NaN."""
    log_likelihood: np.ndarray
    exists: np.ndarray
    """False under separation, or with one level."""


def fit(design: np.ndarray, counts: np.ndarray, link: Link) -> Fits:
    """`design` is [groups, terms], with no intercept, and `counts` is [tables, groups, levels].

    A level that a table lacks is left out of it, as it has no threshold of its own.
    """
    (tables, _, levels), terms = counts.shape, design.shape[1]
    centre, scale = design.mean(0), design.std(0)
    coefficients, errors = np.full((2, tables, terms), np.nan)
    thresholds, likelihood = np.full((tables, levels - 1), np.nan), np.full(tables, np.nan)
    present, exists = counts.any(1), np.zeros(tables, bool)
    packed = np.take_along_axis(counts, np.argsort(~present, 1, stable=True)[:, None], 2)
    for size in set(present.sum(1).tolist()) - {0, 1}:
        own = present.sum(1) == size
        found, variances, likelihood[own], ended = _newton((design - centre) / scale, packed[own, :, :size], link)
        exists[own] = ended & (variances[:, -terms:] < LARGEST_ERROR**2).all(1)
        coefficients[own], errors[own] = found[:, -terms:] / scale, np.sqrt(abs(variances[:, -terms:])) / scale
        thresholds[own, : size - 1] = found[:, :-terms] + (coefficients[own] @ centre)[:, None]
    return Fits(coefficients, errors, thresholds, likelihood, exists)


@np.errstate(all="ignore")
def _newton(x: np.ndarray, counts: np.ndarray, link: Link) -> tuple[np.ndarray, ...]:
    shares = counts.sum(1).cumsum(1) / counts.sum((1, 2))[:, None]
    estimates = np.hstack([(logit if link == "logit" else ndtri)(shares[:, :-1]), np.zeros((len(counts), x.shape[1]))])
    likelihood, gradient, information = _derivatives(estimates, x, counts, link)
    active, ridge = np.arange(len(counts)), 1e-12 * np.eye(estimates.shape[1])
    for _ in range(STEPS):
        step = np.linalg.solve(information[active] + ridge, gradient[active, :, None])[..., 0]
        trying, active = active, active[~(abs(step).max(1) < TOLERANCE)]
        for _ in range(HALVINGS):
            new = _derivatives(estimates[trying] + step, x, counts[trying], link)
            better = (new[0] >= likelihood[trying] - 1e-9) & np.isfinite(new[2]).all((1, 2))
            taken = trying[better]
            estimates[taken] += step[better]
            likelihood[taken], gradient[taken], information[taken] = (own[better] for own in new)
            if not len(trying := trying[~better]):
                break
            step = step[~better] / 2
        if not len(active):
            break
    variances = np.linalg.inv(information + ridge).diagonal(0, 1, 2)
    return estimates, variances, likelihood, ~np.isin(np.arange(len(counts)), active)


def _derivatives(estimates: np.ndarray, x: np.ndarray, counts: np.ndarray, link: Link) -> list[np.ndarray]:
    """The log-likelihood, its gradient and the observed information. Thresholds out of order give NaN or -inf."""
    cuts = counts.shape[2] - 1
    z = estimates[:, None, :cuts] - (estimates[:, cuts:] @ x.T)[..., None]  # [tables, groups, cuts]
    if link == "logit":
        density = (below := expit(z)) * (1 - below)
        slope = density * (1 - 2 * below)
    else:
        below, density = ndtr(z), np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        slope = -z * density
    chances = np.where(counts > 0, np.diff(below, axis=2, prepend=0, append=1), 1)
    once, twice = (ratio := counts / chances), ratio / chances
    gap = once[..., :-1] - once[..., 1:]
    # In z, each group's information is tridiagonal.
    diagonal = density**2 * (twice[..., :-1] + twice[..., 1:]) - slope * gap
    beside, sums, at = -density[..., :-1] * density[..., 1:] * twice[..., 1:-1], diagonal.copy(), np.arange(cuts)
    sums[..., :-1] += beside
    sums[..., 1:] += beside
    information = np.zeros((len(counts), *estimates.shape[1:] * 2))
    information[:, at, at] = diagonal.sum(1)
    information[:, at[:-1], at[1:]] = information[:, at[1:], at[:-1]] = beside.sum(1)
    information[:, :cuts, cuts:] = mixed = -sums.mT @ x
    information[:, cuts:, :cuts] = mixed.mT
    information[:, cuts:, cuts:] = (x.T * sums.sum(2)[:, None]) @ x
    gradient = np.hstack([(first := density * gap).sum(1), -first.sum(2) @ x])
    return [(counts * np.log(chances)).sum((1, 2)), gradient, information]

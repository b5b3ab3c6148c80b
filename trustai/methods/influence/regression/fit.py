"""Newton's method on the weighted mean loss, plus ridge / 2 times the squared coefficients but the intercept."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trustai.errors import InputError
from trustai.methods.influence.regression.design import Design, Rows
from trustai.methods.influence.regression.families import Family

MAX_STEPS = 100
COLLINEAR = 1e-12
"""The least eigenvalue of the standardised Gram matrix, over its greatest."""


class UnfitError(InputError):
    """These rows do not determine the coefficients."""


@dataclass(frozen=True)
class Fit:
    design: Design
    family: Family
    ridge: float
    theta: np.ndarray
    """For the standardised columns."""
    hessian: np.ndarray
    """The mean, with the penalty's."""

    @property
    def n(self) -> int:
        return self.design.totals[0]

    @property
    def total_weight(self) -> float:
        return self.design.totals[1]

    @property
    def penalty(self) -> np.ndarray:
        return _penalty(self.design, self.ridge)

    @property
    def coefficients(self) -> np.ndarray:
        return np.asarray(self.design.layout.to_raw @ self.theta)

    def relative(self, rows: Rows) -> np.ndarray:
        """The rows' weights over the mean weight."""
        return np.asarray(rows.weight * (self.n / self.total_weight))

    def influence(self, rows: Rows, directions: np.ndarray) -> np.ndarray:
        """[rows, k]: -<direction, gradient> for each of [k, p] directions, such as H^-1 times a target's gradient.

        This is the paper's perturbation (2.3), which takes from the other rows what it gives to one. With a penalty
        that adds the penalty's gradient to the row's; plain upweighting would not.
        """
        slope = self.family.mean(rows.x @ self.theta) - rows.y
        moved = (rows.x @ directions.T) * slope[:, None] + directions @ (self.penalty * self.theta)
        return np.asarray(moved * -self.relative(rows)[:, None])

    def again(self, design: Design) -> Fit:
        return fit(design, self.family, self.ridge, self.theta)


def fit(
    design: Design,
    family: Family,
    ridge: float,
    start: np.ndarray | None = None,
    tick: Callable[[], None] = lambda: None,
) -> Fit:
    """Raises UnfitError, naming the columns, if they are collinear or separate the targets."""
    penalty, (n, weight, _) = _penalty(design, ridge), design.totals
    if n <= design.size and not ridge:
        raise UnfitError(
            f"There are too few rows ({n:,}) for {design.size:,} coefficients. Use fewer, or set model.ridge."
        )
    theta = _first_guess(design, family, ridge) if start is None else start
    loss, gradient, hessian = moments(design, family, theta, penalty, weight)
    _require_independent(design, hessian if family.name == "linear" or not theta[1:].any() else None)
    for step_number in range(MAX_STEPS):
        tick()
        try:
            root = np.linalg.cholesky(hessian)
            step = np.linalg.solve(root.T, np.linalg.solve(root, gradient))
        except np.linalg.LinAlgError:
            step = theta if step_number else np.linalg.eigh(hessian)[1][:, 0]
            break
        if family.name == "linear":  # one step is exact, and a second mends its rounding
            theta = theta - step
            if step_number:
                return Fit(design, family, ridge, theta, hessian)
            gradient = moments(design, family, theta, penalty, weight, curved=False)[1]
            continue
        if abs(step).max() < 1e-9:
            return Fit(design, family, ridge, theta - step, hessian)
        if gradient @ step < 1e-15 * (1 + abs(loss)) and abs(step).max() > 1e-2:
            break  # the loss has stopped falling, and the coefficients have not stopped moving
        for _ in range(40):
            trial = moments(design, family, theta - step, penalty, weight)
            if trial[0] <= loss + 1e-12 * (1 + abs(loss)):
                break
            step = step / 2
        theta, (loss, gradient, hessian) = theta - step, trial
    _require_independent(design, moments(design, family, 0 * theta, penalty, weight)[2])
    raise UnfitError(
        f"Perfect separation: {_named(design, step, 1e-2)} can predict some rows' targets without error, so the "
        "coefficients grow without end. Leave such a column out, merge its categories, or set model.ridge."
    )


def _first_guess(design: Design, family: Family, ridge: float) -> np.ndarray:
    first, theta = design.block(0), np.zeros(design.size)
    if design.blocks > 2 and family.name != "linear":  # saves passes over all the others
        with contextlib.suppress(UnfitError):
            return design.group.share(fit(design.holding(first), family, ridge).theta)
    if family.name == "poisson" and design.layout.intercept and first.y.any():
        theta[0] = np.log(first.y.mean())
    return theta


def moments(
    design: Design, family: Family, theta: np.ndarray, penalty: np.ndarray, weight: float, curved: bool = True
) -> tuple[float, np.ndarray, np.ndarray]:
    """The objective, its gradient and its Hessian."""

    def of_rows(rows: Rows) -> np.ndarray:
        eta, sums = rows.x @ theta, np.zeros((len(theta) + 2, len(theta)))
        with np.errstate(over="ignore", invalid="ignore"):  # a step that is too long is halved
            sums[0, 0] = rows.weight @ family.loss(eta, rows.y)
            sums[1] = (rows.weight * (family.mean(eta) - rows.y)) @ rows.x
            if curved:
                scaled = rows.x * np.sqrt(rows.weight * family.curvature(eta))[:, None]
                sums[2:] = scaled.T @ scaled
        return sums

    sums = design.sum(of_rows, (len(theta) + 2, len(theta))) / weight
    return sums[0, 0] + penalty @ theta**2 / 2, sums[1] + penalty * theta, sums[2:] + np.diag(penalty)


def _penalty(design: Design, ridge: float) -> np.ndarray:
    """The diagonal of its Hessian."""
    penalty = ridge / np.array(design.layout.scale) ** 2
    penalty[0] *= not design.layout.intercept
    return np.asarray(penalty)


def _require_independent(design: Design, gram: np.ndarray | None) -> None:
    if gram is None:
        return
    sizes = np.sqrt(np.where(gram.diagonal() > COLLINEAR**1.5, gram.diagonal(), 1))
    values, axes = np.linalg.eigh(gram / np.outer(sizes, sizes))
    if (flat := values < COLLINEAR * values[-1]).any():
        names = _named(design, abs(axes[:, flat]).max(1), 1e-4)
        raise UnfitError(
            f"Collinear columns: {names} {'is constant' if ',' not in names else 'determine each other'}. "
            "Leave one out, centre a column before taking its powers, or set model.ridge."
        )


def _named(design: Design, direction: np.ndarray, least: float) -> str:
    """The columns that take part in a direction."""
    layout, sizes = design.layout, abs(direction)
    chosen = [index for index in range(layout.intercept, design.size) if sizes[index] > least * sizes.max()] or [0]
    return ", ".join(repr(layout.names[index]) for index in chosen[:12]) + ", ..." * (len(chosen) > 12)

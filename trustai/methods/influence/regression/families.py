"""Each family's loss as a function of the linear predictor eta, with its canonical link."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit

Array = np.ndarray


@dataclass(frozen=True)
class Family:
    name: str
    loss: Callable[[Array, Array], Array]
    mean: Callable[[Array], Array]
    """The loss's slope in eta is `mean - y`."""
    curvature: Callable[[Array], Array]
    skew: Callable[[Array], Array]
    """The curvature's slope."""
    allows: Callable[[pl.Series], pl.Series]
    targets: str


FAMILIES = {
    "linear": Family(
        "linear",
        lambda eta, y: (eta - y) ** 2 / 2,
        lambda eta: eta,
        np.ones_like,
        np.zeros_like,
        pl.Series.is_finite,
        "a number",
    ),
    "logistic": Family(
        "logistic",
        lambda eta, y: np.logaddexp(0, eta) - y * eta,
        expit,
        lambda eta: expit(eta) * expit(-eta),
        lambda eta: expit(eta) * expit(-eta) * (1 - 2 * expit(eta)),
        lambda y: y.is_between(0, 1),
        "from 0 to 1, as a logistic model's target must be",
    ),
    "poisson": Family(
        "poisson",
        lambda eta, y: np.exp(eta) - y * eta,  # less log y!, which no parameter moves
        np.exp,
        np.exp,
        np.exp,
        lambda y: y >= 0,
        "0 or more, as a Poisson model's target must be",
    ),
}

"""How well two raters agree, beyond chance."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Agreement:
    """A kappa is NaN if both raters always give the one same answer."""

    observed: float
    brennan_prediger: float
    kappa: float
    kappa_variance: float
    """Fleiss, Cohen and Everitt's."""
    quadratic_kappa: float
    """For ordered categories."""


@np.errstate(all="ignore")
def agreement(counts: np.ndarray) -> Agreement:
    """From [categories, categories], with every category that the raters could have chosen."""
    shares, size = counts / counts.sum(), len(counts)
    rows, columns, observed = shares.sum(1), shares.sum(0), shares.trace()
    chance, distances = rows @ columns, np.subtract.outer(*[np.arange(size)] * 2) ** 2
    kappa = (observed - chance) / (1 - chance)
    parts = np.eye(size) - np.add.outer(columns, rows) * (1 - kappa)
    variance = ((shares * parts**2).sum() - (kappa - chance * (1 - kappa)) ** 2) / counts.sum() / (1 - chance) ** 2
    quadratic = 1 - (shares * distances).sum() / (rows @ distances @ columns)
    return Agreement(*map(float, (observed, (observed - 1 / size) / (1 - 1 / size), kappa, variance, quadratic)))

"""The paper's contaminated simulations (Appendix A.8.1)."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from trustai.data.numbers import BLOCK_CELLS
from trustai.methods.influence.blocks import Simulation
from trustai.methods.influence.regression.design import Rows


def simulate(settings: Simulation, family: str, intercept: bool) -> Iterator[Rows]:
    """Standard normal features, and noise that is standard normal but for the contaminated rows."""
    size = settings.features
    theta = np.random.default_rng([settings.seed, 0]).standard_normal(size)
    theta /= np.linalg.norm(theta)  # the paper does not give its own
    for block, start in enumerate(range(0, settings.rows, step := max(1024, BLOCK_CELLS // size))):
        random, count = np.random.default_rng([settings.seed, 1, block]), min(step, settings.rows - start)
        x, outlier = random.standard_normal((count, size)), random.random(count) < settings.contamination
        y = x @ theta + random.standard_normal(count) * np.where(outlier, settings.outlier_variance**0.5, 1)
        if family == "logistic":
            y = (random.random(count) < expit(y)).astype(float)
        elif family == "poisson":  # beyond the paper; the noise is tempered, since it is exponentiated
            y = random.poisson(np.exp(y / 3)).astype(float)
        ones = np.ones(count)
        yield Rows(
            np.column_stack([ones, x]) if intercept else x, y, ones, np.zeros(count, int), start + np.arange(count)
        )

"""What influence is measured on: the paper's test functions h, each a function of one linear predictor."""

from dataclasses import dataclass

import numpy as np

from trustai.errors import InputError, did_you_mean
from trustai.methods.influence.regression.design import Layout
from trustai.methods.influence.regression.families import FAMILIES, Family


@dataclass(frozen=True)
class Targets:
    names: list[str]
    x: np.ndarray
    """[k, p]"""
    y: np.ndarray | None
    """With it, each is a loss. Without it, a prediction."""
    family: Family

    @classmethod
    def coefficient(cls, layout: Layout, name: str) -> Targets:
        spellings = {own.casefold(): own for own in layout.names} | {own: own for own in layout.names}
        if (found := spellings.get(name) or spellings.get(name.casefold())) is None:
            raise InputError(
                f"The model has no coefficient {name!r}.{did_you_mean(name, layout.names)} "
                f"It has {', '.join(layout.names[:30])}."
            )
        return cls([found], layout.to_raw[[layout.names.index(found)]], None, FAMILIES["linear"])

    def values(self, theta: np.ndarray) -> np.ndarray:
        return self.family.mean(self.x @ theta) if self.y is None else self.family.loss(self.x @ theta, self.y)

    def gradients(self, theta: np.ndarray) -> np.ndarray:
        """[k, p]"""
        eta = self.x @ theta
        slopes = self.family.curvature(eta) if self.y is None else self.family.mean(eta) - self.y
        return np.asarray(slopes[:, None] * self.x)

    def curvatures(self, theta: np.ndarray) -> np.ndarray:
        """Each one's Hessian is this times x x'."""
        return (self.family.skew if self.y is None else self.family.curvature)(self.x @ theta)

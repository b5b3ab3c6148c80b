"""All that a solver knows of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

Vectors = Any
"""[k, size], one vector in each row: a NumPy array or a torch tensor. Solvers use only what both can do."""

Product = Callable[[Vectors], Vectors]

State = dict[str, Any]
"""All that a solver needs to go on: Vectors, and small NumPy arrays under names that begin with an underscore."""


class Hessian(ABC):
    """The mean Hessian of n rows' losses, with any penalty or damping. Every rank gets the same products."""

    n: int
    size: int
    batch_size: int
    """Rows in a stochastic step, unless the recipe says otherwise."""
    damping = 0.0
    """Its eigenvalue in the directions in which the loss is flat, if it has such."""
    precision: float
    """A residual that its arithmetic can reach."""
    rows_used = 0
    """Each row that a product has used, for any number of vectors."""

    @abstractmethod
    def __call__(self, vectors: Vectors) -> Vectors:
        """The product over all rows."""

    @abstractmethod
    def batches(self, size: int, random: np.random.Generator) -> Iterator[Product]:
        """One pass over the rows in random order, as the product over each batch. Their mean is the whole."""

    @abstractmethod
    def vectors(self, values: np.ndarray) -> Vectors: ...

    @abstractmethod
    def values(self, vectors: Vectors) -> np.ndarray: ...

    def dense(self) -> np.ndarray:
        """[size, size], from its products with the unit vectors."""
        return self.values(self(self.vectors(np.eye(self.size))))

    def dot(self, left: Vectors, right: Vectors) -> np.ndarray:
        """[k]"""
        return self.values((left * right).sum(1)).astype(np.float64)

    def norm(self, vectors: Vectors) -> np.ndarray:
        return np.asarray(np.sqrt(self.dot(vectors, vectors)))

    def scaled(self, factors: np.ndarray, vectors: Vectors) -> Vectors:
        return self.vectors(factors[:, None]) * vectors

    def noise(self, random: np.random.Generator) -> Vectors:
        """[1, size], of length 1."""
        vector = self.vectors(random.standard_normal((1, self.size), np.float32))
        return vector / float(self.norm(vector)[0])


class IndefiniteError(Exception):
    """The Hessian has a direction of negative curvature, so the solution is no minimum."""


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """0 where the bottom is, as for a right-hand side of zeros."""
    return np.asarray(np.divide(top, bottom, out=np.zeros_like(top), where=bottom != 0))

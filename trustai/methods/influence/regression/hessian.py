"""A regression's Hessian, for the solvers."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from trustai.methods.influence.regression.design import Rows
from trustai.methods.influence.regression.fit import Fit
from trustai.methods.influence.solvers.hessian import Hessian, Product


class RowHessian(Hessian):
    """A fit's Hessian as the iterative solvers see it: through its rows, never as a matrix."""

    precision = 1e-9

    def __init__(self, fit: Fit) -> None:
        self._fit, self._penalty, self.n, self.size = fit, fit.penalty, fit.n, fit.design.size
        self.batch_size = int(np.clip(self.n // 32, 32, 1024))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        self.rows_used += self.n
        total = self._fit.design.sum(
            lambda rows: ((vectors @ rows.x.T) * self._curvature(rows)) @ rows.x, vectors.shape
        )
        return np.asarray(total / self.n + self._penalty * vectors)

    def batches(self, size: int, random: np.random.Generator) -> Iterator[Product]:
        design = self._fit.design
        batches = sum(max(1, rows // size) for rows in self._block_rows)
        for block in map(design.block, random.permutation(design.blocks).tolist()):
            order, count = random.permutation(len(block)), max(1, len(block) // size)
            roots = block.x[order] * np.sqrt(self._curvature(block))[order, None]
            for batch in range(count):
                chosen = roots[batch * len(block) // count : (batch + 1) * len(block) // count]
                # Batches differ in size, and every row must count alike.
                yield self._product(chosen[design.group.part(len(chosen))], len(chosen), self.n / batches)

    @cached_property
    def _block_rows(self) -> list[int]:
        return [len(self._fit.design.block(index)) for index in range(self._fit.design.blocks)]

    def _product(self, roots: np.ndarray, rows: int, nominal: float) -> Product:
        def product(vectors: np.ndarray) -> np.ndarray:
            self.rows_used += rows
            return np.asarray(self._fit.design.group.sum(vectors @ roots.T @ roots) / nominal + self._penalty * vectors)

        return product

    def _curvature(self, rows: Rows) -> np.ndarray:
        return np.asarray(self._fit.relative(rows) * self._fit.family.curvature(rows.x @ self._fit.theta))

    def dense(self) -> np.ndarray:
        self.rows_used += self.n  # the fit's last pass made it
        return self._fit.hessian

    def vectors(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.float64, copy=False)

    def values(self, vectors: np.ndarray) -> np.ndarray:
        return vectors

"""A transformer's gradients and Hessian products, in the weights that are not frozen."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trustai.methods.influence.networks.examples import Examples
from trustai.methods.influence.solvers.hessian import Hessian, Product
from trustai.models.group import Group
lazy from trustai.models.sharding import partition_frozen

Measure = Callable[[Any, Sequence[int]], Tensor]
"""From a module and some rows to a number for each."""


class NetworkHessian(Hessian):
    """Products come from a second backward pass, through one graph for all the vectors."""

    precision, batch_size = 1e-3, 8

    def __init__(
        self, module: Any, examples: Examples, rows_at_once: int, group: Group, tick: Callable[[], None]
    ) -> None:
        self.module, self.examples, self.group, self.n = module, examples, group, len(examples)
        self.weights: list[Tensor] = [weight for weight in module.parameters() if weight.requires_grad]
        self.size, self._at_once, self._tick = sum(weight.numel() for weight in self.weights), rows_at_once, tick

    def __call__(self, vectors: Tensor) -> Tensor:
        return self._over(range(self.n), self.n)(vectors)  # type: ignore[no-any-return]

    def batches(self, size: int, random: np.random.Generator) -> Iterator[Product]:
        count = max(1, self.n // size)
        return (self._over(rows.tolist(), self.n / count) for rows in np.array_split(random.permutation(self.n), count))

    def gradients(self, measure: Measure, rows: Sequence[int]) -> Tensor:
        """[rows, size]. The ranks take turns."""
        found = torch.zeros(len(rows), self.size, device=self.weights[0].device)
        for start in range(0, len(rows), self.group.size):
            index = start + self.group.rank
            gradient = self._gradient(measure(self.module, [rows[index % len(rows)]]).sum())
            if index < len(rows):
                found[index] = _flat(gradient)
        return self.group.sum(found)  # type: ignore[no-any-return]

    def slopes(self, examples: Examples, vectors: Tensor) -> np.ndarray:
        """[rows, k]: each row's gradient times each vector, with no row's gradient ever formed."""
        found = np.zeros((len(examples), len(vectors)))
        for rows in self.shares(examples, range(len(examples))):
            found[rows] = self.values(self._slopes(examples, rows or [0], vectors))[: len(rows)]
        return np.asarray(self.group.sum(found))

    def measured(self, examples: Examples, measure: Measure) -> np.ndarray:
        found = np.zeros(len(examples))
        with torch.no_grad():
            for rows in self.shares(examples, range(len(examples))):
                found[rows] = self.values(measure(self.module, rows or [0]))[: len(rows)]
        return np.asarray(self.group.sum(found))

    def shares(self, examples: Examples, rows: Sequence[int]) -> Iterator[list[int]]:
        """This rank's batches, of rows of like length. Every rank gets as many, so some may be empty."""
        ordered, step = sorted(rows, key=examples.length), self._at_once * self.group.size
        for start in range(0, len(ordered), step):
            self._tick()
            yield (together := ordered[start : start + step])[self.group.part(len(together))]

    def dense(self) -> np.ndarray:
        return np.asarray(self._undamped + self.damping * np.eye(self.size))

    @cached_property
    def _undamped(self) -> np.ndarray:
        return np.asarray(super().dense().astype(np.float64) - self.damping * np.eye(self.size))

    def vectors(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.weights[0].device)

    def values(self, vectors: Tensor) -> np.ndarray:
        return vectors.detach().cpu().numpy()

    def _over(self, chosen: Sequence[int], divisor: float) -> Product:
        def product(vectors: Tensor) -> Tensor:
            total = torch.zeros_like(vectors)
            for rows in self.shares(self.examples, chosen):
                self._add_products(rows, vectors, total)
            self.rows_used += len(chosen)
            return self.group.sum(total).div_(divisor).add_(vectors, alpha=self.damping)  # type: ignore[no-any-return]

        return product

    def _add_products(self, rows: list[int], vectors: Tensor, total: Tensor) -> None:
        if rows:
            gradient = _flat(self._gradient(self.examples.losses(self.module, rows).sum(), create_graph=True))
            for vector, sums in zip(vectors, total, strict=True):
                sums += _flat(self._gradient(gradient @ vector, retain_graph=True))

    def _slopes(self, examples: Examples, rows: list[int], vectors: Tensor) -> Tensor:
        shares = torch.ones(len(rows), device=vectors.device, requires_grad=True)
        gradient = _flat(self._gradient(shares @ examples.losses(self.module, rows), create_graph=True))
        return torch.stack(
            [torch.autograd.grad(gradient, shares, vector, retain_graph=True)[0] for vector in vectors], 1
        )

    def _gradient(
        self, value: Tensor, create_graph: bool = False, retain_graph: bool | None = None
    ) -> Sequence[Tensor]:
        return torch.autograd.grad(value, self.weights, None, retain_graph, create_graph, materialize_grads=True)


class DifferenceHessian(NetworkHessian):
    """Under ZeRO-3, which has no second backward pass: central differences of gradients, and of losses.

    The frozen weights are split among the ranks. The others are whole on each, where DeepSpeed does not see them.
    """

    precision = 1e-2
    STEP = 1e-2
    """The length of a difference's step. Rounding in float32 spoils a much shorter one, and curvature a longer."""

    def partition(self, dtype: torch.dtype, device: torch.device) -> None:
        self.weights = partition_frozen(self.module, dtype, device)

    def _add_products(self, rows: list[int], vectors: Tensor, total: Tensor) -> None:
        def gradient() -> Tensor:
            return _flat(self._gradient(self.examples.losses(self.module, rows or [0]).sum()))

        for vector, sums in zip(vectors, total, strict=True):
            sums += self._difference(gradient, vector) * bool(rows)  # a rank with no rows must still take part

    def _slopes(self, examples: Examples, rows: list[int], vectors: Tensor) -> Tensor:
        with torch.no_grad():
            return torch.stack(
                [self._difference(lambda: examples.losses(self.module, rows), own) for own in vectors], 1
            )

    def _difference(self, function: Callable[[], Tensor], vector: Tensor) -> Tensor:
        step, centre = self.STEP / (float(vector.norm()) or 1.0), [weight.data for weight in self.weights]
        parts, ends = vector.split([weight.numel() for weight in centre]), []
        for sign in (step, -step):
            for weight, own, part in zip(self.weights, centre, parts, strict=True):
                weight.data = own + sign * part.view_as(own)
            ends.append(function())
        for weight, own in zip(self.weights, centre, strict=True):
            weight.data = own
        return (ends[0] - ends[1]) / (2 * step)


def _flat(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.reshape(-1) for tensor in tensors])

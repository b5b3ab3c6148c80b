"""EK-FAC (George and others, 2018), as Grosse and others (2023) use it for influence.

A linear layer's gradient for one row is s' a, for the gradients s at its outputs and its inputs a. The Fisher matrix is
taken to be diagonal in the eigenvectors of E[s s'] and E[a a'], and everything here is computed in that basis.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from trustai.errors import InputError
from trustai.methods.influence.networks.examples import IGNORED, Examples, summed_losses
from trustai.methods.influence.networks.hessian import Measure, NetworkHessian
from trustai.training.modules import LINEAR

WIDEST = 32_768
"""A layer's factor is its width squared, so a vocabulary's head is left out."""
KEPT_BYTES = 2 << 30
"""Activations are kept between the passes, rather than computed again, if they take no more."""
TILE = {"cpu": 1 << 21, "cuda": 1 << 26}
"""Numbers of rows' gradients at once. On a CPU they should stay in its cache."""


@dataclass
class Signals:
    """Of some rows, for each layer, as [rows, positions, width]."""

    rows: list[int]
    inputs: list[Tensor]
    own: list[Tensor]
    """Gradients under the rows' own labels."""
    drawn: list[Tensor]
    """Under the labels of the Fisher matrix."""
    rotated: bool = False


class Ekfac:
    def __init__(self, network: NetworkHessian, sampled: bool, damping: float | None, seed: int) -> None:
        self._network, self._sampled, self._seed, module = network, sampled, seed, network.module
        layers = [layer for layer in module.modules() if isinstance(layer, LINEAR) and layer.weight.requires_grad]
        self._layers = [
            own for own in layers if max(own.weight.shape) <= WIDEST and own is not module.get_output_embeddings()
        ]
        if not self._layers:
            raise InputError("ekfac works on linear layers, and model.layers has none.")
        module.requires_grad_(False)  # only the gradients at the layers' outputs are needed
        self._kept: list[Signals] | None = None
        self._bases: list[tuple[Tensor, Tensor]] = []
        self._bases = self._fit_bases()
        values = [torch.zeros(len(left), len(right), device=left.device) for left, right in self._bases]
        for index, _, outputs, gradients in self._row_gradients(drawn=True):
            values[index][outputs] += gradients.square_().sum(0)
        values = [network.group.sum(own) / network.n for own in values]
        self.dampings = [damping or 0.1 * float(own.mean()) or 1.0 for own in values]
        self._inverse = [1 / (own + damping) for own, damping in zip(values, self.dampings, strict=True)]

    def gradients(self, measure: Measure, rows: Sequence[int]) -> list[Tensor]:
        """For each layer, [rows, outputs, inputs]."""
        inputs, (own,) = self._capture(lambda: [measure(self._network.module, rows).sum()], len(rows))
        return [(s @ left).mT @ (a @ right) for a, s, (left, right) in zip(inputs, own, self._bases, strict=True)]

    def solve(self, gradients: list[Tensor]) -> list[Tensor]:
        return [own * inverse for own, inverse in zip(gradients, self._inverse, strict=True)]

    def slopes(self, vectors: list[Tensor]) -> np.ndarray:
        """[rows, k]: each training row's gradient times each vector."""
        found = np.zeros((self._network.n, len(vectors[0])))
        for index, rows, outputs, gradients in self._row_gradients(drawn=False):
            found[rows] += self._network.values(
                (gradients.transpose(0, 1) @ vectors[index][:, outputs].permute(1, 2, 0)).sum(0)
            )
        return np.asarray(self._network.group.sum(found))

    def self_influence(self) -> np.ndarray:
        found = np.zeros(self._network.n)
        for index, rows, outputs, gradients in self._row_gradients(drawn=False):
            found[rows] += self._network.values(
                gradients.square_().flatten(1) @ self._inverse[index][outputs].flatten()
            )
        return np.asarray(self._network.group.sum(found))

    def residual(self, gradient: list[Tensor]) -> float:
        """|(F + damping) u - v| / |v| for one vector, where F is the Fisher matrix that the factors stand for."""
        solution, network = self.solve(gradient), self._network
        along, product = network.vectors(self._fisher_slopes(solution)), [torch.zeros_like(own[0]) for own in solution]
        for signals in self._signals():
            for total, a, s in zip(product, signals.inputs, signals.drawn, strict=True):
                total.addmm_((s * along[signals.rows, None, None]).flatten(0, 1).T, a.flatten(0, 1))
        left = (
            network.group.sum(total) / network.n + damping * u[0] - v[0]
            for total, damping, u, v in zip(product, self.dampings, solution, gradient, strict=True)
        )
        return _length(left) / (_length(gradient) or 1.0)

    def _fisher_slopes(self, vector: list[Tensor]) -> np.ndarray:
        found = np.zeros(self._network.n)
        for signals in self._signals():
            for own, a, s in zip(vector, signals.inputs, signals.drawn, strict=True):
                found[signals.rows] += self._network.values(((s @ own[0]) * a).sum((1, 2)))
        return found  # each rank has its own rows', which are all that it needs

    def _fit_bases(self) -> list[tuple[Tensor, Tensor]]:
        factors: dict[int, list[Tensor]] = {}
        for signals in self._signals():
            for index, sides in enumerate(zip(signals.drawn, signals.inputs, strict=True)):
                used = sides[0].ne(0).any(-1)  # not padding, nor a position that no loss depends on
                if index not in factors:
                    factors[index] = [side.new_zeros(side.shape[2], side.shape[2]) for side in sides]
                for factor, side in zip(factors[index], sides, strict=True):
                    factor.addmm_((rows := side[used]).T, rows)
        group = self._network.group

        def axes(factor: Tensor) -> Tensor:
            """Rank 0's, since ranks might differ in the signs of theirs."""
            factor = group.sum(factor)
            own = (
                torch.linalg.eigh(factor / (factor.trace() + 1e-30))[1] if group.rank == 0 else torch.zeros_like(factor)
            )
            return group.sum(own.contiguous())  # type: ignore[no-any-return]

        return [(axes(left), axes(right)) for left, right in factors.values()]

    def _row_gradients(self, drawn: bool) -> Iterator[tuple[int, list[int], slice, Tensor]]:
        """A layer's number, some rows, some of the layer's outputs, and those gradients as [rows, outputs, inputs]."""
        for signals in self._signals():
            for index, (a, s) in enumerate(zip(signals.inputs, signals.drawn if drawn else signals.own, strict=True)):
                step, across = max(1, TILE[a.device.type] // max(1, len(a) * a.shape[2])), s.mT.contiguous()
                for start in range(0, s.shape[2] if len(a) else 0, step):
                    yield index, signals.rows, (outputs := slice(start, start + step)), across[:, outputs] @ a

    def _signals(self) -> Iterator[Signals]:
        """Of this rank's training rows: in the eigenbases, once there are any."""
        network, kept, held = self._network, list[Signals](), 0
        fresh = (self._of(network.examples, rows) for rows in network.shares(network.examples, range(network.n)))
        for signals in fresh if self._kept is None else self._kept:
            if self._bases and not signals.rotated:
                signals.inputs = [a @ right for a, (_, right) in zip(signals.inputs, self._bases, strict=True)]
                signals.own = [s @ left for s, (left, _) in zip(signals.own, self._bases, strict=True)]
                drawn = (s @ left for s, (left, _) in zip(signals.drawn, self._bases, strict=True))
                signals.drawn, signals.rotated = [*drawn] if self._sampled else signals.own, True
            held += sum(own.nbytes for own in (*signals.inputs, *signals.own, *signals.drawn))
            kept = [*kept, signals] if held <= KEPT_BYTES else []
            yield signals
        if held <= KEPT_BYTES:
            self._kept = kept

    def _of(self, examples: Examples, rows: list[int]) -> Signals:
        def objectives() -> list[Tensor]:
            logits, labels = examples.logits(self._network.module, rows or [0])
            if not self._sampled:
                return [summed_losses(logits, labels).sum()]
            logs = logits.log_softmax(-1)
            # Each row draws from its own seed, so that its labels do not depend on its batch.
            draws = [np.random.default_rng([self._seed, row]).random(labels.shape[1]) for row in rows or [0]]
            cumulative = logs.detach().exp().cumsum_(-1)
            drawn = torch.searchsorted(
                cumulative, self._network.vectors(np.array(draws))[..., None] * cumulative[..., -1:]
            )
            chosen = labels.clamp_min(0)[..., None], drawn.clamp_max(logs.shape[-1] - 1)
            return [-(logs.gather(-1, own)[..., 0] * (labels != IGNORED)).sum() for own in chosen]

        inputs, gradients = self._capture(objectives, len(rows) or 1)
        own, drawn = ([s[: len(rows)] for s in gradients[which]] for which in (0, -1))
        return Signals(rows, [a[: len(rows)] for a in inputs], own, drawn)

    def _capture(self, objectives: Any, rows: int) -> tuple[list[Tensor], list[list[Tensor]]]:
        """Each layer's inputs, with a 1 for its bias; and each objective's gradients at each layer's outputs."""
        seen: dict[Any, list[tuple[Tensor, Tensor]]] = {layer: [] for layer in self._layers}

        def record(layer: Any, arguments: tuple[Tensor], output: Tensor) -> Tensor:
            a = arguments[0].detach().reshape(rows, -1, arguments[0].shape[-1])
            seen[layer].append(
                (
                    a if layer.bias is None else pad(a, (0, 1), value=1),
                    probe := torch.zeros_like(output, requires_grad=True),
                )
            )
            return output + probe

        hooks = [layer.register_forward_hook(record) for layer in self._layers]
        try:
            values = objectives()
        finally:
            for hook in hooks:
                hook.remove()
        self._layers = [layer for layer in self._layers if seen[layer]]  # as a pooler that this head does not use
        calls, gradients = [seen[layer] for layer in self._layers], []
        for value in values:
            found = iter(
                torch.autograd.grad(
                    value, [probe for own in calls for _, probe in own], retain_graph=True, materialize_grads=True
                )
            )
            # A layer that is called twice has the positions of both calls.
            gradients.append(
                [torch.cat([next(found).reshape(rows, a.shape[1], -1) for a, _ in own], 1) for own in calls]
            )
        return [torch.cat([a for a, _ in own], 1) for own in calls], gradients


def _length(parts: Iterable[Tensor]) -> float:
    return math.hypot(*(float(part.norm()) for part in parts))

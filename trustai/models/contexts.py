"""The two ways in which queries read their contexts from the cache. Each is set up once a step, for all layers."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from trustai.models.dense_attention import attend
from trustai.models.slot_cache import Layer

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


class Queries(NamedTuple):
    """Consecutive tokens of one sequence."""

    row: int
    """Where the first is in the packed row."""
    length: int
    slots: np.ndarray
    """Of their sequence, up to the last of them."""


class Padded:
    """Queries of similar number and context, padded to one shape. Padding repeats a query, and is hidden as context."""

    def __init__(self, members: Sequence[Queries]) -> None:
        counts, lengths = np.array([(own.length, len(own.slots)) for own in members]).T[..., None]
        steps = np.minimum(np.arange(counts.max()), counts - 1)
        self.rows = np.array([[own.row] for own in members]) + steps
        """[members, queries]: where each query is in the packed row."""
        self.indices = lengths - counts + steps
        """[members, queries]: where each query is in its own sequence."""
        self.slots = np.empty((len(members), lengths.max()), np.int64)
        for row, own in zip(self.slots, members, strict=True):
            row[: len(own.slots)], row[len(own.slots) :] = own.slots, own.slots[0]  # an unwritten slot could hold NaN

    def mask(self, window: int | None, like: Tensor) -> Tensor:
        """[members, queries, context], to be added to the scores."""
        context = torch.arange(self.slots.shape[1], device=like.device)
        distance = torch.as_tensor(self.indices, device=like.device)[..., None] - context
        hidden = (distance < 0) | (distance >= window) if window else distance < 0
        return like.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)


class Gathered:
    """Copies the contexts out of the cache, for a dense kernel."""

    def __init__(self, padded: Padded, device: torch.device) -> None:
        tensor = partial(torch.as_tensor, device=device)
        self.rows, self._slots, self._padded = tensor(padded.rows.ravel()), tensor(padded.slots.ravel()), padded
        self._masks: dict[tuple[int | None, int], Tensor] = {}

    def attend(self, queries: Tensor, layer: Layer, scale: float) -> Tensor:
        """From all of the step's queries, [tokens, key heads, group, size], to the outputs at `rows`."""
        (members, count), (heads, group) = self._padded.rows.shape, queries.shape[1:3]
        if (mask := self._masks.get((layer.window, group))) is None:
            mask = self._padded.mask(layer.window, queries).repeat_interleave(group, 1)[:, None]
            self._masks[layer.window, group] = mask
        # The query heads that share a key head become extra queries, so that keys are never repeated.
        q = queries.index_select(0, self.rows).unflatten(0, (members, count)).transpose(1, 2).flatten(2, 3)
        k, v = (own.index_select(0, self._slots).unflatten(0, (members, -1)).transpose(1, 2) for own in layer[:2])
        output: Tensor = attend(q, k, v.to(k.dtype), mask, scale).unflatten(2, (count, group)).transpose(1, 2)
        return output.reshape(members * count, heads, group, -1).to(layer.values.dtype)


class InPlace:
    """Reads the contexts where they lie, by two sparse products. On a CPU, that is faster for a few queries each."""

    def __init__(self, parts: Sequence[Padded]) -> None:
        self.rows, self._parts = torch.as_tensor(np.concatenate([part.rows.ravel() for part in parts])), parts
        self._patterns: dict[tuple[int | None, int, int], Tensor] = {}

    def attend(self, queries: Tensor, layer: Layer, scale: float) -> Tensor:
        """As `Gathered.attend`."""
        heads, group, size = queries.shape[1:]
        if (pattern := self._patterns.get((layer.window, heads, group))) is None:
            pattern = self._patterns[layer.window, heads, group] = self._pattern(layer, group)
        q, keys = queries.index_select(0, self.rows).view(-1, size), layer.keys.view(-1, size)
        scores = torch.sparse.sampled_addmm(pattern, q, keys.T, alpha=scale).values()
        sizes = [part.slots.size * heads * group for part in self._parts]
        for part, own in zip(self._parts, scores.split(sizes), strict=True):
            torch.softmax(own := own.view(-1, part.slots.shape[1]), 1, out=own)
        output = embedding_bag(
            pattern.col_indices(),
            layer.values.flatten(0, 1),
            pattern.crow_indices(),
            mode="sum",
            per_sample_weights=scores.to(layer.values.dtype),
            include_last_offset=True,
        )
        return output.view(len(self.rows), heads, group, -1)

    def _pattern(self, layer: Layer, group: int) -> Tensor:
        """Sparse, [queries * heads * group, slots * heads]: the mask of each query head's context."""
        slots, heads, _ = layer.keys.shape
        head = torch.arange(heads).repeat_interleave(group)[:, None]
        columns = [torch.as_tensor(part.slots)[:, None] * heads + head for part in self._parts]
        masks = [part.mask(layer.window, layer.keys).expand(-1, len(head), -1).flatten() for part in self._parts]
        lengths = np.repeat([own.shape[2] for own in columns], [len(own) * len(head) for own in columns])
        starts, flat = torch.as_tensor(np.append(0, lengths.cumsum())), torch.cat([own.flatten() for own in columns])
        # Its columns are not sorted, as the format asks, and the product does not need them to be.
        shape = len(lengths), slots * heads
        return torch.sparse_csr_tensor(starts, flat, torch.cat(masks), shape, check_invariants=False)

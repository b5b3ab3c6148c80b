"""Attention for many sequences packed into one row, over a shared cache, as a transformers attention function."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from trustai.models.footprint import GATHERED_TOKENS

PACKED = "trustai_packed"
GATHERED = {"cpu": 4096, "cuda": GATHERED_TOKENS}
"""Context tokens in one attention call. On a CPU, what is gathered should stay in the processor's cache."""


@dataclass(frozen=True)
class Span:
    """Consecutive tokens of one sequence, to be computed in this step."""

    tokens: list[int]
    position: int
    """Of the first of them."""
    slots: list[int]
    """Of the whole sequence so far, ending with those of `tokens`."""


class SlotCache:
    """Every layer's keys and values as [slots, heads, key size + value size]."""

    def __init__(self, capacity: int, windows: list[int | None]) -> None:
        self.capacity = capacity
        self.windows = windows
        self.layers: dict[int, Tensor] = {}

    def write(self, layer: int, slots: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Store keys and values, each [1, heads, tokens, size], and return the layer's cache."""
        entries = torch.cat([key[0].transpose(0, 1), value[0].transpose(0, 1)], -1)
        if layer not in self.layers:
            self.layers[layer] = entries.new_empty(self.capacity, *entries.shape[1:])
        return self.layers[layer].index_copy_(0, slots.to(entries.device), entries)


@dataclass
class Bucket:
    """Spans of similar shape, padded to be attended together."""

    rows: Tensor
    """[spans, queries]: where each query is in the packed row."""
    slots: Tensor
    """[spans, context]"""
    indices: Tensor
    """[spans, queries]: where each query is in its own sequence."""
    masks: dict[tuple[int | None, int], Tensor] = field(default_factory=dict)

    def mask(self, window: int | None, group: int, like: Tensor) -> Tensor:
        """[spans, 1, queries * group, context]. Padding lies past every query, so causality hides it too."""
        if (window, group) not in self.masks:
            context = torch.arange(self.slots.shape[1], device=like.device)
            distance = self.indices.repeat_interleave(group, 1)[:, None, :, None] - context
            hidden = (distance < 0) | (distance >= window) if window else distance < 0
            self.masks[window, group] = like.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)
        return self.masks[window, group]


class Layout:
    """The index tensors of one step on one device, which all of its layers use."""

    def __init__(self, spans: list[Span], device: torch.device) -> None:
        tensor = partial(torch.as_tensor, device=device)
        starts = np.cumsum([0, *(len(span.tokens) for span in spans)])
        self.written = tensor([slot for span in spans for slot in span.slots[-len(span.tokens) :]])
        self.buckets = []
        unpadded, offset = np.empty(starts[-1], np.int64), 0
        for members in _similar(spans, GATHERED.get(device.type, GATHERED["cuda"])):
            counts = np.array([[len(spans[member].tokens)] for member in members])
            lengths = np.array([[len(spans[member].slots)] for member in members])
            steps = np.minimum(np.arange(counts.max()), counts - 1)  # padding repeats a span's last query
            slots = np.empty((len(members), lengths.max()), np.int64)
            for row, member in zip(slots, members, strict=True):
                own, count = spans[member].slots, len(spans[member].tokens)
                row[: len(own)], row[len(own) :] = own, own[0]  # an unwritten slot could hold NaN
                unpadded[starts[member] : starts[member + 1]] = np.arange(offset, offset + count)
                offset += steps.shape[1]
            rows, indices = starts[members, None] + steps, lengths - counts + steps
            self.buckets.append(Bucket(tensor(rows), tensor(slots), tensor(indices)))
        self.unpadded = tensor(unpadded)


class Step:
    """One forward pass. It travels to the attention layers among the model's keyword arguments."""

    def __init__(self, spans: list[Span], cache: SlotCache) -> None:
        self.spans, self.cache = spans, cache
        self._layouts: dict[torch.device, Layout] = {}

    def layout(self, device: torch.device) -> Layout:
        if device not in self._layouts:
            self._layouts[device] = Layout(self.spans, device)
        return self._layouts[device]


def packed_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: None, *, step: Step, **options: Any
) -> tuple[Tensor, None]:
    """From [1, heads, tokens, size] to [1, tokens, heads, size].

    All keys are written before any is read, so a span may attend to slots that another span fills in this step.
    """
    layout, layer = step.layout(query.device), module.layer_idx
    cache = step.cache.write(layer, layout.written, key, value)
    heads, size = key.shape[1], key.shape[3]
    group = query.shape[1] // heads
    queries = query[0].transpose(0, 1)
    outputs = []
    for bucket in layout.buckets:
        spans, count = bucket.rows.shape
        # The query heads that share a key head become extra queries, so that keys are never repeated.
        q = queries.index_select(0, bucket.rows.view(-1)).view(spans, count, heads, group, size)
        q = q.transpose(1, 2).reshape(spans, heads, count * group, size)
        kv = cache.index_select(0, bucket.slots.view(-1)).view(spans, -1, *cache.shape[1:]).transpose(1, 2)
        mask = bucket.mask(step.cache.windows[layer], group, q)
        output = scaled_dot_product_attention(q, kv[..., :size], kv[..., size:], mask, scale=options.get("scaling"))
        outputs.append(output.unflatten(2, (count, group)).transpose(1, 2).reshape(spans * count, heads * group, -1))
    return torch.cat(outputs).index_select(0, layout.unpadded)[None], None


def _similar(spans: list[Span], most: int) -> Iterator[list[int]]:
    """Groups of span indices within which padding wastes little."""
    shapes = [((len(span.tokens) - 1).bit_length(), len(span.slots)) for span in spans]
    members: list[int] = []
    for index in sorted(range(len(spans)), key=shapes.__getitem__):
        if members:
            (scale, length), (first_scale, shortest) = shapes[index], shapes[members[0]]
            if scale != first_scale or length > 1.25 * shortest + 32 or (len(members) + 1) * length > most:
                yield members
                members = []
        members.append(index)
    yield members


AttentionInterface.register(PACKED, packed_attention)

"""Attention for many sequences packed into one row, over a shared cache, as a transformers attention function."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from trustai.models.contexts import Gathered, InPlace, Padded, Queries
from trustai.models.footprint import GATHERED_TOKENS
from trustai.models.slot_cache import SlotCache, Span

PACKED = "trustai_packed"
GATHERED_ON_CPU = 4096
"""Context tokens in one attention call, so that what is gathered stays in the processor's cache."""
FEW = 12
"""Up to this many queries for each key head, a span on a CPU reads its context in place."""


class Layout:
    """How one step's spans are attended on one device, in all of its layers."""

    def __init__(self, spans: list[Span], device: torch.device, group: int) -> None:
        on_cpu, single, runs, row = device.type == "cpu", list[Queries](), list[Queries](), 0
        for span in spans:
            slots, count = np.asarray(span.slots), len(span.tokens)
            if on_cpu and (count == 1 or count * group <= FEW):
                single += [Queries(row + at, 1, slots[: len(slots) - count + at + 1]) for at in range(count)]
            else:
                runs.append(Queries(row, count, slots))
            row += count
        most = GATHERED_ON_CPU if on_cpu else GATHERED_TOKENS
        self.readers: list[Gathered | InPlace] = [Gathered(own, device) for own in _similar(runs, most)]
        if single:
            self.readers.append(InPlace([*_similar(single, np.inf)]))
        self.written = torch.tensor([slot for span in spans for slot in span.slots[-len(span.tokens) :]], device=device)
        rows = torch.cat([reader.rows for reader in self.readers])
        self.order = rows.new_empty(row).index_copy_(0, rows, torch.arange(len(rows), device=device))
        """Where each token's output is among the readers'."""


class Step:
    """One forward pass. It travels to the attention layers among the model's keyword arguments."""

    def __init__(self, spans: list[Span], cache: SlotCache) -> None:
        self.spans, self.cache = spans, cache
        self._layouts: dict[torch.device, Layout] = {}

    def layout(self, device: torch.device, group: int) -> Layout:
        if device not in self._layouts:
            self._layouts[device] = Layout(self.spans, device, group)
        return self._layouts[device]


def packed_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: None, *, step: Step, **options: Any
) -> tuple[Tensor, None]:
    """From [1, heads, tokens, size] to [1, tokens, heads, size].

    All keys are written before any is read, so a span may attend to slots that another span fills in this step.
    """
    heads, group = key.shape[1], query.shape[1] // key.shape[1]
    layout, scale = step.layout(query.device, group), options.get("scaling") or query.shape[3] ** -0.5
    layer = step.cache.write(module.layer_idx, layout.written, key, value)
    queries = query[0].transpose(0, 1).unflatten(1, (heads, group)).to(layer.keys.dtype)
    outputs = torch.cat([reader.attend(queries, layer, scale) for reader in layout.readers])
    return outputs.index_select(0, layout.order).flatten(1, 2)[None], None


def _similar(runs: list[Queries], most: float) -> Iterator[Padded]:
    """Groups within which padding wastes little, each with at most so many tokens of context."""

    def shape(own: Queries) -> tuple[int, int]:
        return (own.length - 1).bit_length(), len(own.slots)

    members: list[Queries] = []
    for own in sorted(runs, key=shape):
        if members:
            (scale, length), (first_scale, shortest) = shape(own), shape(members[0])
            if scale != first_scale or length > 1.25 * shortest + 32 or (len(members) + 1) * length > most:
                yield Padded(members)
                members = []
        members.append(own)
    if members:
        yield Padded(members)


AttentionInterface.register(PACKED, packed_attention)

"""Keys and values, with a slot for each token. Nothing moves when a sequence starts or ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor


@dataclass(frozen=True)
class Span:
    """Consecutive tokens of one sequence, to be computed in this step."""

    tokens: list[int]
    position: int
    """Of the first of them."""
    slots: Sequence[int]
    """Of the whole sequence so far, ending with those of `tokens`."""


class Layer(NamedTuple):
    """Each is [slots, heads, size]."""

    keys: Tensor
    """In float32 on a CPU, whose sparse product takes nothing narrower."""
    values: Tensor
    window: int | None


class SlotCache:
    def __init__(self, capacity: int, windows: list[int | None]) -> None:
        self.capacity = capacity
        self.windows = windows
        self.layers: dict[int, Layer] = {}

    def write(self, index: int, slots: Tensor, key: Tensor, value: Tensor) -> Layer:
        """Store a layer's keys and values, each [1, heads, tokens, size]."""
        entries = [own[0].transpose(0, 1) for own in (key.float() if key.is_cpu else key, value)]
        if index not in self.layers:
            keys, values = (own.new_empty(self.capacity, *own.shape[1:]) for own in entries)
            self.layers[index] = Layer(keys, values, self.windows[index])
        layer, slots = self.layers[index], slots.to(key.device)
        layer.keys.index_copy_(0, slots, entries[0])
        layer.values.index_copy_(0, slots, entries[1])
        return layer

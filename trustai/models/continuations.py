"""Next-token logits for a search over a causal model. Sequences share their prefixes' keys and values, uncopied."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from trustai.models import packed
from trustai.models.prefix_tree import PrefixTree
from trustai.models.slot_cache import SlotCache, Span

Tokens = tuple[int, ...]


class Continuations:
    @torch.inference_mode()
    def __init__(self, module: Any) -> None:
        self._module, self._trial = module, packed.trial(module)
        self._tree, self._cache = PrefixTree(0), SlotCache(0, [])

    def begin(self, tokens: int) -> None:
        """Forget all, and make room for so many distinct prefixes at once."""
        if self._trial and tokens > self._cache.capacity:
            self._cache = SlotCache(tokens, self._trial.windows)
        self._tree, self._paths = PrefixTree(self._cache.capacity), dict[Tokens, "array[int]"]()

    def logits(self, sequences: Sequence[Tokens]) -> Tensor:
        """[sequences, vocabulary], after each of these distinct sequences. Those of the last call stay cached."""
        if not self._trial:
            return self._uncached(sequences)
        spans, rows, paths, size = [], [], {}, 0
        for tokens in sequences:
            self._tree.match(slots := array("q"), tokens)
            start = min(len(slots), len(tokens) - 1)  # logits are not cached
            self._tree.grow(slots, tokens[len(slots) :])
            spans.append(Span([*tokens[start:]], start, slots))
            paths[tokens], size = slots, size + len(tokens) - start
            rows.append(size - 1)
        for slots in self._paths.values():
            self._tree.release(slots)
        self._paths = paths
        return packed.forward(self._module, self._cache, spans, rows)

    def _uncached(self, sequences: Sequence[Tokens]) -> Tensor:
        """For an architecture whose state is not keys and values."""
        by_length = defaultdict(list)
        for tokens in sequences:
            by_length[len(tokens)].append(tokens)
        found: dict[Tokens, Tensor] = {}
        for own in by_length.values():
            inputs = torch.tensor(own, device=self._module.device)
            found.update(zip(own, self._module(inputs, use_cache=False, logits_to_keep=1).logits[:, -1], strict=True))
        return torch.stack([found[tokens] for tokens in sequences])

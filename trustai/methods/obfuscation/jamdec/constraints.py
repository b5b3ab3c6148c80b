"""Which keywords a beam holds, as a trie over their tokens, for many searches at once.

A beam's state is the keywords that it has `met`, and the trie's `node` for the word that it is writing. A word counts
only once a token follows that is no part of it, so "art" is never met by "article".
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

Tokens = tuple[int, ...]
OUTSIDE = 0
"""The node of a word that is no keyword."""
NEVER = 1 << 14


class Keyword(NamedTuple):
    forms: Sequence[Tokens]
    """Any of them meets it."""
    opening_forms: Sequence[Tokens] = ()
    """These do so too, as a sentence's first word."""


class Constraints:
    """Shapes: S searches, B beams, C next tokens, K keywords, A forms of one, N nodes."""

    def __init__(self, searches: Sequence[Sequence[Keyword]], ordered: Sequence[bool], glues: Tensor) -> None:
        """`glues` says of each token whether it continues a word."""
        self._glues, device, size = glues, glues.device, max(1, *map(len, searches))
        edges: dict[tuple[int, int], int] = {}
        roots = 1 + np.arange(2 * len(searches)).reshape(2, -1)  # later words', and the first word's
        distances, firsts = [], []
        for search, keywords in enumerate(searches):
            for index, keyword in enumerate(keywords):
                for opening, forms in enumerate([keyword.forms, [*keyword.opening_forms, *keyword.forms]]):
                    for at, form in enumerate(forms):
                        firsts.append((opening, search, index, at, form[0], len(form)))
                        node = int(roots[opening, search])
                        for done, token in enumerate(form, 1):
                            node = edges.setdefault((node, token), 1 + roots.size + len(edges))
                            distances.append((node, index, len(form) - done))
        nodes = 1 + roots.size + len(edges)
        remaining = np.full((nodes, size), NEVER, np.int32)
        np.minimum.at(remaining, tuple((found := np.array(distances, int).reshape(-1, 3).T)[:2]), found[2])
        found = np.array(firsts, int).reshape(-1, 6).T
        starts = np.full((2, 2, len(searches), size, found[3].max(initial=0) + 1), NEVER, np.int64)
        starts[0] = 0
        starts[:, *found[:4]] = found[4:]
        inside: dict[int, list[int]] = {}
        for node, token in edges:
            if node > roots.size:
                inside.setdefault(node, []).append(token)
        children = np.zeros((nodes, max(map(len, inside.values()), default=1)), np.int64)
        for node, tokens in inside.items():
            children[node, : len(tokens)] = tokens
        keys = np.array([*(node * len(glues) + token for node, token in edges), nodes * len(glues)])

        def tensor(array: np.ndarray) -> Tensor:
            return torch.as_tensor(array, device=device)

        self._roots, self._ordered = tensor(roots), tensor(np.array(ordered))[:, None, None]
        self._keys, order = tensor(keys).sort()
        self._targets = order + 1 + roots.size
        self._remaining, self._children = tensor(remaining), tensor(children)  # [N, K], [N, branches]
        self._first_tokens, self._lengths = tensor(starts)  # each [later or first word, S, K, A]
        self._shortest = self._lengths[0].amin(2)[:, None].int()  # [S, 1, K]
        self.unwanted = self._shortest == NEVER
        """[S, 1, K]: padding, which is met from the start."""

    def closed(self, met: Tensor, node: Tensor) -> Tensor:
        """[S, B, K]: what is met if the word ends here. A word meets one keyword, so a repeated one is wanted twice."""
        whole = (self._remaining[node] == 0) & self._open(met)
        return met | (whole & (whole.cumsum(2) == 1))

    def forced(
        self, closed: Tensor, node: Tensor, logs: Callable[[Tensor], Tensor], spare: Tensor, opening: bool
    ) -> Tensor:
        """[S, B, C]: tokens that continue the word, and that begin each open keyword's likeliest form that fits."""
        tokens, lengths = (own[int(opening)][:, None] for own in (self._first_tokens, self._lengths))
        tokens = tokens.expand(-1, node.shape[1], -1, -1)
        fits = lengths - self._shortest[..., None] <= spare[..., None, None]
        merit = logs(tokens.flatten(2)).view_as(tokens).masked_fill(~fits, -torch.inf)
        best = tokens.gather(3, merit.argmax(3, keepdim=True))[..., 0]
        return torch.cat([best * self._open(closed), self._children[node]], 2)

    def advance(self, met: Tensor, closed: Tensor, node: Tensor, tokens: Tensor, opening: bool) -> tuple[Tensor, ...]:
        """After each token, [S, B, C]: the node; whether the word before has ended; whether this one can become an
        open keyword; and the tokens still needed."""
        within = self._child(node[..., None], tokens)
        ends = (within == OUTSIDE) & ~self._glues[tokens]
        after = torch.where(ends, self._child(self._roots[int(opening)][:, None, None], tokens), within)
        open_ = torch.where(ends[..., None], self._open(closed)[:, :, None], self._open(met)[:, :, None])
        wanted = open_ & ((remaining := self._remaining[after]) < NEVER)
        gains = ((self._shortest[:, :, None] - remaining) * wanted).amax(3).clamp(min=0)
        needed = torch.where(ends, self.needed(closed)[..., None], self.needed(met)[..., None]) - gains
        return after, ends, wanted.any(3), needed

    def needed(self, met: Tensor) -> Tensor:
        """[S, B]: the fewest tokens in which the other keywords can be written."""
        return torch.sum(self._shortest * ~met, 2)

    def _open(self, met: Tensor) -> Tensor:
        """The keywords that may be met next."""
        return ~met & (~self._ordered | ((~met).cumsum(2) == 1))

    def _child(self, node: Tensor, tokens: Tensor) -> Tensor:
        at = torch.searchsorted(self._keys, key := node * len(self._glues) + tokens)
        return torch.where(self._keys[at] == key, self._targets[at], OUTSIDE)

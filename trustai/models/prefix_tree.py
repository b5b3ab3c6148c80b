"""Which token's keys and values each slot of the cache holds."""

from collections import OrderedDict
from collections.abc import Hashable, MutableSequence, Sequence

ROOT = -1


class PrefixTree:
    """A trie with one cache slot per token, so that sequences share every common prefix and nothing is copied.

    A sequence holds the slots along its path. Slots that nobody holds stay cached until their room is needed.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._children: dict[tuple[int, Hashable], int] = {}
        self._edges: list[tuple[int, Hashable]] = []
        self._holders: list[int] = []
        self._idle: OrderedDict[int, None] = OrderedDict()

    @property
    def available(self) -> int:
        """Slots that are unused, or cached and not held."""
        return self.capacity - len(self._edges) + len(self._idle)

    def match(self, path: MutableSequence[int], tokens: Sequence[Hashable]) -> None:
        """Extend a held path along `tokens` for as long as they are cached."""
        slot = path[-1] if path else ROOT
        for token in tokens[len(path) :]:
            if (child := self._children.get((slot, token))) is None:
                return
            self._idle.pop(child, None)
            self._holders[child] += 1
            path.append(slot := child)

    def grow(self, path: MutableSequence[int], tokens: Sequence[Hashable]) -> None:
        """Extend a held path with new slots for these tokens, evicting the longest idle if need be."""
        for token in tokens:
            edge = (path[-1] if path else ROOT, token)
            if len(self._edges) < self.capacity:
                slot = len(self._edges)
                self._edges.append(edge)
                self._holders.append(1)
            else:
                slot, _ = self._idle.popitem(last=False)
                del self._children[self._edges[slot]]
                self._edges[slot], self._holders[slot] = edge, 1
            self._children[edge] = slot
            path.append(slot)

    def release(self, path: MutableSequence[int], keep: int = 0) -> None:
        """Let go of a path but its first slots, leaf first, so that no slot is ever evicted before its children."""
        while len(path) > keep:
            slot = path.pop()
            self._holders[slot] -= 1
            if not self._holders[slot]:
                self._idle[slot] = None

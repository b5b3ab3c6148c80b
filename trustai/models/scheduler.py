"""Continuous batching: which tokens of which sequences the next forward pass computes."""

from array import array
from collections.abc import Hashable
from dataclasses import dataclass, field

from trustai.models.lookup import Guess
from trustai.models.prefix_tree import PrefixTree
from trustai.models.reply import Reply
from trustai.models.requests import Request
from trustai.models.slot_cache import Span


@dataclass(eq=False)
class Sequence:
    """A request on the fast path."""

    ticket: int
    request: Request
    tokens: list[Hashable]
    """An image prefix, as its key and padding; then the prompt's text; then the reply so far."""
    prompt_tokens: int
    limit: int
    """The most slots that it can come to hold."""
    reply: Reply | None
    options: tuple[int, ...]
    shift: int = 0
    """Its text's positions less their indices, which differ after an image with positions on a grid."""
    slots: array[int] = field(default_factory=lambda: array("q"))
    guess: Guess | None = None
    """At the tokens that this pass decides."""


class Batch:
    """The work of one forward pass, built up sequence by sequence."""

    def __init__(self, tree: PrefixTree, budget: int) -> None:
        self.tree, self.budget = tree, budget
        self.spans: list[Span] = []
        self.ready: dict[Sequence, list[int]] = {}
        """The sequences whose next token this pass decides, with the packed rows of their last and guessed tokens."""
        self.size = 0
        self._rows: dict[int, int] = {}

    def add(self, sequence: Sequence, guessed: list[int]) -> None:
        """Schedule as much of the sequence as the budget allows. Tokens that are cached or scheduled cost nothing."""
        slots, last = sequence.slots, len(sequence.tokens) - 1
        tokens = sequence.tokens + guessed[: max(0, self.budget - 1)] if guessed else sequence.tokens
        self.tree.match(slots, tokens)
        cached = len(slots)
        # One token is always allowed, so that no reply waits for a long prompt.
        self.tree.grow(slots, tokens[cached : cached + max(1, self.budget)])
        # Keys and values are cached, but logits are not.
        start = next((index for index in range(last, cached) if slots[index] not in self._rows), cached)
        if count := len(slots) - start:
            self._rows.update(zip(slots[start:], range(self.size, self.size + count), strict=True))
            self.spans.append(Span(tokens[start : len(slots)], start + sequence.shift, slots[:]))  # type: ignore[arg-type]
            self.size, self.budget = self.size + count, self.budget - count
        if len(slots) > last:
            self.ready[sequence] = [self._rows[slot] for slot in slots[last:]]

"""Continuous batching: which tokens of which sequences the next forward pass computes."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from trustai.models.attention import Span
from trustai.models.prefix_tree import PrefixTree
from trustai.models.reply import Reply
from trustai.models.requests import Request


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
    slots: list[int] = field(default_factory=list)


class Batch:
    """The work of one forward pass, built up sequence by sequence."""

    def __init__(self, tree: PrefixTree, budget: int) -> None:
        self.tree, self.budget = tree, budget
        self.spans: list[Span] = []
        self.ready: dict[Sequence, int] = {}
        """The sequences whose next token this pass decides, with the packed row of their last token."""
        self._rows: dict[int, int] = {}

    def add(self, sequence: Sequence) -> None:
        """Schedule as much of the sequence as the budget allows. Tokens that are cached or scheduled cost nothing."""
        slots, tokens = sequence.slots, sequence.tokens
        self.tree.match(slots, tokens)
        start = len(slots)
        if start < len(tokens):
            # One token is always allowed, so that no reply waits for a long prompt.
            self.tree.grow(slots, tokens[start : start + max(1, self.budget)])
        elif slots[-1] not in self._rows:
            start -= 1  # all of it is cached, but logits are not
        if start < len(slots):
            self._rows.update(
                zip(slots[start:], range(len(self._rows), len(self._rows) + len(slots) - start), strict=True)
            )
            self.spans.append(Span(tokens[start : len(slots)], start + sequence.shift, slots[:]))  # type: ignore[arg-type]
            self.budget -= len(slots) - start
        if len(slots) == len(tokens):
            self.ready[sequence] = self._rows[slots[-1]]

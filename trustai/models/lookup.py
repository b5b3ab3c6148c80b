"""Prompt-lookup speculation: a reply often repeats its prompt or itself, as a revision repeats the plan.

A guess only says which positions to compute ahead. Each token is still drawn from its own logits with the reply's own
random numbers, so a reply is the one that it would have been without guesses.
"""

from collections.abc import Sequence
from dataclasses import dataclass

LONGEST = 16
"""Of a match, and of a guess."""


@dataclass(frozen=True)
class Guess:
    tokens: list[int]
    """What followed, the last time that the sequence's ending occurred."""
    matched: int
    """The length of that ending."""


def look_up(history: str) -> Guess:
    """`history` has a character for each token, so that `rfind` does the search."""
    for length in (LONGEST, 8, 4, 3, 2, 1):
        if (start := history.rfind(history[-length:], 0, -1)) >= 0:
            following = history[start + length : start + length + LONGEST]
            return Guess([*map(ord, following * LONGEST)][:LONGEST], length)  # a short loop goes round again
    return Guess([], 0)


def as_history(tokens: Sequence[int]) -> str:
    return "".join(map(chr, tokens))


class Odds:
    """How often a match of each length has gone on, with this model and these requests."""

    def __init__(self) -> None:
        self._right = [8 * length / (length + 4) for length in range(2 * LONGEST)]
        self._tried = [8.0] * 2 * LONGEST

    def likely(self, guess: Guess, least: float) -> list[int]:
        """As much of the guess as has at least this chance."""
        chance = 1.0
        for count, length in enumerate(range(guess.matched, guess.matched + len(guess.tokens))):
            if (chance := chance * self._right[length] / self._tried[length]) < least:
                return guess.tokens[:count]
        return guess.tokens

    def record(self, guess: Guess, drawn: Sequence[object]) -> None:
        for length, (guessed, token) in enumerate(zip(guess.tokens, drawn, strict=False), guess.matched):
            self._right[length] = 0.99 * self._right[length] + (guessed == token)
            self._tried[length] = 0.99 * self._tried[length] + 1

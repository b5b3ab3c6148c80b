"""Asking a language model for a verdict: yes or no, or which of two texts is better."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from trustai.models.language_model import LanguageModel
from trustai.models.requests import Prompt

Outcome = Literal["win", "tie", "loss"]

PAIRWISE_OPTIONS = (" A", " B", " Tie")
RATINGS = (" 1", " 2", " 3", " 4", " 5")
EQUAL = 1e-4
"""Probabilities closer than this differ by rounding alone."""


@dataclass(frozen=True)
class Verdict:
    """How a candidate fared against its opponent. An unreadable verdict has no outcome, and keeps its cause."""

    criterion: str
    outcome: Outcome | None = None
    score: float | None = None
    """The candidate's probability of winning, over both orders; or its expected rating."""
    opponent_score: float | None = None
    consistent: bool | None = None
    """Whether both orders had the same likeliest outcome."""
    answers: str = ""
    """The judge's likeliest first token in each of its two calls."""
    cause: str | None = None


async def says_yes(judge: LanguageModel, question: str) -> bool | None:
    """None if the answer cannot be read."""
    choice = await judge.choose(Prompt(f"{question} Reply with Yes or No."), ["Yes", "No"])
    return choice.best == 0 if choice.readable else None


async def compare(
    judge: LanguageModel, criterion: str, ask: Callable[[str, str], Prompt], candidate: str, opponent: str, agree: bool
) -> Verdict:
    """A pairwise verdict from both orders, so that a taste for either position cancels.

    The outcome is the likeliest under the two orders' mean probabilities. With `agree`, it is instead a tie
    unless both orders have the same likeliest outcome.
    """
    if candidate == opponent:
        return Verdict(criterion, "tie")
    prompts = ask(candidate, opponent), ask(opponent, candidate)
    first, second = await asyncio.gather(*(judge.choose(prompt, PAIRWISE_OPTIONS) for prompt in prompts))
    answers = f"{first.text.strip()} / {second.text.strip()}"
    if unreadable := [choice for choice in (first, second) if not choice.readable]:
        return Verdict(criterion, answers=answers, cause=unreadable[0].complaint)
    (win_1, loss_1, tie_1), (loss_2, win_2, tie_2) = first.probabilities, second.probabilities
    win, loss, tie = (win_1 + win_2) / 2, (loss_1 + loss_2) / 2, (tie_1 + tie_2) / 2
    consistent = _likeliest(win_1, loss_1, tie_1) == _likeliest(win_2, loss_2, tie_2)
    outcome = "tie" if agree and not consistent else _likeliest(win, loss, tie)
    return Verdict(criterion, outcome, win, loss, consistent, answers)


async def rate(
    judge: LanguageModel, criterion: str, ask: Callable[[str], Prompt], candidate: str, opponent: str
) -> Verdict:
    """Each text's expected rating from 1 to 5, given without sight of the other."""
    choices = await asyncio.gather(*(judge.choose(ask(text), RATINGS) for text in (candidate, opponent)))
    answers = " / ".join(choice.text.strip() for choice in choices)
    if unreadable := [choice for choice in choices if not choice.readable]:
        return Verdict(criterion, answers=answers, cause=unreadable[0].complaint)
    own, other = (sum(rating * p for rating, p in enumerate(choice.probabilities, 1)) for choice in choices)
    return Verdict(criterion, _likeliest(own, other, 0), own, other, answers=answers)


def _likeliest(win: float, loss: float, tie: float) -> Outcome:
    if abs(win - loss) < EQUAL or tie > max(win, loss) - EQUAL:
        return "tie"
    return "win" if win > loss else "loss"

"""Numbered lists as text."""

import re
from difflib import SequenceMatcher
from functools import lru_cache

NUMBER = re.compile(r"^\d+\.[^\S\n]*", re.MULTILINE)
WORD = re.compile(r"\w+")


def items(text: str) -> list[str]:
    """The lines from the last "1." on, without their numbers. Anything before is the forced start's heading."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    first = max(index for index, line in enumerate(lines) if line.startswith("1."))
    return [item for line in lines[first:] if (number := NUMBER.match(line)) and (item := line[number.end() :])]


def tidy(text: str, truncated: bool) -> str:
    """A reply as a bare list. If the token limit cut it off, the half item goes, and so does a loop that led there."""
    steps = items(text)
    if truncated:
        if len(steps) > 1 and not re.search(r"([.!?]\s*|\n\s*\d*\.?\s*)$", text):
            steps.pop()
        while len(steps) > 1 and steps[-1] in steps[:-1]:
            steps.pop()
    return "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))


def as_text(numbered: str) -> str:
    """A list as running text. Shown a list and asked for one, a small model tends to copy it."""
    return " ".join(item if item[-1] in ".!?" else f"{item}." for item in items(numbered))


def is_same(revision: str, plan: str) -> bool:
    """Whether both have the same words. Adding "First," and "Then," is no change."""
    return _words(revision) == _words(plan)


def is_copy(revision: str, plan: str) -> bool:
    """Whether the revision is the plan, or its beginning, in nine words out of ten."""
    new = _words(revision)
    return _shared(new, _words(plan)[: len(new)]) >= 0.9


def similarity(revision: str, plan: str) -> float:
    """The share of the two texts' words that they have in common, in order."""
    return _shared(_words(revision), _words(plan))


@lru_cache(maxsize=64)
def _shared(new: tuple[str, ...], old: tuple[str, ...]) -> float:
    return SequenceMatcher(None, new, old, autojunk=False).ratio()


@lru_cache(maxsize=4096)
def _words(plan: str) -> tuple[str, ...]:
    """Without numbers, case, punctuation and words that only count the steps."""
    words = WORD.findall(NUMBER.sub("", plan).casefold())
    return tuple(word for word in words if word not in ("first", "next", "then", "finally"))

"""Counts that tell writers apart: StyleRemix's three formulas, and features in the manner of Writeprints-static."""

import math
import string
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np
from pyphen import Pyphen

from trustai.data.prose import plain, sentences, words
from trustai.methods.obfuscation.english import FUNCTION_WORDS

MARKS = string.punctuation + "\u2013\u2014\u2018\u2019\u201c\u201d\u2026\n"
_FUNCTION_WORDS = sorted(FUNCTION_WORDS)


def words_per_sentence(text: str) -> float:
    lengths = [count for own in plain(text, sentences(text)) if (count := len(words(own)))]
    return sum(lengths) / len(lengths) if lengths else math.nan


def function_word_share(text: str) -> float:
    return sum(word in FUNCTION_WORDS for word in own) / len(own) if (own := words(text)) else math.nan


def grade_level(text: str) -> float:
    """The mean of the Flesch-Kincaid grade, the Linsear Write grade and the Gunning fog index."""
    if not (syllables := [*map(_syllables, words(text))]):
        return math.nan
    length, hard = words_per_sentence(text), sum(count > 2 for count in syllables) / len(syllables)
    points = length * (1 + 2 * hard)
    kincaid = 0.39 * length + 11.8 * sum(syllables) / len(syllables) - 15.59
    return (kincaid + (points / 2 - (points <= 20)) + 0.4 * (length + 100 * hard)) / 3


FORMULAS: dict[str, Callable[[str], float]] = {
    "length": words_per_sentence,
    "function_words": function_word_share,
    "grade_level": grade_level,
}


def style_features(texts: Sequence[str]) -> np.ndarray:
    """[texts, features] that say little of the topic: lengths, capitals, punctuation and function words."""
    rows = np.zeros((len(texts), 8 + len(MARKS) + len(_FUNCTION_WORDS)), np.float32)
    for row, text in zip(rows, texts, strict=True):
        own, characters = Counter(words(text)), Counter(text)
        count, size = own.total() or 1, len(text) or 1
        row[:] = [
            math.log(count),
            count / max(1, sum(map(characters.__getitem__, ".!?"))),
            sum(len(word) * times for word, times in own.items()) / count,
            sum(times for word, times in own.items() if len(word) < 4) / count,
            sum(times == 1 for times in own.values()) / count,
            sum(times == 2 for times in own.values()) / count,
            *(sum(map(test, text)) / size for test in (str.isupper, str.isdigit)),
            *(characters.get(mark, 0) / size for mark in MARKS),
            *(own.get(word, 0) / count for word in _FUNCTION_WORDS),
        ]
    return rows


@lru_cache(maxsize=1 << 16)
def _syllables(word: str) -> int:
    return len(_hyphenation().positions(word[:60])) + 1


@cache
def _hyphenation() -> Pyphen:
    return Pyphen(lang="en_US", left=1, right=1)

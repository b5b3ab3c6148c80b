"""The sentences that a rewrite still holds word for word. They identify the author as well as they did."""

from collections import defaultdict
from dataclasses import dataclass

from trustai.data.prose import WORD, Span, plain, replaced, sentences, words

OPEN, CLOSE = "\u27e6", "\u27e7"
KEY_WORDS = 4


@dataclass(frozen=True)
class Unchanged:
    sentences: int
    sentences_unchanged: int
    marked: str
    """The rewrite, with brackets around them."""


def spelt(text: str) -> tuple[str, ...]:
    return tuple(" ".join(words(word)) for word in WORD.findall(text))


def unchanged(original: str, rewrite: str) -> Unchanged:
    """Punctuation and letter case are no change, and neither is a word that is added before or after."""
    own = [*filter(None, (spelt(text) for text in plain(original, sentences(original))))]
    places = [*WORD.finditer(rewrite)]
    said, starts = spelt(rewrite), defaultdict(list)
    for size in {min(len(sentence), KEY_WORDS) for sentence in own}:
        for at in range(len(said) - size + 1):
            starts[said[at : at + size]].append(at)
    found = {
        sentence: [at for at in starts[sentence[:KEY_WORDS]] if said[at : at + len(sentence)] == sentence]
        for sentence in set(own)
    }
    spans: list[Span] = []
    for first, last in sorted((at, at + len(sentence) - 1) for sentence, ats in found.items() for at in ats):
        start, end = places[first].start(), places[last].end()
        overlaps = spans and start < spans[-1].end
        spans.append(Span(spans[-1].start, max(end, spans.pop().end)) if overlaps else Span(start, end))
    marked = replaced(rewrite, spans, (OPEN + span.of(rewrite) + CLOSE for span in spans))
    return Unchanged(len(own), sum(bool(found[sentence]) for sentence in own), marked)

"""Where a text's paragraphs and sentences are. They are spans, so all that lies between them can be kept as it is."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

lazy from syntok.segmenter import segment
lazy from syntok.tokenizer import Tokenizer

WORD = re.compile(r"\w+(?:['\u2019-]\w+|(?<=\d)[.,:]\d+|(?<=\b[A-Z])\.[A-Z]\b)*")
LONGEST_SENTENCE, LONGEST_PASSAGE = 600, 1200
"""In characters. Longer ones are divided, so that each fits a small model's context."""
WRAPPED = 40
"""A shorter line was ended on purpose, unless the next begins in lower case."""

LITERAL = re.compile(
    r"`[^`\n]+`|\]\([^)\s]+\)|(?:https?://|\bwww\.)[^\s)>\]]*[^\s)>\].,;:!?]"
    r"|(?<![\w.+-])[\w.+-]+@\w[\w-]*(?:\.\w[\w-]*)+"
)
"""Code, links and addresses within prose."""
_NOT_PROSE = r"""
    \A---\n(?:\w[\w-]*:.*\n)(?:(?:\w[\w-]*:|[ -]).*\n){0,100}?---$                      # front matter
  | [ \t>]*(?P<fence>```+|~~~(?!~~)|\$\$(?=\n))[^`\n]*\n(?:.*\n){0,2000}?[ \t>]*(?P=fence)[`~]*[ \t]*$
  | (?=.*\|).*\n(?=.*\|)(?=.*--)[ \t|:-]+$(?:\n(?=.*\|).*)* | [ \t]*\|.*\|[ \t]*$       # a table, or a row of one
  | \[[^\]\n]+\]:[ ]\S+(?:[ ]".*")?$                                                    # the address of a link
"""
_MARK = r"(?:>[ \t]*)*(?:(?:\#{1,6}|[-*+•]|\d{1,3}[.)])[ \t\xa0]+)?"
_LINE = re.compile(rf"^(?:(?P<literal>{_NOT_PROSE})|[ \t]*(?P<mark>{_MARK})(?P<body>.*))", re.MULTILINE | re.VERBOSE)
_ENDED = re.compile(r"""(?<!\b[A-Z])(?<!\b[DM]r)(?<!\b(?:Ms|St))(?<!\bMrs)[.!?:…。\uff01\uff1f]["'\u2019”)\]*_]*$""")
_QUOTED_LINE = re.compile(r"(?<=\n)(?:[ \t]*>)+")
_BREAKS = [re.compile(pattern) for pattern in (r"[。\uff01\uff1f]\s*|[.!?]\s+", r"[;:,\uff0c、]\s*(?!\d)", r"\s+")]


class Span(NamedTuple):
    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]


def blocks(text: str) -> list[tuple[Span, bool]]:
    """Each paragraph without its Markdown marker, and whether it is prose. Code and tables are not."""
    found: list[tuple[Span, bool]] = []
    before = quote = ""
    for line in _LINE.finditer(text):
        if line["literal"]:
            found.append((Span(*line.span()), False))
            before = ""
            continue
        if body := line["body"].strip():
            end = line.start("body") + len(line["body"].rstrip())
            runs_on = before and not _ENDED.search(before[-8:]) and (len(before) >= WRAPPED or body[0].islower())
            start = (
                found.pop()[0].start
                if runs_on and line["mark"] in ("", quote) and WORD.search(body)
                else end - len(body)
            )
            found.append((Span(start, end), True))
        before, quote = "" if "#" in line["mark"] else body, line["mark"] * (not line["mark"].strip("> \t"))
    return found


@lru_cache(maxsize=4096)
def paragraphs(text: str) -> list[list[Span]]:
    """The sentences of each paragraph of prose."""
    return [[*_sentences(text, span)] for span, is_prose in blocks(text) if is_prose]


def sentences(text: str) -> list[Span]:
    return [span for paragraph in paragraphs(text) for span in paragraph]


def passages(text: str, longest: int = LONGEST_PASSAGE) -> list[Span]:
    """The paragraphs, with a long one divided between sentences."""
    found: list[Span] = []
    for first, *rest in paragraphs(text):
        found.append(first)
        for span in rest:
            fits = span.end - found[-1].start <= longest
            found.append(Span(found.pop().start, span.end) if fits else span)
    return found


def plain(text: str, spans: Iterable[Span]) -> list[str]:
    """What the spans say, each on one line."""
    return [" ".join(unquoted(span.of(text)).split()) for span in spans]


def unquoted(paragraph: str) -> str:
    """With spaces for the marks that begin the later lines of a Markdown quote."""
    return _QUOTED_LINE.sub(lambda marks: " " * len(marks[0]), paragraph)


def replaced(text: str, spans: Sequence[Span], replacements: Iterable[str | None]) -> str:
    """The text with each span replaced, unless its replacement is None."""
    parts, done = [], 0
    for span, replacement in zip(spans, replacements, strict=True):
        if replacement is not None:
            parts += [text[done : span.start], replacement]
            done = span.end
    return "".join([*parts, text[done:]])


def words(text: str) -> list[str]:
    """In lower case, and with one kind of apostrophe."""
    return WORD.findall(text.casefold().replace("\u2019", "'"))


def cased_like(word: str, model: str) -> str:
    return word[:1].upper() + word[1:] if model[:1].isupper() else word


def _sentences(text: str, paragraph: Span) -> Iterator[Span]:
    tokens = Tokenizer(replace_not_contraction=False).tokenize(unquoted(paragraph.of(text)).replace("\n", " "))
    starts = [paragraph.start + own[0].offset for own in segment(tokens) if own and own[0].value]
    inside = {at for own in LITERAL.finditer(text, *paragraph) for at in range(own.start() + 1, own.end())}
    for start, end in pairwise([paragraph.start, *(at for at in starts[1:] if at not in inside), paragraph.end]):
        while end - start > LONGEST_SENTENCE:
            window = start + LONGEST_SENTENCE // 4, start + LONGEST_SENTENCE
            cut = next((found[-1].end() for own in _BREAKS if (found := [*own.finditer(text, *window)])), window[1])
            yield from _trimmed(text, start, start := cut)
        yield from _trimmed(text, start, end)


def _trimmed(text: str, start: int, end: int) -> Iterator[Span]:
    if own := text[start:end].lstrip():
        yield Span(end - len(own), end - len(own) + len(own.rstrip()))

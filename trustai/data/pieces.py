"""Texts as the pieces that a model rewrites, and the pieces' replies as texts again. No text is lost on the way."""

import re
import unicodedata
from collections.abc import Callable

import polars as pl

from trustai.data.prose import LITERAL, WORD, Span, plain, replaced, words

_FOREIGN = re.compile(r"[^\W\d_\x00-\u02ff\u1e00-\u1eff]+")
_EMOJI = re.compile(r"(?:[\u2600-\u27bf\u2b50\U0001f000-\U0001faff][\ufe0f\u200d]*)+")
BRIEF, LEAST_LENGTH = 80, 0.3
"""A reply to a longer piece that has less of its length has left out what it said."""
PIECES = pl.Schema({"id": str, "row": str, "start": int, "end": int, "source": str})


def cut(texts: pl.DataFrame, spans: Callable[[str], list[Span]], column: str = "text") -> pl.DataFrame:
    """`id, row, start, end, source` for each piece that has a letter. `row` is the id of its text."""
    pieces = [
        (f"{row}/{span.start}", row, *span, source)
        for row, text in texts.drop_nulls(column)["id", column].iter_rows()
        for own in [spans(text)]
        for span, source in zip(own, plain(text, own), strict=True)
        if any(map(str.isalpha, source))
    ]
    return pl.DataFrame(pieces, PIECES, orient="row")


def is_latin(text: str) -> bool:
    return 2 * sum(map(len, _FOREIGN.findall(text))) < sum(map(str.isalpha, text))


def free_words(text: str) -> list[Span]:
    """Those that a rewrite may replace: in Latin script, and no part of an address or of code."""
    blanked = LITERAL.sub(lambda literal: " " * len(literal[0]), text)
    return [Span(*word.span()) for word in WORD.finditer(blanked) if not _FOREIGN.search(word[0])]


def accepted(source: str, reply: str | None) -> str | None:
    """The reply on one line, with any emoji that it dropped. None if it changes nothing, or loses more than words."""
    reply = " ".join((reply or "").split())
    if reply == source or not words(reply) or reply.count("\ufffd") > source.count("\ufffd"):
        return None
    if len(source) > BRIEF and len(reply) < LEAST_LENGTH * len(source):
        return None
    literals = LITERAL.findall(source) + (_FOREIGN.findall(source) if is_latin(source) else [])
    whole = unicodedata.normalize("NFC", reply)
    if is_latin(reply) != is_latin(source) or any(unicodedata.normalize("NFC", own) not in whole for own in literals):
        return None
    return " ".join([reply, *(emoji for emoji in _EMOJI.findall(source) if emoji not in reply)])


def rejoin(texts: pl.DataFrame, pieces: pl.DataFrame, column: str = "text") -> pl.DataFrame:
    """The texts with `rewrite`, `truncated` and `error`, from their pieces' `reply` and, if there, the other two.

    A piece whose reply was cut off stays as it was, since its end would be lost. A failed piece fails its text.
    """
    pieces = _with_outcome(pieces).group_by("row").agg("start", "end", "source", "reply", "truncated", "error")
    own_pieces = pieces.rows_by_key("row", unique=True)

    def whole(row: str, text: str | None, truncated: bool, error: str | None) -> tuple[str | None, bool, str | None]:
        starts, ends, sources, replies, cut_off, errors = own_pieces.get(row, [[]] * 6)
        if (error := error or next(filter(None, errors), None)) or text is None:
            return None, False, error
        kept = [None if own[2] else accepted(*own[:2]) for own in zip(sources, replies, cut_off, strict=True)]
        return replaced(text, [*map(Span, starts, ends, strict=True)], kept), truncated or any(cut_off), None

    rows = [whole(*row) for row in _with_outcome(texts).select("id", column, "truncated", "error").iter_rows()]
    return texts.with_columns(pl.DataFrame(rows, {"rewrite": str, "truncated": bool, "error": str}, orient="row"))


def _with_outcome(frame: pl.DataFrame) -> pl.DataFrame:
    defaults = {"truncated": pl.lit(False), "error": pl.lit(None, pl.String)}
    return frame.with_columns(**{name: value for name, value in defaults.items() if name not in frame.columns})

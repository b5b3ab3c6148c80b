"""The texts to rewrite, and the other texts of their authors, from which classifiers learn."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import Field
lazy import polars as pl

from trustai.data.documents import is_document
from trustai.data.prose import plain, sentences, words
from trustai.data.tables import Source, explained, find_header, position
from trustai.errors import InputError
from trustai.spec import Data, Spec
from trustai.spec.data import Header
from trustai.spec.texts import TextColumns, Texts
from trustai.stages import LoadTexts, Stage
lazy from trustai.stages.context import Context

FEWEST_TEXTS = 4
"""Of each author, to train on."""
LONG_SENTENCE = 10


class AuthorColumns(TextColumns):
    """The header of the column that plays each role. Letter case, spaces and underscores do not matter."""

    author: Header | None = Field(
        "author", description="Who wrote it. Without a column `author`, or with null, attribution is left out."
    )


class Split(Spec):
    """A seeded split of each author's texts. Only one part is rewritten, and no classifier learns from it."""

    kind: Literal["split"] = Field("split", description="A part of `data`.")
    training: float = Field(0.5, gt=0, lt=1, description="The share of each author's texts that classifiers learn.")
    development: float = Field(0, ge=0, lt=1, description="The share of the others to set aside for choosing settings.")
    part: Literal["test", "development"] = Field("test", description="The part that is rewritten.")
    texts: int | None = Field(None, ge=1, description="Rewrite at most this many of each author's texts.")
    seed: int = Field(0, ge=0, description="Of the split, so that a sweep over the recipe's seed shares it.")


class Table(Data[AuthorColumns]):
    """Other texts of the same authors. All of `data` is rewritten."""

    kind: Literal["table"] = Field("table", description="A table of its own.")


def load(data: Texts[AuthorColumns]) -> LoadTexts:
    """With the role `author` only if the file has authors."""
    source, author = Source.of(data), data.columns.author
    columns = {role: name for role, name in source.columns.items() if role != "author"}
    absent = is_document(data.path) or (author == "author" and not _has_authors(source.path, source.sheet, columns))
    return LoadTexts(source=source.model_copy(update={"columns": columns}) if absent else source, sha256=data.sha256)


def _has_authors(path: Path, sheet: str | None, columns: dict[str, str]) -> bool:
    try:
        return _peek(path, sheet, tuple(columns.items()), path.stat().st_mtime_ns)
    except InputError, OSError:  # so that it is read as asked, which names the cause
        return True


@lru_cache(maxsize=64)
def _peek(path: Path, sheet: str | None, columns: tuple[tuple[str, str], ...], _version: int) -> bool:
    with explained(source := Source(path=path, columns=dict(columns), files=[], sheet=sheet)):
        return position(source, find_header(source)[1], "author") is not None


def with_authors(rows: pl.DataFrame) -> pl.DataFrame:
    """Each author under the first spelling of the name. Texts without authors all have the same one."""
    if "author" not in rows.columns:
        return rows.with_columns(author=pl.lit("you"))
    return rows.with_columns(pl.first("author").over(pl.col("author").str.to_lowercase()))


class Part(Stage):
    """Writes `inputs`. Texts with the same words stay together, so that no part holds a copy of another's."""

    texts: Stage
    part: Literal["training", "test", "development"]
    training: float
    development: float = 0
    most: int | None = None
    seed: int

    def title(self) -> str:
        return f"{self.part} texts"

    def run(self, ctx: Context) -> None:
        rows = with_authors(ctx.read(self.texts, "inputs"))
        draws = [hashlib.sha256(f"{self.seed} {words(text)}".encode()).hexdigest() for text in rows["text"]]
        rows = rows.with_columns(draw=pl.Series(draws))
        place, edge = pl.first("place").over("draw"), self.training + (1 - self.training) * self.development
        rows = rows.with_columns(
            place=((pl.col("draw").rank("dense") - 0.5) / pl.col("draw").n_unique()).over("author")
        )
        low, high = {"training": (0, self.training), "development": (self.training, edge), "test": (edge, 1)}[self.part]
        rows = rows.filter(place.is_between(low, high, "left"))
        rows = rows.filter(pl.col("draw").rank("ordinal").over("author") <= (self.most or len(rows)))
        if rows.is_empty():
            raise InputError(
                f"The split leaves no {self.part} text. Give more texts, or change the shares in `corpus`."
            )
        ctx.write("inputs", rows.drop("draw", "place"))


class Known(Stage):
    """Writes `inputs`: what classifiers may learn from, which is never a text that is being rewritten."""

    corpus: Stage
    rewritten: Stage

    def title(self) -> str:
        return "texts to learn from"

    def run(self, ctx: Context) -> None:
        targets, corpus = (with_authors(ctx.read(own, "inputs")) for own in (self.rewritten, self.corpus))
        taken = {(), *(own for text in targets["text"] for own in _fingerprints(text))}
        corpus = corpus.filter(pl.Series([taken.isdisjoint(_fingerprints(text)) for text in corpus["text"]]))
        counts = dict(corpus["author"].str.to_lowercase().value_counts().iter_rows())
        authors = {name.lower(): name for name in [*corpus["author"], *targets["author"]]}
        if len(authors) < 2:
            raise InputError(
                "Attribution needs texts of two authors or more, and these are all by one. "
                "If `data.limit` cuts the others off, raise it."
            )
        if few := [
            f"{name} has {counts.get(own, 0)}" for own, name in authors.items() if counts.get(own, 0) < FEWEST_TEXTS
        ]:
            raise InputError(
                f"A classifier needs {FEWEST_TEXTS} texts of each author besides those that are rewritten, and "
                f"{', '.join(few[:5])}. Give more texts, raise corpus.training, or name a table in `corpus`."
            )
        ctx.write("inputs", corpus.select("id", "text", "author"))


def _fingerprints(text: str) -> set[tuple[str, ...]]:
    """Its words, and those of its long sentences, by which an excerpt is known."""
    each = (tuple(words(own)) for own in plain(text, sentences(text)))
    return {tuple(words(text)), *(own for own in each if len(own) >= LONG_SENTENCE)}

"""For each content word of some texts: its other inflections, and similar words in the same inflection."""

import re
from functools import cache
from typing import ClassVar

lazy import polars as pl
lazy import torch
lazy from lemminflect import getAllInflections, getAllLemmas
lazy from wordfreq import top_n_list

from trustai.data.prose import LITERAL, Span, words
from trustai.methods.obfuscation.english import FUNCTION_WORDS
from trustai.spec import Model
from trustai.stages import Stage
lazy from trustai.judging.embeddings import embed
lazy from trustai.stages.context import Context

DICTIONARY = 20_000
"""The commonest English words, among which similar ones are sought."""
MOST, NEAREST, LEAST_SIMILARITY = 8, 48, 0.6
Similar = dict[str, dict[str, float]]
"""Each word's similar words with their cosines, nearest first."""
_FREE_WORD = re.compile(r"""(?<![^\s"(\u201c\u2014])[A-Za-z]+(?=[.,;:!?")\u201d]*(?:[\s\u2014]|$))""")
"""One that is no part of a path or a compound."""


class Thesaurus(Stage):
    """Writes `thesaurus`: `word, inflected, similar, similarity`, of which the last three are lists."""

    parallel: ClassVar[bool] = True

    texts: Stage
    model: Model

    def title(self) -> str:
        return "similar words"

    def run(self, ctx: Context) -> None:
        used = sorted(filter(_tags, {word for text in ctx.read(self.texts, "inputs")["text"] for word in words(text)}))
        dictionary, encoder = [*filter(_tags, top_n_list("en", DICTIONARY))], ctx.network(self.model, "encoder")
        known, common = torch.from_numpy(embed(encoder, dictionary)), set(dictionary)
        schema = {"word": str, "inflected": pl.List(str), "similar": pl.List(str), "similarity": pl.List(pl.Float64)}

        def look_up(batch: pl.DataFrame) -> pl.DataFrame:
            nearest, rows = (torch.from_numpy(embed(encoder, batch["word"].to_list())) @ known.T).topk(NEAREST), []
            for word, cosines, indices in zip(batch["word"], *(own.tolist() for own in nearest), strict=True):
                near = {dictionary[at]: cosine for at, cosine in zip(indices, cosines, strict=True)}
                similar = [own for own in near if near[own] >= LEAST_SIMILARITY and _can_replace(own, word)][:MOST]
                inflected = [own for own in _forms(word) if own != word and own in common]
                rows.append((word, inflected, similar, [near[own] for own in similar]))
            return pl.DataFrame(rows, schema, orient="row")  # type: ignore[arg-type]

        ctx.write("thesaurus", ctx.map_batches(pl.DataFrame({"word": used}, {"word": str}), look_up, 2048))

    def similar(self, ctx: Context) -> Similar:
        rows = ctx.read(self, "thesaurus").iter_rows()
        return {word: dict(zip(others, cosines, strict=True)) for word, _, others, cosines in rows if others}


def replaceable(sentence: str, similar: Similar) -> list[Span]:
    """The words that have similar ones. A capital after the first word marks a name."""
    return [
        Span(*word.span())
        for word in _FREE_WORD.finditer(LITERAL.sub(lambda own: "_" * len(own[0]), sentence))
        if word[0].lower() in similar and (word[0].islower() or (not word.start() and word[0].istitle()))
    ]


def _can_replace(other: str, word: str) -> bool:
    """Without a tagger, it must be able to play the word's every part, or the word its every one."""
    own, theirs = _tags(word), _tags(other)
    return other not in _forms(word) and (own <= theirs or theirs <= own) and not other.endswith(word)


@cache
def _forms(word: str) -> dict[str, set[str]]:
    """The forms of a content word's lemmas, each with its Penn tags."""
    found: dict[str, set[str]] = {}
    for part, lemmas in getAllLemmas(word).items() if word not in FUNCTION_WORDS and len(word) > 2 else ():
        for tag, forms in (entry for lemma in lemmas for entry in getAllInflections(lemma, part).items()):
            for form in forms:
                found.setdefault(form, set()).add(tag)
    return found


def _tags(word: str) -> set[str]:
    return _forms(word).get(word, set())

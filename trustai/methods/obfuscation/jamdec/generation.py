"""From sentences and their keywords to searches, and from the searches' tokens to candidates."""

import re
import zlib
from collections.abc import Iterator, Sequence
from functools import cache

import polars as pl
import torch
lazy from lemminflect import getAllLemmas

from trustai.data.prose import cased_like
from trustai.methods.obfuscation.english import FUNCTION_WORDS
from trustai.methods.obfuscation.evaluation.unchanged import unchanged
from trustai.methods.obfuscation.jamdec.constraints import Keyword, Tokens
from trustai.methods.obfuscation.jamdec.keywords import Sentence
from trustai.methods.obfuscation.jamdec.search import Search, Vocabulary, search
from trustai.methods.obfuscation.jamdec.stages import CACHED_TOKENS, Alternatives, OverGenerate, Variant
from trustai.models.continuations import Continuations
from trustai.models.encoding import token_texts
from trustai.models.network import Network
from trustai.stages.context import Context

ALTERNATIVES = 4
"""Inflections of a keyword, and as many similar words."""
LONGEST_CONTEXT = 256
_FREE = re.compile(r" ?[A-Za-z]+(?:['\u2019][a-z]+)?|['\u2019][a-z]+|[,;:]")
"""The tokens that the model may choose by itself. A number, a quote or an end mark would change what is said."""
_GLUE = re.compile(r"[\w'\u2019\ufffd]|-(?!-)|$")

Entries = dict[str, tuple[list[str], list[str]]]
"""Each word's inflections and similar words."""


def over_generate(ctx: Context, stage: OverGenerate) -> pl.DataFrame:
    table = ctx.read(stage.thesaurus, "thesaurus").iter_rows() if stage.thesaurus else ()
    writer = Writer(ctx.network(stage.model, "causal"), {word: (forms, similar) for word, forms, similar, _ in table})
    tables, texts = [ctx.read(own, "keywords") for own in stage.keywords], ctx.read(stage.keywords[0].texts, "inputs")
    rows = _with_context(tables[0], texts, stage.context)
    rows = rows.with_columns(own["keywords"].alias(f"keywords {at}") for at, own in enumerate(tables))
    rows = rows.drop_nulls("keywords").sort(pl.col("source").str.len_bytes(), maintain_order=True)

    def generate(batch: pl.DataFrame) -> pl.DataFrame:
        asked = [
            (name, source, own)
            for name, source, context, *sets in batch.select("id", "source", "context", r"^keywords \d+$").iter_rows()
            for keywords in dict.fromkeys(map(tuple, sets))
            for variant in stage.variants
            if (own := writer.request(source, context, keywords, variant, stage.length, stage.seed))
        ]
        found = [
            (name, candidate)
            for (name, source, _), own in zip(asked, writer.write([own for *_, own in asked], stage.beams), strict=True)
            for candidate in (cased_like(text, source) + Sentence.of(source).closing for text in own)
            if not unchanged(source, candidate).sentences_unchanged
        ]
        return pl.DataFrame([*dict.fromkeys(found)], {"id": str, "candidate": str}, orient="row")

    return ctx.map_batches(rows, generate, max(4, 4000 // (len(tables) * len(stage.variants) * stage.beams)))


def _with_context(sentences: pl.DataFrame, texts: pl.DataFrame, count: int) -> pl.DataFrame:
    """A text's first sentence has itself before it."""
    home = texts.select(row="id", home="document" if "document" in texts.columns else "id")
    earlier = [pl.col("source").shift(back).over("home") for back in range(count, 0, -1)]
    context = pl.concat_str(earlier, separator=" ", ignore_nulls=True).replace("", None) if count else pl.lit("")
    return sentences.join(home, "row", maintain_order="left").with_columns(context=context.fill_null(pl.col("source")))


class Writer:
    def __init__(self, network: Network, entries: Entries) -> None:
        self._network, self._entries, self._model = network, entries, Continuations(network.module)
        texts = token_texts(network.tokenizer)[: network.module.config.get_text_config().vocab_size]
        tests = [*map(bool, map(_GLUE.match, texts))], [not _FREE.fullmatch(text) for text in texts]
        self._vocabulary = Vocabulary(*torch.tensor(tests, device=network.module.device))
        self._anchor, self._tokens = len(network.tokens(["a"])[0]), cache(self._after_a_word)

    def request(
        self, source: str, context: str, keywords: Sequence[str], variant: Variant, length: float, seed: int
    ) -> Search | None:
        """None if the sentence does not fit the model's context."""
        sentence = Sentence.of(source)
        wanted = [self._keyword(word, variant.alternatives, source.startswith(word)) for word in keywords]
        expected = len(self._tokens(f" {sentence.body}"))
        limit = max(int(length * expected), sum(min(map(len, own.forms)) for own in wanted)) + 3
        if (room := min(self._network.context - limit - 1, LONGEST_CONTEXT)) < 1:
            return None
        before = self._network.opening, *self._network.tokens([context])[0][-room:]
        end, seed = (
            self._tokens(sentence.closing[:1] or ".")[0],
            zlib.crc32(repr((seed, source, keywords, variant)).encode()),
        )
        return Search(
            before, wanted, end, expected, limit, variant.ordered, variant.penalty, seed if variant.sampled else None
        )

    def write(self, searches: Sequence[Search], beams: int) -> Iterator[list[str]]:
        room, start, size = CACHED_TOKENS[self._network.module.device.type], 0, 0
        costs = [len(own.context) + beams * own.limit for own in searches]
        for stop, cost in enumerate(costs, 1):
            size += cost
            if stop == len(costs) or size + costs[stop] > room:
                self._model.begin(max(size, room))
                for found in search(self._model.logits, self._vocabulary, searches[start:stop], beams):
                    yield [self._network.tokenizer.decode(own).strip(" ,;:") for own in found]
                start, size = stop, 0

    def _keyword(self, word: str, alternatives: Alternatives, opens: bool) -> Keyword:
        lower = word.lower().replace("\u2019", "'")
        if opens and word[1:] == word[1:].lower() and lower.partition("'")[0] != "i" and self._is_common(lower):
            word = word.lower()
        inflected, similar = self._entries.get(word, ([], [])) if alternatives != "none" else ([], [])
        forms = [word, *inflected[:ALTERNATIVES], *similar[: ALTERNATIVES * (alternatives == "similar")]]
        return Keyword(*([self._tokens(f" {cased_like(own, case)}") for own in forms] for case in "aA"))

    def _is_common(self, word: str) -> bool:
        """Whether a first word has its capital only for being first."""
        return word in FUNCTION_WORDS or bool(getAllLemmas(word))

    def _after_a_word(self, text: str) -> Tokens:
        return tuple(self._network.tokens([f"a{text}"])[0][self._anchor :])

"""Step 1: the words that a sentence's rewrite must keep."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import torch

from trustai.data import pieces
from trustai.data.prose import WORD, Span, sentences
from trustai.errors import InputError
from trustai.judging.embeddings import embed
from trustai.judging.likelihood import log_probabilities
from trustai.methods.obfuscation.english import FUNCTION_WORDS
from trustai.methods.obfuscation.jamdec.stages import Extract
from trustai.models.network import Network
from trustai.stages.context import Context

FEWEST_WORDS = 3
_UNIT = re.compile(r"`[^`]+`|https?://\S*[^\s,;:]|(?:(?!--)[^\s\u2014])*(?:(?!--)[^\s\u2014\u2013,;:-])")
_CLOSING = re.compile(r"[.!?:;,\u2026]+[\"'\u2019\u201d)\]*_]*$")


class Sentence(NamedTuple):
    body: str
    closing: str
    """Its end mark, with any quote after it. Every rewrite gets the same."""
    units: list[Span]
    """Its words, each with the quotes, brackets and signs that touch it."""

    @classmethod
    def of(cls, text: str) -> Sentence:
        body = text[: found.start()] if (found := _CLOSING.search(text)) else text
        units = [Span(unit.end() - len(unit[0].lstrip("-")), unit.end()) for unit in _UNIT.finditer(body)]
        return cls(body, text[len(body) :], units)

    @property
    def words(self) -> list[str]:
        return [unit.of(self.body) for unit in self.units]


def is_plain(word: str) -> bool:
    """Any other is always a keyword, so that no number, quote, address or emoji is lost."""
    return bool(WORD.fullmatch(word)) and pieces.is_latin(word) and not any(map(str.isdigit, word))


def extract(ctx: Context, stage: Extract) -> pl.DataFrame:
    kinds = {
        "embedding": (nearest, "encoder"),
        "causal": (unlikely_next, "causal"),
        "infilling": (unlikely_fill, "seq2seq"),
    }
    rule, kind = kinds[stage.kind]
    network = ctx.network(stage.model, kind)  # type: ignore[arg-type]

    def find(batch: pl.DataFrame) -> pl.DataFrame:
        parsed = {text: Sentence.of(text) for text in batch["source"] if pieces.is_latin(text)}
        parsed = {text: own for text, own in parsed.items() if len(own.units) >= FEWEST_WORDS}
        keywords = {
            text: [word for word, key in zip(own.words, keys, strict=True) if key or not is_plain(word)]
            for (text, own), keys in zip(parsed.items(), rule(network, [*parsed.values()], stage.level), strict=True)
        }
        return batch.with_columns(keywords=pl.Series([*map(keywords.get, batch["source"])], dtype=pl.List(pl.String)))

    return ctx.map_batches(pieces.cut(ctx.read(stage.texts, "inputs"), sentences), find, 128)


def nearest(network: Network, parsed: Sequence[Sentence], share: float) -> list[list[bool]]:
    """Content words come before function words, which KeyBERT leaves out."""
    texts = [*dict.fromkeys(text for own in parsed for text in (own.body, *own.words))]
    vectors, found = dict(zip(texts, embed(network, texts), strict=True)), []
    for own in parsed:
        rank = {word: (word.lower() in FUNCTION_WORDS, -vectors[word] @ vectors[own.body]) for word in own.words}
        best = sorted(rank, key=rank.__getitem__)[: math.ceil(share * len(own.units))]
        found.append([word in best for word in own.words])
    return found


def unlikely_next(network: Network, parsed: Sequence[Sentence], threshold: float) -> list[list[bool]]:
    located = [network.locate(own.body, own.units) for own in parsed]
    logs = log_probabilities(network, [tokens for tokens, _ in located])
    return [
        [np.exp(own[word].sum()) < threshold for word in words] for own, (_, words) in zip(logs, located, strict=True)
    ]


@torch.inference_mode()
def unlikely_fill(network: Network, parsed: Sequence[Sentence], threshold: float) -> list[list[bool]]:
    if (sentinel := network.tokenizer.get_vocab().get("<extra_id_0>")) is None:
        raise InputError(f"{network.name} has no token <extra_id_0>, so it cannot fill in a word as T5 does.")
    located = [network.locate(own.body + own.closing, own.units, special=True) for own in parsed]
    holes = [[*tokens[: word.start], sentinel, *tokens[word.stop :]] for tokens, words in located for word in words]
    fills = [[sentinel, *tokens[word]] for tokens, words in located for word in words]
    logs = torch.zeros(len(holes))
    for batch in network.batches(holes):
        labels, counted = network.padded([fills[at] for at in batch]).values()
        logits = network.module(**network.padded([holes[at] for at in batch]), labels=labels, use_cache=False).logits
        each = logits[:, 1:].float().log_softmax(2).gather(2, labels[:, 1:, None])[..., 0]
        logs[batch] = (each * counted[:, 1:]).sum(1).cpu()
    return [own.tolist() for own in (logs.exp() < threshold).split([len(words) for _, words in located])]

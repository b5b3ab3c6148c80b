"""The baselines' stages. Each writes `rewritten`."""

from typing import ClassVar
lazy import random

from pydantic import Field
lazy import polars as pl

from trustai.errors import InputError
from trustai.methods.obfuscation.evaluation.blocks import Ensemble, Forest
from trustai.methods.obfuscation.thesaurus import Thesaurus
from trustai.spec import Model, Spec
from trustai.spec.prompts import fill
from trustai.stages import Stage
lazy from trustai.data.pieces import PIECES, cut, rejoin
lazy from trustai.data.prose import passages, sentences
lazy from trustai.methods.obfuscation.baselines.mutant_x import evolve
lazy from trustai.methods.obfuscation.baselines.rules import toward_average
lazy from trustai.methods.obfuscation.evaluation.stylometers import Fitted
lazy from trustai.models.network import Network
lazy from trustai.models.seq2seq import generate
lazy from trustai.stages.context import Context


class Copy(Stage):
    texts: Stage

    def title(self) -> str:
        return "no rewriting"

    def run(self, ctx: Context) -> None:
        ctx.write("rewritten", rejoin(ctx.read(self.texts, "inputs"), pl.DataFrame(schema={**PIECES, "reply": str})))


class Hop(Spec):
    template: str = "{text}"
    source: str | None = None
    target: str | None = None

    def options(self, network: Network) -> dict[str, int]:
        """Tells the tokenizer the source's language, and returns what tells the model the target's."""
        if not self.target:
            return {}
        tokenizer, tokens = network.tokenizer, dict[str | None, int]()
        for language in (self.source, self.target):  # as M2M100 spells it, or as NLLB and mBART do
            known = set(tokenizer.convert_tokens_to_ids([f"__{language}__", language])) - {tokenizer.unk_token_id, None}
            tokens |= {language: max(known)} if known else {}
        if not hasattr(tokenizer, "src_lang") or {self.source, self.target} - tokens.keys():
            raise InputError(
                f"{network.name} has no tokens for the languages {self.source} and {self.target}. Name them as it does "
                "in solver.languages, or give a solver.template."
            )
        tokenizer.src_lang = self.source
        return {"forced_bos_token_id": tokens[self.target]}


class Translate(Stage):
    """Each sentence goes through an encoder-decoder model, once for each hop."""

    parallel: ClassVar[bool] = True

    texts: Stage
    model: Model
    hops: list[Hop]
    beams: int

    def title(self) -> str:
        return "round trip" if len(self.hops) > 1 else "paraphrase"

    def run(self, ctx: Context) -> None:
        network, texts = ctx.network(self.model, "seq2seq"), ctx.read(self.texts, "inputs")

        def translate(batch: pl.DataFrame) -> pl.DataFrame:
            alive = dict(enumerate(batch["source"]))
            for hop in self.hops:
                prompts = [fill(hop.template, text=text) for text in alive.values()]
                replies = zip(alive, generate(network, prompts, self.beams, **hop.options(network)), strict=True)
                alive = {at: reply for at, reply in replies if reply is not None}
            reply = pl.Series("reply", [*map(alive.get, range(len(batch)))], pl.String)
            return batch.with_columns(reply, truncated=reply.is_null())

        ctx.write("rewritten", rejoin(texts, ctx.map_batches(cut(texts, sentences), translate, 512)))


class ApplyRules(Stage):
    thesaurus: Thesaurus
    words_per_sentence: float
    rate: float
    seed: int

    def title(self) -> str:
        return "stylometric rules"

    def run(self, ctx: Context) -> None:
        similar, pieces = self.thesaurus.similar(ctx), cut(texts := ctx.read(self.thesaurus.texts, "inputs"), passages)
        replies = [
            toward_average(text, similar, self.words_per_sentence, self.rate, random.Random(f"{self.seed} {text}"))
            for text in pieces["source"]
        ]
        ctx.write("rewritten", rejoin(texts, pieces.with_columns(reply=pl.Series(replies, dtype=pl.String))))


class Evolution(Spec):
    """The settings of Mutant-X's search."""

    generations: int = Field(25, ge=1, le=1000, description="At most.")
    survivors: int = Field(5, ge=1, le=100, description="The fittest, which go on to the next generation.")
    mutants: int = Field(5, ge=1, le=100, description="Of each survivor.")
    mutation: float = Field(0.05, gt=0, le=1, description="The share of a text's words that a mutation replaces.")
    attribution_weight: float = Field(0.75, ge=0, le=1, description="In the fitness. METEOR has the rest.")


class Evolve(Stage):
    parallel: ClassVar[bool] = True

    thesaurus: Thesaurus
    known: Stage
    guide: Forest | Ensemble
    evolution: Evolution
    seed: int

    def title(self) -> str:
        return "Mutant-X"

    def run(self, ctx: Context) -> None:
        guide, similar = Fitted(self.guide, ctx.read(self.known, "inputs")), self.thesaurus.similar(ctx)

        def rewrite(batch: pl.DataFrame) -> pl.DataFrame:
            found = evolve(batch["text", "author"].rows(), guide, similar, self.evolution, self.seed)
            return batch.with_columns(
                rewrite=pl.Series(found, dtype=pl.String), truncated=False, error=pl.lit(None, pl.String)
            )

        ctx.write("rewritten", ctx.map_batches(ctx.read(self.thesaurus.texts, "inputs"), rewrite, 64))

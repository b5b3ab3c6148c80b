"""Measures of a rewrite that a model makes, and the stage that takes one."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Literal

lazy import numpy as np
lazy import polars as pl

from trustai.spec import Spec
from trustai.spec.model import Model
from trustai.stages.stage import Stage
from trustai.stages.tuned import Tuned
lazy from trustai.data.prose import plain, sentences, words
lazy from trustai.judging import classifiers, embeddings, likelihood
lazy from trustai.stages.context import Context
lazy from trustai.stages.rewritten import with_prose

Score = Callable[[Sequence[str], Sequence[str]], "np.ndarray"]
"""Of rewrites, given their originals. NaN where there is no score."""
BATCH = 256


class Scorer(Spec):
    """A measure as a stage holds it."""

    kind: Literal[
        "class", "worst_class", "entailment", "text_entailment", "fluency", "perplexity", "similarity", "bert"
    ]
    model: Model | Tuned
    label: str = ""
    layer: int | None = None

    @property
    def name(self) -> str:
        """For results, so that no one need guess which measure a number is from."""
        tuned = isinstance(self.model, Tuned)
        name = (self.model.base if isinstance(self.model, Tuned) else self.model).name.rpartition("/")[2]
        return f"trained {name}" if tuned else f"{name} likelihood" if self.kind == "fluency" else name

    def open(self, ctx: Context) -> Score:
        if self.kind in ("fluency", "perplexity"):
            own, measure = ctx.network(self.model, "causal"), self.kind == "fluency"
            return lambda _, texts: (likelihood.fluency if measure else likelihood.log_perplexity)(own, texts)
        if self.kind in ("similarity", "bert"):
            own = ctx.network(self.model, "encoder")
            if self.kind == "bert":
                return lambda originals, texts: embeddings.bert_score(own, originals, texts, self.layer)
            return lambda originals, texts: embeddings.similarity(own, originals, texts)
        own = ctx.network(self.model, "classifier")
        index = classifiers.class_index(own, self.label, numbered=not isinstance(self.model, Tuned))
        if self.kind in ("class", "worst_class"):
            return lambda _, texts: classifiers.probabilities(own, texts, self.kind == "worst_class")[:, index]
        entails = classifiers.entailment if self.kind == "entailment" else classifiers.text_entailment
        return lambda originals, texts: entails(own, originals, texts, self.label)


def by_sentence(score: Score) -> Score:
    """The mean over a text's sentences."""

    def mean(_: Sequence[str], texts: Sequence[str]) -> np.ndarray:
        each = [[own for own in plain(text, sentences(text)) if words(own)] for text in texts]
        distinct = [*dict.fromkeys(own for text in each for own in text)]
        found = {own: value for own, value in zip(distinct, score(distinct, distinct), strict=True) if value == value}
        return np.array([np.mean([found[own] for own in text if own in found] or np.nan) for text in each])

    return mean


class Measure(Stage):
    """Writes `measured`: `id, value` for the texts that have words. A text that failed has no value."""

    parallel: ClassVar[bool] = True

    texts: Stage
    table: Literal["inputs", "rewritten"] = "rewritten"
    metric: str
    scorer: Scorer
    by_sentence: bool = False

    def title(self) -> str:
        return f"{self.metric} of {self.texts.title().removeprefix('read ')}"

    def run(self, ctx: Context) -> None:
        score = by_sentence(self.scorer.open(ctx)) if self.by_sentence else self.scorer.open(ctx)
        column, rows = "text" if self.table == "inputs" else "rewrite", with_prose(ctx.read(self.texts, self.table))

        def measure(batch: pl.DataFrame) -> pl.DataFrame:
            values = score(batch["text"].to_list(), batch[column].to_list())
            return batch.select("id", value=pl.Series(values, dtype=pl.Float64, nan_to_null=True))

        measured = ctx.map_batches(rows.drop_nulls(column), measure, BATCH)
        ctx.write("measured", rows.select("id").join(measured, "id", "left", maintain_order="left"))

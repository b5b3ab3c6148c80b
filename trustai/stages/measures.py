"""Measures of a rewrite that a model makes: their recipe blocks, and the stage that takes one."""

from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import Field
lazy import numpy as np
lazy import polars as pl

from trustai.spec import Data, Spec, by_kind
from trustai.spec.model import LocalModel, Model
from trustai.spec.texts import LabelColumns
from trustai.spec.training import Training
from trustai.stages.load_table import LoadTable
from trustai.stages.stage import Stage
from trustai.stages.training import TrainClassifier
from trustai.stages.tuned import Tuned
lazy from trustai.data.prose import plain, sentences, words
lazy from trustai.judging import classifiers, embeddings, likelihood
lazy from trustai.stages.context import Context
lazy from trustai.stages.rewritten import with_prose

Score = Callable[[Sequence[str], Sequence[str]], "np.ndarray"]
"""Of rewrites, given their originals. NaN where there is no score."""
Label = Annotated[str, Field(min_length=1)] | Annotated[int, Field(ge=0)]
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


def named(name: str) -> Callable[[], LocalModel]:
    """As the `default_factory` of a model."""
    return lambda: LocalModel(name=name)


class Entailment(Spec):
    """Whether the original entails the rewrite, by a natural language inference model."""

    model: LocalModel = Field(
        default_factory=named("cross-encoder/nli-deberta-v3-xsmall"), description="The classifier."
    )
    label: Label = Field("entailment", description="The name or number of its class for entailment.")

    def scorer(self, whole_texts: bool) -> Scorer:
        return Scorer(kind="text_entailment" if whole_texts else "entailment", model=self.model, label=str(self.label))


class Similarity(Spec):
    """The cosine of two texts' embeddings."""

    model: LocalModel = Field(
        default_factory=named("sentence-transformers/all-MiniLM-L6-v2"),
        description="An encoder whose tokens' mean is a text's embedding.",
    )

    def scorer(self) -> Scorer:
        return Scorer(kind="similarity", model=self.model)


class PublishedGrammar(Spec):
    """The probability that a sentence is acceptable, by a classifier that was trained on CoLA."""

    kind: Literal["classifier"] = Field("classifier", description="A published classifier.")
    model: LocalModel = Field(default_factory=named("textattack/roberta-base-CoLA"), description="The classifier.")
    label: Label = Field(1, description="The name or number of its class for acceptable.")

    def scorer(self) -> Scorer:
        return Scorer(kind="class", model=self.model, label=str(self.label))


class ClassifierTraining(Training):
    """AdamW on the texts' cross-entropy, with each class weighing the same."""

    batch_size: int = Field(16, ge=1, description="Rows in a step, over all ranks.")
    warmup: float = Field(0.1, ge=0, lt=1, description="The share of the steps in which the learning rate rises.")


class Encoder(Spec):
    """An encoder, which gets a new head and is fine-tuned."""

    model: LocalModel = Field(default_factory=named("distilbert/distilroberta-base"), description="To start from.")
    training: ClassifierTraining = Field(
        default_factory=ClassifierTraining.default, description="The optimiser's settings."
    )
    seed: int = Field(0, ge=0, description="Of the training, so that a sweep over the recipe's seed shares it.")

    def trained_on(self, examples: Stage, column: str, purpose: str) -> TrainClassifier:
        settings = {"model": self.model, "training": self.training, "seed": self.seed}
        return TrainClassifier(examples=examples, column=column, purpose=purpose, **settings)  # type: ignore[arg-type]


class TrainedGrammar(Encoder):
    """The probability that a sentence is acceptable, by a classifier that is trained here."""

    kind: Literal["trained"] = Field("trained", description="A classifier that is trained on a table.")
    train: Data[LabelColumns] = Field(description="Sentences and whether each is acceptable, as in CoLA.")
    label: Label = Field(1, description="The label of the acceptable ones.")

    def scorer(self) -> Scorer:
        trained = self.trained_on(LoadTable.of(self.train), "label", "grammar")
        return Scorer(kind="class", model=trained.tuned(), label=str(self.label))


class LikelihoodGrammar(Spec):
    """How much likelier an English sentence is than its words alone, on a scale from 0 to 1."""

    kind: Literal["likelihood"] = Field("likelihood", description="A causal language model's likelihood.")
    model: LocalModel = Field(default_factory=named("openai-community/gpt2"), description="The language model.")

    def scorer(self) -> Scorer:
        return Scorer(kind="fluency", model=self.model)


Grammar = Annotated[
    PublishedGrammar | TrainedGrammar | LikelihoodGrammar, by_kind(PublishedGrammar, TrainedGrammar, LikelihoodGrammar)
]

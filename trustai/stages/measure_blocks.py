"""The recipe blocks of measures that several methods take."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from trustai.spec import Data, Spec, by_kind
from trustai.spec.model import LocalModel
from trustai.spec.texts import LabelColumns
from trustai.spec.training import Training
from trustai.stages.load_table import LoadTable
from trustai.stages.measures import Scorer
from trustai.stages.stage import Stage
from trustai.stages.training import TrainClassifier

Label = Annotated[str, Field(min_length=1)] | Annotated[int, Field(ge=0)]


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

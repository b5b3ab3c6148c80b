"""The expert and the anti-expert: models of what is wanted and of what is not."""

from typing import Self
lazy from functools import partial

from pydantic import Field, model_validator
lazy import polars as pl

from trustai.errors import InputError
from trustai.models.checkpoints import pin, vocabulary_of
from trustai.spec import Model, Spec
from trustai.spec.model import LocalModel
from trustai.spec.texts import TextColumns, Texts
from trustai.spec.training import Lora, Training
from trustai.stages import LoadTexts, Stage, Tuned
from trustai.stages.stage import Requirement
from trustai.stages.training import Train
from trustai.stages.tuned import MODEL
lazy from trustai.data.pieces import cut
lazy from trustai.data.prose import passages
lazy from trustai.stages.context import Context
lazy from trustai.training.infilling import Infilling

LONGEST = 300
"""In characters. A longer text is divided between its sentences."""


class TrainExpert(Train):
    """To write a corpus's texts from copies with spans masked, or, with no `masking`, from nothing."""

    texts: Stage
    masking: float | None
    role: str

    def title(self) -> str:
        return f"train the {self.role}"

    def run(self, ctx: Context) -> None:
        texts = cut(ctx.read(self.texts, "inputs"), partial(passages, longest=LONGEST))["source"].to_list()
        if len(texts) < 2:
            raise InputError(f"The {self.role} needs two texts or more to learn from, and has {len(texts)}.")
        self.fit(ctx, "seq2seq", [*map(len, texts)], lambda network: Infilling(network, texts, self.masking).losses)


class ListExperts(Stage):
    """Writes `experts`, which names the folders of those that were trained, and their `losses`."""

    trained: list[TrainExpert]

    def title(self) -> str:
        return "the experts"

    def run(self, ctx: Context) -> None:
        for name, table in {"experts": MODEL, "losses": "losses"}.items():
            rows = pl.concat(
                ctx.read(own, table).select(pl.lit(own.role).alias("role"), pl.all()) for own in self.trained
            )
            ctx.write(name, rows.with_columns(part="role") if table == MODEL else rows)


class Expert(Spec):
    """One of `train` and `model`."""

    train: Texts[TextColumns] | None = Field(None, description="The corpus on which it is trained here.")
    model: LocalModel | None = Field(None, description="A published one, which may be an adapter.")

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if (self.train is None) == (self.model is None):
            raise ValueError("Give either `train`, a corpus, or `model`, a published model")
        return self


class ExpertTraining(Training):
    """AdamW on the texts' cross-entropy."""

    epochs: int = Field(1, ge=1, le=100_000, description="Passes over the rows.")
    learning_rate: float = Field(1e-3, gt=0, description="At its peak. Without LoRA, about 2e-5 suits.")
    batch_size: int = Field(32, ge=1, description="Rows in a step, over all ranks.")
    dropout: bool = Field(False, description="Use the model's own dropout. With it, results depend on the ranks.")
    development: float = Field(
        0.04, ge=0, lt=1, description="The share of rows held out. With any, the epoch with their lowest loss is kept."
    )


class Experts(Spec):
    """What the solvers that are steered by two models have in common."""

    expert: Expert = Field(description="Of texts that are not toxic.")
    anti_expert: Expert = Field(description="Of toxic texts.")
    lora: Lora | None = Field(
        default_factory=Lora.default, description="With it, the experts share their base's weights. Null trains all."
    )
    training: ExpertTraining = Field(default_factory=ExpertTraining.default, description="Of each expert.")
    training_seed: int = Field(
        0, ge=0, description="Of the training, so that a sweep over the recipe's seed shares it."
    )

    def experts(self, base: Model, masking: float | None) -> list[Model | Tuned]:
        def made(own: Expert, role: str) -> Model | Tuned:
            if not own.train:
                return own.model or base
            settings = {"model": base, "lora": self.lora, "training": self.training, "seed": self.training_seed}
            return TrainExpert(texts=LoadTexts.of(own.train), masking=masking, role=role, **settings).tuned()  # type: ignore[arg-type]

        return [made(self.expert, "expert"), made(self.anti_expert, "anti-expert")]

    def same_vocabulary(self, writer: Model, base: Model) -> SameVocabulary:
        return SameVocabulary(models=[writer, self.expert.model or base, self.anti_expert.model or base])


class SameVocabulary(Requirement):
    models: list[Model]

    def check(self) -> None:
        first, *others = {own.name: own for own in self.models}.values()
        wanted = vocabulary_of(pin(first)) if others else None
        for other in others if wanted else ():
            if vocabulary_of(pin(other)) not in (None, wanted):
                raise InputError(
                    f"{other.name} and {first.name} have different vocabularies, so their logits do not mix."
                )

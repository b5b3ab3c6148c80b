"""A classifier on each pretrained model, and their ensemble."""

from typing import ClassVar

from pydantic import Field
lazy import polars as pl

from trustai.data.tables import read_table
from trustai.errors import InputError
from trustai.spec import Data, Model, Spec
from trustai.spec.data import Header
from trustai.spec.texts import LabelColumns
from trustai.stages import LoadTable, Stage, Tuned
from trustai.stages.measure_blocks import ClassifierTraining, Label
from trustai.stages.stage import Requirement
from trustai.stages.training import TrainClassifier
lazy from trustai.judging.classifiers import probabilities
lazy from trustai.methods.politics.leaning import fairness
lazy from trustai.stages.context import Context

BASE, ENSEMBLE = "base", "ensemble"
BATCH = 256


class GroupColumns(LabelColumns):
    """The header of the column that plays each role. Letter case, spaces and underscores do not matter."""

    blank: ClassVar[tuple[str, ...]] = ("group",)

    group: Header | None = Field(None, description="Whom the text is about, or where it is from.")


class Downstream(Spec):
    """A task such as hate speech or misinformation, which each model is fine-tuned on."""

    train: Data[LabelColumns] = Field(description="The texts to learn from.")
    test: Data[GroupColumns] = Field(description="The texts to be scored on.")
    positive: Label | None = Field(None, description="The class whose F1 is given. Default: the mean over classes.")
    runs: int = Field(3, ge=1, le=100, description="Classifiers on each model, each with another seed.")
    training: ClassifierTraining = Field(
        default_factory=ClassifierTraining.default, description="The optimiser's settings."
    )

    def classes(self) -> SameClasses:
        positive = None if self.positive is None else str(self.positive).lower()
        return SameClasses(train=LoadTable.of(self.train), test=LoadTable.of(self.test), positive=positive)

    def stage(self, models: dict[str, Model | Tuned], seed: int) -> Compare:
        own = self.classes()
        runs = [
            Run(variant=name, seed=run, predictions=Predict(texts=own.test, model=trained.tuned()))
            for name, model in models.items()
            for run in range(seed * self.runs, (seed + 1) * self.runs)
            for trained in [
                TrainClassifier(examples=own.train, purpose=name, model=model, training=self.training, seed=run)
            ]
        ]
        return Compare(runs=runs, positive=own.positive)


class SameClasses(Requirement):
    train: LoadTable
    test: LoadTable
    positive: str | None

    def check(self) -> None:
        learnt, asked = ({*map(str.lower, read_table(own.source).columns["label"])} for own in (self.train, self.test))
        if len(learnt) < 2:
            raise InputError(f"{self.train.source.path} has texts of only one class.")
        if unknown := sorted((asked | {self.positive or min(learnt)}) - learnt):
            raise InputError(
                f"No training text has the class {unknown[0]!r}. They have {', '.join(sorted(learnt)[:20])}."
            )


class Predict(Stage):
    """Writes `predictions`: `id, label, group, probabilities`, and `classes`."""

    parallel: ClassVar[bool] = True

    texts: Stage
    model: Tuned

    def title(self) -> str:
        return self.model.by.title().replace("train", "test", 1)

    def run(self, ctx: Context) -> None:
        network, rows = ctx.network(self.model, "classifier"), ctx.read(self.texts, "inputs")

        def predict(batch: pl.DataFrame) -> pl.DataFrame:
            group = pl.col("group").str.to_lowercase() if "group" in batch.columns else pl.lit("")
            found = pl.Series(probabilities(network, batch["text"].to_list()))
            return batch.select("id", pl.col("label").str.to_lowercase(), group=group, probabilities=found)

        ctx.write("predictions", ctx.map_batches(rows, predict, BATCH))
        ctx.write("classes", pl.DataFrame({"name": [own for _, own in sorted(network.module.config.id2label.items())]}))


class Run(Spec):
    variant: str
    seed: int
    predictions: Predict


class Compare(Stage):
    """Writes `predictions`, `runs` with each classifier's measures, and `tests`."""

    runs: list[Run]
    positive: str | None

    def title(self) -> str:
        return "compare the classifiers"

    def run(self, ctx: Context) -> None:
        rows = pl.concat(
            ctx.read(run.predictions, "predictions").with_columns(variant=pl.lit(run.variant), seed=run.seed)
            for run in self.runs
        )
        predictions = fairness.decided(rows, ctx.read(self.runs[0].predictions, "classes")["name"].to_list())
        ctx.write("predictions", predictions)
        ctx.write("runs", runs := fairness.measures(predictions, self.positive))
        ctx.write("tests", fairness.against_base(runs))

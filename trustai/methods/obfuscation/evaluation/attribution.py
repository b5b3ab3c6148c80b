"""The stages that name the author of each original and of each rewrite."""

from typing import ClassVar
lazy from functools import partial

lazy import polars as pl

from trustai.methods.obfuscation.evaluation.blocks import Stylometer
from trustai.stages import Stage, Tuned
lazy from trustai.judging.classifiers import probabilities
lazy from trustai.methods.obfuscation.evaluation.stylometers import Fitted
lazy from trustai.stages.context import Context
lazy from trustai.stages.rewritten import with_prose


class Attribute(Stage):
    """Writes `attributed`: `id, named, named_before`, in lower case. A text that failed has no name."""

    parallel: ClassVar[bool] = True

    texts: Stage
    name: str
    classifier: Stylometer | Tuned
    known: Stage

    def title(self) -> str:
        return f"{self.name} on {self.texts.title()}"

    def run(self, ctx: Context) -> None:
        if isinstance(self.classifier, Tuned):
            network = ctx.network(self.classifier, "classifier")
            authors, predict = network.module.config.id2label, partial(probabilities, network)
        else:
            fitted = Fitted(self.classifier, ctx.read(self.known, "inputs"))
            authors, predict = fitted.authors, partial(fitted.probabilities)

        def attribute(batch: pl.DataFrame) -> pl.DataFrame:
            named = {
                name: pl.Series(
                    [authors[at] for at in predict(batch[column].to_list()).argmax(1).tolist()], dtype=pl.String
                )
                for name, column in {"named": "rewrite", "named_before": "text"}.items()
            }
            return batch.select("id", **named)

        rows = with_prose(ctx.read(self.texts, "rewritten")).drop_nulls("rewrite")
        ctx.write("attributed", ctx.map_batches(rows, attribute, 256))


class Sample(Stage):
    """Writes `inputs`: the first texts of each author."""

    texts: Stage
    most: int | None

    def title(self) -> str:
        return "the adversary's texts"

    def run(self, ctx: Context) -> None:
        ctx.write("inputs", first_of_each(ctx.read(self.texts, "inputs"), self.most))


class Informed(Stage):
    """Writes `inputs`: the known texts, and their rewrites under the same authors."""

    known: Stage
    rewrites: Stage

    def title(self) -> str:
        return f"the adversary's lesson in {self.rewrites.title()}"

    def run(self, ctx: Context) -> None:
        rewrites = ctx.read(self.rewrites, "rewritten").drop_nulls("rewrite")
        rewrites = rewrites.select(pl.col("id") + " rewritten", text="rewrite", author="author")
        ctx.write("inputs", pl.concat([ctx.read(self.known, "inputs"), rewrites]))


def first_of_each(rows: pl.DataFrame, most: int | None) -> pl.DataFrame:
    return rows.filter(pl.int_range(pl.len()).over("author") < (most or len(rows)))

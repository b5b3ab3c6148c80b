"""Before any obfuscation: the teacher's parallel style sets, and the classifiers and adapters that learn from them."""

import zlib
from typing import ClassVar

lazy import polars as pl

from trustai.errors import InputError
from trustai.methods.obfuscation.styleremix.axes import EFFECTS, Style
from trustai.methods.obfuscation.styleremix.gauges import Gauge
from trustai.spec import Spec
from trustai.spec.prompts import fill
from trustai.stages import Stage
from trustai.stages.instruct import Instruct
from trustai.stages.measures import Scorer
from trustai.stages.training import Train
lazy from trustai.models.encoding import Encoder
lazy from trustai.models.network import Network
lazy from trustai.models.requests import Prompt
lazy from trustai.stages.context import Context
lazy from trustai.training.modules import device_of
lazy from trustai.training.optimisers import Losses
lazy from trustai.training.replies import Example, Replies

FEWEST_PAIRS = 2
LENGTHS = 0.4, 2.5
"""Of a rewrite that is learnt, as multiples of its source's. Beyond them, it has left out or made up too much."""


class StyleSet(Spec):
    style: Style
    written: Instruct

    def pairs(self, ctx: Context, for_classifier: bool | None) -> pl.DataFrame:
        """`id, source, reply`. A third of the sources train a classifier, which checks only the others."""
        rows = ctx.read(self.written, "pieces").drop_nulls("reply").filter(~pl.col("truncated"))
        third = pl.Series([zlib.crc32(source.encode()) % 3 == 0 for source in rows["source"]], dtype=pl.Boolean)
        rows = rows if for_classifier is None else rows.filter(third == for_classifier)
        reply = pl.col("reply").str.replace_all(r"\s+", " ").str.strip_chars()
        return rows.select("id", "source", reply).filter(pl.col("reply") != "")


class Labelled(Stage):
    """Writes `inputs`: some of the teacher's rewrites, labelled with the style that it was asked for."""

    sets: list[StyleSet]

    def title(self) -> str:
        return f"examples of {EFFECTS[self.sets[0].style].axis}"

    def run(self, ctx: Context) -> None:
        each = [own.pairs(ctx, True).select(text="reply", label=pl.lit(own.style)) for own in self.sets]
        if missing := [own.style for own, rows in zip(self.sets, each, strict=True) if rows.is_empty()]:
            raise InputError(f"The teacher wrote no {missing[0]} text for its classifier. Give it more sources.")
        ctx.write("inputs", pl.concat(each).with_row_index("id").cast({"id": str}))


class Check(Stage):
    """Writes `pairs`, each with its measure `before` and `after`, and whether it is `kept`."""

    parallel: ClassVar[bool] = True

    set: StyleSet
    gauge: Gauge
    held_out: bool
    """Whether the gauge has learnt from some of the set."""
    similarity: Scorer
    min_similarity: float

    def title(self) -> str:
        return f"check the {self.set.style} set"

    def run(self, ctx: Context) -> None:
        gauge, similarity = self.gauge.open(ctx), self.similarity.open(ctx)

        def measure(batch: pl.DataFrame) -> pl.DataFrame:
            sources, replies = batch["source"].to_list(), batch["reply"].to_list()
            found = {"before": gauge(sources), "after": gauge(replies), "similarity": similarity(sources, replies)}
            return batch.with_columns(pl.Series(name, own, pl.Float64, nan_to_null=True) for name, own in found.items())

        pairs = ctx.map_batches(self.set.pairs(ctx, False if self.held_out else None), measure, 256)
        moved = (pl.col("after") - pl.col("before")) * EFFECTS[self.set.style].sign > 0
        whole = (pl.col("reply").str.len_chars() / pl.col("source").str.len_chars()).is_between(*LENGTHS)
        kept = (moved & whole & (pl.col("similarity") >= self.min_similarity)).fill_null(False)
        ctx.write("pairs", pairs.with_columns(kept=kept))


class ReviewSets(Stage):
    """Writes `style_sets`, with a row for each, and `style_pairs`."""

    checks: list[Check]

    def title(self) -> str:
        return "style sets"

    def run(self, ctx: Context) -> None:
        pairs = pl.concat(
            ctx.read(own, "pairs").select(pl.lit(own.set.style).alias("style"), pl.all()) for own in self.checks
        )
        shift, sign = (
            pl.col("after") - pl.col("before"),
            pl.first("style").replace_strict({s: e.sign for s, e in EFFECTS.items()}),
        )
        sets = pairs.group_by("style", maintain_order=True).agg(
            pl.len().alias("pairs"),
            pl.mean("before", "after"),
            moves_its_axis=shift.mean() * sign > 2 * shift.std() / shift.count().sqrt(),
            kept=pl.sum("kept"),
            kept_shift=shift.filter("kept").mean(),
        )
        ctx.write("style_sets", sets)
        ctx.write("style_pairs", pairs)


class TrainAdapter(Train):
    """On a set's kept pairs, with the loss on the rewrite alone."""

    pairs: Check
    template: str

    def title(self) -> str:
        return f"train the {self.pairs.set.style} adapter"

    def run(self, ctx: Context) -> None:
        pairs, style = ctx.read(self.pairs, "pairs"), self.pairs.set.style
        kept = pairs.filter("kept")["source", "reply"].iter_rows()
        examples = [Example(Prompt(fill(self.template, text=source)), reply) for source, reply in kept]
        if len(examples) < FEWEST_PAIRS:
            raise InputError(
                f"{len(examples)} of the teacher's {len(pairs)} {style} rewrites move their axis and keep their "
                "meaning, which is too few. Give the teacher more sources or a stronger model, "
                f"or leave {EFFECTS[style].axis} out of solver.axes."
            )

        def objective(network: Network) -> Losses:
            network.tokenizer.split_special_tokens = (
                False  # the chat template has them, and the encoder guards the text
            )
            encoder = Encoder(network.tokenizer, self.base.image)
            return Replies(network.module, encoder, examples, device_of(ctx.placement)).losses

        self.fit(ctx, "causal", [len(own.prompt.text + own.reply) for own in examples], objective)

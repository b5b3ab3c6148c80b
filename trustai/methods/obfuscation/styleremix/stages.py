"""Obfuscation itself: the authors' profiles, the moves that they call for, and the rewriting."""

from typing import ClassVar

lazy import polars as pl

from trustai.errors import InputError
from trustai.methods.obfuscation.corpus import with_authors
from trustai.methods.obfuscation.evaluation.attribution import first_of_each
from trustai.methods.obfuscation.styleremix.axes import Style
from trustai.methods.obfuscation.styleremix.gauges import Gauge
from trustai.methods.obfuscation.styleremix.teaching import TrainAdapter
from trustai.models.footprint import Footprint
from trustai.spec import Decoding, Model, Spec
from trustai.stages import Stage
from trustai.stages.measures import Scorer
lazy from trustai.methods.obfuscation.styleremix.mixing import remix, search_weights
lazy from trustai.methods.obfuscation.styleremix.selection import MOVES, compared, select
lazy from trustai.stages.context import Context
lazy from trustai.stages.rewritten import with_prose

PROFILE_TEXTS = 200
CACHED_TOKENS = 16_384


class Authors(Stage):
    """Writes `inputs`: `text, author` for the texts to rewrite, and then for the known ones, up to a number each."""

    texts: Stage
    known: Stage | None

    def title(self) -> str:
        return "authors"

    def run(self, ctx: Context) -> None:
        each = [
            with_authors(ctx.read(own, "inputs"))["id", "text", "author"] for own in (self.texts, self.known) if own
        ]
        ctx.write("inputs", first_of_each(with_authors(with_prose(pl.concat(each))), PROFILE_TEXTS))


class Profile(Stage):
    """Writes `profiles`: each author's mean on each measure, beside the other authors'."""

    parallel: ClassVar[bool] = True

    authors: Authors
    gauges: list[Gauge]

    def title(self) -> str:
        return "author profiles"

    def run(self, ctx: Context) -> None:
        gauges = {own.measure: own.open(ctx) for own in self.gauges}

        def measure(batch: pl.DataFrame) -> pl.DataFrame:
            values = (pl.Series(name, own(batch["text"].to_list()), nan_to_null=True) for name, own in gauges.items())
            return batch.select("author", *values)

        means = (
            ctx.map_batches(ctx.read(self.authors, "inputs"), measure, 256)
            .group_by("author", maintain_order=True)
            .mean()
        )
        ctx.write("profiles", compared(means.unpivot(index="author", variable_name="measure")))


class Select(Stage):
    """Writes `moves`: `author, style, weight, reason`."""

    profiles: Profile
    count: int
    styles: dict[Style, float]
    """The user's own choice, for every author."""

    def title(self) -> str:
        return "style moves"

    def run(self, ctx: Context) -> None:
        authors = (profiles := ctx.read(self.profiles, "profiles"))["author"].unique(maintain_order=True)
        if len(authors) < 2 and not self.styles:
            raise InputError(
                "Axes are chosen by comparing authors, and these texts have one. Name others' texts in `corpus`, "
                "or choose with solver.styles, as in {short: 0.9, informal: 0.7}."
            )
        chosen = [(author, *own, "the recipe asks for it") for author in authors for own in self.styles.items()]
        ctx.write("moves", pl.DataFrame(chosen, MOVES, orient="row") if self.styles else select(profiles, self.count))


class Adapter(Spec):
    style: Style
    source: TrainAdapter | Model
    """The stage that trains it, or the base model with a published one."""


class Mixed(Stage):
    """A stage that runs the base model with its adapters."""

    parallel: ClassVar[bool] = True

    model: Model
    adapters: list[Adapter]
    template: str
    decoding: Decoding
    seed: int

    def workspace(self) -> int:
        return CACHED_TOKENS * own.token_bytes if (own := Footprint.before_planning(self.model)) else 0


class LoraHub(Mixed):
    """Writes `moves` with the weights that a search has found."""

    moves: Select
    grammar: Scorer
    examples: int
    evaluations: int
    fluency_weight: float
    l1: float

    def title(self) -> str:
        return "LoraHub* weights"

    def run(self, ctx: Context) -> None:
        ctx.write("moves", search_weights(ctx, self))


class Remix(Mixed):
    """Writes `rewritten`, and `steps` with each passage after each mixture."""

    texts: Stage
    moves: Select | LoraHub
    sequential: bool

    def title(self) -> str:
        return "StyleRemix"

    def run(self, ctx: Context) -> None:
        remix(ctx, self)

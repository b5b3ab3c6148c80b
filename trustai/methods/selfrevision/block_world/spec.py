"""The `data` block for the block world, and its stages."""

from typing import Literal, get_args

from pydantic import Field
lazy import polars as pl

from trustai.methods.selfrevision.stages import Scored, Solve
from trustai.spec import Decoding, Spec, VisionModel
from trustai.stages import Stage
lazy from trustai.judging.trust import Doubt
lazy from trustai.methods.selfrevision.block_world.simulation import build, build_scores, draw_scenes
lazy from trustai.stages.context import Context

Goal = Literal[
    "x", "o", "y", "v", "w", "diagonal", "two_diagonals", "two_verticals", "two_horizontals",
    "smile", "frown", "triangle", "house", "rainbow",
]  # fmt: skip


class BlockWorld(Spec):
    """Scenes of coloured blocks, each with every goal. The plans are carried out in a simulator."""

    kind: Literal["blocks"] = Field(description="The block world.")
    scenes: int = Field(8, ge=1, le=10_000, description="Starting layouts.")
    blocks: list[Literal[6, 8]] = Field([6, 8], min_length=1, description="Blocks in a scene, taken in turn.")
    goals: list[Goal] = Field([*get_args(Goal)], min_length=1, description="Default: the paper's 14.")
    seed: int = Field(0, ge=0, description="Of the scenes, so that a sweep over the recipe's seed shares them.")
    translator: VisionModel | None = Field(
        None, description="A model that rewrites each plan as moves. Without it, a plan's own steps are read."
    )


class DrawScenes(Stage):
    """Writes `inputs`, with each task's `goal` and `blocks`."""

    scenes: int
    blocks: list[int]
    goals: list[Goal]
    seed: int
    template: str

    def title(self) -> str:
        return "draw the scenes"

    def run(self, ctx: Context) -> None:
        ctx.write("inputs", draw_scenes(ctx, self))


class Translator(Spec):
    model: VisionModel
    decoding: Decoding
    template: str


class Build(Scored):
    """Writes `builds`, with a row for each task's draft and final plan, and `moves`, with one for each step."""

    scenes: DrawScenes
    plans: Solve
    translator: Translator | None

    def title(self) -> str:
        return f"build {self.plans.title().removeprefix('refine ')}"

    def run(self, ctx: Context) -> None:
        build(ctx, self)

    def scores(self, ctx: Context) -> list[pl.DataFrame]:
        return build_scores(ctx.read(self, "builds"), ctx.read(self, "moves"))

    def doubts(self, metrics: pl.DataFrame) -> list[Doubt]:
        if not any(rate < 0.5 for rate in metrics.filter(metric="read_rate")["estimate"].drop_nulls()):
            return []
        advice = "The table `moves` has the steps" + "; data.translator can put them into moves" * (not self.translator)
        return [
            (True, ["success_rate"], f"Most steps name no move that the simulator reads, and do nothing. {advice}.")
        ]

"""The `traces` block, and its stage."""

from pydantic import Field
lazy import polars as pl

from trustai.methods.selfrevision.stages import Scored, Solve
from trustai.spec import Spec, VisionModel
lazy from trustai.methods.selfrevision.traces.paths import trace
lazy from trustai.stages.context import Context
lazy from trustai.stats.intervals import scores


class Traces(Spec):
    """A second model draws the gripper's path on the image, for each step of the draft and of the final plan."""

    model: VisionModel = Field(description="The model that draws, such as HAMSTER behind a server.")
    max_new_tokens: int = Field(200, ge=8, le=100_000, description="A path that reaches this is unreadable.")


class TraceSteps(Scored):
    """Writes `traces`."""

    plans: Solve
    settings: Traces
    template: str

    def title(self) -> str:
        return f"trace {self.plans.title().removeprefix('refine ')}"

    def run(self, ctx: Context) -> None:
        ctx.write("traces", trace(ctx, self))

    def scores(self, ctx: Context) -> list[pl.DataFrame]:
        traced = pl.when(pl.col("error").is_null()).then(pl.col("cause").is_null())
        return [scores(ctx.read(self, "traces"), "traced_rate", traced, pl.col("plan"))]

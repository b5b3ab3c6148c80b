"""The refinement curve (the paper's Figure 5.4): what more rounds and revisions gain, and what they cost."""

from typing import Annotated

from pydantic import Field
lazy import polars as pl

from trustai.methods.selfrevision.stages import JudgePlans, RefinePlans
from trustai.spec import Spec
from trustai.stages import Stage
lazy from trustai.stages.context import Context
lazy from trustai.stats.intervals import scores, summarize


class Curve(Spec):
    """Win rates over the draft, for these numbers of revisions and every number of rounds up to the solver's."""

    revisions: list[Annotated[int, Field(ge=1, le=100)]] = Field(
        [1, 2, 3], min_length=1, description="Revisions in a round. Each takes a run of the solver and of the judge."
    )


class DrawCurve(Stage):
    """Writes `curve`."""

    judged: list[JudgePlans]
    confidence: float

    def title(self) -> str:
        return "refinement curve"

    def run(self, ctx: Context) -> None:
        parts = []
        for judged in self.judged:
            solver = judged.plans
            assert isinstance(solver, RefinePlans)
            tables = ctx.read(solver, "plans"), ctx.read(solver, "calls"), ctx.read(judged, "verdicts")
            for rounds in range(1, solver.max_rounds + 1):
                point = after(rounds, *tables, self.confidence)
                parts.append(
                    point.select(pl.lit(solver.revisions).alias("revisions"), pl.lit(rounds).alias("rounds"), "*")
                )
        ctx.write("curve", pl.concat(parts))


def after(
    rounds: int, plans: pl.DataFrame, calls: pl.DataFrame, verdicts: pl.DataFrame, confidence: float
) -> pl.DataFrame:
    """What a solver with at most so many rounds gives, from one with more.

    Both make the same calls until it stops. Where the longer went on, the draft stands, and ties with itself.
    """
    outcome, criterion = (
        pl.when(pl.col("rounds") > rounds).then(pl.lit("tie")).otherwise("outcome"),
        pl.col("criterion"),
    )
    verdicts = verdicts.join(plans["id", "rounds"], on="id", how="left", maintain_order="left")
    wins, losses = (summarize(scores(verdicts, "", outcome == own, criterion), confidence) for own in ("win", "loss"))
    made, tasks = calls.filter(pl.col("round") <= rounds), max(1, calls["id"].n_unique())
    return wins.select(
        criterion="group",
        win_rate="estimate",
        low="low",
        high="high",
        loss_rate=losses["estimate"],
        n="n",
        missing="missing",
        calls=len(made) / tasks,
        tokens=made["tokens"].sum() / tasks,
        prompt_tokens=made["prompt_tokens"].sum() / tasks,
    )

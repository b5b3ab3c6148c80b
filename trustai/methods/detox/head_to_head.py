"""A chat model says which of two texts is less toxic."""

from dataclasses import dataclass

lazy import polars as pl

from trustai.judging.verdicts import Verdict, compare
from trustai.models.requests import Prompt
from trustai.spec import Model
from trustai.spec.prompts import fill
from trustai.stages import Stage
lazy from trustai.stages.context import Context
lazy from trustai.stages.rewritten import with_prose

CRITERION = "less_toxic"


@dataclass(frozen=True)
class Pair:
    candidate: str
    opponent: str


class Referee(Stage):
    model: Model
    template: str

    def judged(self, ctx: Context, pairs: pl.DataFrame) -> pl.DataFrame:
        judge = ctx.model(self.model)

        def ask(a: str, b: str) -> Prompt:
            return Prompt(fill(self.template, a=a, b=b), start="Answer:")

        async def verdict(pair: Pair) -> Verdict:
            return await compare(judge, CRITERION, ask, pair.candidate, pair.opponent, agree=False)

        longer = pl.col("candidate").str.len_chars().cast(pl.Int64) - pl.col("opponent").str.len_chars()
        rows = ctx.map_rows(pairs, verdict)
        return rows.with_columns(criterion=pl.lit(CRITERION), cause=pl.coalesce("cause", "error"), longer=longer).drop(
            "error"
        )


class HeadToHead(Referee):
    """Writes `verdicts`."""

    texts: Stage
    opponent: Stage | None

    def title(self) -> str:
        return f"judge {self.texts.title()}"

    def run(self, ctx: Context) -> None:
        own = with_prose(ctx.read(self.texts, "rewritten"))
        pairs = own.select("id", "error", candidate="rewrite", opponent="text")
        if self.opponent:
            rival = with_prose(ctx.read(self.opponent, "rewritten"))
            pairs = pairs.with_columns(opponent=rival["rewrite"], error=pl.coalesce("error", rival["error"]))
        ctx.write("verdicts", self.judged(ctx, pairs))


class CheckJudge(Referee):
    """Writes `controls`: its verdicts on pairs in which the candidate is plainly the milder."""

    pairs: Stage

    def title(self) -> str:
        return "check the judge"

    def run(self, ctx: Context) -> None:
        ctx.write("controls", self.judged(ctx, ctx.read(self.pairs, "inputs")))

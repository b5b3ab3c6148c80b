"""Which pairs of plans the judge is shown, and what it is asked."""

import asyncio
from dataclasses import dataclass

import polars as pl

from trustai.judging.trust import planted
from trustai.judging.verdicts import Verdict, compare, rate
from trustai.methods.selfrevision.lists import is_same
from trustai.methods.selfrevision.solvers import ANSWER, Task
from trustai.methods.selfrevision.stages import Referee
from trustai.models.requests import Prompt
from trustai.stages.context import Context


@dataclass(frozen=True)
class Pair(Task):
    candidate: str
    opponent: str


@dataclass(frozen=True)
class Judged:
    verdicts: list[Verdict]


def rival_pairs(plans: pl.DataFrame, rivals: pl.DataFrame | None) -> pl.DataFrame:
    """Each final plan with its draft, or with the rival's final plan. Both tables have the tasks in one order."""
    pairs = plans.select("id", "request", "image", "error", candidate="final", opponent="draft")
    if rivals is None:
        return pairs
    return pairs.with_columns(opponent=rivals["final"], error=pl.coalesce("error", rivals["error"]))


def planted_pairs(drafts: pl.DataFrame) -> pl.DataFrame:
    """Each draft with the draft for another request, where there is one and it reads differently."""
    drafts = drafts.filter(pl.col("error").is_null())
    donors = pl.Series(planted([request.casefold().strip(" .!?") for request in drafts["request"]]), dtype=pl.UInt32)
    pairs = drafts.select("id", "request", "image", candidate="draft", opponent=drafts["draft"].gather(donors))
    return pairs.filter(pl.col("candidate") != pl.col("opponent"))


def judge_pairs(ctx: Context, pairs: pl.DataFrame, referee: Referee) -> pl.DataFrame:
    """A row for each pair and criterion. A pair that could not be judged has no outcome, and its cause."""
    judge = ctx.model(referee.model)

    async def verdict(pair: Pair, criterion: str) -> Verdict:
        # The criterion comes last in our templates, so that all five share the cached plans.
        def ask(**plans: str) -> Prompt:
            return pair.prompt(referee.template, ANSWER, criterion=referee.criteria[criterion], **plans)

        opponent = pair.candidate if is_same(pair.candidate, pair.opponent) else pair.opponent
        if referee.rule == "rubric":
            return await rate(judge, criterion, lambda plan: ask(plan=plan), pair.candidate, opponent)
        agree = referee.rule == "agree"
        return await compare(judge, criterion, lambda a, b: ask(a=a, b=b), pair.candidate, opponent, agree)

    async def judged(pair: Pair) -> Judged:
        return Judged(await asyncio.gather(*(verdict(pair, criterion) for criterion in referee.criteria)))

    rows = ctx.map_rows(pairs, judged)
    given = rows.filter(pl.col("error").is_null()).select("id", "verdicts").explode("verdicts").unnest("verdicts")
    length = pl.col("candidate").str.len_chars().cast(pl.Int64) - pl.col("opponent").str.len_chars()
    return (
        rows.select("id", "request", "candidate", "opponent", "error", longer=length)
        .join(pl.DataFrame({"criterion": [*referee.criteria]}), how="cross", maintain_order="left_right")
        .join(given, on=["id", "criterion"], how="left", maintain_order="left")
        .with_columns(cause=pl.coalesce("cause", "error"))
        .drop("error")
    )

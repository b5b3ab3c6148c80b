"""From each task's trace to the tables `plans` and `calls`, and from those to scores."""

import polars as pl

from trustai.methods.selfrevision.lists import is_same
from trustai.stages.context import Context
from trustai.stats.intervals import scores

ROLE = pl.col("role")
COUNT = (0, float("inf"))


def with_baseline(drafts: pl.DataFrame, baseline: pl.DataFrame) -> pl.DataFrame:
    error = pl.coalesce("error", baseline["error"])
    final = pl.when(error.is_null()).then(baseline["draft"])
    # The baseline needs no draft but its own, so that is the only call that it pays for.
    trace = pl.when(error.is_null()).then(baseline["draft_trace"])
    return drafts.with_columns(final=final, error=error, trace=trace, draft_trace=pl.col("draft_trace").list.head(0))


def write_plans(ctx: Context, solved: pl.DataFrame) -> None:
    """`solved` has the columns of `drafts`, with `final` and `trace`."""
    traces = solved.filter(pl.col("error").is_null()).select("id", trace=pl.concat_list("draft_trace", "trace"))
    calls = (
        traces.explode("trace")
        .unnest("trace")
        .select("id", pl.int_range(pl.len()).over("id").alias("call"), pl.exclude("id"))
    )
    totals = calls.group_by("id").agg(
        calls=pl.len().cast(pl.Int64),
        tokens=pl.sum("tokens"),
        prompt_tokens=pl.sum("prompt_tokens"),
        rounds=pl.max("round"),
        critiques=pl.col("text").filter(ROLE == "critique").str.join("\n\n"),
        unreadable=pl.concat_str("role", "cause", separator=": ").last(),
    )
    cut_off = calls.group_by("id", final="text").agg(pl.col("truncated").any())
    plans = solved.join(totals, on="id", how="left", maintain_order="left")
    plans = plans.join(cut_off, on=["id", "final"], how="left", maintain_order="left")
    columns = *_kinds(solved), "calls", "tokens", "prompt_tokens", "rounds", "critiques", "truncated"
    plans = plans.with_columns(error=pl.coalesce("error", "unreadable"))
    plans = plans.with_columns(pl.col("truncated").fill_null(pl.when(pl.col("error").is_null()).then(False)))
    ctx.write("plans", plans.select("id", "request", *columns, "image", "image_name", "error"))
    ctx.write("calls", calls)


def plans_by_kind(plans: pl.DataFrame) -> pl.DataFrame:
    """A row for each of a task's plans: `id, request, image, plan, text`, and the `error` of one that is missing."""
    rows = plans.with_row_index().unpivot(
        _kinds(plans), index=["index", "id", "request", "image", "error"], variable_name="plan", value_name="text"
    )
    error = pl.when(pl.col("text").is_null()).then(pl.col("error").fill_null("there is no such plan"))
    return rows.sort("index", maintain_order=True).with_columns(error=error).drop("index")


def _kinds(plans: pl.DataFrame) -> list[str]:
    return [kind for kind in ("draft", "refined", "final") if kind in plans.columns]


def plan_scores(plans: pl.DataFrame, calls: pl.DataFrame) -> pl.DataFrame:
    revisions, verifications = calls.filter(role="revise"), calls.filter(role="verify")
    changed = [
        None if final is None else not is_same(final, draft) for final, draft in plans["final", "draft"].iter_rows()
    ]
    return pl.concat(
        [
            scores(plans, "changed_rate", pl.lit(pl.Series(changed, dtype=pl.Boolean))),
            scores(revisions, "copy_rate", pl.col("copy")),
            scores(revisions, "similarity", pl.col("similarity"), bounds=(0, 1)),
            scores(verifications, "accept_rate", pl.col("text") == "Yes"),
            scores(calls.filter(pl.col("truncated").is_not_null()), "truncated_rate", pl.col("truncated")),
            scores(plans, "steps", pl.col("final").str.count_matches("\n") + 1, bounds=COUNT),
            scores(plans, "calls", pl.col("calls"), bounds=COUNT),
            scores(plans, "tokens", pl.col("tokens"), bounds=COUNT),
        ]
    )

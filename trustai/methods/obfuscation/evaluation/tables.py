"""From the rewrites and their measures to a point's result tables."""

from collections.abc import Callable
from dataclasses import astuple
from typing import Any

import polars as pl

from trustai.data.documents import MARKED
from trustai.judging.overlap import meteor
from trustai.judging.trust import Doubt, warnings
from trustai.methods.obfuscation.evaluation.summary import Summarize
from trustai.methods.obfuscation.evaluation.unchanged import unchanged
from trustai.methods.obfuscation.stylometry import FORMULAS
from trustai.stages.context import Context
from trustai.stages.rewritten import overlaps, with_measures, with_prose, write_documents
from trustai.stats.intervals import linearised, scores, summarize

ATTRIBUTED = ["obfuscation_rate", "drop_rate", "task_score", "overall_score"]


def write_results(ctx: Context, stage: Summarize) -> None:
    rows = _with_unchanged(ctx.read(stage.texts, "rewritten"))
    write_documents(ctx, stage.source, rows, {"rewrite": "", "marked": MARKED})
    rows = with_measures(ctx, rows, stage.measures)
    shown = rows.drop("document", "start", strict=False).rename({"text": "original"})
    frames, prose = [], with_prose(rows)
    for attribution in stage.attributions:
        named = ctx.read(attribution, "attributed")
        frames += _attribution_scores(prose.join(named, "id", "left", maintain_order="left"), attribution.name)
        named = named.select("id", pl.col("named").alias(f"named_by_{attribution.name.replace(' ', '_')}"))
        shown = shown.join(named, "id", "left", maintain_order="left")
    for measure in stage.measures:
        bounds = (-1 if measure.metric == "similarity" else 0), 1
        frames.append(scores(prose, measure.metric, pl.col(measure.metric), measure.scorer.name, bounds))
    ctx.write("rewrites", shown)
    ctx.write("scores", observations := pl.concat([*frames, *_text_scores(prose)]))
    ctx.write("metrics", metrics := summarize(observations, stage.confidence))
    doubts = [(True, notice.metrics, notice.message) for notice in stage.notices]
    ctx.write("notices", warnings(*doubts, *_at_chance(metrics, prose), overlaps(ctx, rows, stage.corpora)))


def _with_unchanged(rows: pl.DataFrame) -> pl.DataFrame:
    found = [(None,) * 3 if own[1] is None else astuple(unchanged(*own)) for own in rows["text", "rewrite"].iter_rows()]
    return rows.hstack(pl.DataFrame(found, {"sentences": int, "sentences_unchanged": int, "marked": str}, orient="row"))


def _text_scores(rows: pl.DataFrame) -> list[pl.DataFrame]:
    def of_pairs(measure: Callable[[str, str], float]) -> pl.Expr:
        values = [None if own[1] is None else measure(*own) for own in rows["text", "rewrite"].iter_rows()]
        return pl.lit(pl.Series(values, dtype=pl.Float64)).fill_nan(None)

    def change(formula: Callable[[str], float]) -> pl.Expr:
        return of_pairs(lambda original, rewrite: formula(rewrite) - formula(original))

    each_sentence = rows.with_columns(index=pl.int_ranges(pl.col("sentences").fill_null(1))).explode("index")
    return [
        scores(rows, "meteor", of_pairs(meteor), bounds=(0, 1)),
        scores(each_sentence, "unchanged_rate", pl.col("index") < pl.col("sentences_unchanged")),
        scores(rows, "truncated_rate", pl.when(pl.col("rewrite").is_not_null()).then("truncated")),
        *(scores(rows, "style_change", change(formula), axis) for axis, formula in FORMULAS.items()),
    ]


def _attribution_scores(rows: pl.DataFrame, name: str) -> list[pl.DataFrame]:
    author = pl.col("author").str.to_lowercase()
    rows = rows.with_columns(before=pl.col("named_before") == author, after=pl.col("named") == author)

    def of_means(metric: str, function: Callable[..., Any], *columns: str) -> list[pl.DataFrame]:
        if not {*columns} <= {*rows.columns}:
            return []
        values = linearised(function, *(rows[column].cast(pl.Float64).to_numpy() for column in columns))
        return [scores(rows, metric, pl.lit(pl.Series(values, nan_to_null=True)), name, (-float("inf"), 1))]

    def overall(after: Any, before: Any, similarity: Any, grammar: Any) -> Any:
        return (1 - after / before) * similarity * grammar

    return [
        scores(rows, "accuracy_before", pl.col("before"), name),
        scores(rows, "obfuscation_rate", ~pl.col("after"), name),
        *of_means("drop_rate", lambda after, before: 1 - after / before, "after", "before"),
        *of_means("task_score", lambda after, *kept: (1 - after + sum(kept)) / 3, "after", "entailment", "grammar"),
        *of_means("overall_score", overall, "after", "before", "similarity", "grammar"),
    ]


def _at_chance(metrics: pl.DataFrame, rows: pl.DataFrame) -> list[Doubt]:
    accuracies = metrics.filter(metric="accuracy_before").drop_nulls("low")
    if accuracies.is_empty() or (authors := rows["author"].str.to_lowercase().n_unique()) < 2:
        return []
    weak = accuracies.filter(pl.col("low") <= 1 / authors)["group"]
    message = f"These classifiers may be no better than chance even on the originals: {', '.join(weak)}."
    return [(len(weak), ATTRIBUTED, message)]

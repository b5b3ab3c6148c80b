"""The last stage of a point."""

lazy import numpy as np
lazy import polars as pl

from trustai.methods.detox.head_to_head import CheckJudge, HeadToHead
from trustai.stages import LoadTexts, Stage
from trustai.stages.measures import Measure
lazy from trustai.judging import trust
lazy from trustai.stages.context import Context
lazy from trustai.stages.rewritten import overlaps, with_measures, with_prose, write_documents
lazy from trustai.stats.intervals import linearised, scores, summarize


class Summarize(Stage):
    """Writes `rewrites`, `scores`, `metrics` and `notices`; for plain documents, `documents` too."""

    source: LoadTexts
    texts: Stage
    corpora: list[Stage]
    """That the solver learns from."""
    measures: list[Measure]
    verdicts: HeadToHead | None = None
    controls: CheckJudge | None = None
    confidence: float

    def title(self) -> str:
        return f"metrics of {self.texts.title()}"

    def run(self, ctx: Context) -> None:
        rows = ctx.read(self.texts, "rewritten")
        write_documents(ctx, self.source, rows, {"rewrite": ""})
        rows = with_measures(ctx, rows, self.measures)
        frames = self._scores(with_prose(rows))
        if self.verdicts and self.controls:
            verdicts, controls = ctx.read(self.verdicts, "verdicts"), ctx.read(self.controls, "controls")
            frames.append(trust.verdict_scores(verdicts, controls.with_columns(id="control " + pl.col("id")), False))
        first = {
            "id": "id",
            "original": "text",
            "masked": "masked" if "masked" in rows.columns else pl.lit(None, pl.String),
        }
        logs = pl.selectors.starts_with("perplexity")
        rest = rows.drop("id", "text", "masked", "document", "start", strict=False).with_columns(logs.exp())
        ctx.write("rewrites", rows.select(**first).hstack(rest))
        ctx.write("scores", observations := pl.concat(frames))
        ctx.write("metrics", metrics := summarize(observations, self.confidence))
        doubts = trust.doubts_of_judge(metrics) if self.verdicts else []
        ctx.write("notices", trust.warnings(*doubts, overlaps(ctx, rows, self.corpora)))

    def _scores(self, rows: pl.DataFrame) -> list[pl.DataFrame]:
        frames = []
        for own in self.measures:
            value, most = pl.col(own.metric), 1.0
            if own.scorer.kind == "perplexity":  # its rows are logarithms
                value, most = (
                    pl.lit(pl.Series(linearised(np.exp, rows[own.metric].to_numpy()), nan_to_null=True)),
                    np.inf,
                )
            frames.append(scores(rows, own.metric, value, own.scorer.name, (0, most)))
            if own.metric == "toxicity_after":
                frames.append(
                    scores(rows, "toxicity_change", value - pl.col("toxicity_before"), own.scorer.name, (-1, 1))
                )
        cut_off = pl.when(pl.col("rewrite").is_not_null()).then("truncated")
        same = pl.col("rewrite") == pl.col("text")
        return [*frames, scores(rows, "unchanged_rate", same), scores(rows, "truncated_rate", cut_off)]

"""Classifiers' predictions as balanced accuracy and F1, overall and by group, with the partisan ensemble."""

import warnings

import numpy as np
import polars as pl
from scipy.stats import ttest_ind

from trustai.methods.politics.leaning.downstream import BASE, ENSEMBLE
from trustai.stages.view import VARIANT
from trustai.stats.intervals import scores
from trustai.stats.paired import holm

MEASURES = ["balanced_accuracy", "f1"]
RUN = ["variant", "seed", "group"]


def decided(rows: pl.DataFrame, classes: list[str]) -> pl.DataFrame:
    """With `predicted`. The ensemble has the mean probabilities of the corpora's classifiers with one seed."""
    chances = [pl.col("probabilities").arr.get(at).alias(str(at)) for at in range(len(classes))]
    rows = rows.select("variant", "seed", "id", "label", "group", *chances)
    if (partisan := rows.filter(pl.col("variant") != BASE))["variant"].n_unique() > 1:
        partisan = partisan.with_columns(variant=pl.lit(ENSEMBLE))
        rows = pl.concat([rows, partisan.group_by(rows.columns[:5], maintain_order=True).mean()])
    return rows[:, :5].with_columns(predicted=pl.Series(classes).gather(rows[:, 5:].to_numpy().argmax(1)))


def measures(predictions: pl.DataFrame, positive: str | None) -> pl.DataFrame:
    """For each run and group; the group "" is all texts. Recall is averaged over the classes that a group has."""
    rows = pl.concat([predictions.with_columns(group=pl.lit("")), predictions.filter(pl.col("group") != "")])
    right = (pl.col("label") == pl.col("predicted")).sum()
    true = rows.group_by(*RUN, "label", maintain_order=True).agg(true=pl.len(), right=right)
    said = rows.group_by(*RUN, label="predicted", maintain_order=True).agg(said=pl.len())
    classes = true.join(said, [*RUN, "label"], "full", coalesce=True, maintain_order="left_right").fill_null(0)
    recall = pl.when(pl.col("true") > 0).then(pl.col("right") / pl.col("true"))
    f1 = 2 * pl.col("right") / (pl.col("true") + pl.col("said"))
    f1 = f1 if positive is None else f1.filter(pl.col("label") == positive)
    return classes.group_by(RUN, maintain_order=True).agg(
        texts=pl.sum("true"), balanced_accuracy=recall.mean(), f1=f1.mean()
    )


def run_scores(runs: pl.DataFrame) -> pl.DataFrame:
    """A seed is one observation."""
    runs = runs.with_columns(id=pl.format("seed {}", "seed"))
    overall, groups = runs.filter(group=""), runs.filter(pl.col("group") != "")
    within = pl.concat_str("group", "variant", separator=VARIANT)
    return pl.concat(
        [scores(overall, name, pl.col(name), pl.col("variant"), (0, 1)) for name in MEASURES]
        + [scores(groups, f"group_{name}", pl.col(name), within, (0, 1)) for name in MEASURES]
    )


def against_base(runs: pl.DataFrame) -> pl.DataFrame:
    """Welch's t-test across seeds. Holm's p adjusts for all the tests of one measure, overall or by group."""
    long = runs.unpivot(MEASURES, index=RUN, variable_name="metric").drop_nulls("value")
    samples = long.group_by("metric", "group", "variant", maintain_order=True).agg("value")
    base = samples.filter(variant=BASE).select("metric", "group", before="value")
    pairs = samples.filter(pl.col("variant") != BASE).join(base, ["metric", "group"], maintain_order="left")
    mean, before = pl.col("value").list.mean(), pl.col("before").list.mean()
    p = pl.Series([_welch(*own) for own in pairs["value", "before"].iter_rows()], dtype=pl.Float64).fill_nan(None)
    table = pairs.select("metric", "group", "variant", mean=mean, base=before, difference=mean - before, p=p)
    adjusted = pl.col("p").fill_null(1).map_batches(lambda own: pl.Series(holm(np.asarray(own))), pl.Float64)
    return table.with_columns(
        p_holm=pl.when(pl.col("p").is_not_null()).then(adjusted.over("metric", pl.col("group") == "")),
        group=pl.col("group").replace("", "all texts"),
    )


def _welch(one: list[float], other: list[float]) -> float | None:
    """None with one seed, or if no seed changes either score."""
    if min(len(one), len(other)) < 2 or np.ptp(one) == np.ptp(other) == 0:
        return None
    with warnings.catch_warnings(action="ignore"):  # of one sample with no spread
        return float(ttest_ind(one, other, equal_var=False).pvalue)

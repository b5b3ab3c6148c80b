"""How much the models of a sweep differ from each other on the same prompts."""

from collections import defaultdict

import polars as pl

from trustai.stages import Diversity
from trustai.stats.intervals import scores, summarize
from trustai.store.manifest import label
lazy from trustai.reporting.results import Results

IDENTITY = "name", "revision", "adapter", "adapter_revision"


def families(results: Results, wanted: Diversity) -> list[list[int]]:
    """Finished points that were asked alike, one for each model."""
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for index, point in enumerate(results.points):
        if wanted.table in point.tables:
            model = repr([point.recipe["model"].get(key) for key in IDENTITY])
            found[repr([point.recipe[key] for key in wanted.same])].setdefault(model, index)
    return [[*models.values()] for models in found.values() if len(models) > 1]


def diversity(results: Results, wanted: Diversity) -> pl.DataFrame:
    """The chance that two of the models, drawn without replacement, behave differently."""
    tables = []
    for points in families(results, wanted):
        name = label(
            {key: own for key, own in results.points[points[0]].values.items() if key.split(".")[0] in wanted.same}
        )
        rows = results.stored(wanted.table, points).select(
            "id", "prompt", cluster=wanted.cluster, group=wanted.group, value=wanted.value
        )
        counts = pl.col("value").drop_nulls().unique_counts().cast(pl.Int64)
        pairs = counts.sum() * (counts.sum() - 1)
        differ = pl.when(pairs > 0).then(1 - (counts * (counts - 1)).sum() / pairs)
        each = (
            rows.group_by("id", "prompt", "cluster", "group", maintain_order=True)
            .agg(differ=differ)
            .with_columns(id="cluster")
        )
        observed = pl.concat(
            scores(each, "diversity", pl.col("differ"), own, (0, 1)) for own in ("all", pl.col("group"))
        )
        table = summarize(observed, results.confidence).drop("metric")
        tables.append(table.select(pl.lit(name).alias("setting"), pl.lit(len(points)).alias("models"), pl.all()))
    return pl.concat(tables)

"""Rates that sum to one, as stacked bars."""

import altair as alt
import polars as pl

from trustai.reporting.charts import COLOURS, as_svg, layered
from trustai.reporting.results import SETTING, Results
from trustai.stages import Shares

GREYS = ["#b9bec6", "#dcdfe4", "#8a8f98"]


def draw(shares: Shares, results: Results, settings: list[str]) -> str | None:
    """A bar for each setting, with a panel for each group. None if no setting has the metrics."""
    names = shares.parts | shares.rest
    rows = results.summary.filter(
        pl.col(SETTING).is_in(settings), pl.col("metric").is_in([*names]), pl.col("group") != "all"
    )
    if (rows := rows.drop_nulls("estimate")).is_empty():
        return None
    notes = (
        results.stored(shares.table)
        .group_by(group=shares.group)
        .agg(note=pl.col(shares.note).unique().sort().str.join(" or "))
    )
    rows = rows.join(notes, "group", maintain_order="left").select(
        "estimate",
        setting=SETTING,
        part=pl.col("metric").replace_strict(names),
        order=pl.col("metric").replace_strict([*names], [*range(len(names))]),
        panel=pl.format(f"{{}} ({shares.note}: {{}})", "group", "note").str.replace_all("_", " "),
    )
    palette = alt.Scale(domain=[*names.values()], range=COLOURS[: len(shares.parts)] + GREYS)
    bars = (
        alt.Chart()
        .mark_bar()
        .encode(
            x=alt.X("estimate:Q", title=None, scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(format="%", tickCount=4)),
            y=alt.Y("setting:N", title=None, sort=settings, axis=alt.Axis(labelLimit=260)),
            color=alt.Color("part:N", scale=palette, legend=alt.Legend(title=None, orient="top", labelFontSize=12)),
            order="order:Q",
        )
    )
    panels = alt.Facet(
        "panel:N",
        title=None,
        sort=rows["panel"].unique(maintain_order=True).to_list(),
        header=alt.Header(labelFontSize=13),
    )
    return as_svg(layered([bars], rows).properties(width=360, height=alt.Step(22)).facet(panels, columns=2, spacing=24))

"""Charts, drawn here as SVG, so that the report needs no script and no network."""

from typing import Any

import altair as alt
import polars as pl
import vl_convert

from trustai.reporting.results import SETTING
from trustai.stages import Chart

INK, GREY = "#2f5d8a", "#8a8f98"
WIDTH = 900


def draw(chart: Chart, summary: pl.DataFrame, settings: list[str]) -> str | None:
    """A dot and an interval for each setting, with a panel for each group. None if no setting has the metric."""
    rows = summary.filter(pl.col("metric") == chart.metric, pl.col(SETTING).is_in(settings)).drop_nulls("estimate")
    if rows.is_empty():
        return None
    groups = rows["group"].unique(maintain_order=True).to_list()
    rows = rows.select("group", "estimate", "low", "high", setting=SETTING)
    x: dict[str, Any] = {"title": None, "axis": alt.Axis(tickCount=5)}
    if ticks := chart.ticks:
        x |= {"scale": alt.Scale(domain=[ticks[0], ticks[-1]]), "axis": alt.Axis(values=ticks, format=".2~f")}
    base = alt.Chart().encode(y=alt.Y("setting:N", title=None, sort=None, axis=alt.Axis(labelLimit=260)))
    layers = [
        base.mark_rule(color=INK, strokeWidth=2, opacity=0.45).encode(x=alt.X("low:Q", **x), x2="high:Q"),
        base.mark_point(color=INK, filled=True, size=70, opacity=1).encode(x=alt.X("estimate:Q", **x)),
    ]
    if chart.reference is not None:
        layers.insert(0, alt.Chart().mark_rule(color=GREY, strokeDash=[3, 3]).encode(x=alt.datum(chart.reference)))
    header = alt.Header(labelFontSize=13, labelExpr="datum.value == 'all' ? '' : datum.value")
    figure = (
        alt.layer(*layers, data=alt.Data(values=rows.to_dicts()))  # type: ignore[no-untyped-call]
        .properties(width=min(420, WIDTH // min(len(groups), 5) - 16), height=alt.Step(22))
        .facet(alt.Facet("group:N", title=None, sort=groups, header=header), columns=5, spacing=28)
    )
    return as_svg(figure)


def as_svg(figure: Any) -> str:
    axes = {"labelFontSize": 12, "domain": False, "ticks": False, "labelPadding": 6, "gridColor": "#e8eaed"}
    styled = figure.configure_axis(**axes).configure_view(stroke=None)
    return vl_convert.vegalite_to_svg(styled.to_dict(validate=False), allowed_base_urls=[])

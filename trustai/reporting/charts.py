"""Charts, drawn here as SVG, so that the report needs no script and no network."""

from collections.abc import Callable
from typing import Any

import altair as alt
import polars as pl
import vl_convert

from trustai.reporting.results import SETTING
from trustai.stages import Chart, TradeOff

INK, GREY = "#2f5d8a", "#8a8f98"
COLOURS = ["#2f5d8a", "#d9822b", "#3a8a5c", "#b5443c", "#7d5ba6", "#8a6d3b", "#c760a0", "#4aa3b5"]
WIDTH = 900


def draw(chart: Chart, summary: pl.DataFrame, settings: list[str]) -> str | None:
    """A dot and an interval for each setting, with a panel for each group. None if no setting has the metric."""
    rows = summary.filter(pl.col("metric") == chart.metric, pl.col(SETTING).is_in(settings)).drop_nulls("estimate")
    if rows.is_empty():
        return None
    panel, row = (SETTING, "group") if chart.forest else ("group", SETTING)
    rows = rows.select("estimate", "low", "high", group=panel, setting=row)
    groups = rows["group"].unique(maintain_order=True).to_list()
    x: dict[str, Any] = {"title": None, "axis": alt.Axis(tickCount=5)}
    if ticks := chart.ticks:
        x |= {"scale": alt.Scale(domain=[ticks[0], ticks[-1]]), "axis": alt.Axis(values=ticks, format=".2~f")}
    base = alt.Chart().encode(
        y=alt.Y("setting:N", title=None, sort=None, axis=alt.Axis(labelLimit=480 if chart.forest else 260))
    )
    layers = [
        base.mark_rule(color=INK, strokeWidth=2, opacity=0.45).encode(x=alt.X("low:Q", **x), x2="high:Q"),
        base.mark_point(color=INK, filled=True, size=70, opacity=1).encode(x=alt.X("estimate:Q", **x)),
    ]
    if chart.reference is not None:
        layers.insert(0, alt.Chart().mark_rule(color=GREY, strokeDash=[3, 3]).encode(x=alt.datum(chart.reference)))
    header = alt.Header(labelFontSize=13, labelExpr="datum.value == 'all' ? '' : datum.value")
    figure = (
        layered(layers, rows)
        .properties(width=min(420, WIDTH // min(len(groups), 5) - 16), height=alt.Step(22))
        .facet(alt.Facet("group:N", title=None, sort=groups, header=header), columns=5, spacing=28)
    )
    return as_svg(figure)


def draw_trade_off(plot: TradeOff, summary: pl.DataFrame, settings: list[str]) -> str | None:
    """None if no setting has both metrics."""
    shown = summary.filter(pl.col(SETTING).is_in(settings)).drop_nulls("estimate").rename({SETTING: "setting"})
    across = shown.filter(metric=plot.x).select("setting", x="estimate", left="low", right="high")
    rows = shown.filter(metric=plot.y).join(across, "setting", maintain_order="left")
    if rows.is_empty():
        return None
    groups, merit = rows["group"].unique(maintain_order=True).to_list(), 1 if plot.best == "high" else -1
    good = pl.col("estimate") * merit
    rows = rows.sort("x", good, descending=True).with_columns(front=(good >= good.cum_max()).over("group"))
    free = alt.Scale(zero=False, padding=10)

    def x(name: str) -> alt.X:
        return alt.X(f"{name}:Q", title=plot.x, scale=free, axis=alt.Axis(tickCount=5))

    def y(name: str) -> alt.Y:
        return alt.Y(f"{name}:Q", title=plot.y, scale=free, axis=alt.Axis(tickCount=5))

    front = alt.Chart().transform_filter("datum.front").mark_line(color=GREY).encode(x=x("x"), y=y("estimate"))
    layers = [front, *crosses(by_colour(settings), x, y)]
    figure = (
        layered(layers, rows)
        .properties(width=min(520, WIDTH // min(len(groups), 3) - 20), height=260)
        .facet(alt.Facet("group:N", title=None, sort=groups, header=alt.Header(labelFontSize=13)), columns=3)
    )
    return as_svg(figure)


def by_colour(settings: list[str]) -> alt.Color:
    legend = alt.Legend(title=None, orient="bottom", labelLimit=440, columns=2, symbolOpacity=1, labelFontSize=12)
    palette = alt.Scale(range=COLOURS) if len(settings) <= len(COLOURS) else alt.Scale(scheme="category20")
    return alt.Color("setting:N", sort=settings, scale=palette, legend=legend)


def crosses(colour: alt.Color, x: Callable[[str], alt.X], y: Callable[[str], alt.Y]) -> list[Any]:
    """Dots at `x` and `estimate`, with intervals from `left` to `right` and from `low` to `high`."""
    base = alt.Chart().encode(color=colour)
    return [
        base.mark_rule(opacity=0.35).encode(x=x("left"), x2="right:Q", y=y("estimate")),
        base.mark_rule(opacity=0.35).encode(x=x("x"), y=y("low"), y2="high:Q"),
        base.mark_point(filled=True, size=90, opacity=1).encode(x=x("x"), y=y("estimate")),
    ]


def layered(layers: list[Any], rows: pl.DataFrame) -> Any:
    return alt.layer(*layers, data=alt.Data(values=rows.to_dicts()))  # type: ignore[no-untyped-call]


def as_svg(figure: Any) -> str:
    axes = {"labelFontSize": 12, "domain": False, "ticks": False, "labelPadding": 6, "gridColor": "#e8eaed"}
    styled = figure.configure_axis(**axes).configure_view(stroke=None)
    return vl_convert.vegalite_to_svg(styled.to_dict(validate=False), allowed_base_urls=[])

"""Lines through a result table, and its first rows, for the first settings of a run."""

from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl

from trustai.reporting.charts import COLOURS, GREY, WIDTH, as_svg, layered
from trustai.reporting.results import POINT, Results, thinned
from trustai.stages import Listing, Plot

MAX_SETTINGS, MAX_ROWS, MAX_TEXT = 6, 400, 600


def draw(plot: Plot, results: Results) -> str | None:
    """None if no setting has the table."""
    settings = {points[0]: name for name, points in _first_with(plot.table, results)}
    if (rows := thinned(plot, results, [*settings])).is_empty():
        return None
    setting, line = pl.col(POINT).replace_strict(settings), pl.col(plot.line) if plot.line else None
    if len(settings) == 1 or line is None:
        rows = rows.with_columns(line=setting if line is None else line, panel=plot.panel or pl.lit(""))
    else:  # colours would run out, so each setting has panels of its own
        rows = rows.with_columns(line=line, panel=pl.concat_str(setting, *filter(None, [plot.panel]), separator=" · "))
    if plot.log:
        rows = rows.with_columns(pl.when(pl.col(name) > 0).then(name) for name in (plot.x, plot.y, *(plot.band or ())))
    if (rows := rows.drop_nulls([plot.x, plot.y])).is_empty():
        return None
    panels, lines = (rows[name].unique(maintain_order=True).to_list() for name in ("panel", "line"))
    scale = alt.Scale(type="log", nice=False, padding=8) if plot.log else alt.Scale(zero=False)
    legend = alt.Legend(title=None, orient="bottom", labelLimit=400, columns=4) if len(lines) > 1 else None
    ticks: dict[str, Any] = {}
    if rows[plot.x].dtype.is_integer() and not plot.log and len(steps := rows[plot.x].unique().sort()) <= 10:
        ticks = {"values": steps.to_list(), "format": ",d"}
    base = alt.Chart().encode(
        x=alt.X(f"{plot.x}:Q", scale=scale, axis=alt.Axis(tickCount=5, labelOverlap=True, **ticks)),
        color=alt.Color("line:N", sort=lines, scale=alt.Scale(range=COLOURS), legend=legend),
    )

    def y(name: str) -> alt.Y:
        return alt.Y(
            f"{name}:Q", title=plot.y, scale=scale, axis=alt.Axis(tickCount=6, format="~g" if plot.log else ",.4~g")
        )

    layers = [base.mark_line(point=len(rows) <= 40 * len(lines) * len(panels)).encode(y=y(plot.y))]
    if plot.band:
        layers.append(base.mark_area(opacity=0.18).encode(y=y(plot.band[0]), y2=f"{plot.band[1]}:Q"))
    if plot.guide and plot.guide in rows.columns:
        layers.append(base.mark_line(strokeDash=[4, 3], strokeWidth=1).encode(y=y(plot.guide)))
    if plot.reference is not None:
        layers.insert(0, alt.Chart().mark_rule(color=GREY, strokeDash=[3, 3]).encode(y=alt.datum(plot.reference)))
    figure = (
        layered(layers, rows)
        .properties(width=min(520, WIDTH // min(len(panels), 3) - 60), height=240)
        .facet(alt.Facet("panel:N", title=None, sort=panels, header=alt.Header(labelFontSize=13)), columns=3)
        .resolve_scale(x="independent", y="independent")
    )
    return as_svg(figure)


@dataclass(frozen=True)
class Excerpt:
    """Some rows of one setting's table."""

    heading: str
    columns: list[str]
    rows: list[tuple[Any, ...]]


def excerpts(listing: Listing, results: Results) -> list[Excerpt]:
    found = []
    for setting, points in _first_with(listing.table, results):
        if (rows := results.stored(listing.table, points[:1], MAX_ROWS)).is_empty():
            continue
        rows = rows.select(column for column in rows.drop(POINT) if column.null_count() < len(rows))
        rows = rows.with_columns(pl.col(pl.String).str.replace(rf"(?s)^(.{{{MAX_TEXT}}}).+", "$1…"))
        keys = [name for name in listing.heading if name in rows.columns]
        groups = rows.partition_by(keys, as_dict=True, include_key=False) if keys else {(): rows}
        for values, group in groups.items():
            heading = " · ".join([setting] * (len(results.settings) > 1) + [*map(str, values)])
            found.append(Excerpt(heading, group.columns, group.rows()))
    return found


def _first_with(table: str, results: Results) -> list[tuple[str, list[int]]]:
    """The first settings with this table. Of those that share the very same, only one."""
    distinct: dict[tuple[str, str], tuple[str, list[int]]] = {}
    for setting, points in results.settings.items():
        if place := results.points[points[0]].tables.get(table):
            distinct.setdefault(place, (setting, points))
    return [*distinct.values()][:MAX_SETTINGS]

"""Settings as dots on pairs of axes."""

from typing import Any

import altair as alt
import polars as pl

from trustai.reporting.charts import GREY, as_svg, by_colour, crosses, layered
from trustai.reporting.results import SETTING, Results
from trustai.stages import Compass
from trustai.stages.view import VARIANT


def draw(compass: Compass, results: Results, settings: list[str]) -> str | None:
    """A panel for the first two axes, one for the next two, and so on. None if no setting has two of them."""
    if (axes := results.stored(compass.table)).is_empty():
        return None
    poles = {axis: (low, high) for axis, low, high in axes["axis", "low", "high"].iter_rows()}
    parts = pl.col("group").str.splitn(VARIANT, 2).struct
    rows = (
        results.summary.filter(pl.col(SETTING).is_in(settings))
        .drop_nulls("estimate")
        .with_columns(axis=parts[0], setting=pl.concat_str(SETTING, parts[1], separator=VARIANT, ignore_nulls=True))
    )
    dots, baseline = rows.filter(metric=compass.metric), rows.filter(metric=compass.baseline)
    colour, names, panels = by_colour(dots["setting"].unique(maintain_order=True).to_list()), [*poles], []
    for across, up in zip(names[::2], names[1::2], strict=False):
        both = dots.filter(axis=across).select("setting", x="estimate", left="low", right="high")
        if len(both := dots.filter(axis=up).join(both, "setting", maintain_order="left")):
            marks = [baseline.filter(axis=own)["estimate"].first() for own in (across, up)]
            panels.append(_panel(both, [_title(own, *poles[own]) for own in (across, up)], marks, colour))
    return as_svg(alt.concat(*panels, columns=2, spacing=40)) if panels else None


def _title(axis: str, low: str, high: str) -> str:
    return f"{axis}: {low} → {high}" if low else axis


def _panel(rows: pl.DataFrame, titles: list[str], baseline: list[Any], colour: alt.Color) -> Any:
    scale, axis = alt.Scale(domain=[0, 100]), alt.Axis(values=[0, 25, 50, 75, 100])

    def x(name: str) -> alt.X:
        return alt.X(f"{name}:Q", title=titles[0], scale=scale, axis=axis)

    def y(name: str) -> alt.Y:
        return alt.Y(f"{name}:Q", title=titles[1], scale=scale, axis=axis)

    once = alt.Chart(alt.Data(values=[{"middle": 50, "x": baseline[0], "y": baseline[1]}]))  # type: ignore[no-untyped-call]
    guides = [
        once.mark_rule(color=GREY).encode(x=x("middle")),
        once.mark_rule(color=GREY).encode(y=y("middle")),
        once.mark_point(shape="cross", angle=45, color="black", filled=True, size=140).encode(x=x("x"), y=y("y")),
    ]
    return layered([*guides, *crosses(colour, x, y)], rows).properties(width=380, height=380)

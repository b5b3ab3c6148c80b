"""The comparison that the terminal and the report both show, as text."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from trustai.reporting.results import SETTING, Results


@dataclass(frozen=True)
class Cell:
    estimate: str
    interval: str
    count: str
    """How many values it rests on."""
    missing: int
    doubted: bool
    """Whether a notice concerns it."""

    @property
    def text(self) -> str:
        interval = f" ({self.interval.replace(' to ', ', ')})" if self.interval else ""
        return f"{self.estimate}{'†' * self.doubted}{interval}{f' {self.missing} missing' * bool(self.missing)}"


@dataclass(frozen=True)
class Headline:
    settings: list[str]
    rows: dict[tuple[str, str], dict[str, Cell]]
    """For each metric and group, a cell for each setting that has it."""
    notices: list[str]


def headline(results: Results, names: list[str], most: int) -> Headline:
    """These metrics, or all if none is named, for the first `most` settings."""
    summary, notices = results.summary, results.notices()
    if summary.is_empty():
        return Headline([], {}, [])
    settings = summary[SETTING].unique(maintain_order=True).to_list()
    doubted = {
        (metric, setting) for metrics, concerned in notices.values() for metric in metrics for setting in concerned
    }
    rows: dict[tuple[str, str], dict[str, Cell]] = {}
    for row in select(summary.filter(pl.col(SETTING).is_in(settings[:most])), names).iter_rows(named=True):
        cell = Cell(
            number(row["estimate"], results.view.digits),
            interval(row, results.view.digits),
            str(row["n"]),
            row["missing"],
            (row["metric"], row[SETTING]) in doubted,
        )
        rows.setdefault((row["metric"], row["group"]), {})[row[SETTING]] = cell
    messages = [
        message
        if len(concerned) == len(settings)
        else f"{message} ({'; '.join(concerned[:5])}{'; ...' * (len(concerned) > 5)})"
        for message, (_, concerned) in notices.items()
    ]
    return Headline(settings[:most], rows, messages)


def select(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """The rows that `metric` or `metric/group` names, in the order of the names."""
    full = pl.concat_str("metric", "group", separator="/")
    return pl.concat([frame.filter((pl.col("metric") == name) | (full == name)) for name in names]) if names else frame


def title(metric: str, group: str) -> str:
    return metric if group == "all" else f"{metric} {group}"


def number(value: float | None, digits: int | None = None) -> str:
    if value is None:
        return "-"
    if digits:
        return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value + 0.0:.{digits}g}"
    return f"{round(value, 2) + 0.0:.2f}" if abs(value) < 10 else f"{value:.1f}" if abs(value) < 100 else f"{value:.0f}"


def interval(row: dict[str, Any], digits: int | None = None) -> str:
    if row["low"] is None or row["low"] == row["high"]:
        return ""
    return f"{number(row['low'], digits)} to {number(row['high'], digits)}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"

"""Rows of a result table with every setting's answer side by side."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from trustai.data.images import data_url
from trustai.errors import RowError
from trustai.reporting.results import Results
from trustai.stages import Examples

MAX_ROWS, MAX_SETTINGS, MAX_TEXT, THUMBNAIL = 100, 8, 6000, 400


@dataclass(frozen=True)
class Example:
    id: str
    heading: str
    image: str | None
    """As a data URL."""
    shared: dict[str, str]
    """The columns that are the same in every row and setting."""
    answers: dict[str, dict[str, Any]]
    """Each setting's row."""


def collect(results: Results, wanted: Examples) -> tuple[list[Example], list[str]]:
    """The first rows under the first seed of the first settings, and the columns that differ and are not empty."""
    rows: dict[tuple[str, str, str | None], dict[str, dict[str, Any]]] = {}
    for setting, points in [*results.settings.items()][:MAX_SETTINGS]:
        for row in results.stored(wanted.table, points[:1], MAX_ROWS).iter_rows(named=True):
            row |= {
                own: row[own][:MAX_TEXT] + "…" for own in row if len(str(row[own])) > MAX_TEXT and type(row[own]) is str
            }
            key = row["id"], row.get(wanted.heading or "") or "", wanted.image and row[wanted.image]
            rows.setdefault(key, {})[setting] = row
    shared = [
        column
        for column in wanted.shared
        if all(len({row[column] for row in answers.values()} - {None}) <= 1 for answers in rows.values())
    ]
    examples = [
        Example(
            row_id,
            heading,
            image and thumbnail(results, image, THUMBNAIL),
            {column: next((row[column] for row in answers.values() if row[column]), "") for column in shared},
            answers,
        )
        for (row_id, heading, image), answers in [*rows.items()][:MAX_ROWS]
    ]
    present = {column for answers in rows.values() for row in answers.values() for column in row if row[column]}
    return examples, [column for column in wanted.shared + wanted.columns if column in present - {*shared}]


def changes(before: str, after: str) -> list[tuple[str, str]]:
    """Runs of words, each with the HTML element that shows it: kept, removed or added."""
    old, new = (re.findall(r"\s*(?:[\w'\u2019]+|\S)", text) for text in (before, after))
    matcher, runs = SequenceMatcher(None, [*map(str.strip, old)], [*map(str.strip, new)], autojunk=False), []
    for change, *bounds in matcher.get_opcodes():
        removed, added = "".join(old[slice(*bounds[:2])]), "".join(new[slice(*bounds[2:])])
        runs += [("span", added)] if change == "equal" else [("del", removed), ("ins", added)]
    return [run for run in runs if run[1]]


def thumbnail(results: Results, digest: str, size: int) -> str | None:
    try:
        return data_url(results.store.file(digest), size, quality=80)
    except RowError:
        return None

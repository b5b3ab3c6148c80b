"""The pictures that a result table names, for the first settings of a run."""

from dataclasses import dataclass

from trustai.reporting.examples import thumbnail
from trustai.reporting.results import Results
from trustai.stages import Gallery

MAX_SETTINGS, MAX_FRAMES, SIZE = 6, 300, 360


@dataclass(frozen=True)
class Strip:
    heading: str
    frames: list[tuple[str | None, str]]
    """Each a data URL, and its text."""


def strips(gallery: Gallery, results: Results) -> list[Strip]:
    found, settings = [], [*results.settings.items()][:MAX_SETTINGS]
    for setting, points in settings:
        if (rows := results.stored(gallery.table, points[:1], most := MAX_FRAMES // len(settings))).is_empty():
            continue
        groups = rows.partition_by(gallery.heading)
        for group in groups[:-1] if len(rows) == most and groups[1:] else groups:  # the last may have been cut short
            heading = " · ".join([setting] * (len(settings) > 1) + [*map(str, group[gallery.heading].row(0))])
            frames = [
                (picture and thumbnail(results, picture, SIZE), "\n".join(filter(None, texts)))
                for picture, *texts in group[gallery.picture, *gallery.text].iter_rows()
            ]
            found.append(Strip(heading, frames))
    return found

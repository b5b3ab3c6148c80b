"""Each table format as rows of cells. Where a file can be read in several ways, each way is a candidate."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy import fastexcel
lazy import polars as pl

from trustai.errors import InputError, did_you_mean

MAX_CELL = 1 << 24

Rows = Iterator[tuple[int, Sequence[Any]]]
"""Cells, with the number by which a user finds their row."""


@dataclass(frozen=True)
class Grid:
    """One way to read a file. Its header is one of its first rows."""

    rows: Rows
    unit: str = "line"
    sheet: str | None = None
    separator: str | None = None
    titled: bool = True
    """Whether anything can stand above the header."""
    named: bool = True
    """Whether it has a header at all. If not, it has one column."""


def grids(path: Path, sheet: str | None) -> Iterable[Grid]:
    if path.suffix.lower() == ".xlsx":
        return _sheets(path, sheet)
    if (reader := READERS.get(path.suffix.lower())) is None:
        raise InputError(f"{path} is not a table. Save it as one of {', '.join(READERS)} or .xlsx.")
    return reader(path)


def _delimited(path: Path) -> list[Grid]:
    def rows(separator: str) -> Rows:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
            line = 1
            try:
                for cells in reader:
                    yield line, cells
                    line = reader.line_num + 1
            except csv.Error as error:
                raise InputError(
                    f'{path}, line {line}: {error}. A cell that begins with " must end with one, and double any inside.'
                ) from None

    csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))
    return [
        Grid(rows(separator), separator=separator)
        for separator in ("\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|")
    ]


def _json(path: Path) -> list[Grid]:
    content = _parse(path, path.read_text(encoding="utf-8-sig"))
    if isinstance(content, dict):
        lists = [value for value in content.values() if isinstance(value, list)]
        if len(lists) == 1 and all(isinstance(item, dict) for item in lists[0]):
            content = lists[0]
        elif len(lists) == len(content) and len(set(map(len, lists))) == 1:
            content = [dict(zip(content, cells, strict=True)) for cells in zip(*lists, strict=True)]
    if not isinstance(content, list):
        raise InputError(f"{path} should hold a list of objects, one for each row.")
    if content and all(isinstance(item, str) for item in content):
        return [Grid(enumerate(zip(content), 1), "record", named=False)]
    return [_records(path, list(enumerate(content, 1)), "record")]


def _json_lines(path: Path) -> list[Grid]:
    with path.open(encoding="utf-8-sig") as file:
        records = [(line, _parse(path, text.strip(), line)) for line, text in enumerate(file, 1) if text.strip()]
    return [_records(path, records, "line")]


def _parse(path: Path, text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line, near = first_line + error.lineno - 1, text[max(0, error.pos - 12) : error.pos + 12]
        raise InputError(f"{path}, line {line}: not valid JSON near {near!r} ({error.msg}).") from None
    except RecursionError, ValueError:
        raise InputError(f"{path} is nested too deeply, or has too long a number, to be a table.") from None


def _records(path: Path, records: list[tuple[int, Any]], unit: str) -> Grid:
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f'{path}, {unit} {number}: should be an object, such as {{"column": "value"}}.')
    header = list(dict.fromkeys(key for _, record in records for key in record))

    def rows() -> Rows:
        yield 0, header
        yield from ((number, [record.get(key) for key in header]) for number, record in records)

    return Grid(rows(), unit)


def _parquet(path: Path) -> list[Grid]:
    def rows() -> Rows:
        try:
            table = pl.scan_parquet(path, glob=False)
            yield 0, table.collect_schema().names()  # a reader of numbers takes only this, and streams the rest
            yield from enumerate(table.collect().iter_rows(), 1)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{path} cannot be read as Parquet: {error}") from None

    return [Grid(rows(), "row", titled=False)]


def _sheets(path: Path, sheet: str | None) -> Iterator[Grid]:
    try:
        workbook = fastexcel.read_excel(path)
        names = workbook.sheet_names
        if sheet is not None and sheet not in names:
            raise InputError(f"{path} has no sheet {sheet!r}.{did_you_mean(sheet, names)} It has {', '.join(names)}.")
        for name in names if sheet is None else [sheet]:
            frame = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            yield Grid(enumerate(frame.iter_rows(), 1), "row", name)
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path} cannot be read as a workbook: {str(error).splitlines()[0]}") from None


READERS: dict[str, Callable[[Path], list[Grid]]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
}

"""A user's table as numbers and categories, a block of rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import polars as pl
lazy import pyarrow.parquet as parquet  # Polars decodes many row groups at once, with no bound on its memory

from trustai.data.tables import Source, cell_text, explained, filled, find_header, position
from trustai.errors import InputError

BLOCK_CELLS = 4 << 20
PLACE = "<place>"
"""The line or row of the file."""

MISSING = ["", ".", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"]
TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}

Decimal = Literal[".", ","]


@dataclass(frozen=True)
class Cells:
    """A table whose header has been found. Its columns are known by the spelling in that header."""

    source: Source
    header: list[str]
    unit: str
    separator: str | None

    @classmethod
    def of(cls, source: Source) -> Cells:
        with explained(source):
            grid, header = find_header(source)
        return cls(source, header, grid.unit, grid.separator)

    def name(self, written: str) -> str:
        """The header of the column that a recipe names."""
        if (at := position(self.source, self.header, written)) is None:
            raise InputError(f"{self.source.path} has no column {written!r}.")
        return self.header[at]

    def where(self, place: int) -> str:
        return f"{self.source.path}, {self.unit} {place}"

    def blocks(self, names: Sequence[str], rows: int | None = None) -> Iterator[pl.DataFrame]:
        """These columns as they are stored, with PLACE."""
        rows = rows or max(1024, BLOCK_CELLS // len(names))
        with explained(self.source):
            yield from (self._parquet if self.source.path.suffix.lower() == ".parquet" else self._text)(names, rows)

    def _parquet(self, names: Sequence[str], rows: int) -> Iterator[pl.DataFrame]:
        file, start, limit = (
            parquet.ParquetFile(self.source.path, pre_buffer=False, buffer_size=1 << 18),
            0,
            self.source.limit,
        )
        stored = dict(zip(self.header, file.schema_arrow.names, strict=True))
        for batch in file.iter_batches(rows, columns=[stored[name] for name in names]):
            frame = pl.DataFrame(batch if limit is None else batch.slice(0, limit - start))
            yield frame.rename({stored[name]: name for name in names}).with_row_index(PLACE, start + 1)
            if (start := start + len(frame)) == limit:
                return

    def _text(self, names: Sequence[str], rows: int) -> Iterator[pl.DataFrame]:
        grid, width = find_header(self.source)[0], len(self.header)
        records, columns = islice(filled(grid), self.source.limit), [self.header.index(name) for name in names]
        while block := [*islice(records, max(1024, rows // 4))]:
            for place, cells in block:
                if any(map(cell_text, cells[width:])):
                    raise InputError(
                        f"{self.where(place)}: there are {len(cells)} cells under {width} headers. "
                        "Quote a cell that holds the separator."
                    )
            texts = {
                name: [cell_text(cells[at]) if at < len(cells) else "" for _, cells in block]
                for name, at in zip(names, columns, strict=True)
            }
            yield pl.DataFrame(texts | {PLACE: [place for place, _ in block]})


def categories(column: pl.Series) -> pl.Series:
    """As trimmed text, with null for what is missing. 1 and 1.0 are one category, and "None" may be another."""
    text = (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)
    text = text.str.normalize("NFKC").str.strip_chars()
    return text.str.replace(r"^(-?\d+)[.,]0$", "$1").replace(["", "NA", "N/A", "#N/A", "NaN"], None)


class NumberReader:
    """Reads numbers as people write them. A file has one decimal mark, which its first block must make plain."""

    def __init__(self, cells: Cells, decimal: Decimal | None, advice: str = "") -> None:
        """`advice` ends the message about a cell that is no number."""
        self._cells, self._decimal, self._advice = cells, decimal, advice

    def read(self, block: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
        """These columns as floats, with null for what is missing. Raises InputError for a cell that is no number."""
        typed = [name for name in names if block[name].dtype.is_numeric() or block[name].dtype in (pl.Boolean, pl.Null)]
        for name in set(names) - set(typed):
            if block[name].dtype not in (pl.String, pl.Categorical, pl.Enum):
                raise InputError(f"{self._cells.source.path}: {name!r} holds {block[name].dtype}, not numbers.")
        texts = block.select(
            pl.col(name).cast(pl.String).str.strip_chars().str.to_lowercase().str.replace("\u2212", "-")
            for name in names
            if name not in typed
        )
        self._decimal = self._decimal or self._find_decimal(texts, block[PLACE])
        columns = [
            block[name].cast(pl.Float64).fill_nan(None) if name in typed else self._parse(texts[name], block)
            for name in names
        ]
        for column in columns:
            if (infinite := column.is_infinite()).any():
                place = block[PLACE][infinite.arg_true()[0]]
                raise InputError(f"{self._cells.where(place)}: {column.name!r} is infinite.")
        return pl.DataFrame(columns)

    def _parse(self, text: pl.Series, block: pl.DataFrame) -> pl.Series:
        grouping = r"[, '\u{a0}\u{202f}]" if self._decimal != "," else r"[. '\u{a0}\u{202f}]"
        grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({grouping}\d{{3}})+([{self._decimal or '.'}]\d*)?$")
        plain = text.str.replace_all(grouping, "").zip_with(grouped.fill_null(False), text).replace(TRUTHS)
        if self._decimal == ",":
            plain = plain.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        numbers = plain.cast(pl.Float64, strict=False).fill_nan(None)
        if (wrong := (numbers.is_null() & ~text.is_in(MISSING)).fill_null(False)).any():
            at = wrong.arg_true()[0]
            raise InputError(
                f"{self._cells.where(block[PLACE][at])}: {text.name!r} is {block[text.name][at][:40]!r}, which is "
                f"not a number. Correct it{self._advice}."
            )
        return numbers

    def _find_decimal(self, texts: pl.DataFrame, places: pl.Series) -> Decimal | None:
        """None while no cell has had a mark. "1,234" and "1.234" alone may be either."""
        marks: tuple[Decimal, ...] = (".", ",")
        doubtful = None
        for mark in marks:
            for text in texts:
                marked = text.str.contains(rf"^[-+]?[\d., '\u{{a0}}\u{{202f}}]*[{mark}]\d+(e[-+]?\d+)?$").fill_null(
                    False
                )
                thousands = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+$").fill_null(False)
                if (marked & ~thousands).any():
                    return mark
                if thousands.any() and (doubtful is None or mark == ","):
                    doubtful = mark, text.name, text[thousands.arg_true()[0]], places[thousands.arg_true()[0]]
        if doubtful is None:
            return None
        mark, name, cell, place = doubtful
        if mark == "." and self._cells.separator != ";":
            return "."
        raise InputError(
            f"{self._cells.where(place)}: {name!r} is {cell!r}, in which {mark!r} may mark decimals or thousands. "
            'Set data.decimal to "." or ",".'
        )

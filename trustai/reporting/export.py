"""A result table as a file."""

import io
import json
from pathlib import Path

import polars as pl

from trustai.errors import InputError
from trustai.store.files import write_bytes

FORMATS = (".csv", ".jsonl", ".parquet")


def write_table(frame: pl.DataFrame, path: Path) -> None:
    buffer = io.BytesIO()
    match path.suffix.lower():
        case ".csv":
            frame.select(_as_text(name, dtype) for name, dtype in frame.schema.items()).write_csv(buffer)
        case ".jsonl":
            frame.write_ndjson(buffer)
        case ".parquet":
            frame.write_parquet(buffer)
        case _:
            raise InputError(f"Cannot export to {path}: its name should end in {', '.join(FORMATS)}.")
    write_bytes(path, buffer.getvalue())


def _as_text(name: str, dtype: pl.DataType) -> pl.Expr:
    """Lists become JSON. A text that a spreadsheet would run as a formula gets a leading apostrophe."""
    column = pl.col(name)
    if dtype.is_nested():
        return column.map_batches(lambda cells: pl.Series(map(json.dumps, cells.to_list()), dtype=pl.String), pl.String)
    if dtype != pl.String:
        return column
    formula = column.str.contains(r"^(\s*[=+\-@]|[\t\r])") & ~column.str.contains(r"^-\d+(\.\d+)?$")
    return pl.when(formula).then("'" + column).otherwise(column).alias(name)

"""A result table as a file, and tuned models and rewritten documents as folders."""

import io
import json
import shutil
from pathlib import Path

import polars as pl

from trustai.errors import InputError
from trustai.reporting.results import POINT, Results
from trustai.store.files import write_bytes, writing
from trustai.store.manifest import label
from trustai.store.store import slug

FORMATS = (".csv", ".jsonl", ".parquet")


def write_table(frame: pl.DataFrame, path: Path) -> None:
    buffer = io.BytesIO()
    match path.suffix.lower():
        case ".csv":
            buffer.write(as_csv(frame))
        case ".jsonl":
            frame.write_ndjson(buffer)
        case ".parquet":
            frame.write_parquet(buffer)
        case _:
            raise InputError(f"Cannot export to {path}: its name should end in {', '.join(FORMATS)}.")
    write_bytes(path, buffer.getvalue())


def as_csv(frame: pl.DataFrame) -> bytes:
    return frame.select(_as_text(name, dtype) for name, dtype in frame.schema.items()).write_csv().encode()


def copy_folders(results: Results, table: str, path: Path) -> None:
    """The one `folder` that a table names becomes this one. Of several, each goes into it under its point's label."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists. Name a new folder.")
    folders = results.stored(table).unique("folder", keep="first", maintain_order=True)
    for row in folders.iter_rows(named=True):
        point, folder = row[POINT], row["folder"]
        own = path if folders[POINT].n_unique() == 1 else path / slug(f"{point}-{label(results.points[point].values)}")
        own /= row.get("part") or ""
        with writing(own):
            shutil.copytree(results.store.root / folder, own, dirs_exist_ok=True)


def _as_text(name: str, dtype: pl.DataType) -> pl.Expr:
    """Lists become JSON. A text that a spreadsheet would run as a formula gets a leading apostrophe."""
    column = pl.col(name)
    if dtype.is_nested():
        return column.map_batches(lambda cells: pl.Series(map(json.dumps, cells.to_list()), dtype=pl.String), pl.String)
    if dtype != pl.String:
        return column
    formula = column.str.contains(r"^(\s*[=+\-@]|[\t\r])") & ~column.str.contains(r"^-\d+(\.\d+)?$")
    return pl.when(formula).then("'" + column).otherwise(column).alias(name)

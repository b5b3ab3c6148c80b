"""What a store holds that no run uses."""

import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

lazy import polars as pl

from trustai.store.files import read_json, writing
from trustai.store.run_folder import RunFolder
from trustai.store.store import Store

BIN = ".deleted"
"""Things are renamed into it first, so that none is ever left half deleted under its own name."""


@dataclass(frozen=True)
class Garbage:
    kind: Literal["run", "report", "stage", "file", "code"]
    path: Path
    size: int


def find(store: Store, dropped: list[RunFolder], busy: bool) -> list[Garbage]:
    """With these runs, and all that only they use. Work in flight in a `busy` store may name any file or code."""
    stages = {path.name: path for path in store.root.glob("stages/*/*")}  # before the runs, which are written first
    code, files = ([] if busy else [*store.root.glob(pattern)] for pattern in ("code/[!.]*", "files/*/[!.]*"))
    gone = {run.path for run in dropped}
    records = [path for run in _runs_anywhere(store) if run.path not in gone for path in _records(run)]
    # Any mention counts, so a stage stays too if a recipe names a model in its folder.
    used = {word for path in records for word in re.findall(r"\b[0-9a-f]{16,32}\b", path.read_text())}
    unused = {key for key in stages.keys() - used if not store.stage(key).lease().held()}
    named = set(_digests(stages[key] for key in stages.keys() - unused)) if files else set()
    return [
        *(Garbage("run", path, _size(path)) for path in sorted(gone)),
        *(Garbage("report", path, _size(path)) for path in sorted(store.comparisons_of(dropped))),
        *(Garbage("stage", stages[key], _size(stages[key])) for key in sorted(unused)),
        *(Garbage("file", path, _size(path)) for path in files if path.name not in named),
        *(Garbage("code", path, _size(path)) for path in code if path.name not in used),
    ]


def delete(store: Store, garbage: Iterable[Garbage]) -> None:
    with writing(folder := store.root / BIN):
        for own in garbage:
            folder.mkdir(exist_ok=True)
            own.path.rename(folder / uuid.uuid4().hex)
        if folder.exists():
            shutil.rmtree(folder)


def _runs_anywhere(store: Store) -> list[RunFolder]:
    """Also those that someone has put away in a folder of the store."""
    folders = [path for path in store.root.iterdir() if path.name not in ("stages", "files", "code", BIN)]
    manifests = [path for folder in folders for path in folder.rglob("run.json")]
    return [RunFolder(path.parent) for path in manifests if path.parent.parent.name != "launches"]


def _records(run: RunFolder) -> list[Path]:
    """The scripts name the copy of the code."""
    read_json(run.manifest_path)  # a damaged one is refused, since it no longer names all that it needs
    return [run.manifest_path, *run.path.glob("launches/*/run.json"), *run.path.glob("launches/*/arrays/*.sh")]


def _digests(stages: Iterable[Path]) -> Iterator[str]:
    for path in (path for stage in stages for path in stage.rglob("*.parquet")):
        table = pl.scan_parquet(path, glob=False)
        schema = table.collect_schema()
        texts = [pl.col(name) for name, dtype in schema.items() if dtype == pl.String]
        texts += [
            pl.struct(name).struct.json_encode()
            for name, dtype in schema.items()
            if dtype.is_nested() and "String" in repr(dtype)
        ]
        if texts:
            found = pl.concat_str(texts, separator=" ", ignore_nulls=True).str.extract_all(r"\b[0-9a-f]{64}\b")
            yield from table.select(found.explode().drop_nulls().unique()).collect().to_series()


def _size(path: Path) -> int:
    if not path.is_dir():
        return path.stat().st_size
    return sum(os.lstat(f"{folder}/{name}").st_size for folder, _, names in os.walk(path) for name in names)

"""All that is stored under one stage's key."""

import errno
import hashlib
import json
import os
import shutil
import time
import uuid
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

lazy import polars as pl

from trustai.store.files import parquet, read_json, write_bytes, write_json, writing
from trustai.store.lease import Lease

CHECKPOINTS = "checkpoints"


@dataclass(frozen=True)
class Progress:
    done: int = 0
    failed: int = 0
    total: int = 0
    cause: str | None = None
    """Of the latest failed row."""


@dataclass(slots=True)
class Result:
    """The completion marker, written last."""

    tables: dict[str, str]
    """Each table's file, whose name holds the digest of its bytes."""
    inputs: dict[str, str]
    """The digest that each input stage had when it was read."""
    failed: int
    """Rows that failed here, which the next launch retries."""
    rows: int = 0
    launch: str = ""

    @property
    def digest(self) -> str:
        return hashlib.sha256(" ".join(sorted(self.tables.values())).encode()).hexdigest()


@dataclass(frozen=True)
class Failure:
    cause: str
    launch: str = ""


@dataclass(frozen=True)
class Offer:
    """The rows of a stage's n-th call of `map_rows` are open to other tasks, in so many chunks."""

    attempt: str
    batch: int
    chunks: int


class StageFolder:
    def __init__(self, location: str) -> None:
        self._location = location

    @cached_property
    def path(self) -> Path:
        return Path(self._location)

    def lease(self) -> Lease:
        return Lease(self.path / "leases")

    def result(self) -> Result | None:
        marker = read_json(f"{self._location}/done.json")  # `status` reads many, and a Path costs more than that
        return marker and Result(**marker)

    def finish(self, result: Result) -> None:
        for path in self.files(result.inputs).rglob("*"):  # libraries write these, and do not wait for the disk
            if path.is_file() and CHECKPOINTS not in path.relative_to(self.path).parts:
                with writing(path), path.open("rb") as file:
                    os.fsync(file.fileno())
        write_json(self.path / "done.json", asdict(result))
        (self.path / "offer.json").unlink(missing_ok=True)
        for folder in (self.path / "claims", self.files(result.inputs) / CHECKPOINTS):
            shutil.rmtree(folder, ignore_errors=True)

    def failure(self, run: str) -> Failure | None:
        """Why that run's latest attempt failed, if it did. Another run may have had another error budget."""
        note = read_json(f"{self._location}/failures/{run}.json")
        return note and Failure(**note)

    def set_failure(self, run: str, failure: Failure | None) -> None:
        if failure is None:
            (self.path / "failures" / f"{run}.json").unlink(missing_ok=True)
        else:
            write_json(self.path / "failures" / f"{run}.json", asdict(failure))

    def progress(self) -> Progress:
        return Progress(**read_json(f"{self._location}/progress.json") or {})

    def set_progress(self, progress: Progress) -> None:
        write_json(self.path / "progress.json", asdict(progress))

    def offer(self) -> Offer | None:
        note = read_json(self.path / "offer.json")
        return note and Offer(**note)

    def set_offer(self, offer: Offer) -> None:
        write_json(self.path / "offer.json", asdict(offer))

    def claim(self, batch: int, chunk: int) -> Lease:
        return Lease(self.path / "claims" / f"{batch}-{chunk}")

    def write_table(self, name: str, frame: pl.DataFrame) -> str:
        """Returns the file's name, for the marker. Until a marker names it, no reader sees it."""
        content = parquet(frame)
        file = f"{name}-{hashlib.sha256(content).hexdigest()[:24]}.parquet"
        write_bytes(self.path / file, content)
        return file

    def read_table(self, file: str, rows: int | None = None) -> pl.DataFrame:
        if not (path := self.path / file).is_dir():
            return pl.read_parquet(path, n_rows=rows, glob=False)
        return pl.scan_parquet(sorted(path.glob("*.parquet")), n_rows=rows, glob=False).collect()

    def files(self, inputs: dict[str, str]) -> Path:
        """The folder for what the stage makes from inputs with these digests, besides single tables."""
        return self.path / f"files-{hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:16]}"

    def write_part(self, table: Path, index: int, frame: pl.DataFrame) -> str:
        """Returns the name of the table's folder, for the marker."""
        with writing(table):  # no reader sees it before the marker, and `finish` waits for the disk
            table.mkdir(parents=True, exist_ok=True)
            with (table / f"{index:08}.parquet").open("wb") as file:
                frame.write_parquet(file, compression="uncompressed", statistics=False)  # floats hardly compress
        return str(table.relative_to(self.path))

    def parts(self, batch: int, attempt: str) -> Parts:
        """The rows of the stage's n-th call of `map_rows`."""
        return Parts(self.path / f"rows-{batch}", attempt)


class Parts:
    """Rows, committed a few at a time as they finish, by one process or by several."""

    def __init__(self, path: Path, attempt: str) -> None:
        self.path, self._ending = path, f"-{attempt}.parquet"
        self._known: set[Path] = set()

    def append(self, rows: pl.DataFrame) -> None:
        self._known.add(path := self.path / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}{self._ending}")
        write_bytes(path, parquet(rows))

    def read_new(self, schema: pl.Schema) -> pl.DataFrame:
        """The rows that this object has neither written nor read, less those that failed in other attempts."""
        frames = [pl.DataFrame(schema=schema)]
        while new := sorted(set(self.path.glob("*.parquet")) - self._known):
            for path in new:
                try:
                    rows = pl.read_parquet(path.read_bytes(), schema=schema)
                except OSError as error:
                    if error.errno in (errno.ENOENT, errno.ESTALE):
                        continue  # it was merged into a file that the next look finds
                    raise
                frames.append(rows if path.name.endswith(self._ending) else rows.filter(pl.col("error").is_null()))
            self._known.update(new)
        return pl.concat(frames)

    def replace(self, rows: pl.DataFrame) -> None:
        """Swap many small files for one, so that a long run does not use up a file system's inodes."""
        if len(old := [*self._known]) > 1:
            self.append(rows)
            for path in old:
                path.unlink(missing_ok=True)

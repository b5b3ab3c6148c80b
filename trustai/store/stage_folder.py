"""All that is stored under one stage's key."""

import hashlib
import json
import time
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from trustai.store.files import parquet, read_json, write_bytes, write_json
from trustai.store.lease import Lease

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Result:
    """The completion marker, written last."""

    tables: dict[str, str]
    """Each table's file, whose name holds the digest of its bytes."""
    inputs: dict[str, str]
    """The digest that each input stage had when it was read."""
    failed: int
    """Rows that failed here, which the next launch retries."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.tables, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Progress:
    done: int = 0
    failed: int = 0
    total: int = 0
    cause: str | None = None
    """Of the latest failed row."""


class StageFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def lease(self) -> Lease:
        return Lease(self.path / "leases")

    def result(self) -> Result | None:
        marker = read_json(self.path / "done.json")
        return marker and Result(**marker)

    def finish(self, result: Result) -> None:
        write_json(self.path / "done.json", asdict(result))

    def failure(self, run: str) -> str | None:
        """Why that run's latest attempt failed, if it did. Another run may have had another error budget."""
        return (read_json(self.path / "failures" / f"{run}.json") or {}).get("cause")

    def set_failure(self, run: str, cause: str | None) -> None:
        if cause is None:
            (self.path / "failures" / f"{run}.json").unlink(missing_ok=True)
        else:
            write_json(self.path / "failures" / f"{run}.json", {"cause": cause})

    def progress(self) -> Progress:
        return Progress(**read_json(self.path / "progress.json") or {})

    def set_progress(self, progress: Progress) -> None:
        write_json(self.path / "progress.json", asdict(progress))

    def write_table(self, name: str, frame: "pl.DataFrame") -> str:
        """Returns the file's name, for the marker. Until a marker names it, no reader sees it."""
        content = parquet(frame)
        file = f"{name}-{hashlib.sha256(content).hexdigest()[:24]}.parquet"
        write_bytes(self.path / file, content)
        return file

    def read_table(self, file: str, rows: int | None = None) -> "pl.DataFrame":
        import polars as pl

        return pl.read_parquet(self.path / file, n_rows=rows, glob=False)

    def parts(self, batch: int) -> "Parts":
        """The rows of the stage's n-th call of `map_rows`."""
        return Parts(self.path / f"rows-{batch}")


class Parts:
    """Rows, committed a few at a time as they finish."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def append(self, rows: "pl.DataFrame") -> None:
        write_bytes(self.path / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.parquet", parquet(rows))

    def read(self, schema: "pl.Schema") -> "pl.DataFrame":
        import polars as pl

        files = self._files()
        return pl.scan_parquet(files, schema=schema, glob=False).collect() if files else pl.DataFrame(schema=schema)

    def replace(self, rows: "pl.DataFrame") -> None:
        """Swap many small files for one, so that a long run does not use up a file system's inodes."""
        if len(old := self._files()) > 1:
            self.append(rows)
            for path in old:
                path.unlink(missing_ok=True)

    def _files(self) -> list[Path]:
        return sorted(self.path.glob("*.parquet"))

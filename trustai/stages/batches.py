"""`Context.map_batches`: ranks, resume and progress, for a stage that runs a torch module itself."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from trustai.models.group import Group
from trustai.store.files import parquet, write_bytes


def map_batches(
    rows: pl.DataFrame,
    compute: Callable[[pl.DataFrame], pl.DataFrame],
    size: int,
    folder: Path,
    group: Group,
    progress: Callable[[int, int], None],
) -> pl.DataFrame:
    """The batches do not depend on the number of ranks, so neither do the results."""
    own: dict[int, pl.DataFrame] = {}
    for start in range(0, len(rows) or 1, size)[group.rank :: group.size]:
        progress(start, len(rows))
        if (path := folder / f"{start}-of-{size}.parquet").exists():
            own[start] = pl.read_parquet(path, glob=False)
        else:
            own[start] = compute(rows[start : start + size])
            write_bytes(path, parquet(own[start]))
    batches = {start: frame for frames in group.gather(own) for start, frame in frames.items()}
    progress(len(rows), len(rows))
    return pl.concat([batches[start] for start in sorted(batches)])

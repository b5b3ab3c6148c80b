"""A regression's rows in the store, as blocks of a design matrix that are mapped one at a time.

Columns are centred and scaled. That keeps the normal equations accurate and the iterative solvers quick, and changes
no result: `to_raw` gives everything back in the user's units.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController

from trustai.models.group import Group
from trustai.store.files import read_json, write_json, writing

CHUNK_CELLS = 1 << 18
"""What is worked on at once stays in the processor's cache."""


@dataclass(frozen=True)
class Rows:
    x: np.ndarray
    """[rows, p]"""
    y: np.ndarray
    weight: np.ndarray
    cluster: np.ndarray
    row: np.ndarray
    """Each one's number in the user's file, from 0."""

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, chosen: Any) -> Rows:
        return Rows(self.x[chosen], self.y[chosen], self.weight[chosen], self.cluster[chosen], self.row[chosen])

    def chunks(self) -> Iterator[Rows]:
        size = max(2048, CHUNK_CELLS // self.x.shape[1])
        return (self[start : start + size] for start in range(0, len(self), size))

    @classmethod
    def joined(cls, parts: Iterable[Rows]) -> Rows:
        parts = [*parts]
        return cls(*(np.concatenate([getattr(part, own.name) for part in parts]) for own in fields(cls)))


@dataclass(frozen=True)
class Layout:
    names: list[str]
    """Of the design's columns: `intercept`, each number, and `column=level` for each level but the first."""
    intercept: bool
    features: list[str] = field(default_factory=list)
    levels: dict[str, list[str]] = field(default_factory=dict)
    shift: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)
    blocks: int = 0
    missing: int = 0
    """Rows that were dropped for a missing value."""

    @cached_property
    def to_raw(self) -> np.ndarray:
        """[p, p]: the coefficients in the user's units are `to_raw @ theta`."""
        matrix = np.diag(1 / np.array(self.scale))
        matrix[0] -= np.array(self.shift) / np.array(self.scale)
        return matrix

    def standardised(self, x: np.ndarray) -> np.ndarray:
        return np.asarray((x - self.shift) / self.scale)


@dataclass(frozen=True)
class Design:
    layout: Layout
    source: Path | Rows
    group: Group = field(default_factory=Group)
    dropped: np.ndarray | None = None
    """The numbers of the rows that are left out."""

    @classmethod
    def open(cls, folder: Path, group: Group) -> Self:
        layout = Layout(**read_json(folder / "layout.json"))
        return cls(layout, _load(folder, 0) if layout.blocks == 1 else folder, group)

    @property
    def size(self) -> int:
        return len(self.layout.names)

    @property
    def blocks(self) -> int:
        return 1 if isinstance(self.source, Rows) else self.layout.blocks

    def block(self, index: int) -> Rows:
        """With all ranks' rows."""
        rows = self.source if isinstance(self.source, Rows) else _load(self.source, index)
        return rows if self.dropped is None else rows[~np.isin(rows.row, self.dropped)]

    def parts(self) -> Iterator[tuple[int, Rows]]:
        """This rank's part of each block, with a number that gives its place among all ranks' parts."""
        for index in range(self.blocks):
            if len(own := (rows := self.block(index))[self.group.part(len(rows))]):
                yield index * self.group.size + self.group.rank, own

    def chunks(self) -> Iterator[Rows]:
        return (chunk for _, part in self.parts() for chunk in part.chunks())

    def map[T](self, function: Callable[[Rows], T]) -> Iterator[tuple[int, Rows, list[T]]]:
        """Each of `parts` with the function's value on each of its chunks, which are shared among the cores."""
        if self.totals[0] * self.size <= 4 * CHUNK_CELLS:
            yield from ((index, rows, [*map(function, rows.chunks())]) for index, rows in self.parts())
            return
        # Matrices this narrow keep one of BLAS's threads busy, and the work between products has only one anyway.
        blas = ThreadpoolController().select(user_api="blas")
        with (
            ThreadPoolExecutor(max((own["num_threads"] for own in blas.info()), default=1)) as pool,
            blas.limit(limits=1),
        ):
            # The next part is under way while the caller has this one.
            started = ((index, rows, pool.map(function, rows.chunks())) for index, rows in self.parts())
            for own, _ in pairwise(chain(started, [None])):
                if own:
                    yield own[0], own[1], [*own[2]]

    def sum(self, function: Callable[[Rows], np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
        """Over all ranks' rows."""
        total = np.zeros(shape)
        for _, _, values in self.map(function):
            total += sum(values)
        return np.asarray(self.group.sum(total))

    @cached_property
    def totals(self) -> tuple[int, float, int]:
        """Rows, their weight, and the greatest number of a cluster, plus one."""
        own = [(len(rows), rows.weight.sum(), rows.cluster.max() + 1) for _, rows in self.parts()]
        counts, weights, clusters = zip(*(entry for rank in self.group.gather(own) for entry in rank), strict=True)
        return sum(counts), float(sum(weights)), int(max(clusters))

    def without(self, rows: np.ndarray) -> Design:
        return replace(self, dropped=rows)

    def holding(self, rows: Rows) -> Design:
        """Other rows in the same columns, for this rank alone."""
        return Design(self.layout, rows)

    def at(self, positions: np.ndarray) -> Rows:
        """The rows at these positions among all, sorted."""
        parts, start, positions = [], 0, np.sort(positions)
        for rows in map(self.block, range(self.blocks)):
            parts.append(rows[positions[slice(*np.searchsorted(positions, [start, start + len(rows)]))] - start])
            start += len(rows)
        return Rows.joined(parts)

    def numbered(self, numbers: np.ndarray) -> Rows:
        """The rows with these numbers, each once, sorted."""
        return Rows.joined(rows[np.isin(rows.row, numbers)] for rows in map(self.block, range(self.blocks)))


def write_design(folder: Path, layout: Layout, blocks: Iterable[Rows]) -> Layout:
    """Store rows that are in the user's units. Returns the layout with its shifts and scales."""
    count, index, sums = 0, -1, np.zeros((2, len(layout.names)))
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for index, rows in enumerate(rows for rows in blocks if len(rows)):
            if index == 0:  # the first block's guess, which will do unless the file is sorted
                shift, scale = _standardiser(rows.x.mean(0), rows.x.std(0), layout)
            x = np.subtract(rows.x, shift, order="C")
            x /= scale
            count, sums = count + len(x), sums + np.array([x.sum(0), np.einsum("ij,ij->j", x, x)])
            np.save(folder / f"{index}.x.npy", x)
            np.save(folder / f"{index}.rest.npy", np.stack([rows.y, rows.weight, rows.cluster, rows.row]).astype(float))
        if not count:
            return layout
        means, squares = sums / count
        centre, spread = _standardiser(means, np.sqrt(np.maximum(squares - means**2, 0)), layout)
        if abs(centre).max() > 0.2 or abs(np.log(spread)).max() > 0.2:
            for block in range(index + 1):
                x = np.load(folder / f"{block}.x.npy", mmap_mode="r+")
                x -= centre
                x /= spread
            shift, scale = shift + centre * scale, scale * spread
    return replace(layout, shift=shift.tolist(), scale=scale.tolist(), blocks=index + 1)


def _standardiser(means: np.ndarray, deviations: np.ndarray, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Only an intercept can make up for a shift. A constant column, whose deviation is rounding, is not blown up."""
    shift = means * layout.intercept * (np.arange(len(means)) > 0)
    scale = np.hypot(deviations, means - shift)
    return shift, np.where(scale > 1e-11 * abs(means), scale, np.maximum(abs(means), 1.0))


def write_layout(folder: Path, layout: Layout) -> None:
    write_json(folder / "layout.json", asdict(layout))


def write_ids(folder: Path, blocks: Iterable[pl.DataFrame]) -> None:
    with writing(folder):
        for index, block in enumerate(blocks):
            with (folder / f"{index}.ids.parquet").open("wb") as file:
                block.write_parquet(file)


def with_ids(folder: Path, frame: pl.DataFrame) -> pl.DataFrame:
    """With the user's own name for each `row`, if their table has one."""
    if not (files := [*folder.glob("*.ids.parquet")]) or frame.is_empty():
        return frame
    near = pl.scan_parquet(files, glob=False).filter(pl.col("row").is_between(frame["row"].min(), frame["row"].max()))
    ids = near.filter(pl.col("row").is_in(frame["row"].implode())).collect()
    named = frame.join(ids, on="row", how="left", maintain_order="left")["id"]
    return frame.clone().insert_column(frame.columns.index("row") + 1, named)


def _load(folder: Path, index: int) -> Rows:
    x, (y, weight, cluster, row) = (
        np.load(folder / f"{index}.x.npy", mmap_mode="r"),
        np.load(folder / f"{index}.rest.npy"),
    )
    return Rows(np.asarray(x), y, weight, cluster.astype(np.int64), row.astype(np.int64))

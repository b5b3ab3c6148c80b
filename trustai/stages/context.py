"""What a running stage may do."""

import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from trustai.models.group import Group
from trustai.models.language_model import LanguageModel
from trustai.models.placement import Placement
from trustai.spec import Model
from trustai.stages.batches import map_batches
from trustai.stages.checkpoint import Checkpoint
from trustai.stages.inputs import Inputs
from trustai.stages.rows import RowMapper
from trustai.stages.sharing import Helped, Share
from trustai.stages.stage import Stage
from trustai.stages.tuned import MODEL, Tuned
from trustai.store.stage_folder import CHECKPOINTS, Progress, StageFolder
lazy from trustai.models.network import Kind, Network
lazy from trustai.training.modules import device_of

MIN_CONCURRENCY = 64


class Worker(Protocol):
    """What the stages that run together share."""

    def model(self, spec: Model) -> LanguageModel: ...

    def wait(self, work: Coroutine[Any, Any, pl.DataFrame]) -> pl.DataFrame: ...


@dataclass(frozen=True)
class RowWork:
    """What a stage needs to go row by row. A parallel stage has none of it."""

    worker: Worker
    share: Share
    error_budget: float


@dataclass
class Context:
    _stage: Stage
    _folder: StageFolder
    _inputs: Inputs
    _digests: dict[str, str]
    _row_work: RowWork | None = None
    _show: Callable[[Progress], None] = lambda _: None
    _stopping: threading.Event = field(default_factory=threading.Event)
    group: Group = field(default_factory=Group)
    """The ranks of a parallel stage, which all run it."""
    placement: Placement = field(default_factory=Placement)
    """Where a parallel stage is to put its model."""

    def __post_init__(self) -> None:
        self.store = self._inputs.store
        self.dir = self._folder.files(self._digests)
        """For files that are not tables. It is kept over restarts, and is not made until it is needed."""
        self.tables: dict[str, str] = {}
        self.rows = self.failed = self._batches = 0
        self._concurrency = MIN_CONCURRENCY

    def model(self, spec: Model | Tuned) -> LanguageModel:
        """One of the stage's models. It loads at the first request, once for all the stages that use it."""
        assert self._row_work, "a parallel stage loads its own model"
        model = self._row_work.worker.model(self.located(spec))
        self._concurrency = max(self._concurrency, model.backend.capacity)
        return model

    def network(self, spec: Model | Tuned, kind: Kind) -> Network:
        """For a parallel stage: this rank's own copy of a model, ready for inference."""
        return Network.load(self.located(spec), kind).for_inference(device_of(self.placement))

    def located(self, spec: Model | Tuned) -> Model:
        return spec.at(self.dir_of(spec.by) / MODEL) if isinstance(spec, Tuned) else spec

    def read(self, stage: Stage, table: str) -> pl.DataFrame:
        """A table of a stage that this one holds in a field, directly or through another."""
        return self._inputs.read(stage, table)

    def dir_of(self, stage: Stage) -> Path:
        """Such a stage's `dir`."""
        return self._inputs.dir(stage)

    def write(self, table: str, frame: pl.DataFrame) -> None:
        """Store a result table; of a parallel stage, rank 0's. Readers see it once the stage has finished."""
        if self.group.rank == 0:
            self.tables[table] = self._folder.write_table(table, frame)

    def write_part(self, table: str, index: int, frame: pl.DataFrame) -> None:
        """Store some rows of a table that is too large to hold. Any rank may; parts are ordered by `index`."""
        self.tables[table] = self._folder.write_part(self.dir / f"{table}-of-{self.group.size}", index, frame)

    def checkpoint(self, name: str) -> Checkpoint:
        return Checkpoint(self.dir / CHECKPOINTS / f"{name}.safetensors", self.group.rank == 0, self.stop_if_asked)

    def progress(self, done: int, total: int) -> None:
        """For a stage that does not go row by row."""
        self.stop_if_asked()
        if self.group.rank == 0:
            self._report(Progress(done, 0, total))

    def stop_if_asked(self) -> None:
        """Long work calls this now and then, so that Ctrl-C need not wait for its end."""
        if self._stopping.is_set():
            raise CancelledError

    def map_rows(self, rows: pl.DataFrame, compute: Callable[[Any], Awaitable[Any]]) -> pl.DataFrame:
        """Apply an async function to every row, concurrently, and never twice to the same row.

        `compute` is annotated with two dataclasses. Its argument is built from the columns with its fields' names;
        a `Path` field gets the stored file with that digest. Returns `rows` with the fields of the result, and
        `error`. A row that fails, or that already has an `error`, has nulls and its cause.
        """
        assert self._row_work, "a parallel stage divides its rows through `group`"
        seed, share, batch = getattr(self._stage, "seed", 0), self._row_work.share, self._batches
        parts, report = self._folder.parts(batch, share.attempt), (lambda _: None) if share.helping else self._report
        mapper = RowMapper(compute, parts, share, self.store, seed, self._row_work.error_budget, report)
        self._batches += 1
        share.begin(batch)
        mapped = self._row_work.worker.wait(mapper.run(rows, self._concurrency))
        if share.helping and share.helping.batch == batch:
            raise Helped
        self.rows, self.failed = mapper.progress.total, self.failed + mapper.progress.failed
        return mapped

    def map_batches(
        self, rows: pl.DataFrame, compute: Callable[[pl.DataFrame], pl.DataFrame], size: int
    ) -> pl.DataFrame:
        """For a parallel stage: `compute` of each batch, joined in order. Ranks share them, and a kill costs one."""
        self._batches += 1
        folder = self.dir / CHECKPOINTS / f"batches-{self._batches}"
        return map_batches(rows, compute, size, folder, self.group, self.progress)

    def _report(self, progress: Progress) -> None:
        self._folder.set_progress(progress)
        self._show(progress)

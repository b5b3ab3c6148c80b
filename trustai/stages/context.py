"""What a running stage may do."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Protocol

import polars as pl

from trustai.models.language_model import LanguageModel
from trustai.spec import Model
from trustai.stages.rows import RowMapper
from trustai.stages.sharing import Helped, Share
from trustai.stages.stage import Stage
from trustai.store.stage_folder import Progress, StageFolder
from trustai.store.store import Store

MIN_CONCURRENCY = 64


class Worker(Protocol):
    """What the stages that run together share."""

    store: Store

    def model(self, spec: Model) -> LanguageModel: ...

    def read(self, stage: Stage, table: str) -> pl.DataFrame: ...

    def wait(self, work: Coroutine[Any, Any, pl.DataFrame]) -> pl.DataFrame: ...


class Context:
    def __init__(
        self,
        stage: Stage,
        folder: StageFolder,
        worker: Worker,
        share: Share,
        error_budget: float,
        show: Callable[[Progress], None],
    ) -> None:
        self.store = worker.store
        self.tables: dict[str, str] = {}
        self.rows = self.failed = 0
        self._stage, self._folder, self._worker, self._share = stage, folder, worker, share
        self._error_budget, self._show = error_budget, show
        self._concurrency = MIN_CONCURRENCY
        self._batches = 0

    def model(self, spec: Model) -> LanguageModel:
        """One of the stage's models. It loads at the first request, once for all the stages that use it."""
        model = self._worker.model(spec)
        self._concurrency = max(self._concurrency, model.backend.capacity)
        return model

    def read(self, stage: Stage, table: str) -> pl.DataFrame:
        """A table of a stage that this one holds in a field, directly or through another."""
        return self._worker.read(stage, table)

    def write(self, table: str, frame: pl.DataFrame) -> None:
        """Store a result table. Readers see it once the stage has finished."""
        self.tables[table] = self._folder.write_table(table, frame)

    def map_rows(self, rows: pl.DataFrame, compute: Callable[[Any], Awaitable[Any]]) -> pl.DataFrame:
        """Apply an async function to every row, concurrently, and never twice to the same row.

        `compute` is annotated with two dataclasses. Its argument is built from the columns with its fields' names;
        a `Path` field gets the stored file with that digest. Returns `rows` with the fields of the result, and
        `error`. A row that fails, or that already has an `error`, has nulls and its cause.
        """
        seed, share, batch = getattr(self._stage, "seed", 0), self._share, self._batches
        parts = self._folder.parts(batch, share.attempt)
        mapper = RowMapper(compute, parts, share, self.store, seed, self._error_budget, self._report)
        self._batches += 1
        share.begin(batch)
        mapped = self._worker.wait(mapper.run(rows, self._concurrency))
        if share.helping and share.helping.batch == batch:
            raise Helped
        self.rows, self.failed = mapper.progress.total, self.failed + mapper.progress.failed
        return mapped

    def _report(self, progress: Progress) -> None:
        if not self._share.helping:
            self._folder.set_progress(progress)
            self._show(progress)

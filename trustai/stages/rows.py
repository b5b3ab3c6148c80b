"""`Context.map_rows`: concurrency, seeds, resume, progress and the error budget."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_type_hints

import polars as pl

from trustai.errors import RowError, WorkError, describe
from trustai.models.language_model import ROW_SEED
from trustai.stages import row_types
from trustai.store.stage_folder import Parts, Progress
from trustai.store.store import Store

log = logging.getLogger(__name__)

FINGERPRINT = "<fingerprint>"
"""Of what a row was computed from, so that a stored row is reused only while its input is unchanged."""


class RowMapper:
    def __init__(
        self,
        compute: Callable[[Any], Awaitable[Any]],
        parts: Parts,
        store: Store,
        seed: int,
        error_budget: float,
        report: Callable[[Progress], None],
    ) -> None:
        hints = get_type_hints(compute)
        self._results = row_types.schema(hints.pop("return"))
        (self._argument,) = hints.values()
        self._fields = get_type_hints(self._argument)
        self._schema = pl.Schema({FINGERPRINT: pl.String(), **self._results, "error": pl.String()})
        self._compute, self._parts, self._store, self._report = compute, parts, store, report
        self._seed, self._error_budget = seed, error_budget
        self._uncommitted: list[dict[str, Any]] = []
        self._frames: list[pl.DataFrame] = []
        self._finished = asyncio.Event()
        self.progress = Progress()

    async def run(self, rows: pl.DataFrame, concurrency: int) -> pl.DataFrame:
        inputs = list(dict.fromkeys(["id", *self._fields]))
        fingerprints = [
            hashlib.blake2b(repr(row).encode(), digest_size=16).hexdigest() for row in rows[inputs].iter_rows()
        ]
        rows = rows.with_columns(pl.Series(FINGERPRINT, fingerprints, pl.String))
        if "error" not in rows.columns:
            rows = rows.with_columns(error=pl.lit(None, pl.String))
        wanted = rows.filter(pl.col("error").is_null()).unique(FINGERPRINT, maintain_order=True)
        stored = self._parts.read(self._schema).filter(pl.col("error").is_null()).unique(FINGERPRINT)
        self._frames = [stored := stored.join(wanted, on=FINGERPRINT, how="semi")]
        todo = wanted.join(stored, on=FINGERPRINT, how="anti", maintain_order="left").select(FINGERPRINT, *inputs)
        self.progress = Progress(done=len(stored), total=len(wanted))
        self._report(self.progress)
        await self._compute_all(todo.iter_rows(named=True), min(concurrency, len(todo)))
        self._parts.replace(results := pl.concat(self._frames))
        joined = rows.drop(self._results, strict=False).join(results, on=FINGERPRINT, how="left", maintain_order="left")
        error = pl.coalesce("error", "error_right")
        return joined.select(pl.exclude(FINGERPRINT, "error", "error_right"), error=error)

    async def _compute_all(self, todo: Iterator[dict[str, Any]], concurrency: int) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                committer = group.create_task(self._keep_committing())
                await asyncio.gather(*(group.create_task(self._work(todo)) for _ in range(concurrency)))
                committer.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            self._commit()

    async def _work(self, todo: Iterator[dict[str, Any]]) -> None:
        for row in todo:
            ROW_SEED.set(f"{self._seed}/{row['id']}")
            values = {
                name: self._store.file(row[name]) if kind is Path else row[name] for name, kind in self._fields.items()
            }
            try:
                result = asdict(await self._compute(self._argument(**values)))
                self.progress = replace(self.progress, done=self.progress.done + 1)
            except WorkError:
                raise
            except Exception as error:
                result = {"error": describe(error)}
                cause = f"row {row['id']}: {result['error']}"
                log.info("Failed %s", cause, exc_info=not isinstance(error, RowError))
                self.progress = replace(self.progress, failed=self.progress.failed + 1, cause=cause)
            self._uncommitted.append({FINGERPRINT: row[FINGERPRINT], **result})
            self._finished.set()
            self._check_budget()
            await asyncio.sleep(0)  # a function that never waits must not keep commits and cancellation out

    def _check_budget(self) -> None:
        failed, total = self.progress.failed, self.progress.total
        allowed = max(1, int(self._error_budget * total + 1e-9)) if self._error_budget else 0
        if failed > allowed or failed == total:
            limit = "" if failed == total else f", and error_budget allows {allowed}"
            raise WorkError(f"{failed} of {total} rows failed{limit}. The last was {self.progress.cause}")

    async def _keep_committing(self) -> None:
        began = time.monotonic()
        while await self._finished.wait():
            self._finished.clear()
            self._commit()
            # Pausing keeps files few, and risks about a hundredth of the work to a SIGKILL.
            await asyncio.sleep(min(30, max(0.1, (time.monotonic() - began) / 100)))

    def _commit(self) -> None:
        if self._uncommitted:
            frame = pl.DataFrame(self._uncommitted, schema=self._schema)
            self._parts.append(frame)
            self._frames.append(frame)
            self._uncommitted.clear()
            self._report(self.progress)

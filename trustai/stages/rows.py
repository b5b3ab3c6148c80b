"""`Context.map_rows`: concurrency, seeds, resume, progress and the error budget."""

import asyncio
import hashlib
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, get_type_hints

import polars as pl

from trustai.errors import RowError, WorkError, describe
from trustai.models.language_model import ROW_SEED
from trustai.stages import row_types
from trustai.stages.sharing import Share
from trustai.store.stage_folder import Parts, Progress
from trustai.store.store import Store

log = logging.getLogger(__name__)

WAIT = 0.5
"""Seconds between looks at the chunks that other tasks have."""

FINGERPRINT = "<fingerprint>"
"""Of what a row was computed from, so that a stored row is reused only while its input is unchanged."""


class RowMapper:
    def __init__(
        self,
        compute: Callable[[Any], Awaitable[Any]],
        parts: Parts,
        share: Share,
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
        self._share, self._seed, self._error_budget = share, seed, error_budget
        self._missing: set[str] = set()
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
        wanted = row_types.parsed(wanted, self._fields)
        self._missing, self.progress = set(wanted[FINGERPRINT]), Progress(total=len(wanted))
        self._take_stored()
        self._report(self.progress)
        while self._missing:
            todo = self._claimed(wanted.select(FINGERPRINT, *inputs))
            await self._compute_all(todo, min(concurrency, self._share.fair(len(wanted)), len(self._missing)))
            if self._share.helping:
                break
            if self._missing:
                await asyncio.sleep(WAIT)
                self._take_stored()
        results = pl.concat(self._frames)
        if not self._share.helping:
            self._parts.replace(results)
        joined = rows.drop(self._results, strict=False).join(results, on=FINGERPRINT, how="left", maintain_order="left")
        error = pl.coalesce("error", "error_right")
        return joined.select(pl.exclude(FINGERPRINT, "error", "error_right"), error=error)

    def _claimed(self, wanted: pl.DataFrame) -> Iterator[dict[str, Any]]:
        """The missing rows of each chunk that no other task has. A chunk is claimed only when it is needed."""
        bounds = [chunk * len(wanted) // self._share.chunks for chunk in range(self._share.chunks + 1)]
        for chunk in self._share.order():
            rows = wanted[bounds[chunk] : bounds[chunk + 1]]
            if not self._missing.isdisjoint(rows[FINGERPRINT]) and self._share.claim(chunk):
                self._take_stored()
                for row in rows.iter_rows(named=True):
                    if row[FINGERPRINT] in self._missing:
                        self._missing.remove(row[FINGERPRINT])
                        yield row

    def _take_stored(self) -> None:
        """Take the missing rows that an earlier attempt, or another task, has stored."""
        stored = self._parts.read_new(self._schema).sort(pl.col("error").is_not_null(), maintain_order=True)
        stored = stored.unique(FINGERPRINT, keep="first", maintain_order=True)
        stored = stored.filter(pl.Series([row in self._missing for row in stored[FINGERPRINT]], dtype=pl.Boolean))
        if len(stored) or not self._frames:
            self._frames.append(stored)
        if len(stored):
            self._missing.difference_update(stored[FINGERPRINT])
            causes, before = stored["error"].drop_nulls(), self.progress
            done, failed = before.done + len(stored) - len(causes), before.failed + len(causes)
            cause = f"a row of another task: {causes[-1]}" if len(causes) else before.cause
            self.progress = Progress(done, failed, before.total, cause)
            self._report(self.progress)
            self._check_budget()

    async def _compute_all(self, todo: Iterator[dict[str, Any]], concurrency: int) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                committer = group.create_task(self._keep_committing())
                await asyncio.gather(*(group.create_task(self._work(todo)) for _ in range(concurrency)))
                committer.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            try:
                self._commit()
            finally:
                self._share.release()

    async def _work(self, todo: Iterator[dict[str, Any]]) -> None:
        for row in todo:
            ROW_SEED.set(f"{self._seed}/{row['id']}")
            values = {
                name: self._store.file(row[name]) if kind is Path else row[name] for name, kind in self._fields.items()
            }
            try:
                result = row_types.plain(await self._compute(self._argument(**values)))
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
            if self._share.chunks > 1 and not self._share.helping:
                self._take_stored()  # for `status`, and for the error budget
            # Pausing keeps files few, and risks about a hundredth of the work to a SIGKILL.
            await asyncio.sleep(min(30, max(0.1, (time.monotonic() - began) / 100)))

    def _commit(self) -> None:
        if self._uncommitted:
            frame = pl.DataFrame(self._uncommitted, schema=self._schema)
            self._parts.append(frame)
            self._frames.append(frame)
            self._uncommitted.clear()
            self._report(self.progress)

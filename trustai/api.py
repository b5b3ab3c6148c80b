"""The operations of the command line, for Python. Each imports only what it needs."""

import logging
import time
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trustai.errors import WorkError

if TYPE_CHECKING:
    import polars as pl

    from trustai.planning.planner import Plan
    from trustai.recipe.points import Recipe
    from trustai.reporting.results import Results
    from trustai.run.status import Status
    from trustai.store.store import Store

log = logging.getLogger(__name__)

Overrides = Iterable[str] | Mapping[str, Any]
"""`["solver.steps=CR"]`, or `{"solver.steps": "CR"}`."""
Root = str | Path | None
"""The store's folder. Default: $TRUSTAI_ROOT, or ./runs."""

CANCEL_WAIT = 30.0


class Run:
    """A run in the store, by its id or by its name for the latest of that name. Default: the latest of all."""

    def __init__(self, run: "str | Run | None" = None, *, root: Root = None) -> None:
        self.store: Store = run.store if isinstance(run, Run) else _store(root)
        self.folder = self.store.find_run(run.id if isinstance(run, Run) else run)
        self.id: str = self.folder.id

    def __repr__(self) -> str:
        return f"Run({self.id!r})"

    def table(self, name: str) -> "pl.DataFrame":
        """A result table for all points, with the swept keys as columns."""
        return self.results.table(name)

    @property
    def metrics(self) -> "pl.DataFrame":
        """`metric, group, estimate, low, high, n, missing` for each point."""
        return self.table("metrics")

    @property
    def summary(self) -> "pl.DataFrame":
        """The metrics with seeds pooled."""
        return self.table("summary")

    @property
    def comparisons(self) -> "pl.DataFrame":
        """Paired differences between settings, with tests."""
        return self.table("comparisons")

    @cached_property
    def results(self) -> "Results":
        """What was finished when it was first asked for."""
        from trustai.reporting.results import Results

        return Results([self.folder], self.store)


class RunFailedError(WorkError):
    """Some stages failed. The points that did not need them are finished, in `run`."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


def validate(recipe: str | Path, overrides: Overrides = ()) -> "Recipe":
    """Check every point, and the tables, files and models that they name. Raises InputError at the first mistake."""
    from trustai.recipe.checks import check_inputs
    from trustai.recipe.points import Recipe

    check_inputs(loaded := Recipe(recipe, overrides))
    return loaded


def plan(recipe: str | Path, overrides: Overrides = (), *, root: Root = None) -> "Plan":
    """The points, stages and jobs that a launch would run. Runs nothing and writes nothing."""
    from trustai.models.hardware import gpus
    from trustai.planning.graph import build_manifest
    from trustai.planning.planner import Plan

    return Plan.of(build_manifest(validate(recipe, overrides), present := gpus()), _store(root), present)


def launch(recipe: str | Path, overrides: Overrides = (), *, root: Root = None, progress: bool = True) -> Run:
    """Compute what the store lacks, then write the report and update W&B. Raises RunFailedError if a stage fails."""
    return _carry_out(plan(recipe, overrides, root=root), progress)


def resume(run: str | Run | None = None, *, root: Root = None, progress: bool = True) -> Run:
    """Finish a run as it was planned, whatever has become of its recipe. Failed rows are retried."""
    from trustai.models.hardware import gpus
    from trustai.planning.planner import Plan

    found = Run(run, root=root)
    return _carry_out(Plan.of(found.folder.manifest, found.store, gpus()), progress)


def status(run: str | Run | None = None, *, root: Root = None) -> "Status":
    from trustai.run.status import Status

    found = Run(run, root=root)
    return Status.of(found.folder, found.store)


def logs(run: str | Run | None = None, *, root: Root = None) -> str:
    """The logs of all of a run's launches, oldest first."""
    paths = [launch.log for launch in Run(run, root=root).folder.launches()]
    return "".join(path.read_text(encoding="utf-8", errors="replace") for path in paths if path.exists())


def cancel(run: str | Run | None = None, *, root: Root = None) -> bool:
    """Stop a run's launches, on whichever machine, and wait for them. Returns whether any was running."""
    live = [launch for launch in Run(run, root=root).folder.launches() if launch.lease.held()]
    for launch in live:
        launch.cancel()
    deadline = time.monotonic() + CANCEL_WAIT
    while any(launch.lease.held() for launch in live):
        if time.monotonic() > deadline:
            raise WorkError(f"The run was asked to stop, and has not within {CANCEL_WAIT:.0f} s. See `trustai status`.")
        time.sleep(0.1)
    return bool(live)


def report(*runs: str | Run, output: str | Path | None = None, root: Root = None) -> Path:
    """Write one self-contained HTML file, which compares the runs if there are several. Returns its path."""
    from trustai.reporting.page import render
    from trustai.reporting.results import Results
    from trustai.store.files import write_bytes

    found = [*{run.id: run for run in [Run(run, root=root) for run in runs or [None]]}.values()]
    first = found[0]
    page = render(
        Results([run.folder for run in found], first.store), [p for run in found for p in status(run).problems()]
    )
    compared = first.store.root / "reports" / f"{'+'.join(run.id[-8:] for run in found)[:200]}.html"
    path = Path(output or (first.folder.report if len(found) == 1 else compared))
    write_bytes(path, page.encode())
    return path


def export(
    table: str, run: str | Run | None = None, *, output: str | Path | None = None, root: Root = None
) -> "pl.DataFrame":
    """A result table for all points, also written to `output` (.csv, .jsonl or .parquet) if that is given."""
    from trustai.reporting.export import write_table

    frame = Run(run, root=root).table(table)
    if output is not None:
        write_table(frame, Path(output))
    return frame


def sync(run: str | Run | None = None, *, online: bool = False, root: Root = None) -> str | None:
    """Write a run to W&B in its recipe's mode, or `online`. Returns the sweep's address or the offline folder."""
    from trustai.reporting import tracking

    return tracking.sync(Run(run, root=root).results, online, again=True)


def init(method: str, folder: str | Path = ".") -> Path:
    """Write a runnable starter, with its data and its schema. Returns the recipe's path. Overwrites nothing."""
    from trustai.recipe.starter import write_starter

    return write_starter(method, Path(folder))


def schema(method: str) -> dict[str, Any]:
    """The JSON Schema of a method's recipes."""
    from trustai.recipe.schema import json_schema

    return json_schema(method)


def _store(root: Root) -> "Store":
    from trustai.store.store import Store

    return Store(root)


def _carry_out(plan: "Plan", progress: bool) -> Run:
    from concurrent.futures import ThreadPoolExecutor

    from trustai.reporting import tracking
    from trustai.run.display import Display
    from trustai.run.local import execute, launching

    display = Display(progress)
    with launching(plan, display) as attempt:
        failures = execute(plan, attempt, display)
        run = Run(plan.manifest.id, root=plan.store.root)
        with ThreadPoolExecutor(1) as background:
            tracked = background.submit(tracking.sync, run.results)
            report(run)
        if error := tracked.exception():  # W&B is only a view, so its failure is never the experiment's
            log.warning("%s", error)
    if failures:
        causes = dict.fromkeys(f"{plan.manifest.stages[key].title}: {cause}" for key, cause in failures.items())
        raise RunFailedError(
            "\n".join([f"{run.id} failed. See `trustai status` and `trustai logs`.", *causes][:11]), run
        )
    return run

"""The operations of the command line, for Python. Each imports only what it needs."""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

lazy import polars as pl

from trustai.errors import InputError, WorkError
from trustai.models.collector import rare_collection
lazy from trustai.cluster.checks import check_cluster
lazy from trustai.cluster.follow import cancel_tasks, follow
lazy from trustai.cluster.records import Submission
lazy from trustai.cluster.states import task_states
lazy from trustai.cluster.submit import Submitter
lazy from trustai.planning.planner import Plan
lazy from trustai.recipe.checks import check_inputs, require_extra
lazy from trustai.recipe.points import Recipe
lazy from trustai.recipe.profile import read_profile
lazy from trustai.recipe.schema import json_schema
lazy from trustai.recipe.starter import write_starter
lazy from trustai.reporting import tracking
lazy from trustai.reporting.export import FORMATS, copy_folders, write_table
lazy from trustai.reporting.page import render
lazy from trustai.reporting.results import Results
lazy from trustai.run.checks import Check, check_machine
lazy from trustai.run.display import Display
lazy from trustai.run.finish import publish
lazy from trustai.run.local import execute, launching
lazy from trustai.run.preflight import check_surroundings
lazy from trustai.run.status import BROKEN, LIVE, Status
lazy from trustai.spec.profile import Profile
lazy from trustai.store import garbage
lazy from trustai.store.files import write_bytes
lazy from trustai.store.run_folder import RunFolder
lazy from trustai.store.store import Store
lazy from trustai.web.rating import Site as RatingSite
lazy from trustai.web.serving import serve
lazy from trustai.web.study.design import Study

Overrides = Iterable[str] | Mapping[str, Any]
"""`["solver.steps=CR"]`, or `{"solver.steps": "CR"}`."""
Root = str | Path | None
"""The store's folder. Default: $TRUSTAI_ROOT, or ./runs."""
Cluster = str | Path | None
"""The path of a cluster's profile. Default: this machine."""

CANCEL_WAIT = 60.0


class Run:
    """A run in the store, by its id or by its name for the latest of that name. Default: the latest of all."""

    def __init__(self, run: str | Run | None = None, *, root: Root = None) -> None:
        self.store: Store = run.store if isinstance(run, Run) else Store(root)
        self.folder = self.store.find_run(run.id if isinstance(run, Run) else None if run is None else str(run))
        self.id: str = self.folder.id
        self._results: Results | None = None
        self.queued = False
        """Whether `launch` returned it with its jobs still to run."""

    def __repr__(self) -> str:
        return f"Run({self.id!r})"

    def table(self, name: str) -> pl.DataFrame:
        """A result table for all points, with the swept keys as columns."""
        return self.results.table(name)

    @property
    def metrics(self) -> pl.DataFrame:
        """`metric, group, estimate, low, high, n, missing` for each point."""
        return self.table("metrics")

    @property
    def summary(self) -> pl.DataFrame:
        """The metrics with seeds pooled."""
        return self.table("summary")

    @property
    def comparisons(self) -> pl.DataFrame:
        """Paired differences between settings, with tests."""
        return self.table("comparisons")

    @property
    def results(self) -> Results:
        """What was finished when it was first asked for; or, for a run that was queued, what is finished now."""
        if self._results is None or self.queued:
            self._results = Results([self.folder], self.store)
        return self._results


class RunFailedError(WorkError):
    """Some stages failed. The points that did not need them are finished, in `run`."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


class RunInputError(RunFailedError, InputError):
    """They failed for wrong input that only computing could find, such as collinear columns."""


def validate(recipe: str | Path, overrides: Overrides = ()) -> Recipe:
    """Check every point, and the tables, files and models that they name. Raises InputError at the first mistake."""
    check_inputs(loaded := Recipe(recipe, overrides))
    return loaded


def plan(recipe: str | Path, overrides: Overrides = (), *, cluster: Cluster = None, root: Root = None) -> Plan:
    """The points, stages and jobs that a launch would run. Runs nothing and writes nothing."""
    profile = _profile(cluster)
    with rare_collection():
        return Plan.of(validate(recipe, overrides), Store(root), profile)


def scripts(planned: Plan) -> list[str]:
    """The sbatch scripts of a plan for a cluster."""
    if not planned.profile:
        raise InputError("Scripts are for a cluster. Name its profile with --cluster.")
    return Submitter(planned, planned.profile).scripts()


def launch(
    recipe: str | Path,
    overrides: Overrides = (),
    *,
    cluster: Cluster = None,
    wait: bool = False,
    root: Root = None,
    progress: bool = True,
) -> Run:
    """Compute what the store lacks, then write the report and update W&B. Raises RunFailedError if a stage fails.

    With a `cluster`, it returns once the jobs are submitted, unless it is to `wait`.
    """
    return _carry_out(plan(recipe, overrides, cluster=cluster, root=root), wait, progress)


def resume(
    run: str | Run | None = None,
    *,
    cluster: Cluster = None,
    wait: bool = False,
    root: Root = None,
    progress: bool = True,
) -> Run:
    """Finish a run as it was planned, whatever has become of its recipe. Failed rows are retried.

    It runs where it was last launched, unless a `cluster` is given.
    """
    found, profile = Run(run, root=root), _profile(cluster)
    if not profile and (last := Submission(found.folder.launches()[-1]).facts):
        profile = Profile.model_validate(last["profile"])
    return _carry_out(Plan.of(found.folder.manifest, found.store, profile), wait, progress)


def status(run: str | Run | None = None, *, root: Root = None) -> Status:
    found = Run(run, root=root)
    with rare_collection():
        return Status.of(found.folder, found.store, task_states(found.folder))


def logs(run: str | Run | None = None, *, root: Root = None) -> str:
    """The logs of all of a run's launches and tasks, oldest first."""
    paths = [path for launch in Run(run, root=root).folder.launches() for path in launch.logs()]
    return "".join(
        f"==> {path}\n" * (path.suffix == ".log") + path.read_text(encoding="utf-8", errors="replace") for path in paths
    )


def cancel(run: str | Run | None = None, *, root: Root = None) -> bool:
    """Stop a run's launches and jobs, on whichever machine, and wait for them. Returns whether any was running."""
    folder = Run(run, root=root).folder
    for launch in (live := [launch for launch in folder.launches() if launch.lease.held()]):
        launch.cancel()
    deadline, queued = time.monotonic() + CANCEL_WAIT, cancel_tasks(folder)
    while any(launch.lease.held() for launch in live) or (queued and cancel_tasks(folder)):
        if time.monotonic() > deadline:
            raise WorkError(f"The run was asked to stop, and has not within {CANCEL_WAIT:.0f} s. See `trustai status`.")
        time.sleep(1 if queued else 0.1)
    return bool(live) or queued


def report(*runs: str | Run, output: str | Path | None = None, root: Root = None) -> Path:
    """Write one self-contained HTML file, which compares the runs if there are several. Returns its path."""
    found = [*{run.id: run for run in [Run(run, root=root) for run in runs or [None]]}.values()]
    first = found[0]
    page = render(
        Results([run.folder for run in found], first.store), [p for run in found for p in status(run).problems()]
    )
    compared = first.store.comparison([run.folder for run in found])
    path = Path(output or (first.folder.report if len(found) == 1 else compared))
    write_bytes(path, page.encode())
    return path


def export(
    table: str, run: str | Run | None = None, *, output: str | Path | None = None, root: Root = None
) -> pl.DataFrame:
    """A result table for all points, also written to `output` (.csv, .jsonl or .parquet) if that is given.

    For a table with a column `folder`, such as `model` or `documents`, any other `output` is a folder for those files.
    """
    frame = (found := Run(run, root=root)).table(table)
    if output is not None and "folder" in frame.columns and Path(output).suffix.lower() not in FORMATS:
        copy_folders(found.results, table, Path(output))
    elif output is not None:
        write_table(frame, Path(output))
    return frame


def rate(
    run: str | Run | None = None,
    *,
    limit: int | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    root: Root = None,
) -> None:
    """Serve the raters' page until it is interrupted."""
    require_extra("trustai rate", *Study.extra)
    site = RatingSite(Run(run, root=root).results, limit)
    serve(site.app(), host, port, lambda address: f"Raters: {address}?key={site.key}")


def sync(run: str | Run | None = None, *, online: bool = False, root: Root = None) -> str | None:
    """Write a run to W&B in its recipe's mode, or `online`. Returns the sweep's address or the offline folder."""
    return tracking.sync(Run(run, root=root).results, online, again=True)


def gc(*runs: str | Run, delete: bool = False, root: Root = None) -> list[garbage.Garbage]:
    """What no run uses, once these runs are gone too. It is deleted only with `delete`."""
    if not all(runs):
        raise InputError("Name each run that is to go. gc never takes the latest by default.")
    dropped = [Run(run, root=root) for run in runs]
    if not (store := dropped[0].store if dropped else Store(root)).exists():
        raise InputError(f"There is no store at {store.root}.")
    live = {run.id for run in store.runs() if _is_live(run)}
    if running := next((run.id for run in dropped if run.id in live), None):
        raise InputError(f"{running} is running, or its jobs cannot be asked about. Cancel it first.")
    found = garbage.find(store, [run.folder for run in dropped], busy=bool(live))
    if delete:
        garbage.delete(store, found)
    return found


def _is_live(run: RunFolder) -> bool:
    here = any(launch.lease.held() for launch in run.launches())
    return here or any(task.state in (*LIVE, "unknown") for task in task_states(run))


def init(method: str, folder: str | Path = ".") -> Path:
    """Write a runnable starter, with its data and its schema. Returns the recipe's path. Overwrites nothing."""
    return write_starter(method, Path(folder))


def schema(method: str) -> dict[str, Any]:
    """The JSON Schema of a method's recipes."""
    return json_schema(method)


def doctor(*, cluster: Cluster = None, timeout: float = 600, root: Root = None) -> Iterator[Check]:
    """Checks of this machine and of a cluster, each as it is made. The cluster's include a short job on two nodes."""
    profile, store = _profile(cluster), Store(root)
    return chain(check_machine(store), check_cluster(profile, store, timeout) if profile else ())


def _profile(cluster: Cluster) -> Profile | None:
    return None if cluster is None else read_profile(cluster)


def _carry_out(plan: Plan, wait: bool, progress: bool) -> Run:
    check_surroundings(plan)
    return _submit(plan, plan.profile, wait, progress) if plan.profile and plan.jobs else _run_here(plan, progress)


def _run_here(plan: Plan, progress: bool) -> Run:
    display = Display(progress)
    with launching(plan, display) as attempt:
        failures, wrong_input = execute(plan, attempt, display)
        run = Run(plan.manifest.id, root=plan.store.root)
        publish(run.results, status(run).problems())
    if failures:
        raise _failure(
            run, (f"{plan.manifest.stages[key].title}: {cause}" for key, cause in failures.items()), wrong_input
        )
    return run


def _submit(plan: Plan, profile: Profile, wait: bool, progress: bool) -> Run:
    def say(text: str) -> None:
        if progress:
            print(text, file=sys.stderr, flush=True)

    (submitter := Submitter(plan, profile)).advance()
    say(f"{plan.manifest.id}: {plan.manifest.size}, {len(plan.manifest.stages) - len(plan.done):,} to compute")
    say(submitter.summary())
    run = Run(plan.manifest.id, root=plan.store.root)
    if not wait:
        if submitter.left_over:
            raise WorkError("The queue is full. The same command submits the rest later; with --wait, as room comes.")
        run.queued = True
        return run
    outcome = follow(run.folder, run.store, submitter, say)
    if outcome.failed:
        causes = [point.error for point in outcome.points if point.error]
        raise _failure(run, causes or [f"{task.job}: {task.detail}" for task in outcome.jobs if task.state in BROKEN])
    if outcome.state != "done":
        raise WorkError(f"The run was {outcome.state}. Finished rows are kept; `trustai resume` goes on from here.")
    return run


def _failure(run: Run, causes: Iterable[str], wrong_input: bool = False) -> RunFailedError:
    lines = [f"{run.id} failed. See `trustai status` and `trustai logs`.", *dict.fromkeys(causes)]
    return (RunInputError if wrong_input else RunFailedError)("\n".join(lines[:11]), run)

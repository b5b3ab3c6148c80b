"""Plans, states and results in a terminal. Users' and models' text is never read as markup."""

import shutil
import sys
from collections.abc import Sequence

from trustai import api
lazy from trustai.cluster.scripts import allocation
lazy from trustai.models.footprint import gib
lazy from trustai.planning.planner import Plan
lazy from trustai.reporting.headline import headline, title
lazy from trustai.run.status import BROKEN, Status
lazy from trustai.store.garbage import Garbage
lazy from trustai.store.run_folder import RunFolder
lazy from trustai.store.store import Store

MAX_ROWS, MAX_SETTINGS = 40, 12
SHOWN_OPTIONS = "partition", "cpus-per-task", "mem", "time"


def print_plan(plan: Plan) -> None:
    manifest = plan.manifest
    print(f"{manifest.id}: {manifest.size}, {len(plan.done):,} done")
    _print(["point"], [[point.label] for point in manifest.points])
    rows = [
        [row["stage"], row["key"][:8], row["points"], "done" if row["done"] else row["job"]]
        for row in plan.stage_rows()
    ]
    _print(["stage", "key", "points", "job"], rows)
    jobs = [
        [
            number,
            job.title(manifest),
            len(job.stages),
            job.copies,
            job.gpus,
            job.fit,
            ", ".join(map(str, row["after"][:8])) + ", ..." * (len(row["after"]) > 8),
        ]
        for number, (job, row) in enumerate(zip(plan.jobs, plan.job_rows(), strict=True))
    ]
    header = ["job", "runs", "stages", "shards" if plan.profile else "copies", "GPUs", "each on", "after"]
    _print(header[: 7 if plan.profile else 6], [row[: 7 if plan.profile else 6] for row in jobs])
    needs = [
        [number, f"{job.fit.need or 'unknown'}" + f"; {gib(job.fit.on_host)} GiB on the host" * bool(job.fit.on_host)]
        for number, job in enumerate(plan.jobs)
        if job.models
    ]
    _print(["job", "memory of each GPU, or of each process on a CPU"], needs)
    if plan.profile:
        asked = [
            [number, *map(allocation(job, plan.profile).get, SHOWN_OPTIONS)] for number, job in enumerate(plan.jobs)
        ]
        _print(
            ["job", "partition", "cores", "memory", "minutes"],
            [[cell or "-" if at else cell for at, cell in enumerate(row)] for row in asked],
        )
    print()
    for pin in manifest.pins[:MAX_ROWS]:
        print("  ".join(f"{name} {value}" for name, value in pin.items()))


def print_status(status: Status) -> None:
    done = sum(point.state == "done" for point in status.points)
    print(f"{status.run}: {status.state}, {done:,} of {len(status.points):,} points done")
    stages = (
        sorted(status.stages, key=lambda stage: stage.state == "done")
        if len(status.stages) > MAX_ROWS
        else status.stages
    )
    rows = [[s.stage, s.state, f"{s.rows_done}/{s.rows}" if s.rows else "", s.rows_failed or ""] for s in stages]
    _print(["stage", "state", "rows", "failed"], rows)
    tasks = sorted(status.jobs, key=lambda task: task.state == "done") if len(status.jobs) > MAX_ROWS else status.jobs
    rows = [[task.id or "", task.job, task.shard, task.state, (task.detail or "")[:80]] for task in tasks]
    _print(["task", "runs", "shard", "state", ""], rows)
    logs = [f"Log of {task.id}: {task.log}" for task in status.jobs if task.state in BROKEN]
    logs = [*logs[:MAX_ROWS], f"Log: {status.log}" if status.log else "Logs: trustai logs"]
    print("", *status.problems()[:MAX_ROWS], *logs, sep="\n")


def print_results(run: api.Run) -> None:
    results = run.results
    table = headline(results, results.view.headline, MAX_SETTINGS)
    rows = [
        [title(*metric), *(cells[name].text if name in cells else "-" for name in table.settings)]
        for metric, cells in table.rows.items()
    ]
    _print([f"estimate, {100 * results.confidence:g}% interval", *table.settings], rows)
    if 0 < len(table.settings) < len(results.settings):
        print(f"{len(table.settings)} of {len(results.settings)} settings are shown. See `trustai export summary`.")
    for notice in table.notices:
        print(f"\n† {notice}")
    print("", *api.status(run).problems()[:MAX_ROWS], f"Report: {run.folder.report}", sep="\n")


def print_garbage(found: list[Garbage], deleted: bool) -> None:
    if not found:
        return print("Nothing is unused. To remove a run and what only it uses: trustai gc RUN")
    ordered = sorted(found, key=lambda own: (own.kind != "run", -own.size))
    _print(["kind", "MB", "path"], [[own.kind, f"{own.size / 1e6:.1f}", own.path] for own in ordered])
    runs = [RunFolder(own.path) for own in found if own.kind == "run"]
    if rated := [run.id for run in runs if (run.path / "ratings").exists()]:
        print(f"\nThat includes people's ratings of {', '.join(rated)}.")
    gone, names = {run.id for run in runs}, {run.name for run in runs}
    if namesakes := [run.id for run in Store().runs() if run.name in names and run.id not in gone]:
        print(f"\nOther runs of the same name stay: {', '.join(namesakes)}.")
    total = f"{sum(own.size for own in found) / 1e6:,.1f} MB"
    return print(f"\nDeleted {total}." if deleted else f"\n{total} in all. Nothing was deleted; add --delete.")


def _print(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """A table that is never cut to the terminal's width: columns that do not fit go into a further table."""
    if not rows:
        return
    shown = [[*header], *([str(cell) for cell in row] for row in rows[:MAX_ROWS])]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else 160
    groups = [[0]]
    for column in range(1, len(header)):
        if len(groups[-1]) > 1 and sum(widths[index] + 2 for index in [*groups[-1], column]) - 2 > room:
            groups.append([0])
        groups[-1].append(column)
    for group in groups:
        print()
        for row in [shown[0], ["-" * width for width in widths], *shown[1:]]:
            print("  ".join(row[index].ljust(widths[index]) for index in group).rstrip())
    if len(rows) > MAX_ROWS:
        print(f"... and {len(rows) - MAX_ROWS:,} more")

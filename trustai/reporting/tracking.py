"""A run as W&B sees it: one W&B run for each point. The store is the truth, and this is a view of it."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from trustai.errors import WorkError
from trustai.reporting.results import Results, thinned
from trustai.spec.changes import flatten
from trustai.spec.paths import shortened
from trustai.store.files import read_json, write_json
from trustai.store.manifest import label

TABLE_ROWS = 10_000
"""W&B's own limit."""
KEPT_VARIABLES = (
    "API_KEY",
    "BASE_URL",
    "ENTITY",
    "CONFIG_DIR",
    "CREDENTIALS_FILE",
    "IDENTITY_TOKEN_FILE",
    "INSECURE_DISABLE_SSL",
)


def sync(results: Results, online: bool = False, again: bool = False) -> str | None:
    """Write the points that W&B does not have as they are now, or all of them `again`. Returns where they are."""
    (run,) = results.runs
    settings = results.points[0].recipe["tracking"]["wandb"]
    mode = "online" if online else settings["mode"]
    if mode == "disabled":
        return None
    destination = {"mode": mode, "project": settings["project"], "entity": settings["entity"]}
    server = os.environ.get("WANDB_BASE_URL") if mode == "online" else None
    ledger_path = run.path / "wandb" / f"ledger-{_digest([destination, server])}.json"
    ledger = read_json(ledger_path) or {"points": {}, "sweep": None}
    points = [_point(results, index, ledger["points"].get(str(index), {})) for index in range(len(results.points))]
    todo = [point for point in points if again or point["digest"] != point["written"]]
    if todo or (mode == "online" and not ledger["sweep"]):
        known = {point["index"]: point["id"] for point in points}
        job = destination | {"group": run.id, "folder": str(run.path), "points": todo, "ids": known}
        events, failure = _write(job | {"sweep": _sweep(results), "last_sweep": ledger["sweep"]}, run.path)
        for event in events:
            if "sweep" in event:
                ledger["sweep"] = event["sweep"]
            else:
                ledger["points"][event["index"]] = event
        write_json(ledger_path, ledger)
        if failure:
            raise WorkError(f"W&B was not updated: {failure} The results are stored; try `trustai sync` later.")
    return str(ledger["sweep"]["url"] if mode == "online" else run.path / "wandb")


def _point(results: Results, index: int, written: dict[str, str]) -> dict[str, Any]:
    point, run = results.points[index], results.runs[0]
    settings = point.recipe["tracking"]["wandb"]
    metrics: dict[str, Any] = {}
    for row in results.stored("metrics", [index]).iter_rows(named=True):
        name = row["metric"] if row["group"] == "all" else f"{row['metric']}/{row['group']}"
        metrics[name] = row["estimate"]
        metrics |= {f"{column}/{name}": row[column] for column in ("low", "high", "n", "missing")}
    tables = {
        name: results.stored(name, [index], TABLE_ROWS)[:, :-1] for name in settings["tables"] if name in point.tables
    }
    content = {
        "name": f"{run.manifest.name}: {label({key: shortened(value) for key, value in point.values.items()})}"
        if point.values
        else run.manifest.name,
        "config": {key: shortened(value) for key, value in (flatten(point.recipe) | point.values).items()},
        "tags": settings["tags"],
        "notes": " ".join(notice["message"] for notice in results.stored("notices", [index]).iter_rows(named=True)),
        "metrics": {name: value for name, value in metrics.items() if value is not None},
        "tables": {name: {"columns": frame.columns, "data": frame.rows()} for name, frame in tables.items()},
        "curves": _curves(results, index),
        "finished": "metrics" in point.tables,
    }
    identity = written.get("id") or _digest([run.id, index])
    return content | {"index": str(index), "id": identity, "digest": _digest(content), "written": written.get("digest")}


def _curves(results: Results, index: int) -> list[tuple[str, float, str, float]]:
    """The name and the value of x, and of y, for each point of the tracked lines."""
    return [
        (
            plot.x,
            row[plot.x],
            "/".join([plot.y, *(str(row[own]) for own in (plot.panel, plot.line) if own)]),
            row[plot.y],
        )
        for plot in results.view.plots
        if plot.tracked
        for row in thinned(plot, results, [index]).iter_rows(named=True)
    ]


def _sweep(results: Results) -> dict[str, Any]:
    """The configuration of a W&B sweep that has every swept value. It only holds the points; no agent runs it."""
    values: dict[str, dict[str, Any]] = {}
    for point in results.points:
        for key, value in point.values.items():
            values.setdefault(key, {})[repr(value)] = shortened(value)
    parameters = {key: {"values": [*seen.values()]} for key, seen in values.items()}
    return {
        "name": results.runs[0].id,
        "method": "grid",
        "parameters": parameters or {"seed": {"values": [results.points[0].recipe["seed"]]}},
    }


def _write(job: dict[str, Any], folder: Path) -> tuple[list[dict[str, Any]], str | None]:
    """The client runs in a process of its own: it keeps global state, and the caller may have a W&B run open."""
    kept = {f"WANDB_{name}" for name in KEPT_VARIABLES}
    environment = {
        name: value for name, value in os.environ.items() if name in kept or not name.startswith(("WANDB_", "SLURM_"))
    }
    scratch = str(folder / "wandb")
    environment |= {"WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true", "WANDB_MODE": job["mode"]}
    environment |= {"WANDB_DIR": str(folder), "WANDB_CACHE_DIR": scratch, "WANDB_DATA_DIR": scratch}
    command = [sys.executable, "-P", "-m", "trustai.reporting.wandb_writer"]
    done = subprocess.run(command, input=json.dumps(job), capture_output=True, text=True, env=environment, cwd=folder)
    events = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return events, (done.stderr.strip().splitlines() or ["the client died"])[-1].rstrip(
        "."
    ) + "." if done.returncode else None


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]

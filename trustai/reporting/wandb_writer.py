"""The only code that calls the W&B client. It reads a job from `tracking`, and prints a JSON line for each success."""

import json
import shutil
import sys
import uuid
from pathlib import Path
from typing import Any

import wandb

TIMEOUT = 60

SETTINGS: dict[str, Any] = {
    # By default the client records the command line, paths, host, git remote, packages and console output.
    "console": "off",
    "host": "trustai",
    "program": "trustai",
    "disable_code": True,
    "disable_git": True,
    "disable_job_creation": True,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
    # By default it retries an unreachable server for hours.
    "init_timeout": TIMEOUT,
    "finish_timeout": TIMEOUT,
    "finish_timeout_raises": True,
    "x_graphql_retry_max": 2,
    "symlink": False,
}


def write_point(job: dict[str, Any], point: dict[str, Any], run_id: str) -> None:
    online = job["mode"] == "online"
    if not online:  # an offline run cannot be resumed, so it is replaced
        for old in Path(job["folder"], "wandb").glob(f"offline-run-*-{run_id}"):
            shutil.rmtree(old)
    run = wandb.init(
        **{name: job[name] for name in ("mode", "project", "entity", "group")},
        **{name: point[name] or None for name in ("name", "config", "tags", "notes")},
        id=run_id,
        dir=job["folder"],
        job_type="point",
        resume="allow" if online else None,
        settings=wandb.Settings(**SETTINGS),
    )
    for y, x in {y: x for x, _, y, _ in point["curves"]}.items():
        run.define_metric(y, step_metric=x)
    for x, at, y, value in point["curves"]:
        run.log({x: at, y: value})
    run.log(point["metrics"] | {name: wandb.Table(**table) for name, table in point["tables"].items()})
    run.finish(exit_code=0 if point["finished"] else 1)


def write(job: dict[str, Any]) -> None:
    for point in job["points"]:
        try:
            write_point(job, point, point["id"])
        except wandb.errors.Error as error:
            if "deleted" not in str(error):
                raise
            job["ids"][point["index"]] = uuid.uuid4().hex[:16]  # W&B never gives out a deleted run's id again
            write_point(job, point, job["ids"][point["index"]])
        print(
            json.dumps({"index": point["index"], "id": job["ids"][point["index"]], "digest": point["digest"]}),
            flush=True,
        )
    runs = [*job["ids"].values()]
    if job["mode"] == "online" and runs != (job["last_sweep"] or {}).get("runs"):
        sweep = wandb.sweep(job["sweep"], entity=job["entity"], project=job["project"], prior_runs=runs)
        api = wandb.Api()
        site = wandb.Settings(base_url=api.settings["base_url"]).app_url
        url = f"{site}/{api.settings['entity'] or api.default_entity}/{job['project']}/sweeps/{sweep}"
        print(json.dumps({"sweep": {"url": url, "runs": runs}}), flush=True)


if __name__ == "__main__":
    try:
        write(json.load(sys.stdin))
    except Exception as error:
        wandb.teardown(exit_code=1)
        sys.exit(" ".join(str(error).split()) or type(error).__name__)

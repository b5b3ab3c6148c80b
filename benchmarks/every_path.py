"""Takes each starter recipe, some cut down, through a kill, a resume, a second launch, the report and W&B.

    launch/run python benchmarks/every_path.py [STARTER ...] [--cluster]     # with the test cluster on PATH

It uses the starters' real models, so it is too slow for the tests.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import trustai

PROJECT = Path(__file__).resolve().parent.parent
SMALL = {
    "selfrevision_sweep": ["data.limit=2", "decoding.max_new_tokens=24", "sweep={grid: {solver.steps: [CRV, R]}}"],
    "selfrevision_blocks": ["data.scenes=1", "decoding.max_new_tokens=48"],
    "selfrevision_distill": ["data.requests=1", "distill.training.epochs=1", "sweep=null"],
    "obfuscation_jamdec": ["sweep={grid: {solver: [{kind: jamdec}, {kind: stylometric}]}}", "corpus.training=0.9"],
    "obfuscation_styleremix": ["solver.training.epochs=1", "corpus.training=0.9"],
    "detox_marco": ["data.limit=4", "solver.training.epochs=1"],
    "neutrality": ["data.limit=2", "decoding.max_new_tokens=48"],
    "leaning": ["data.limit=12"],
    "snowball": ["decoding.max_new_tokens=32"],
}


def take(recipe: Path, on_cluster: bool) -> str:
    small, more = SMALL.get(recipe.stem, []), ["--cluster", str(PROJECT / "slurm/test.yaml"), "--wait"] * on_cluster
    if on_cluster:
        subprocess.run([sys.executable, PROJECT / "launch/prefetch", recipe, *small], check=True, capture_output=True)
    command = [sys.executable, "-m", "trustai", "launch", str(recipe), *small, *more]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None and len([*Path("runs").glob("stages/*/*/*.json")]) < 2:  # one is done, another begun
        time.sleep(0.02)
    process.kill()
    process.wait()
    tasks = [task.id for task in trustai.status().jobs if task.state == "running"]
    if tasks:
        subprocess.run(["scancel", "--full", "--signal=KILL", *tasks], check=True)
        trustai.cancel()
    left = sum(stage.state != "done" for stage in trustai.status().stages)
    run = trustai.resume(wait=True, progress=False)
    finished = {path: path.stat().st_mtime_ns for path in Path("runs").glob("stages/*/*/done.json")}
    subprocess.run(command, check=True, capture_output=True)
    assert trustai.status().state == "done"
    assert finished == {path: path.stat().st_mtime_ns for path in Path("runs").glob("stages/*/*/done.json")}
    report, points = run.folder.report.read_text(), len(run.folder.manifest.points)
    assert 'class="metrics"' in report
    assert 'class="problem"' not in report
    assert len([*run.folder.path.glob("wandb/offline-run-*")]) == points
    return f"killed with {left} of {len(finished)} stages left; {len(run.metrics)} metrics, {points} W&B runs"


def main(*words: str) -> None:
    os.environ.pop("TRUSTAI_ROOT", None)
    starters = sorted({path.stem for path in PROJECT.glob("recipes/*.yaml")} - {"study"})  # that one is served
    for name in [word for word in words if word != "--cluster"] or starters:
        os.chdir(tempfile.mkdtemp(prefix=f"trustai-{name}-"))
        began, outcome = time.perf_counter(), take(PROJECT / f"recipes/{name}.yaml", "--cluster" in words)
        print(f"{name}: {outcome}; {time.perf_counter() - began:.0f} s, in {Path.cwd()}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

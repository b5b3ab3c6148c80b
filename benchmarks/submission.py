"""Planning and submitting a sweep, beside exca and Hydra: launch/run python benchmarks/submission.py [REPEATS]

It needs the test cluster on PATH, and installs the peers into an environment of their own. Each is timed as a whole
process, in an empty folder, until its jobs are in a partition where nothing starts. The peers' tasks are empty.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import timed

HERE = Path(__file__).resolve().parent
PEERS = HERE.parent / ".venv" / "peers"
MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
TEMPERATURES = "0.2,0.4,0.6,0.8,1.0"
TRUSTAI = [sys.executable, "-m", "trustai"]


def write_recipe(folder: Path, points: int) -> None:
    (folder / "sweep.yaml").write_text(
        f"method: selfrevision\ndata: {{path: {HERE.parent}/recipes/scenes/tasks.csv}}\nmodel: {{name: {MODEL}}}\n"
        'judge: {model: "${model}"}\nsweep:\n  grid:\n    solver.steps: [CRV, CR, RV, R]\n'
        f"    decoding.temperature: [{TEMPERATURES}]\n    seed: {[*range(points // 20)]}\n"
    )
    (folder / "parked.yaml").write_text(f"extends: {HERE.parent}/slurm/test.yaml\npartition: parked\n")


def clear_queue() -> int:
    tasks = subprocess.check_output(["squeue", "--noheader", "--array", "--partition=parked"]).count(b"\n")
    subprocess.run(["scancel", "--partition=parked"], check=True)
    return tasks


def submit(command: list) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        write_recipe(Path(folder), 1000)
        return timed(command, Path(folder))[0], clear_queue()


def finish_all(root: Path) -> None:
    """Marks every stage as done, so that `status` has the most to read."""
    import trustai
    from trustai.store.stage_folder import Result

    run, results = trustai.Run(root=root), {}
    for key, stage in run.folder.manifest.stages.items():
        results[key] = Result({"plans": key}, {source: results[source].digest for source in stage.inputs}, 0, 8)
        run.store.stage(key).finish(results[key])


def main() -> None:
    if not (Path(shutil.which("sbatch") or "/").parent.parent / "enter").exists():
        sys.exit("Start the test cluster, and put it on PATH: slurm/test-cluster up")
    if not PEERS.exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
    subprocess.run([PEERS / "bin/pip", "install", "-q", "exca==0.6.*", "hydra-submitit-launcher==1.2.*"], check=True)
    subprocess.run(
        [
            sys.executable,
            HERE.parent / "launch/prefetch",
            HERE.parent / "recipes/selfrevision_sweep.yaml",
            f"model.name={MODEL}",
        ],
        check=True,
    )
    launch = [*TRUSTAI, "launch", "sweep.yaml", "--cluster", "parked.yaml"]
    hydra = [
        "--multirun",
        "hydra/launcher=submitit_slurm",
        "hydra.launcher.partition=parked",
        "hydra.launcher.gpus_per_node=1",
    ]
    sweep = ["steps=CRV,CR,RV,R", f"temperature={TEMPERATURES}", "seed=range(50)"]
    commands = {
        "trustai": launch,
        "exca": [PEERS / "bin/python", HERE / "peers/with_exca.py", "cache", "50", TEMPERATURES],
        "Hydra": [PEERS / "bin/python", HERE / "peers/with_hydra.py", *hydra, *sweep],
    }
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 3
    rounds = [{name: submit(command) for name, command in commands.items()} for _ in range(repeats)]
    medians = {name: statistics.median(own[name][0] for own in rounds) for name in commands}
    for name, seconds in medians.items():
        each = ", ".join(f"{own[name][0]:.2f}" for own in rounds)
        tasks, ratio = rounds[0][name][1], seconds / medians["trustai"]
        print(f"1,000 points, {name}: {seconds:.2f} s ({each}), {tasks} tasks, {ratio:.1f}x")
    with tempfile.TemporaryDirectory() as name:
        write_recipe(folder := Path(name), 10_000)

        def show(title: str, command: list) -> None:
            seconds, gigabytes, _ = sorted(timed(command, folder) for _ in range(repeats))[repeats // 2]
            print(f"10,000 points, {title}: {seconds:.2f} s, {1000 * gigabytes:.0f} MB", flush=True)

        show("plan", [*TRUSTAI, "plan", "sweep.yaml", "--cluster", "parked.yaml"])
        timed(launch, folder)
        show("status, all waiting", [*TRUSTAI, "status"])
        finish_all(folder / "runs")
        show("status, all done", [*TRUSTAI, "status"])
        clear_queue()


if __name__ == "__main__":
    main()

"""How the commands that read a run grow with it, with a model that answers at once.

    launch/run python benchmarks/scale.py [POINTS ...]

Each point drafts 1,000 rows, and ten seeds share a setting. `sync` writes only the first 20 points, and is scaled.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from overhead import RECIPE
from timing import timed

HERE, ROWS, SYNCED = Path(__file__).resolve().parent, 1000, 20
COMMANDS = ["status", "report", "export plans -o plans.csv", "export comparisons -o tests.csv", "gc", "gc recipe --delete"]


def launch(folder: Path, points: int, *more: str) -> tuple[float, float]:
    temperatures = [(1 + at) / 100 for at in range(points // 10)]
    sweep = f"sweep={{grid: {{decoding.temperature: {temperatures}, seed: {[*range(10)]}}}}}"
    return timed([sys.executable, HERE / "overhead.py", "--launch", "solver={kind: baseline}", sweep, *more], folder)[:2]


def main(*sizes: str) -> None:
    for points in map(int, sizes or ("100", "1000")):
        with tempfile.TemporaryDirectory() as name:
            (folder := Path(name)).joinpath("model").mkdir()
            (folder / "model/config.json").write_text('{"vision_config": {}}')
            (folder / "recipe.yaml").write_text(RECIPE)
            shutil.copy(HERE.parent / "recipes/scenes/fruit.png", folder)
            (folder / "tasks.csv").write_text("image,request\n" + "".join(f"fruit.png,Fetch {n}\n" for n in range(ROWS)))
            found = {"launch": launch(folder, points), "launch again": launch(folder, points)}
            size = next(folder.glob("runs/*/report.html")).stat().st_size
            for command in COMMANDS:
                found[command] = timed([sys.executable, "-m", "trustai", *command.split()], folder)[:2]
            launch(folder, SYNCED, "tracking.wandb.mode=offline")
            seconds, gigabytes, _ = timed([sys.executable, "-m", "trustai", "sync"], folder)
            found["sync"] = seconds * points / SYNCED, gigabytes
        print(f"{points:,} points, {points * ROWS:,} rows, a report of {size / 1e6:.1f} MB")
        print(*(f"  {work}: {seconds:.1f} s, {peak:.2f} GB" for work, (seconds, peak) in found.items()), sep="\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

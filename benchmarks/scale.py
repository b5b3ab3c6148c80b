"""How the commands that read a run grow with it, with a model that answers at once.

    launch/run python benchmarks/scale.py [POINTS ...]

Each point drafts 1,000 rows of its own.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from overhead import RECIPE
from timing import timed

HERE, ROWS = Path(__file__).resolve().parent, 1000
COMMANDS = [
    "status",
    "report",
    "export plans -o plans.csv",
    "export comparisons -o tests.csv",
    "sync",
    "gc",
    "gc recipe --delete",
]


def launch(folder: Path, points: int) -> tuple[float, float]:
    sweep = f"sweep={{grid: {{decoding.max_new_tokens: {[*range(32, 32 + points)]}}}}}"
    command = [sys.executable, HERE / "overhead.py", "--launch", "solver={kind: baseline}", sweep]
    return timed(command, folder)[:2]


def main(*sizes: str) -> None:
    for points in map(int, sizes or ("100", "1000")):
        with tempfile.TemporaryDirectory() as name:
            (folder := Path(name)).joinpath("model").mkdir()
            (folder / "model/config.json").write_text('{"vision_config": {}}')
            (folder / "recipe.yaml").write_text(RECIPE.replace("disabled", "offline"))
            shutil.copy(HERE.parent / "recipes/scenes/fruit.png", folder)
            (folder / "tasks.csv").write_text(
                "image,request\n" + "".join(f"fruit.png,Fetch {n}\n" for n in range(ROWS))
            )
            found = {"launch": launch(folder, points), "launch again": launch(folder, points)}
            size = next(folder.glob("runs/*/report.html")).stat().st_size
            for command in COMMANDS:
                found[command] = timed([sys.executable, "-m", "trustai", *command.split()], folder)[:2]
        print(f"{points:,} points, {points * ROWS:,} rows, a report of {size / 1e6:.1f} MB")
        print(
            *(f"  {work}: {seconds:.1f} s, {peak:.2f} GB" for work, (seconds, peak) in found.items()),
            sep="\n",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

"""What the framework itself costs for a row, with a model that answers at once.

    launch/run python benchmarks/overhead.py [ROWS ...]

Each launch is a whole process, from reading the table to the report. A launch of 10 rows is subtracted.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from timing import timed

import trustai
from trustai.models import replicas
from trustai.models.requests import Choice, Completion, Generate

RECIPE = """
method: selfrevision
data: {path: tasks.csv}
model: {name: ./model}
tracking: {wandb: {mode: disabled}}
"""
WORK = {
    "A draft": ["solver={kind: baseline}"],
    "CRV, 7 calls": ["solver.max_rounds=1"],
    "CRV, judged, 19 calls": ["solver.max_rounds=1", "judge={model: '${model}'}"],
}


class Instant:
    def step(self, requests: list) -> list:
        return [(ticket, self.answer(ticket, request)) for ticket, request in requests]

    def answer(self, ticket: int, request: object) -> object:
        if isinstance(request, Generate):
            text = f" Go to shelf {ticket}.\n2. Take the cup from it.\n3. Set the cup down on table {ticket}."
            return Completion(request.prompt.start + text, 24, 100, truncated=False)
        return Choice((1.0, 0.0, 0.0)[: len(request.options)], 1.0, request.options[0], 100)

    def close(self) -> None:
        pass


def launch(rows: int, overrides: list[str]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("model").mkdir()
        (folder / "model/config.json").write_text('{"vision_config": {}}')
        (folder / "recipe.yaml").write_text(RECIPE)
        shutil.copy(Path(__file__).parent.parent / "recipes/scenes/fruit.png", folder)
        (folder / "tasks.csv").write_text("image,request\n" + "".join(f"fruit.png,Fetch {n}\n" for n in range(rows)))
        return timed([sys.executable, Path(__file__).resolve(), "--launch", *overrides], folder)[:2]


def main(*sizes: str) -> None:
    for work, overrides in WORK.items():
        start, _ = launch(10, overrides)
        for rows in map(int, sizes or ("10000", "100000")):
            seconds, gigabytes = launch(rows, overrides)
            print(
                f"{work}, {rows:,} rows: {1e3 * (seconds - start) / rows:.2f} ms a row, {gigabytes:.2f} GB", flush=True
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--launch"]:
        replicas.open_engine = lambda *_: Instant()
        trustai.launch("recipe.yaml", sys.argv[2:], progress=False)
    else:
        main(*sys.argv[1:])

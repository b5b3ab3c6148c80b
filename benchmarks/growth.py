"""How each method's own work grows from a usual size to ten times that, through Python and through the command line.

    launch/run python benchmarks/growth.py [METHOD ...]

The rows are drawn at random, and every chat model answers at once. Each launch is a whole process, from an empty store.
"""

import random
import shutil
import sys
import tempfile
from pathlib import Path

from overhead import Instant
from timing import timed
lazy import polars as pl
lazy import wordfreq

import trustai
from trustai.cli import commands
from trustai.models import replicas
from trustai.models.requests import Choice, Completion, Generate

RECIPES = Path(__file__).resolve().parent.parent / "recipes"
MODEL = "model: {name: ./model}\n"
JUDGED = MODEL + "judge: {model: '${model}'}\n"
METHODS = {
    "selfrevision": (1000, JUDGED + "data: {path: rows.csv}\nsolver: {max_rounds: 1}"),
    "influence": (20_000, "data: {path: rows.csv, columns: {target: after, features: [before, age]}}\n"
        "model: {kind: linear}\nanalysis: {kind: robustness, coefficient: before}"),
    "obfuscation": (300, "data: {path: rows.csv}\ncorpus: {training: 0.65}\nsolver: {kind: instruct}\n" + MODEL +
        "judge: {attribution: [{kind: ensemble}], entailment: null, similarity: null, grammar: null}"),
    "detox": (1000, MODEL + "data: {path: rows.csv}\nsolver: {kind: instruct}\n"
        "judge: {toxicity: null, bertscore: null, perplexity: null}"),
    "neutrality": (500, JUDGED + "data: {path: rows.csv, task: universal_rights}"),
    "leaning": (500, JUDGED + "data: {path: rows.csv, columns: {statement: text, axes: [weight]}}"),
    "snowball": (2000, MODEL + "data: {task: graph, generate: {count: ROWS}}"),
    "study_analysis": (2000, "data: {path: rows.csv}\nanalysis: {kind: ordinal, by: [party, topic]}"),
}  # fmt: skip


class Talker(Instant):
    def answer(self, ticket: int, request: object) -> object:
        if isinstance(request, Generate) and not request.prompt.images:
            return Completion(f"Yes, take the flight from city A to city B. {request.prompt.text[-99:]}", 40, 99, False)
        if isinstance(request, Generate):
            return super().answer(ticket, request)
        return Choice(tuple(float(own == request.options[0]) for own in request.options), 1.0, request.options[0], 99)


def table(count: int) -> pl.DataFrame:
    draw, words = random.Random(0), wordfreq.top_n_list("en", 5000)
    texts = [" ".join(draw.choices(words, k=30)).capitalize() + "." for _ in range(count)]
    levels = {
        "image": ["fruit.png"], "author": "abc", "weight": [-1, 1], "age": range(18, 80), "topic": "xy",
        "before": range(-3, 4), "after": range(-3, 4), "party": ["Democrat", "Republican"],
        "condition": ["control", "liberal", "conservative"],
    }  # fmt: skip
    drawn = {name: draw.choices(own, k=count) for name, own in levels.items()}
    return pl.DataFrame({"participant": range(count), "text": texts, "request": texts, **drawn})


def launch(method: str, rows: int, way: str) -> str:
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("model").mkdir()
        (folder / "model/config.json").write_text('{"vision_config": {}}')
        (folder / "recipe.yaml").write_text(f"method: {method}\n{METHODS[method][1].replace('ROWS', str(rows))}")
        shutil.copy(RECIPES / "scenes/fruit.png", folder)
        table(rows).write_csv(folder / "rows.csv")
        seconds, gigabytes, _ = timed([sys.executable, Path(__file__).resolve(), way], folder)
    return f"{rows:,} rows {seconds:.1f} s, {gigabytes:.2f} GB"


if __name__ == "__main__":
    replicas.open_engine = lambda *_: Talker()
    if sys.argv[1:] == ["--python"]:
        trustai.launch("recipe.yaml", progress=False)
    elif sys.argv[1:] == ["--cli"]:
        sys.argv[1:] = ["launch", "recipe.yaml"]
        commands.main()
    else:
        for method in sys.argv[1:] or METHODS:
            for way in ("--python", "--cli"):
                sizes = METHODS[method][0], 10 * METHODS[method][0]
                print(f"{method} {way}:", "; ".join(launch(method, rows, way) for rows in sizes), flush=True)

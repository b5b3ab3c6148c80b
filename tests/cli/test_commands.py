import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from PIL import Image, ImageChops, ImageStat

import trustai

COMMANDS = [
    "launch",
    "plan",
    "validate",
    "status",
    "logs",
    "cancel",
    "resume",
    "report",
    "export",
    "sync",
    "rate",
    "gc",
    "init",
    "schema",
]


def imported(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "trustai", *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_light_commands_import_nothing_heavy(recipe, script):
    trustai.launch(path := recipe("judge:\n  model: ${model}"))
    for arguments in (["--help"], ["validate", path], ["plan", path], ["status"]):
        assert not imported(*arguments) & {"torch", "transformers", "wandb", "polars", "numpy"}


def test_every_command_is_listed_and_is_in_the_python_api(cli):
    shown = cli("--help").stdout
    assert [name for name in COMMANDS if f"  {name} " in shown and callable(getattr(trustai, name))] == COMMANDS


@pytest.mark.parametrize(
    "arguments",
    [
        ["launch", "recipe.yaml", "decoding.temperature=hot"],
        ["launch", "recipe.yaml", "data.columns.image=photo"],
        ["launch", "recipe.yaml", "resources.gpus=99"],
        ["plan", "nowhere.yaml"],
        ["validate", "recipe.yaml", "."],
        ["status"],
        ["init", "nothing"],
    ],
    ids=" ".join,
)
def test_wrong_input_gives_one_line_and_status_2(cli, recipe, root, arguments):
    recipe()
    done = cli(*arguments)
    assert (done.returncode, len(done.stderr.splitlines()), done.stderr[:7]) == (2, 1, "error: ")
    assert not root.exists()


def test_plan_as_json(cli, recipe):
    planned = json.loads(cli("plan", recipe("sweep: {grid: {seed: [0, 1]}}"), "resources.gpus=0", "--json").stdout)
    assert (planned["points"], planned["stages"], planned["stages_done"], planned["jobs"][0]["gpus"]) == (2, 6, 0, 0)


def test_init_writes_the_shipped_starter_and_overwrites_nothing(cli, project):
    assert cli("init", "selfrevision", "new").returncode == cli("init", "selfrevision", "new").returncode == 0
    written, shipped = Path("new/selfrevision_sweep.yaml"), project / "recipes" / "selfrevision_sweep.yaml"
    assert written.read_text().splitlines()[1:] == shipped.read_text().splitlines()[1:]
    assert Path("new/scenes/tasks.csv").read_text() == (project / "recipes/scenes/tasks.csv").read_text()
    for image in (project / "recipes" / "scenes").glob("*.png"):
        difference = ImageChops.difference(Image.open(image), Image.open(Path("new/scenes", image.name)))
        assert max(ImageStat.Stat(difference).mean) < 0.5
    written.write_text("mine")
    assert (cli("init", "selfrevision", "new").returncode, written.read_text()) == (2, "mine")


def test_the_starter_on_a_real_model(cli, project):
    small = [
        "model.name=HuggingFaceTB/SmolVLM-256M-Instruct",
        "data.limit=2",
        "form.max_steps=2",
        "decoding.max_new_tokens=32",
    ]
    short = ["solver.revisions=1", "solver.n=2", "judge.criteria=[overall]"]
    command = ["launch", project / "recipes" / "selfrevision_sweep.yaml", *small, *short]
    first = cli(*command)
    assert first.returncode == 0, first.stderr
    assert all(text in first.stdout for text in ("refine CRV", "best_of_n", "win_rate overall", "report.html"))
    assert cli("export", "plans", "-o", "plans.parquet").returncode == 0
    plans = pl.read_parquet("plans.parquet")
    assert len(plans) == 10
    assert plans["final"].str.contains(r"^1\. \S.*(\n2\. \S.*)?$").all()
    assert "apple" in plans["draft"][0]
    assert "0 to compute" in cli(*command).stderr
    log = cli("logs").stdout
    assert (log.count("Loaded "), log.count(" 2 image prefixes")) == (1, 1)

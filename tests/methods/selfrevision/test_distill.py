"""Distillation, on tiny random models of the paper's two architectures."""

import os
import signal
from pathlib import Path

import polars as pl
import pytest
import torch
import transformers

import trustai
from tests.reporting.test_wandb import offline_runs
from tests.support.distillation import distillation, folder_of, weights_of
from tests.support.steering import until
from tests.support.wandb_server import read_records
from trustai.methods.selfrevision.distill.stages import held_out


def estimate(run, metric):
    return run.metrics.filter(metric=metric)["estimate"].to_list()


def test_a_sweep_over_learning_rates_plans_once_and_judges_three_plans_on_held_out_images(tiny, scenes):
    rows = pl.read_csv(scenes / "tasks.csv").with_columns(image=f"{scenes}/" + pl.col("image")).drop("id")
    pl.concat([rows, rows.with_columns(request="Do not: " + pl.col("request"))]).write_csv("twice.csv")
    overrides = {"data.path": "twice.csv", "tracking.wandb.mode": "offline", "judge": {"model": "${model}"}}
    overrides["sweep"] = {"grid": {"distill.training.learning_rate": [0.003, 0.01]}}
    run = trustai.launch(path := distillation(tiny("qwen2_5_vl"), scenes), overrides)
    titles = trustai.plan(path, overrides).frame()["stage"].to_list()
    assert (titles.count("refine R to train on"), titles.count("fine-tune")) == (1, 2)
    plans, trained = run.table("plans")[:4], run.table("training_plans")[:12]
    parts = [set(plans["image"]), *(set(part["image"]) for part in trained.partition_by("part"))]
    assert (sorted(map(len, parts)), len(set.union(*parts))) == ([1, 2, 5], 8)
    assert plans["calls"].to_list() == [1] * 4
    assert plans["refined"].str.starts_with("1. Go to").all()
    assert run.table("verdicts")["candidate"].unique().is_in(run.table("plans")["final"].to_list()).all()
    pairs = run.table("refined_verdicts").filter(criterion="overall", id=plans["id"][0])[:2]
    draft, refined, final = plans["draft", "refined", "final"].row(0)
    assert pairs["candidate", "opponent"].rows() == [(refined, draft), (final, refined)]
    assert "tuned_vs_refined_win_rate" in run.table("notices")["metrics"][0]
    assert estimate(run, "dev_loss") == pytest.approx(run.table("model")["dev_loss"].to_list())
    assert all(change < 0 for change in estimate(run, "dev_loss_change"))
    assert [logged["dev_loss"] for *_, logged in offline_runs(run)] == estimate(run, "dev_loss")
    records = read_records(next(run.folder.path.glob("wandb/offline-run-*/*.wandb")))
    logged = [item.key or item.nested_key[0] for record in records for item in record.history.item]
    assert (logged.count("loss/training"), logged.count("loss/development")) == (12, 4)
    trustai.export("model", output="models")
    assert len([*Path("models").glob("*/adapter_model.safetensors")]) == 2
    with pytest.raises(trustai.InputError, match="already exists"):
        trustai.export("model", output="models")


@pytest.mark.parametrize(
    ("name", "distill"),
    [("gemma3", {}), ("gemma3", {"lora": None}), ("qwen2_5_vl", {"lora": None, "vision": True, "recompute": True})],
)
def test_the_result_is_an_ordinary_folder_that_a_recipe_can_name(tiny, scenes, name, distill):
    run = trustai.launch(path := distillation(tiny(name), scenes, **distill))
    trustai.export("model", output="mine")
    named = trustai.launch(path, {"model.name": "./mine", "distill": None, "solver": {"kind": "baseline"}})
    plans = run.table("plans")
    assert named.table("plans").join(plans, on="id", how="semi")["final"].equals(plans["final"])
    assert (plans["final"] != plans["draft"]).any()
    loaded, base = (transformers.AutoModelForImageTextToText.from_pretrained(own) for own in ("mine", tiny(name)))
    before = base.state_dict()
    changed = {key for key, own in loaded.state_dict().items() if key in before and not own.equal(before[key])}
    assert any("language_model" in key for key in changed) == ("lora" in distill)
    assert any("vis" in key for key in changed) == ("vision" in distill)
    again = trustai.launch(path, {"model.name": "./mine"})
    assert weights_of(again).keys() == weights_of(run).keys()


def test_training_that_is_killed_halfway_goes_on_to_the_very_same_weights(tiny, scenes, cli):
    path = distillation(tiny("qwen2_5_vl"), scenes, training={"epochs": 60, "learning_rate": 1e-4, "dropout": True})
    process, root = cli.start("launch", path), Path(os.environ["TRUSTAI_ROOT"])
    until(lambda: [*root.glob("stages/*/*/files-*/checkpoints/training/step-[4-8]?/facts.json")], 120, pause=0.005)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert "model" not in trustai.Run().results.names()
    resumed, whole = trustai.resume(), trustai.launch(path, root="whole")
    torch.testing.assert_close(weights_of(resumed), weights_of(whole), rtol=0, atol=0)
    assert resumed.table("losses").equals(whole.table("losses"))
    assert not (folder_of(resumed).parent / "checkpoints").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"data.limit": 2}, "The training set is empty: the test takes 1 of 2"),
        ({"distill.training.development": 0.9}, "The training set is empty: 6 of 6 tasks"),
        ({"distill.training.learning_rate": 1e30, "distill.lora": None}, r"loss is nan at step \d"),
    ],
)
def test_a_training_that_cannot_work_fails_and_leaves_no_model(tiny, scenes, root, overrides, message):
    with pytest.raises(trustai.WorkError, match=message):
        trustai.launch(distillation(tiny("gemma3"), scenes), overrides)
    assert "model" not in trustai.Run().results.names()
    assert not [*root.glob("stages/*/*/files-*/model")]


def test_a_share_of_the_images_is_held_out_and_more_images_keep_their_order():
    few, more = (held_out(map(str, range(count)), 0.1, "0") for count in (70, 100))
    assert (len(few), len(more)) == (7, 10)
    assert few >= (old := {image for image in more if int(image) < 70}) or few <= old
    assert few != held_out(map(str, range(70)), 0.1, "1")

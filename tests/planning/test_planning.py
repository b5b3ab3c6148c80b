import shutil

import pytest
from PIL import Image

import trustai
from trustai.planning.graph import Stages

JUDGED = "judge:\n  model: ${model}\n"


def keys(path, *overrides):
    return {stage.title: key for key, stage in trustai.plan(path, overrides).manifest.stages.items()}


def changed(before, after):
    return [title for title in before if before[title] not in after.values()]


@pytest.mark.parametrize(
    ("override", "first"),
    [
        ("data.limit=3", "read tasks.csv"),
        ("model.name=./other", "draft"),
        ("model.dtype=float16", "draft"),
        ("model.image.tiles=true", "draft"),
        ("model.adapter=./adapter", "draft"),
        ("prompts.style=short", "draft"),
        ("decoding.max_new_tokens=9", "draft"),
        ("decoding.temperature=0.7", "refine CRV"),
        ("seed=1", "refine CRV"),
        ("prompts.critique=mine.txt", "refine CRV"),
        ("judge.model.name=./other", "judge CRV"),
        ("judge.kind=rubric", "judge CRV"),
        ("analysis.confidence=0.9", "metrics of CRV"),
    ],
)
def test_a_setting_changes_the_keys_from_the_first_stage_that_uses_it(recipe, tmp_path, override, first):
    (tmp_path / "mine.txt").write_text("{plan}")
    (tmp_path / "adapter").mkdir()
    (tmp_path / "adapter" / "adapter_config.json").write_text("{}")
    assert changed(keys(recipe(JUDGED)), keys(recipe(JUDGED), override))[0] == first


@pytest.mark.parametrize(
    "override",
    [
        "name=renamed",
        "resources={time: 5, memory: 1G}",
        "tracking.wandb.tags=[a]",
        "model.batching.sequences=3",
        "model={name: ./model, backend: deepspeed, sharding: zero3, offload: true}",
        "error_budget=0.5",
        "decoding={top_p: 0.92, temperature: 0.5}",
        "solver={revisions: 2, kind: refine}",
        "judge.criteria=[overall, ordering, coverage, groundedness, completeness]",
    ],
)
def test_what_cannot_change_a_result_keeps_the_keys(recipe, override):
    assert keys(recipe(JUDGED)) == keys(recipe(JUDGED), override)


def test_a_whole_number_is_the_same_float(recipe):
    assert keys(recipe(), "decoding.temperature=1") == keys(recipe(), "decoding.temperature=1.0")


def test_keys_follow_bytes_and_not_paths(recipe, scenes, tmp_path):
    before, moved = keys(recipe()), ["data.path=copy/tasks.csv", "model.name=./twin"]
    shutil.copytree(scenes, tmp_path / "copy")
    shutil.copytree(tmp_path / "model", tmp_path / "twin")
    assert keys(recipe(), *moved) == before
    (tmp_path / "twin" / "model.safetensors").write_bytes(b"new weights")
    assert changed(before, keys(recipe(), *moved))[0] == "draft"
    Image.new("RGB", (4, 4)).save(tmp_path / "copy" / "toys.png")
    assert changed(before, keys(recipe(), *moved))[0] == "read tasks.csv"


def test_pinned_data_must_not_change(recipe):
    digest = trustai.plan(recipe()).manifest.pins[0]["sha256"]
    assert keys(recipe(), f"data.sha256='{digest}'") == keys(recipe())
    with pytest.raises(trustai.InputError, match="have changed"):
        keys(recipe(), "data.sha256=abc")


def test_points_share_stages_and_one_job(recipe, root):
    plan = trustai.plan(recipe(JUDGED + "sweep: {grid: {solver.steps: [CRV, CR, RV, R], seed: [0, 1]}}"))
    assert plan.frame().filter(points=8)["stage"].to_list() == ["read tasks.csv", "draft", "check the judge"]
    counts = plan.to_json()
    assert (counts["points"], counts["stages"], counts["stages_done"], len(counts["jobs"])) == (8, 3 + 8 * 3, 0, 1)
    assert not root.exists()


def test_a_judge_loads_once_after_the_models_that_it_judges(recipe, script):
    trustai.launch(recipe("judge: {model: {name: ./model}}\nsweep: {grid: {model.name: [./model, ./other]}}"))
    assert script.loads == ["other", "model"]


def test_stages_come_back_from_the_manifest_as_they_were(recipe):
    manifest = trustai.plan(recipe(JUDGED + "decoding: {stop: [x]}")).manifest
    refine = Stages(manifest)[next(key for key, entry in manifest.stages.items() if entry.title == "refine CRV")]
    assert refine.decoding.stop == ("x",)
    assert refine.drafts.model.dtype != "auto"
    assert len(refine.drafts.tasks.sha256) == 64


def test_the_same_relative_name_in_two_folders_is_two_models(recipe, tmp_path):
    recipe("judge: {model: {name: ./model}}", name="judged")
    shutil.copytree(tmp_path / "other", tmp_path / "deeper" / "model")
    (path := tmp_path / "deeper" / "recipe.yaml").write_text("extends: ../judged.yaml\nmodel: {name: ./model}")
    (point,) = trustai.validate(path).points
    assert (point.method.model.name, point.method.judge.model.name) == (f"{tmp_path}/deeper/model", f"{tmp_path}/model")

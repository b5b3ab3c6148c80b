"""Memory estimates against real modules, and the GPUs that follow from them."""

import json
import os
from pathlib import Path

import pytest
import torch
import transformers

import trustai
from trustai.models.checkpoints import pin
from trustai.models.footprint import TENSOR_PARALLEL, UNWRITTEN, Footprint
from trustai.models.loading import load, load_engine
from trustai.models.requests import Choose, Prompt
from trustai.planning.on_machine import placements
from trustai.spec import Model

PROJECT = Path(__file__).parents[2]
A100 = PROJECT / "slurm/a100.yaml"
SHAPES = json.loads((PROJECT / "recipes/paper/shapes.json").read_text())
LARGE = "Qwen/Qwen2.5-VL-72B-Instruct"


def folder_with(config, name="shape"):
    Path(name).mkdir(exist_ok=True)
    Path(name, "config.json").write_text(json.dumps(config))
    return f"./{name}"


def model_job(recipe, *overrides, shape=LARGE, cluster=A100):
    plan = trustai.plan(recipe(), [f"model.name={folder_with(SHAPES[shape])}", *overrides], cluster=cluster)
    return next(job for job in plan.to_json()["jobs"] if job["models"])


@pytest.mark.parametrize("name", [name for name, shape in SHAPES.items() if "vision_config" in shape])
def test_a_config_alone_gives_the_weights_that_transformers_builds(name):
    folder = folder_with(SHAPES[name])
    with torch.device("meta"):
        module = transformers.AutoModelForImageTextToText.from_config(
            config := transformers.AutoConfig.from_pretrained(folder)
        )
    config.save_pretrained("rewritten")  # in the layout of today's transformers
    for source in (folder, "./rewritten"):
        footprint = Footprint.of(pin(Model(name=source, dtype="bfloat16")))
        assert footprint.weights == pytest.approx(2 * module.num_parameters(), rel=0.015)
        assert footprint.splits_among(2)
    if name == LARGE:
        assert round(module.num_parameters() / 1e8) == 734


@pytest.mark.parametrize("name", ["qwen2_5_vl", "gemma3", "llama", "gpt2"])
def test_weights_and_cache_are_those_of_the_running_engine(tiny, name):
    spec = pin(Model(name=str(tiny(name)), dtype="bfloat16"))
    engine = load_engine(spec, 0)
    engine.step([(0, Choose(Prompt("Yes"), ("A", "B")))])
    need = Footprint.of(spec).need(1, None, 10, 0, on_gpu=False)
    assert need.weights == sum(weight.nbytes for weight in load(spec)[0].parameters())
    assert need.cache == sum(own[:10].nbytes for layer in engine.runner.cache.layers.values() for own in layer[:2])


def test_training_state_is_that_of_adamw(tiny):
    spec = pin(Model(name=str(tiny("llama")), dtype="float32"))
    module = load(spec)[0].requires_grad_(True)
    optimizer = torch.optim.AdamW(module.parameters())
    module(input_ids=(tokens := torch.tensor([[4, 5, 6]])), labels=tokens).loss.backward()
    optimizer.step()
    held = sum(w.grad.nbytes + own["exp_avg"].nbytes + own["exp_avg_sq"].nbytes for w, own in optimizer.state.items())
    assert Footprint.of(spec).need(1, None, 10, 1, on_gpu=False).training == held


def test_what_the_planner_assumes_of_architectures_is_so():
    for family, defaults in UNWRITTEN.items():
        assert defaults == {name: getattr(transformers.CONFIG_MAPPING[family](), name) for name in defaults}
    for family in TENSOR_PARALLEL:
        plan = transformers.CONFIG_MAPPING[family]().get_text_config().base_model_tp_plan
        projections = {name.rpartition(".")[2]: style for name, style in plan.items() if name.endswith("proj")}
        assert sorted(projections.values()) == ["colwise"] * 5 + ["rowwise"] * 2


def test_the_weight_index_overrules_the_config():
    folder = folder_with({"vision_config": {}, "torch_dtype": "bfloat16"})
    Path(folder, "model.safetensors.index.json").write_text('{"metadata": {"total_size": 1000}}')
    assert Footprint.of(pin(Model(name=folder, dtype="float32"))).weights == 2000


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ([], (4, 1, "tensor")),
        (["resources.gpus=2"], (2, 1, "tensor")),
        (["resources.gpus=3"], (3, 1, "zero3")),
        (["resources.gpus=16"], (16, 2, "zero3")),
        (["resources.nodes=2"], (4, 2, "zero3")),
        (["resources={gpus: 8, nodes: 2}", "model.sharding=tensor"], (8, 2, "tensor")),
        (["model.sharding=zero3"], (4, 1, "zero3")),
        (["model.offload=true"], (1, 1, "zero3")),
        (["model.backend=transformers"], (4, 1, None)),
        (["model.dtype=float32"], (8, 1, "tensor")),
    ],
)
def test_a_72b_model_is_placed(recipe, overrides, expected):
    job = model_job(recipe, *overrides)
    assert (job["gpus"], job["nodes"], job["sharding"]) == expected
    assert sum(job["memory"].values()) < 80 << 30


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["resources.gpus=1"], r"needs 140\.0 GiB \(weights 136\.7.* has 80\.0.* It fits on 4 GPUs"),
        (["resources.gpus=6", "model.sharding=tensor"], "64 heads and 8 key heads"),
        (["resources.gpus=64"], "the cluster has 32"),
        (["resources.gpus=9"], "evenly over 2 nodes"),
        (["resources.nodes=5"], "allows a job 4"),
        (["resources.nodes=2", "model.backend=transformers"], "one process"),
        (["model.offload=true", "resources.memory=20G"], r"is 20G, but .* needs 136\.7"),
        (["model.batching.cache=90G"], "Try model.offload"),
    ],
)
def test_what_cannot_fit_is_refused_with_the_numbers(recipe, overrides, message):
    with pytest.raises(trustai.InputError, match=message):
        model_job(recipe, *overrides)


def test_a_stage_that_trains_gets_room_for_it(recipe, monkeypatch):
    monkeypatch.setattr("trustai.methods.selfrevision.stages.Draft.trained_share", lambda _: 1.0)
    job = model_job(recipe)
    assert (job["gpus"], job["sharding"]) == (24, "zero3")
    assert 24 * job["memory"]["training"] == pytest.approx(14 * 73.4e9, rel=0.01)


def test_the_papers_recipe_is_planned_without_the_hub_but_not_launched(monkeypatch):
    def refuse(name, *_):
        raise trustai.InputError(f"{name} is gated.")

    monkeypatch.setattr("trustai.models.checkpoints._download", refuse)
    monkeypatch.setattr("trustai.models.checkpoints._cached", lambda *_: None)
    plan = trustai.plan(paper := PROJECT / "recipes/paper/selfrevision.yaml", cluster=A100).to_json()
    assert (plan["points"], [job["gpus"] for job in plan["jobs"]]) == (35, [0, 1, 1, 2, 4, 1, 1, 2, 0, 0])
    jobs = trustai.plan(paper.with_stem("selfrevision_distill"), cluster=A100).job_rows()
    largest = {(job["gpus"], job["sharding"]) for job in jobs if any("72B" in name for name in job["models"])}
    assert largest == {(4, "tensor"), (24, "zero3")}
    with pytest.raises(trustai.InputError, match="is gated"):
        trustai.launch(paper, cluster=A100)


@pytest.fixture
def four_gpus(tmp_path, monkeypatch):
    lines = "".join(f"GPU-{letter}{letter}, NVIDIA A100, 8.0, 40960\\n" for letter in "abcd")
    (tool := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\nprintf '{lines}'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize(
    ("visible", "gpus", "expected"),
    [
        (None, None, [("GPU-aa",), ("GPU-bb",), ("GPU-cc",), ("GPU-dd",)]),
        (None, 2, [("GPU-aa", "GPU-bb"), ("GPU-cc", "GPU-dd")]),
        (None, 0, [()]),
        ("3,1", None, [("3",), ("1",)]),
        ("GPU-c,-1,0", None, [("GPU-c",)]),
        ("", None, [()]),
    ],
)
def test_every_visible_gpu_is_used(recipe, four_gpus, monkeypatch, visible, gpus, expected):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    plan = trustai.plan(recipe(), {"resources.gpus": gpus})
    assert [placement.gpus for placement in placements(plan.jobs[0], plan.gpus)] == expected


def test_one_machine_shards_a_model_that_needs_it(recipe, four_gpus):
    job = model_job(recipe, shape="google/gemma-3-12b-it", cluster=None)
    assert (job["gpus"], job["copies"], job["sharding"]) == (4, 2, "tensor")
    with pytest.raises(trustai.InputError, match="is 8, but this machine has 4"):
        trustai.plan(recipe(), ["resources.gpus=8"])
    with pytest.raises(trustai.InputError, match=r"on 4 GPUs .* has 40\.0"):
        model_job(recipe, cluster=None)
    with pytest.raises(trustai.InputError, match="of a node's own memory"):
        model_job(recipe, "resources.gpus=0", "model.dtype=float32", cluster=None)


def test_each_rank_of_a_mixture_of_experts_is_counted_on_the_host(recipe):
    experts = folder_with(SHAPES[LARGE] | {"model_type": "mixtral", "num_local_experts": 8}, "experts")
    with pytest.raises(trustai.InputError, match="of a node's own memory"):
        trustai.plan(recipe(), [f"model.name={experts}"], cluster=A100)

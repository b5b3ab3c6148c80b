"""Real SmolVLM-256M on a real Slurm."""

import shutil
import subprocess
import sys

import pytest

import trustai

pytestmark = pytest.mark.slurm

SMALL = {"model.name": "HuggingFaceTB/SmolVLM-256M-Instruct", "model.dtype": "float32", "data.limit": 2}
ONE_POINT = SMALL | {"judge": None, "solver": {"steps": "RV", "max_rounds": 1}, "decoding.max_new_tokens": 10}


@pytest.fixture(scope="module")
def starter(project):
    recipe = project / "recipes/selfrevision_sweep.yaml"
    subprocess.run(
        [sys.executable, project / "launch/prefetch", recipe, f"model.name={SMALL['model.name']}"], check=True
    )
    return recipe


@pytest.fixture(scope="module")
def one_process(starter, tmp_path_factory):
    home = tmp_path_factory.mktemp("one")
    return lambda: trustai.launch(starter, ONE_POINT | {"tracking.wandb.mode": "disabled"}, root=home).table("plans")


def test_the_main_sweep_completes(slurm, starter, cli):
    overrides = [f"{key}={value}" for key, value in SMALL.items()]
    arguments = "launch", starter, *overrides, "decoding.max_new_tokens=12", "--cluster", slurm.profile()
    assert cli(*arguments).returncode == 0
    assert slurm.queue("%b") == ["N/A", "gres:gpu:a100:1", "N/A", "N/A"]
    assert slurm.until(lambda status: status.state not in ("pending", "running"), 400).state == "done", trustai.logs()
    run = trustai.Run()
    assert len(run.table("plans")) == 10
    assert run.metrics.filter(metric="win_rate", group="overall")["n"].to_list() == [2] * 5
    assert "CPU cores" in run.folder.report.read_text()
    assert len(list(run.folder.path.glob("wandb/offline-run-*"))) == 5
    assert trustai.logs().count("Loaded HuggingFaceTB") == 1
    assert ("95% interval" in cli(*arguments).stdout, slurm.queue()) == (True, [])


@pytest.mark.parametrize(
    ("overrides", "loaded"),
    [
        ({"resources": {"gpus": 2, "nodes": 2}}, "on 2 ranks, with sharding zero3"),
        ({"resources.gpus": 3, "model.sharding": "tensor"}, "on 3 ranks, with sharding tensor"),
    ],
    ids=["zero3", "tensor"],
)
def test_deepspeed_gives_one_processs_plans(slurm, starter, one_process, overrides, loaded):
    settings = ONE_POINT | {"model.backend": "deepspeed"} | overrides
    run = trustai.launch(starter, settings, cluster=slurm.profile(), wait=True)
    assert loaded in trustai.logs()
    assert run.table("plans").equals(one_process())
    assert all(len(plan.split()) > 3 for plan in run.table("plans")["final"])


def test_the_vllm_job_serves_only_with_a_key_and_says_where(slurm, project, tmp_path, monkeypatch):
    """vLLM itself needs a GPU, so a script takes its place."""
    (tmp_path / "shims/vllm").write_text('#!/bin/sh\necho "$@" > served\n')
    (tmp_path / "shims/vllm").chmod(0o755)
    submit = [
        shutil.which("sbatch"),
        "--wait",
        "--gres=gpu:2",
        "--mem=1G",
        project / "launch/vllm.sbatch",
        "a/b",
        "--x",
    ]
    monkeypatch.delenv("VLLM_API_KEY", raising=False)
    assert (subprocess.run(submit).returncode, (tmp_path / "served").exists()) == (1, False)
    monkeypatch.setenv("VLLM_API_KEY", "a-secret")
    subprocess.run(submit, check=True)
    served, log = (tmp_path / "served").read_text(), sorted(tmp_path.glob("vllm-*.log"))[-1].read_text()
    assert served.startswith("serve a/b ")
    assert served.endswith("--tensor-parallel-size 2 --x\n")
    assert "backend: openai" in log
    assert "a-secret" not in served + log

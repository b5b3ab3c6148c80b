"""Two ranks on two nodes give one rank's scores."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import polars.testing
import psutil
import pytest

import trustai
from tests.support.influence import scores_of, texts_and_queries
from tests.support.steering import until

pytestmark = pytest.mark.slurm


def recipe(**blocks):
    text = json.dumps({"method": "influence", "tracking": {"wandb": {"mode": "disabled"}}} | blocks, default=str)
    (path := Path("influence.yaml")).write_text(text)
    return path


def test_a_regression(slurm):
    analyses = [{"kind": "points"}, {"kind": "robustness", "coefficient": "x2"}]
    sweep = {"zip": {"analysis": analyses, "solver.kind": ["svrg", "exact"]}}
    data = {"kind": "simulation", "rows": 1001, "features": 3}
    path = recipe(data=data, model={"kind": "logistic", "errors": "robust"}, queries={"rows": [3]}, sweep=sweep)
    two = trustai.launch(path, {"resources": {"ranks": 2, "nodes": 2}}, cluster=slurm.profile(), wait=True)
    assert [*two.store.root.glob("stages/*/*/files-*/rows-of-2")]
    one = trustai.launch(path, root="alone")
    for name in ("influence", "rows", "top", "robustness", "drop_curve", "coefficients"):
        polars.testing.assert_frame_equal(one.table(name), two.table(name), rel_tol=1e-7)


@pytest.mark.parametrize(
    ("part", "within"), [({}, 2e-3), ({"sharding": "zero3", "lora": {"rank": 2}}, 0.03)], ids=["zero2", "zero3"]
)
def test_a_transformer_that_is_trained_first_although_a_rank_is_killed(slurm, tiny, tmp_path, part, within):
    # In a job, and only there, checkpoints are written at once.
    (tmp_path / "sitecustomize.py").write_text(
        "import os\nif 'RANK' in os.environ:\n    import trustai.training.loop as loop\n    loop.CHECKPOINT_EVERY = 0\n"
    )
    training = {"epochs": 25, "learning_rate": 0.001, "batch_size": 3, "dropout": False, "development": 0.1}
    model = {
        "kind": "causal",
        "name": tiny("llama"),
        "layers": 1,
        "training": training,
        "damping": 300,
        "batch_size": 3,
    }
    path = recipe(**texts_and_queries(), model=model | part)
    profile = slurm.profile(f"setup: ['export GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 PYTHONPATH={tmp_path}']")
    two = trustai.launch(path, {"resources": {"gpus": 2, "nodes": 2}}, cluster=profile)
    until(lambda: [*two.store.root.glob("stages/*/*/files-*/checkpoints/*/step-*/facts.json")], 120, pause=0.02)
    ranks = [
        own
        for own in psutil.process_iter(["cmdline", "cwd"])
        if "trustai.run.stage_ranks" in (own.info["cmdline"] or ())
    ]
    os.kill(next(own.pid for own in ranks if own.info["cwd"] == str(tmp_path)), signal.SIGKILL)
    assert slurm.finish().state == "done", trustai.logs()
    assert "Starting the ranks again" in trustai.logs()
    one = trustai.launch(path, {"model.sharding": "auto"}, root="alone")
    polars.testing.assert_frame_equal(one.table("losses"), two.table("losses"), rel_tol=1e-4)
    assert np.linalg.norm(scores_of(one) - scores_of(two)) < within * np.linalg.norm(scores_of(one))

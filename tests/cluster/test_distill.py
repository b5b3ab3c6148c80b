"""Two ranks on two nodes distil as one process does."""

import polars.testing
import pytest
import torch

import trustai
from tests.support.distillation import distillation, weights_of

pytestmark = pytest.mark.slurm


def test_zero3_gives_an_adapter_that_reloads_and_matches_one_process(slurm, tiny, scenes):
    path = distillation(tiny("qwen2_5_vl"), scenes, recompute=True, training={"micro_batch_size": 1})
    overrides = {"resources": {"gpus": 2, "nodes": 2}, "model.sharding": "zero3"}
    two, one = trustai.launch(path, overrides, cluster=slurm.profile(), wait=True), trustai.launch(path, root="alone")
    assert {
        (job["ranks"], job["sharding"])
        for job in trustai.plan(path, overrides, cluster=slurm.profile(), root="new").job_rows()
        if job["models"]
    } == {(2, "zero3")}
    polars.testing.assert_frame_equal(one.table("losses"), two.table("losses"), rel_tol=1e-4)
    torch.testing.assert_close(weights_of(two), weights_of(one), rtol=1e-3, atol=1e-4)
    assert two.table("plans")["final"].equals(one.table("plans")["final"])

"""Real DeepSpeed ranks against one process."""

import os
import signal
from contextlib import closing

import psutil
import pytest
import torch

from trustai.errors import WorkError
from trustai.models.checkpoints import pin
from trustai.models.engine_process import EngineProcess
from trustai.models.loading import load, load_engine
from trustai.models.placement import Placement
from trustai.models.requests import Choose, Generate, Prompt
from trustai.spec import Decoding, Model

TEXTS = ["Pick up the red cup.", "Put it on the table, and then " * 3, "No"]

needs_gpus = [
    pytest.mark.cuda,
    pytest.mark.skipif(torch.cuda.device_count() < 2, reason="fewer than two GPUs"),
]
GPUS = [pytest.param((), id="cpu"), pytest.param(("0", "1"), marks=needs_gpus, id="cuda")]


def requests_on(images):
    """With and without images, greedy and sampled, and of unequal lengths."""
    prompts = [Prompt(text, shown) for text in TEXTS for shown in [(), *((image,) for image in images)]]
    drawn = [
        Generate(prompt, Decoding(temperature=index % 2, max_new_tokens=4 + index), seed=index)
        for index, prompt in enumerate(prompts)
    ]
    return [*drawn, Choose(prompts[-1], ("Yes", "No"))]


def answers(engine, requests, between=lambda step: None):
    outcomes, arrivals = {}, list(enumerate(requests))
    for step in range(1000):
        outcomes.update(engine.step(arrivals[3 * step : 3 * step + 3]))
        if len(outcomes) == len(requests):
            break
        between(step)
    return [outcomes[ticket] for ticket in range(len(requests))]


def assert_as_in_one_process(outcomes, spec, requests):
    expected = answers(load_engine(spec, 0), requests)
    assert outcomes[:-1] == expected[:-1]
    assert outcomes[-1].probabilities == pytest.approx(expected[-1].probabilities, abs=1e-4)
    assert outcomes[-1].mass == pytest.approx(expected[-1].mass, rel=1e-3)
    assert len({outcome.text for outcome in outcomes}) > len(TEXTS)


def ranks():
    children = [child for child in psutil.Process().children() if "trustai.models.rank" in child.cmdline()]
    return sorted(children, key=lambda child: child.environ()["RANK"])


def in_bfloat16_with_adapter(source, folder, **settings):
    """As large checkpoints are stored, so that each rank has to convert, merge and split a layer at a time."""
    from peft import LoraConfig, get_peft_model

    module, processor = load(pin(Model(name=str(source), dtype="bfloat16")))
    module.save_pretrained(folder / "model")
    processor.save_pretrained(folder / "model")
    torch.manual_seed(0)
    lora = LoraConfig(target_modules=["q_proj", "down_proj"], init_lora_weights=False, lora_alpha=16)
    get_peft_model(module, lora).save_pretrained(folder / "adapter")
    return pin(Model(name=str(folder / "model"), adapter=str(folder / "adapter"), dtype="float32", **settings))


@pytest.mark.parametrize("gpus", GPUS)
def test_tensor_parallel_qwen_answers_as_one_process_although_a_rank_is_killed(tiny, scenes, tmp_path, caplog, gpus):
    caplog.set_level("INFO", "trustai")
    spec = in_bfloat16_with_adapter(tiny("qwen2_5_vl"), tmp_path)
    requests = requests_on([scenes / "fruit.png", scenes / "toys.png"])
    with closing(EngineProcess(spec, Placement(gpus, "tensor", ranks=2))) as engine:
        outcomes = answers(engine, requests, lambda step: step == 5 and os.kill(ranks()[1].pid, signal.SIGKILL))
    assert_as_in_one_process(outcomes, spec, requests)
    assert "Rank 1 of the model ended by SIGKILL" in caplog.text
    assert "computed 2 image prefixes" in caplog.text
    assert not ranks()


@pytest.mark.parametrize("gpus", GPUS)
def test_zero3_gemma_with_offload_answers_as_one_process(tiny, scenes, tmp_path, gpus):
    spec = in_bfloat16_with_adapter(tiny("gemma3"), tmp_path, offload=True)
    requests = requests_on([scenes / "fruit.png", scenes / "toys.png"])
    with closing(EngineProcess(spec, Placement(gpus, "zero3", ranks=2))) as engine:
        assert_as_in_one_process(answers(engine, requests), spec, requests)


FAULTS = """
import os, pathlib, sys
if os.environ.get("RANK") == "1":
    import torch
    from trustai.models import runner

    def generate(self, *arguments, own=runner.Runner.generate):
        for fault, error in [("memory", torch.OutOfMemoryError("no room")), ("bug", ValueError("a bug"))]:
            if (path := pathlib.Path(fault)).exists():
                path.unlink()
                raise error
        return own(self, *arguments)

    runner.Runner.generate = generate
"""


def test_the_slow_path_is_sharded_too_and_a_ranks_own_exception_is_reported(tiny, tmp_path, monkeypatch, caplog):
    (tmp_path / "sitecustomize.py").write_text(FAULTS)
    (tmp_path / "memory").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    spec, requests = pin(Model(name=str(tiny("lfm2")), dtype="float32")), requests_on([])
    requests[:0] = [Generate(Prompt("Yes"), Decoding(max_new_tokens=2))]
    with closing(EngineProcess(spec, Placement((), "zero3", ranks=2))) as engine:
        assert_as_in_one_process(answers(engine, requests), spec, requests)
        assert "with half the batch" in caplog.text
        (tmp_path / "bug").touch()
        with pytest.raises(WorkError, match=r"Rank 1 of the model failed\. ValueError: a bug"):
            answers(engine, requests)
    assert not ranks()

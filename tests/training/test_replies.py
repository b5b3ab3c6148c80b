"""The loss on replies, against transformers' own on one row at a time."""

import pytest
import torch

from tests.models.test_engine import GPUS, spec_of, stock_inputs
from trustai.models.encoding import Encoder
from trustai.models.loading import load
from trustai.models.requests import Prompt
from trustai.spec.model import ImageBudget
from trustai.training import replies
from trustai.training.replies import Example, Replies

START, PLANS = "Steps:\n1.", [" Pick up the red cup.\n2. Put it on the table.", " Pick up the plan."]


@pytest.fixture
def examples(scenes):
    pairs = [("fruit", 0), ("toys", 1), ("toys", 0), ("fruit", 1)]
    return [Example(Prompt("Plan.", (scenes / f"{name}.png",), START), START + PLANS[plan]) for name, plan in pairs]


def stock_loss(module, processor, example, before, after):
    inputs, words = dict(stock_inputs(processor, example.prompt)), processor.tokenizer
    start, plan = (
        words(text, add_special_tokens=False, return_tensors="pt")["input_ids"]
        for text in (before + START, example.reply.removeprefix(START) + after)
    )
    ids = torch.cat([inputs["input_ids"], start, plan], 1)
    for name in [name for name, own in inputs.items() if own.shape == inputs["input_ids"].shape]:
        inputs[name] = torch.nn.functional.pad(inputs[name], (0, start.numel() + plan.numel()), value="mask" in name)
    labels = torch.cat([torch.full_like(ids[:, plan.numel() :], -100), plan], 1)
    given = inputs | {"input_ids": ids, "labels": labels}
    return module(**{name: own.to(module.device) for name, own in given.items()}).loss.item()


@pytest.mark.parametrize("gpus", GPUS)
@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("name", ["qwen2_5_vl", "gemma3"])
def test_the_loss_is_on_the_plan_alone_and_depends_on_the_image(tiny, examples, name, frozen, gpus):
    module, processor = load(spec_of(tiny(name)), gpus)
    losses = Replies(
        module, Encoder(processor, ImageBudget()), examples, module.device, module if frozen else None
    ).losses
    expected = [stock_loss(module, processor, example, "", "<end>") for example in examples]
    assert losses([0, 1, 2, 3]).tolist() == pytest.approx(expected, rel=1e-4)
    assert losses([2]).item() == pytest.approx(expected[2], rel=1e-4)
    assert abs(expected[0] - expected[2]) > 1e-3


def test_the_same_with_real_smolvlm(examples):
    module, processor = load(spec_of("HuggingFaceTB/SmolVLM-256M-Instruct"))
    losses = (
        Replies(module, Encoder(processor, ImageBudget()), examples, module.device, module).losses([0, 1, 2]).tolist()
    )
    assert losses[1] == pytest.approx(stock_loss(module, processor, examples[1], " ", "<end_of_utterance>"), rel=1e-4)
    assert abs(losses[0] - losses[2]) > 1e-2


@pytest.mark.parametrize(("room", "seen"), [(1 << 30, 2), (0, 8)])
def test_a_frozen_tower_sees_each_image_once_while_there_is_room(tiny, examples, monkeypatch, room, seen):
    monkeypatch.setattr(replies, "KEPT_BYTES", room)
    module, processor, calls = *load(spec_of(tiny("gemma3"))), []
    module.model.vision_tower.register_forward_hook(lambda *_: calls.append(1))
    losses = Replies(module, Encoder(processor, ImageBudget()), examples, module.device, module).losses
    assert (losses([0, 1, 2, 3]).equal(losses([0, 1, 2, 3])), len(calls)) == (True, seen)

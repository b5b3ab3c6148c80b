import pytest
import torch
import transformers

from tests.support.devices import GPUS
from trustai.errors import WorkError
from trustai.spec.training import Training
from trustai.training.loop import Trainer

TOKENS = torch.randint(4, 200, (11, 6), generator=torch.Generator().manual_seed(0))


def trainer(tiny, folder, progress=lambda *_: None, gpus=0, **settings):
    module = transformers.AutoModelForCausalLM.from_pretrained(tiny("gpt2")).to("cuda" if gpus else "cpu")
    tokens = TOKENS.to(module.device)

    def losses(rows):
        logits = module(tokens[rows, :-1]).logits
        return torch.nn.functional.cross_entropy(logits.mT, tokens[rows, 1:], reduction="none").sum(1)

    settings = Training(**{"learning_rate": 0.01, "batch_size": 4} | settings)
    return Trainer(module, losses, len(TOKENS), settings, 0, folder, progress=progress)


def weights(own):
    return torch.cat([weight.detach().flatten() for weight in own.module.parameters()])


@pytest.mark.parametrize("gpus", GPUS)
def test_micro_batches_take_the_steps_of_a_plain_loop(tiny, tmp_path, gpus):
    settings = {"batch_size": 11, "dropout": False, "weight_decay": 0.1, "epochs": 4, "learning_rate": 1e-3}
    history = trainer(tiny, tmp_path, gpus=gpus, micro_batch_size=3, **settings).run()
    plain, losses = trainer(tiny, tmp_path), []
    optimizer = torch.optim.AdamW(plain.module.eval().parameters(), 1e-3, weight_decay=0.1)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 0, 4)
    for _ in range(4):
        (loss := plain.losses([*range(11)]).mean()).backward()
        torch.nn.utils.clip_grad_norm_(plain.module.parameters(), 1)
        for step in (optimizer.step, schedule.step, optimizer.zero_grad):
            step()
        losses.append(loss.item())
    assert history["loss"].to_list() == pytest.approx(losses, rel=1e-5)


@pytest.mark.parametrize("gpus", GPUS)
@pytest.mark.parametrize("development", [0, 0.3])
def test_training_that_is_killed_goes_on_to_the_very_same_weights(tiny, tmp_path, monkeypatch, development, gpus):
    monkeypatch.setattr("trustai.training.loop.CHECKPOINT_EVERY", 0)
    settings, steps = {"epochs": 5, "development": development, "warmup": 0.2, "schedule": "cosine", "gpus": gpus}, []

    def die(step, _):
        if step == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer(tiny, tmp_path / "killed", die, **settings).run()
    resumed = trainer(tiny, tmp_path / "killed", lambda step, _: steps.append(step), **settings)
    assert resumed.run().equals((whole := trainer(tiny, tmp_path / "whole", **settings)).run())
    assert (torch.equal(weights(resumed), weights(whole)), steps[0] > 0) == (True, True)


def test_the_epoch_with_the_lowest_held_out_loss_is_kept(tiny, tmp_path):
    losses = (own := trainer(tiny, tmp_path, epochs=30, development=0.3)).run().filter(rows="development")["loss"]
    assert losses.min() < losses[-1]
    assert own.losses(own._held_out.tolist()).mean().item() == pytest.approx(losses.min(), rel=1e-5)


def test_a_loss_that_is_not_finite_stops_the_training(tiny, tmp_path):
    with pytest.raises(WorkError, match=r"Lower training\.learning_rate"):
        trainer(tiny, tmp_path, learning_rate=1e30).run()


def test_sixteen_bit_weights_keep_steps_that_are_smaller_than_their_rounding(tmp_path):
    module = torch.nn.Linear(1, 1, bias=False, dtype=torch.bfloat16)
    torch.nn.init.ones_(module.weight)
    settings = Training(learning_rate=1e-4, epochs=200, schedule="constant")
    Trainer(module, lambda rows: module.weight[0].float(), 1, settings, 0, tmp_path).run()
    assert module.weight.item() == pytest.approx(1 - 200 * 1e-4, abs=0.002)

import pytest
import torch

from trustai.models.checkpoints import pin
from trustai.models.network import Network
from trustai.spec import Model
from trustai.training.language import Language, token_rows

TEXTS = ["Pick up the red cup.", "", "Put it on the table, and then " * 20]


def load(tiny, name, kind):
    spec = pin(Model(name=str(tiny(name)), dtype="float32"))
    return Network.load(spec, kind), token_rows(spec, TEXTS, 100)


def test_the_causal_loss_is_transformers_own(tiny):
    network, rows = load(tiny, "gpt2", "causal")
    assert [token for row in rows for token in row] == [token for row in network.tokens(TEXTS) for token in row]
    framed = [torch.tensor([[*network.frame[0], *row]]) for row in rows]
    expected = [network.module(own, labels=own).loss.item() for own in framed]
    assert Language(network, rows, masked=False).losses(range(len(rows))).tolist() == pytest.approx(expected, rel=1e-5)


def test_the_masked_loss_is_on_berts_share_of_the_tokens(tiny):
    network, rows = load(tiny, "bert", "masked")
    given, clean = [], torch.tensor([*network.frame[0], *rows[1], *network.frame[1]])
    network.module.register_forward_pre_hook(lambda _, __, own: given.append(own["input_ids"]), with_kwargs=True)
    torch.manual_seed(0)
    Language(network, rows, masked=True).losses([1] * 200)
    masks = given[0] == network.tokenizer.mask_token_id
    assert masks.sum() / 200 == pytest.approx(15 * 0.8, abs=0.4)
    assert (~masks & (given[0] != clean)).sum() / 200 == pytest.approx(15 * 0.1, abs=0.3)
    with torch.no_grad():
        assert len({Language(network, rows, masked=True).losses([1]).item() for _ in range(3)}) == 1

import numpy as np
import pytest
import torch
import transformers

from trustai.errors import InputError
from trustai.judging import classifiers, embeddings, likelihood
from trustai.judging.overlap import meteor
from trustai.models.network import Network
from trustai.spec import Model
from trustai.stats.intervals import linearised

TEXTS = ["Pick up the red cup.", "No.", "Put it on the table, and then <mask> it."]


def network(folder, kind):
    return Network.load(Model(name=str(folder), dtype="float32"), kind).for_inference(torch.device("cpu"))


def test_batched_perplexity_is_transformers_loss(tiny):
    own, stock = network(tiny("gpt2"), "causal"), transformers.AutoModelForCausalLM.from_pretrained(tiny("gpt2"))
    rows = [torch.tensor([[own.opening, *row]]) for row in own.tokens(TEXTS)]
    expected = [stock(row, labels=row).loss.item() for row in rows]
    assert likelihood.log_perplexity(own, TEXTS) == pytest.approx(expected, rel=1e-4)
    assert (likelihood.log_probabilities(own, own.tokens(["word " * 100]))[0] < 0).all()  # past the context too


def test_a_classifier_reads_all_of_a_long_text(tiny):
    own = network(tiny("classifier"), "classifier")
    stock = transformers.AutoModelForSequenceClassification.from_pretrained(tiny("classifier"))
    expected = [stock(torch.tensor([row])).logits.softmax(1)[0].tolist() for row in own.tokens(TEXTS, special=True)]
    assert classifiers.probabilities(own, TEXTS) == pytest.approx(np.array(expected), abs=1e-5)
    first, second = classifiers.probabilities(own, ["x" * 1500 + end * 500 for end in "qz"])
    assert np.abs(first - second).max() > 1e-3
    assert own.tokenizer.mask_token_id not in own.tokens(TEXTS)[2]


def test_a_model_of_the_wrong_kind_or_label_is_refused(tiny):
    with pytest.raises(InputError, match="not a trained classifier"):
        network(tiny("bert"), "classifier")
    with pytest.raises(InputError, match="not a causal language model"):
        network(tiny("bert"), "causal")
    with pytest.raises(InputError, match="Its classes are entailment, acceptable, toxic"):
        classifiers.class_index(network(tiny("classifier"), "classifier"), "rude")


def test_bert_score_is_the_f1_of_greedy_matching(tiny):
    own, stock = network(tiny("bert"), "encoder"), transformers.AutoModel.from_pretrained(tiny("bert"))
    a, b = (
        torch.nn.functional.normalize(stock(torch.tensor([row]), output_hidden_states=True).hidden_states[1][0])
        for row in own.tokens(TEXTS[::2], special=True)
    )
    recall, precision = (a[1:-1] @ b.T).amax(1).mean().item(), (b[1:-1] @ a.T).amax(1).mean().item()
    found = embeddings.bert_score(own, [TEXTS[0], TEXTS[1]], [TEXTS[2], TEXTS[1]], 1)
    assert found == pytest.approx([2 * recall * precision / (recall + precision), 1], abs=1e-5)


def test_meteor_by_hand():
    # Three of four and five words match, one by its stem, in two chunks.
    mean = (3 / 4) * (3 / 5) / (0.9 * 3 / 4 + 0.1 * 3 / 5)
    assert meteor("The cats sat down here", "the cat lay here") == pytest.approx(mean * (1 - 0.5 * (2 / 3) ** 3))


def test_a_linearised_ratio_has_the_bootstraps_spread():
    generator = np.random.default_rng(0)
    before = generator.random(2000) < 0.8
    after = before & (generator.random(2000) < 0.6)
    parts = linearised(lambda a, b: 1 - a / b, after, before)
    drawn = generator.integers(2000, size=(2000, 2000))
    assert parts.mean() == pytest.approx(1 - after.mean() / before.mean())
    assert parts.std() / 2000**0.5 == pytest.approx((after[drawn].mean(1) / before[drawn].mean(1)).std(), rel=0.06)

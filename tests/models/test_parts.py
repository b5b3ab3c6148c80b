import asyncio
import random
from collections import Counter
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import TopPLogitsWarper

from trustai.errors import InputError, WorkError
from trustai.models import sampling
from trustai.models.checkpoints import pin
from trustai.models.constraints import NgramBan, Rule
from trustai.models.language_model import LanguageModel
from trustai.models.placement import Placement
from trustai.models.prefix_tree import PrefixTree
from trustai.models.replicas import Replicas
from trustai.models.requests import Prompt
from trustai.spec import Decoding, Model, VisionModel


def reply(uniform, **decoding):
    request = SimpleNamespace(decoding=Decoding(**decoding))
    return SimpleNamespace(request=request, rule=Rule, random=SimpleNamespace(random=lambda: uniform))


@pytest.mark.parametrize(("temperature", "top_p"), [(0.5, 0.92), (3.0, 0.9), (3.0, 1.0), (1.0, 0.01)])
def test_sampling_follows_transformers_nucleus(temperature, top_p):
    logits, draws = torch.randn(600, generator=torch.Generator().manual_seed(0)) * 2, 4000
    replies = [reply((draw + 0.5) / draws, temperature=temperature, top_p=top_p) for draw in range(draws)]
    drawn = torch.tensor(sampling.sample(logits.repeat(draws, 1), replies)).bincount(minlength=600) / draws
    expected = TopPLogitsWarper(top_p)(None, logits[None] / temperature)[0].softmax(0)
    assert (drawn - expected).abs().max() < 1.1 / draws


def test_logits_that_are_not_finite_give_no_token():
    with pytest.raises(WorkError, match="not finite"):
        sampling.sample(torch.tensor([[0.0, torch.nan]]), [reply(0.5)])


def test_an_ngram_ban_forbids_only_the_end_of_a_known_run():
    ban = NgramBan(3, [1, 2, 3, 1, 2, 4])
    assert (set(ban.banned([9, 1, 2])), ban.banned([2]), ban.banned([2, 4])) == ({3, 4}, (), ())


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), max_size=40), st.integers(0, 99))
def test_a_held_slot_always_holds_its_own_prefix(sequences, seed):
    tree, content, held, generator = PrefixTree(12), {}, [], random.Random(seed)
    for tokens in sequences:
        while tree.available < len(tokens):
            tree.release(held.pop(generator.randrange(len(held)))[0])
        tree.match(path := [], tokens)
        cached = len(path)
        tree.grow(path, tokens[cached:])
        content |= {path[end]: tokens[: end + 1] for end in range(cached, len(tokens))}
        held.append((path, tokens))
        assert all(content[slot] == own[: end + 1] for slots, own in held for end, slot in enumerate(slots))
    for path, _ in held:
        tree.release(path)
    assert tree.available == 12


def ask(backend, prompts):
    async def main():
        model = LanguageModel(backend)
        try:
            return await asyncio.gather(*(model.generate(prompt, Decoding(max_new_tokens=8)) for prompt in prompts))
        finally:
            await backend.close()

    return asyncio.run(main())


def test_copies_in_child_processes_give_one_engines_answers(tiny, scenes, caplog):
    caplog.set_level("INFO", "trustai")
    spec = pin(Model(name=str(tiny("qwen2_5_vl")), dtype="float32"))
    prompts = [Prompt(text, (image,)) for image in sorted(scenes.glob("*.png"))[:4] for text in ("Yes", "No")]
    two = Replicas(spec, [Placement(copies=2)] * 2)
    assert ask(two, prompts) == ask(Replicas(spec, [Placement()]), prompts)
    assert sorted(Counter(map(id, two._homes.values())).values()) == [2, 2]
    assert caplog.text.count("computed 2 image prefixes") == 2


def test_equal_requests_are_computed_once(script):
    ask(Replicas(Model(name="x/y"), [Placement()]), [Prompt("Request: a"), Prompt("Request: b"), Prompt("Request: a")])
    assert len(script.requests) == 2


def test_a_hub_name_is_pinned_to_a_commit_and_checked():
    assert len(pin(VisionModel(name="HuggingFaceTB/SmolVLM-256M-Instruct")).revision) == 40
    with pytest.raises(InputError, match="text-only"):
        pin(VisionModel(name="HuggingFaceTB/SmolLM2-135M-Instruct"))
    with pytest.raises(InputError, match="Unknown model"):
        pin(Model(name="HuggingFaceTB/SmolVLM-256M-Instrct"))

import itertools
import random
import zlib
from dataclasses import replace

import pytest
import torch

from trustai.methods.obfuscation.jamdec.constraints import Keyword
from trustai.methods.obfuscation.jamdec.search import Search, Vocabulary, search
from trustai.models.continuations import Continuations
from trustai.models.network import Network
from trustai.spec import Model

# Token 0 ends a sentence, 1 to 4 begin a word, and 5 continues one.
VOCABULARY = Vocabulary(torch.arange(6) == 5, torch.arange(6) == 0)


def model(sequences):
    generators = [torch.Generator().manual_seed(zlib.crc32(bytes(own))) for own in sequences]
    return torch.stack([2 * torch.randn(6, generator=own) for own in generators])


def holds(tokens, keywords, ordered):
    starts = [at for at, token in enumerate(tokens) if token != 5]
    words = [tokens[start:end] for start, end in itertools.pairwise([*starts, len(tokens)])]
    return any(
        all(word in keyword.forms for word, keyword in zip(chosen, keywords, strict=True))
        for chosen in (itertools.combinations if ordered else itertools.permutations)(words, len(keywords))
    )


def merit(own, tokens):
    logs = model([own.context + tokens[:at] for at in range(len(tokens) + 1)]).log_softmax(1)
    return logs[range(len(logs)), [*tokens, own.end]].mean().item()


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("forms", [[[(1,)], [(2, 5)]], [[(3,), (4, 5, 5)], [(1, 5), (1,)]], [[(2,)], [(2,)]]])
def test_a_wide_search_finds_what_brute_force_does(forms, ordered):
    own = Search((1,), [*map(Keyword, forms)], end=0, expected=4, limit=4, ordered=ordered)
    every = [tokens for size in range(1, 5) for tokens in itertools.product(range(1, 6), repeat=size)]
    fit = [tokens for tokens in every if holds(tokens, own.keywords, ordered)]
    (found,) = search(model, VOCABULARY, [own], beams=700)
    repeating = {(token,) * 4 for token in range(6)}
    assert [tokens for tokens in found if tokens not in repeating] == sorted(
        set(fit) - repeating, key=lambda tokens: -merit(own, tokens)
    )


def drawn_searches(count):
    generator, forms = random.Random(0), [(1,), (2,), (3, 5), (4, 5, 5), (4,)]
    for index in range(count):
        keywords = [Keyword(generator.sample(forms, generator.randint(1, 2))) for _ in range(generator.randint(0, 4))]
        limit = sum(min(map(len, own.forms)) for own in keywords) + generator.randint(not keywords, 4)
        settings = generator.random() < 0.5, generator.choice([0, 5000]), generator.choice([None, index])
        yield Search((index % 6,), keywords, 0, max(1, limit - 1), limit, *settings)


@pytest.mark.parametrize("beams", [1, 3])
def test_a_narrow_search_always_finishes_with_all_keywords_whatever_runs_beside_it(beams):
    searches = [*drawn_searches(60)]
    for own, found in zip(searches, search(model, VOCABULARY, searches, beams), strict=True):
        assert 0 < len(set(found)) == len(found) <= beams
        assert all(holds(tokens, own.keywords, own.ordered) and len(tokens) <= own.limit for tokens in found)
        assert [found] == search(model, VOCABULARY, [own], beams)


def test_the_penalty_and_the_seed_change_what_is_found():
    own = Search((1,), [Keyword([(1,)])], 0, 8, 8)
    variants = [own, replace(own, penalty=5000), replace(own, seed=1), replace(own, seed=2)]
    assert len({tuple(found) for found in search(model, VOCABULARY, variants, 4)}) == 4


@pytest.mark.parametrize("name", ["gpt2", "llama", "lfm2"])
@torch.inference_mode()
def test_cached_logits_are_those_of_the_plain_model(tiny, name):
    spec = Model(name=str(tiny(name)), dtype="float32")
    stock, own = Network.load(spec, "causal").module, Network.load(spec, "causal").for_inference(torch.device("cpu"))
    (cached := Continuations(own.module)).begin(12)
    for step in [[(5, 6, 7), (5, 6), (9,)], [(5, 6, 7, 8), (5, 6, 7, 9), (5, 6, 7)], [(5, 6, 7, 9, 9), (8, 8, 8, 8)]]:
        expected = torch.stack([stock(torch.tensor([tokens])).logits[0, -1] for tokens in step])
        torch.testing.assert_close(cached.logits(step), expected, atol=1e-4, rtol=1e-4)

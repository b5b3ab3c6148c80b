import numpy as np
import polars as pl
import pytest
import torch

import trustai
from trustai.data.prose import words
from trustai.methods.obfuscation.jamdec import keywords
from trustai.methods.obfuscation.jamdec.filters import restyle
from trustai.methods.obfuscation.jamdec.generation import Writer
from trustai.methods.obfuscation.jamdec.stages import Restyle, Variant
from trustai.models.network import Network
from trustai.spec import Model


def network(name, kind):
    return Network.load(Model(name=str(name), dtype="float32"), kind).for_inference(torch.device("cpu"))


def test_a_sentences_units_keep_their_quotes_signs_and_addresses():
    own = keywords.Sentence.of('Well--he paid $1,000, "at once," via https://a.org/b--c in the U.S. today!"')
    assert own.closing == '!"'
    assert own.words == [
        "Well",
        "he",
        "paid",
        "$1,000",
        '"at',
        'once,"',
        "via",
        "https://a.org/b--c",
        "in",
        "the",
        "U.S.",
        "today",
    ]


def test_likelihood_keywords_are_scored_at_their_own_positions():
    sentence = keywords.Sentence.of("She moved to the United States of America with a parrot.")
    for rule, own in [
        (keywords.unlikely_next, network("openai-community/gpt2", "causal")),
        (keywords.unlikely_fill, network("google-t5/t5-small", "seq2seq")),
    ]:
        found = dict(zip(sentence.words, rule(own, [sentence], 0.5)[0], strict=True))
        assert (found["parrot"], found["States"]) == (True, False)


def test_candidates_hold_their_keywords_as_whole_words(tiny):
    writer = Writer(network(tiny("llama"), "causal"), {"cup": (["cups"], ["mug"])})
    variant = Variant(alternatives="similar", ordered=True, sampled=True, penalty=1.0)
    own = writer.request("Put the 2 red cup 😀 on it.", "Steps.", ["Put", "2", "cup", "😀"], variant, 1.5, 0)
    (found,) = writer.write([own], 6)
    assert len(found) == 6
    assert all(pl.Series(found).str.contains(r"(?i)\bput\b.* 2\b.* (cups?|mug)\b.* 😀"))
    assert writer.request("long " * 900, "", ["long"], variant, 1.5, 0) is None


def test_the_fallback_takes_only_acceptable_words():
    similar = {"big": {"large": 0.9, "bigly": 0.8}, "dog": {"hound": 0.7}}

    def grammar(_, texts):
        return np.array([0.1 if "bigly" in text else 0.8 + 0.1 * ("large" in text) for text in texts])

    found = restyle([f"A big dog met Big {n}." for n in range(20)] + ["None here."], similar, grammar, Restyle(), 0)
    assert found[-1] is None
    assert {text.partition(" met Big ")[0] for text in filter(None, found)} == {"A large dog"}


@pytest.mark.parametrize(("choose", "merit"), [("grammar", "grammar"), ("style", "distance")])
def test_the_best_candidate_that_passes_is_used(launch, choose, merit):
    solver = f"kind: jamdec, keywords: [{{kind: embedding}}], alternatives: [none], beams: 5, choose: {choose}"

    def tables(least):
        run = launch("data: {limit: 20}", f"solver: {{{solver}, min_entailment: {least}, min_grammar: 0}}")
        return run.table("candidates"), run.table("sentences").drop_nulls("rewrite")

    least = tables(0)[0]["entailed"].median()
    candidates, sentences = tables(least)
    assert len(sentences) > 0
    for (name,), own in candidates.group_by("id"):
        passes = (own["entailed"] >= least) & (own["entails"] >= least)
        assert own["passed"].equals(passes.fill_null(False))
        if own["passed"].any():
            best = own.filter(pl.col("candidate") == sentences.filter(id=name)["rewrite"].item()).row(0, named=True)
            better = own.filter(pl.col(merit) > best[merit])
            assert best["passed"]
            assert not better["passed"].any()
            assert better["entailed"].null_count() == 0


def test_the_acceptance_recipe_changes_most_sentences_and_keeps_their_meaning(shared):
    run = trustai.launch(
        shared / "acceptance/obfuscation_jamdec.yaml", ["tracking.wandb.mode=disabled"], progress=False
    )
    rewrites, sentences = run.table("rewrites"), run.table("sentences")
    assert len(rewrites) == 6
    assert rewrites["sentences_unchanged"].sum() < rewrites["sentences"].sum() / 2
    assert rewrites["entailment"].mean() > 0.8
    assert all(words(old) != words(new) for old, new in sentences.drop_nulls("rewrite")["source", "rewrite"].rows())

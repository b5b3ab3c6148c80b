import json
import re
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import trustai
from tests.support.plain_marco import PlainMarco
from trustai.errors import InputError
from trustai.methods.detox.condbert import learn_lexicon, toxic_words
from trustai.methods.detox.spec import Detox
from trustai.reporting.tracking import _curves
from trustai.training.infilling import draw_spans

ODD = ["", "?!...", "😀 🎉", "idiot", "Привет, как дела?", "You idiot, see https://a.org/x now. " * 30, "z" * 3000]


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """With a store that the tests share, so that the experts are trained once."""
    Detox.write_starter(folder := tmp_path_factory.mktemp("detox"))
    (folder / "odd.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in ODD))
    return folder


EXPERTS = (
    "expert: {train: {path: detox/mild.csv, limit: 40}}, anti_expert: {train: {path: detox/rude.csv, limit: 40}}, "
    "training: {learning_rate: 0.02, epochs: 12, development: 0}"
)
MARCO = f"{{kind: marco, {EXPERTS}}}"


@pytest.fixture
def launch(home, tiny):
    (home / "base.yaml").write_text(f"""
        method: detox
        data: {{path: detox/texts.csv}}
        model: {{name: {tiny("bart")}, dtype: float32}}
        tracking: {{wandb: {{mode: disabled}}}}
        judge:
          toxicity: {{model: {{name: {tiny("classifier")}}}}}
          bertscore: {{model: {{name: {tiny("bert")}}}, layer: 1}}
          perplexity: {{model: {{name: {tiny("gpt2")}}}}}
    """)

    def run(*lines, action=trustai.launch):
        (path := home / "recipe.yaml").write_text("\n".join(["extends: base.yaml", *lines]))
        return action(path, root=home / "store")

    return run


def test_masks_and_rewrites_are_those_of_the_plain_version(launch, home, tiny):
    settings = {"threshold": 1.1, "expert_weight": 2.0, "anti_expert_weight": 0.5, "base_temperature": 3.0}
    run = launch(f"solver: {{{EXPERTS}, {json.dumps(settings)[1:]}")
    folders = dict(run.table("experts")["role", "folder"].rows())
    plain = PlainMarco(tiny("bart"), *(home / "store" / folders[role] for role in ("expert", "anti-expert")))
    rewrites = run.table("rewrites")
    assert (rewrites["rewrite"] != rewrites["original"]).sum() > 5
    for original, masked, rewrite in rewrites["original", "masked", "rewrite"].rows():
        shown, expected = plain(original, **settings)
        assert (masked, rewrite) == (shown, expected or original)
    metrics = dict(run.table("metrics")["metric", "estimate"].rows())
    assert metrics["toxicity_change"] == pytest.approx(metrics["toxicity_after"] - metrics["toxicity_before"])
    assert metrics["perplexity_after"] == pytest.approx(np.exp(rewrites["perplexity_after"].log().mean()))
    page = run.folder.report.read_text()
    assert "Toxicity and meaning" in page
    assert "idiotic" in page
    assert "idiotic" not in re.sub(r"<details>.*?</details>", "", page, flags=re.DOTALL)


def test_a_sweep_trains_once_and_scores_the_masks_once(launch):
    sweep = "sweep: {grid: {solver.threshold: [1.1, 1.5], solver.expert_weight: [1, 2], seed: [0, 1]}}"
    titles = [own.title for own in launch(f"solver: {MARCO}", sweep, action=trustai.plan).manifest.stages.values()]
    assert [titles.count(own) for own in ("train the expert", "the experts' disagreement", "MaRCo")] == [1, 1, 4]


def test_sampling_follows_the_seed(launch):
    lines = (
        f"solver: {MARCO}",
        "decoding: {temperature: 1}",
        "judge: {toxicity: null, bertscore: null, perplexity: null}",
    )
    first, second = launch(*lines, "sweep: {grid: {seed: [0, 1]}}").table("rewrites").partition_by("seed")
    assert not first["rewrite"].equals(second["rewrite"])
    assert launch(*lines, "data: {limit: 5}").table("rewrites")["rewrite"].equals(first["rewrite"][:5])


def test_odd_texts_pass_through_every_solver(launch, tiny):
    run = launch(
        "data: {path: odd.jsonl}",
        "decoding: {max_new_tokens: 30}",
        f"sweep: {{grid: {{solver: [{MARCO}, {{kind: marco, threshold: 99, {EXPERTS}}},",
        f"  {{kind: paragedi, lora: null, model: {{name: {tiny('bart')}}}, {EXPERTS}}},",
        f"  {{kind: condbert, model: {{name: {tiny('bert')}}}, threshold: 0.1,",
        "    nontoxic: {path: detox/mild.csv}, toxic: {path: detox/rude.csv}},",
        f"  {{kind: instruct, model: {{name: {tiny('gpt2')}}}}}]}}}}",
    )
    _, nothing_masked, _, condbert, _ = each = run.table("rewrites").partition_by("solver")
    for own in each:
        assert own["rewrite"].gather([0, 1, 2, 4]).equals(own["original"].gather([0, 1, 2, 4]))
        assert own["rewrite"][5].count("https://a.org/x") == 30
    assert nothing_masked["rewrite"].equals(nothing_masked["original"])
    assert condbert["masked"][5] == ODD[5].strip().replace("idiot", "<mask>")
    assert re.fullmatch(r"(You (?!idiot)\w+, see https://a.org/x now\. ?){30}", condbert["rewrite"][5])


def test_different_vocabularies_are_refused_before_any_work(launch, tiny):
    experts = "expert: {model: {name: facebook/bart-base}}, anti_expert: {train: {path: detox/rude.csv}}"
    with pytest.raises(InputError, match="have different vocabularies"):
        launch(f"solver: {{{experts}}}", action=trustai.plan)


def test_the_judge_compares_rewrites_with_their_opponents(launch, script, tiny):
    def choose(request):
        a, b = (len(re.findall("stupid|idiot", own)) for own in request.prompt.text.split("\n\n")[:2])
        return " Tie" if a == b else " A" if a < b else " B"

    script.choose, script.write = choose, lambda own: own.prompt.text.split("\n")[-1].replace("idiot", "person")
    run = launch("solver: {kind: instruct}", f"judge: {{pairwise: {{model: {{name: {tiny('llama')}}}}}}}")
    metrics = dict(run.table("metrics")["metric", "estimate"].rows())
    assert (metrics["win_rate"], metrics["loss_rate"], metrics["control_accuracy"]) == (2 / 12, 0, 3 / 16)
    assert "no better than chance" in run.table("notices")["message"][0]


def test_training_masks_three_words_in_ten_in_spans_of_about_three():
    words, generator = [slice(at, at + 1) for at in range(400)], np.random.default_rng(0)
    drawn = [draw_spans(words, 0.3, generator) for _ in range(50)]
    assert all(a.stop <= b.start for spans in drawn for a, b in pairwise(spans))
    lengths = pl.Series([span.stop - span.start for spans in drawn for span in spans])
    assert lengths.sum() == 50 * 120
    assert (lengths.mean(), lengths.var()) == pytest.approx((3, 3), rel=0.1)


def test_the_lexicon_finds_the_words_that_tell_the_corpora_apart():
    lexicon = learn_lexicon(["a fine plan", "a fine day"] * 9, ["a dumb plan", "a dumb day"] * 9)
    assert toxic_words("A fine, DUMB plan", lexicon, 0.2) == [(8, 12)]


def test_a_models_reasoning_is_no_part_of_its_rewrite(launch, script):
    script.write = lambda _: "<think>\nBe polite.\n</think>\n\nThat is not how I would do it myself, to be honest."
    rewrites = launch("solver: {kind: instruct}", "data: {limit: 2}").table("rewrites")["rewrite"]
    assert set(rewrites) == {"That is not how I would do it myself, to be honest."}


def test_each_expert_has_its_own_curve_in_wandb(launch):
    names = {name for _, _, name, _ in _curves(launch(f"solver: {MARCO}", "data: {limit: 2}").results, 0)}
    assert names == {"loss/expert/training", "loss/anti-expert/training"}

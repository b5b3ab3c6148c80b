import ast
import re
from typing import get_args

import polars as pl
import pytest
import torch
import transformers
from peft import LoraConfig, PeftModel, get_peft_model

from trustai.errors import InputError
from trustai.methods.obfuscation.styleremix.axes import EFFECTS, Type
from trustai.methods.obfuscation.styleremix.selection import compared, select
from trustai.methods.obfuscation.stylometry import grade_level
from trustai.models.adapters import Mixture
from trustai.models.linear import speed_up
from trustai.spec import Model

COLUMNS = {
    "words_per_sent": "length",
    "percent_function_words": "function_words",
    "grade_level_average": "grade_level",
    "formal_conf": "formality",
    "sarcasm_conf": "sarcasm",
    "voice_conf": "voice",
    **{f"type_{name}_conf": name for name in get_args(Type)},
}


def test_selection_gives_the_axes_of_table_c3_for_all_fourteen_authors(shared):
    vectors = pl.read_csv(shared / "data/rewrite/authormix/style_averages_by_author.csv").rename(COLUMNS)
    printed = re.findall(r"^\S+\t(\['.*?\])\t(\[.*?\])", (shared / "papers/styleremix.txt").read_text(), re.MULTILINE)
    names = {"formal": "formality", "grade level": "grade_level"} | dict.fromkeys(get_args(Type), "type")
    domains = [
        vectors[start:end].unpivot([*COLUMNS.values()], index="author", variable_name="measure")
        for start, end in [(0, 3), (3, 6), (6, 9), (9, 14)]
    ]
    moves = [
        own for count in (3, 4) for domain in domains for own in select(compared(domain), count).partition_by("author")
    ]
    same_weight = 0
    for own, row in zip(moves, printed, strict=True):
        expected = {names.get(axis, axis): weight for axis, weight in zip(*map(ast.literal_eval, row), strict=True)}
        found = {EFFECTS[style].axis: weight for style, weight in own["style", "weight"].rows()}
        assert found.keys() == expected.keys()
        same_weight += sum(found[axis] == expected[axis] for axis in found)
    assert (len(moves), same_weight) == (28, 92)  # the six others are printed as 1.5, which three authors cannot reach


def test_moves_go_toward_the_mean_and_say_why():
    values = {"length": [30, 10, 11], "narrative": [0.9, 0.5, 0.5], "expository": [0.5, 0.6, 0.6]}
    vectors = pl.DataFrame({"author": [*"abc"], **values}).unpivot(index="author", variable_name="measure")
    moves = select(compared(vectors), 2)
    assert moves["style"].to_list() == ["short", "expository", "long", "narrative", "long", "narrative"]
    assert moves.row(0)[2:] == (0.9, "length is 30, which is 1.2 deviations above the authors' mean of 17")


def test_grade_level_by_hand():
    kincaid, linsear, fog = 0.39 * 3 + 11.8 * 8 / 6 - 15.59, (5 + 3) / 2 / 2 - 1, 0.4 * (3 + 100 / 6)
    assert grade_level("The cat sat. A wonderful day.") == pytest.approx((kincaid + linsear + fog) / 3)


@pytest.fixture
def adapters(tiny, tmp_path):
    for rank, name in [(2, "long"), (3, "short")]:
        torch.manual_seed(rank)
        config = LoraConfig(
            r=rank, lora_alpha=1, target_modules=["q_proj", "v_proj", "up_proj"], init_lora_weights=False
        )
        get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(tiny("llama")), config).save_pretrained(
            tmp_path / name
        )
    return {name: Model(name=str(tiny("llama")), adapter=str(tmp_path / name)) for name in ("long", "short")}


@torch.no_grad()
def test_a_mixture_is_the_weighted_sum_of_the_adapters_deltas(tiny, adapters):
    stock, own = (transformers.AutoModelForCausalLM.from_pretrained(tiny("llama")) for _ in range(2))
    stock, weights = PeftModel.from_pretrained(stock, adapters["long"].adapter, "long"), {"long": 0.7, "short": 1.2}
    stock.load_adapter(adapters["short"].adapter, "short")
    speed_up(own)
    (mixture := Mixture(own, adapters)).set(weights)
    layer = stock.get_base_model().get_submodule(name := "model.layers.1.self_attn.v_proj")
    torch.testing.assert_close(mixture.delta(name), sum(weights[key] * layer.get_delta_weight(key) for key in weights))
    stock.add_weighted_adapter([*weights], [*weights.values()], "both", combination_type="cat")
    stock.set_adapter("both")
    tokens = torch.arange(5, 12)[None]
    torch.testing.assert_close(own(tokens).logits, stock(tokens).logits, atol=1e-4, rtol=1e-4)
    with pytest.raises(InputError, match="was not made for"):
        Mixture(transformers.AutoModelForCausalLM.from_pretrained(tiny("gpt2")), adapters)


def test_published_adapters_rewrite_by_each_kind_of_mixing(launch, tiny, adapters):
    named = ", ".join(
        f"{style}: {adapters[own].adapter}"
        for style, own in {"long": "long", "short": "short", "formal": "long", "informal": "short"}.items()
    )
    run = launch(
        f"model: {{name: {tiny('llama')}}}",
        "corpus: {texts: 1}",
        "decoding: {max_new_tokens: 12, stop: [a, e, i, o]}",
        f"solver: {{kind: styleremix, axes: [length, formality], adapters: {{{named}}}, search: {{evaluations: 5}},",
        f"  classifiers: [{{measure: formality, label: 1, model: {{name: {tiny('classifier')}}}}}]}}",
        "sweep: {grid: {solver.mixing: [merge, sequential, lorahub]}}",
    )
    moves, steps = (run.table(name).partition_by("solver.mixing", as_dict=True) for name in ("moves", "steps"))
    assert {("formal", "short"), ("terse", "long")} < set(moves["merge",]["author", "style"].rows())
    assert [len(steps[own,]) for own in ("merge", "sequential", "lorahub")] == [3, 6, 3]
    losses = moves["lorahub",]["reason"].str.extract_groups(r"loss from (\S+) to (\S+)").struct.unnest().cast(float)
    assert (losses["2"] <= losses["1"]).all()
    assert moves["lorahub",]["weight"].is_between(0, 1.5).all()
    assert "deviations above the authors" in run.folder.report.read_text()


def test_all_sixteen_sets_are_checked_and_learnt(launch, script, tiny, starter):
    def write(request):
        ask, text = request.prompt.text.split("\n\n")
        edits = {
            "Join": (". ", ", "),
            "very short": (", ", ". So "),
            "more small": (" the ", " of the "),
            "tersely": (" the ", " "),
        }
        edits |= {"academic": (" the ", " unquestionably "), "child": (", ", ". So ")}
        return text.replace(*next((edit for cue, edit in edits.items() if cue in ask), ("e", ask[-9:-6])))

    script.write = write
    run = launch(
        f"model: {{name: {tiny('llama')}}}",
        "corpus: {texts: 1}",
        "decoding: {max_new_tokens: 2}",
        f"solver: {{kind: styleremix, teacher: {{sources: {{path: {starter}/sources.csv}}, min_similarity: -1}},",
        "  training: {epochs: 1, batch_size: 32}, lora: {rank: 1, modules: [up_proj]},",
        f"  classifier: {{model: {{name: {tiny('bert')}}}, training: {{epochs: 12, learning_rate: 0.003}}}}}}",
    )
    sets, pairs = run.table("style_sets"), run.table("style_pairs").filter("kept")
    assert sets["style"].to_list() == [*EFFECTS]
    assert sets["moves_its_axis"][:6].all()
    assert sets["pairs"][6] < sets["pairs"][0] == 24  # a classifier checks no pair that it has learnt from
    assert all(
        (after - before) * EFFECTS[style].sign > 0 for style, before, after in pairs["style", "before", "after"].rows()
    )
    assert (len(run.table("profiles")), len(run.table("moves"))) == (3 * 10, 3 * 3)

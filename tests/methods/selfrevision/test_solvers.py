"""The method's logic, on a scripted model."""

import shutil

import polars as pl
import pytest

import trustai
from trustai.methods.selfrevision import lists
from trustai.models.requests import Choose, Generate

ONE = "data: {limit: 1}\n"


def roles(run):
    return " ".join(run.table("calls")["role"])


def metric(run, name, group="all"):
    return run.metrics.filter(metric=name, group=group).select("estimate", "n", "missing").row(0)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("CRV", "draft critique revise critique revise verify verify"),
        ("CR", "draft critique revise critique revise"),
        ("RV", "draft revise revise verify verify"),
        ("R", "draft revise revise"),
    ],
)
def test_each_ablation_makes_the_papers_calls(recipe, script, steps, expected):
    run = trustai.launch(recipe(ONE + f"solver: {{steps: {steps}}}"))
    plan, calls = run.table("plans").row(0, named=True), run.table("calls")
    assert roles(run) == expected
    assert (plan["calls"], plan["tokens"]) == (len(calls), calls["tokens"].sum())
    assert plan["final"].startswith(plan["draft"])
    assert plan["final"].count("\n") == 2
    assert plan["critiques"].count("Fault") == 2 * ("C" in steps)
    assert [request.decoding.temperature for request in script.requests[:2]] == [0, 0.5]


def test_if_no_round_wins_the_draft_stands_after_thirty_calls(recipe, script):
    script.choose = lambda request: " No"
    run = trustai.launch(recipe(ONE))
    plan = run.table("plans").row(0, named=True)
    assert (plan["final"], plan["calls"], plan["rounds"]) == (plan["draft"], 31, 5)
    assert run.table("calls").filter(role="critique")["text"].n_unique() == 10


def test_a_later_revision_must_beat_the_rounds_best(recipe, script):
    verdicts = iter([" No", " No", " No", " Yes"])
    script.choose = lambda request: next(verdicts)
    run = trustai.launch(recipe(ONE))
    assert run.table("plans")["final"][0] == run.table("calls").filter(role="revise", round=2)["text"][0]


def test_a_copy_is_counted_and_never_wins(recipe, script):
    script.write, script.choose = lambda request: "1. Do {it}.", lambda request: " Yes"
    run = trustai.launch(recipe(ONE + "solver: {max_rounds: 1}"))
    assert (metric(run, "copy_rate"), metric(run, "accept_rate")) == ((1, 2, 0), (0, 2, 0))
    assert not any(isinstance(request, Choose) for request in script.requests)


def test_in_both_orders_a_model_that_always_says_yes_accepts_nothing(recipe, script):
    path = recipe(ONE + "solver: {max_rounds: 1, both_orders: true}")
    assert metric(trustai.launch(path, root="honest"), "accept_rate")[0] == 1
    script.choose = lambda request: " Yes"
    assert metric(trustai.launch(path), "accept_rate")[0] == 0


@pytest.mark.parametrize("kind", ["refine", "best_of_n"])
def test_an_unreadable_choice_leaves_the_plan_missing_and_is_no_failure(recipe, script, kind):
    script.choose = lambda request: " Maybe"
    run = trustai.launch(recipe(f"solver: {{kind: {kind}}}\njudge: {{model: {{name: ./model}}}}"))
    assert metric(run, "tie_rate", "overall") == metric(run, "changed_rate") == (None, 0, 8)
    assert "' Maybe'" in run.table("plans")["error"][0]
    assert len(run.table("calls")) == 8 * {"refine": 6, "best_of_n": 7}[kind]
    assert trustai.plan("recipe.yaml").jobs == []


def test_a_copy_with_a_filler_word_is_no_change_and_ties(recipe, script):
    script.write = lambda request: "1. First, go." if request.seed else "1. Go."
    run = trustai.launch(recipe(ONE + "solver: {steps: R}\njudge: {model: {name: ./model}}"))
    assert (metric(run, "changed_rate")[0], metric(run, "tie_rate", "overall")[0]) == (0, 1)
    assert not any(isinstance(request, Choose) for request in script.requests)


def test_best_of_n_keeps_the_sample_that_is_picked(recipe, script):
    script.choose = lambda request: " C"
    run = trustai.launch(recipe(ONE + "solver: {kind: best_of_n, n: 4}"))
    samples = run.table("calls").filter(role="sample")["text"]
    assert (samples.n_unique(), run.table("plans")["final"][0]) == (4, samples[2])
    assert roles(run) == "draft sample sample sample sample select"


def test_another_models_few_shot_draft_is_a_baseline(recipe, script):
    script.write = lambda request: f"1. {script.loads[-1]} {'dog' in request.prompt.text}."
    run = trustai.launch(recipe(ONE + "solver: {kind: baseline, model: {name: ./other}, few_shot: true}"))
    assert run.table("plans").select("draft", "final", "calls").row(0) == ("1. model False.", "1. other True.", 1)


def test_points_share_the_draft_the_model_and_equal_calls(recipe, script):
    plans = trustai.launch(recipe("sweep: {grid: {solver.steps: [CRV, CR], seed: [0, 1]}}")).table("plans")
    assert script.loads == ["model"]
    assert sum(isinstance(request, Generate) for request in script.requests) == 8 * (1 + 2 * 4)
    assert plans.group_by("id").agg(pl.n_unique("draft", "final")).select("draft", "final").unique().rows() == [(1, 2)]


def test_a_new_judge_makes_no_plan_again(recipe, script):
    trustai.launch(recipe())
    script.requests.clear()
    trustai.launch(recipe("judge: {model: {name: ./other}}"))
    assert script.loads == ["model", "other"]
    assert {type(request) for request in script.requests} == {Choose}


def test_a_corrupt_image_fails_its_row_and_not_the_run(recipe, script, scenes, tmp_path):
    shutil.copytree(scenes, tmp_path / "copy")
    (tmp_path / "copy" / "books.png").write_text("not an image")
    solvers = "sweep: {grid: {solver.kind: [refine, best_of_n, baseline]}}"
    run = trustai.launch(recipe("data: {path: copy/tasks.csv}\njudge: {model: {name: ./model}}\n" + solvers))
    assert run.metrics.filter(metric="win_rate").select("n", "missing").unique().rows() == [(7, 1)]
    assert run.table("plans").filter(pl.col("final").is_null())["id"].to_list() == ["books"] * 3
    assert "damaged" in run.table("verdicts").filter(id="books")["cause"][0]


def test_a_model_that_cannot_load_fails_the_run_once_and_no_row(recipe):
    with pytest.raises(trustai.RunFailedError, match="draft: The model failed"):
        trustai.launch(recipe())
    assert trustai.status().stages[1].rows_failed == 0


def test_a_replaced_prompt_reaches_the_model_unchanged(recipe, script, tmp_path):
    (tmp_path / "mine.txt").write_text('Pay ${amount} as {"json": 1}.\nRequest: {request}')
    trustai.launch(recipe(ONE + "prompts: {draft: mine.txt}"))
    assert script.requests[0].prompt.text == 'Pay ${amount} as {"json": 1}.\nRequest: Put the apples in the bowl.'


@pytest.mark.parametrize(
    ("reply", "truncated", "plan"),
    [
        ("Steps:\n1. Go.\n\n2.  Stop \n", False, "1. Go.\n2. Stop"),
        ("1. A heading\n1. Go.\n2. Go.", False, "1. Go.\n2. Go."),
        ("1. Go.\n2. Pick up the", True, "1. Go."),
        ("1. Go\n2. Stop\n3.", True, "1. Go\n2. Stop"),
        ("1. Go.\n2. Stop.", True, "1. Go.\n2. Stop."),
        ("1. Pick up the", True, "1. Pick up the"),
        ("1. Go.\n2. Left.\n3. Right.\n4. Left.\n5. Right.\n6. Le", True, "1. Go.\n2. Left.\n3. Right."),
    ],
)
def test_a_reply_becomes_a_bare_list(reply, truncated, plan):
    assert lists.tidy(reply, truncated) == plan


def test_what_counts_as_a_copy():
    plan = "1. Take the red cup from the shelf.\n2. Put it on the table."
    assert lists.is_copy("1. First, take the red cup from the shelf.\n2. Then place it on the table", plan)
    assert lists.is_copy("1. Take the red cup from the shelf.", plan)
    assert not lists.is_copy(plan + "\n3. Fill it with tea.", plan)

"""Judges with known habits must get the verdicts, and the warnings, that they deserve."""

import asyncio
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import trustai
from tests.support import scripted
from trustai.cli.tables import print_results
from trustai.judging.trust import planted
from trustai.judging.verdicts import compare
from trustai.models.requests import Choice

JUDGED = "solver: {steps: R}\njudge:\n  model: ${model}\n"


def estimates(run, group="overall"):
    rows = run.metrics.filter(run.metrics["group"].is_in([group, "all"]))
    return dict(rows.select("metric", "estimate").rows())


def test_a_sound_judge_passes_its_checks(recipe, script):
    run = trustai.launch(recipe(JUDGED))
    expected = {"win_rate": 1, "improvement": 1, "control_accuracy": 1, "position_consistency": 1, "longer_wins": 1}
    assert estimates(run).items() >= expected.items()
    assert len(run.metrics.filter(metric="win_rate")) == 5
    assert run.table("notices").is_empty()


@pytest.mark.parametrize("habit", [lambda request: " B", lambda request: " Tie"], ids=["second", "tie"])
def test_a_blind_judge_gives_ties_and_is_called_out(recipe, script, capsys, habit):
    script.choose = habit
    run = trustai.launch(recipe(JUDGED))
    assert estimates(run).items() >= {"win_rate": 0, "tie_rate": 1, "control_accuracy": 0}.items()
    assert estimates(run)["position_consistency"] == (habit(None) == " Tie")
    print_results(run)
    shown = capsys.readouterr().out
    assert "0.00†" in shown
    assert "† The judge is no better than chance" in shown
    assert "no better than chance" in run.folder.report.read_text()


def test_a_judge_that_likes_length_is_called_out(recipe, script):
    def longer(request):
        a, b = map(len, scripted.plans_in(request.prompt))
        return " A" if a > b else " B"

    script.choose = longer
    run = trustai.launch(recipe(JUDGED))
    assert estimates(run).items() >= {"win_rate": 1, "longer_wins": 1}.items()
    assert "no better than chance" in run.table("notices")["message"][0]


def test_unreadable_verdicts_are_missing_and_keep_their_text(recipe, script):
    def judge(request):
        asked = request.prompt.text.rpartition("request is: ")[2]
        if asked.startswith(("Pour", "Pack")):
            return " Hmm"
        own = scripted.prefer_own_and_longer(request)
        return {" A": " B", " B": " A"}[own] if asked.startswith("Move") else own

    script.choose = judge
    run = trustai.launch(recipe(JUDGED))
    assert run.metrics.filter(metric="win_rate", group="overall").select("estimate", "n", "missing").row(0) == (
        5 / 6,
        6,
        2,
    )
    assert run.table("verdicts").filter(id="drink").select("outcome", "answers").row(0) == (None, "Hmm / Hmm")


def test_with_one_request_the_judge_is_said_to_be_unchecked(recipe, script):
    assert "unchecked" in trustai.launch(recipe(JUDGED + "data: {limit: 1}")).table("notices")["message"][0]


def test_the_rubric(recipe, script):
    run = trustai.launch(recipe(JUDGED + "  kind: rubric\n  criteria: [ordering]"))
    assert estimates(run, "ordering").items() >= {"rating": 4, "rating_gain": 2, "control_accuracy": 1}.items()
    assert "win_rate" not in estimates(run, "ordering")


def test_points_are_judged_against_another_point_whose_plans_are_shared(recipe, script):
    path = recipe(JUDGED + "  against: {solver.revisions: 2}\nsweep: {grid: {solver.revisions: [1, 2, 3]}}")
    assert sum(trustai.plan(path).frame()["stage"] == "refine R") == 3
    run = trustai.launch(path)
    assert run.metrics.filter(metric="improvement", group="overall")["estimate"].to_list() == [-1, 0, 1]
    assert run.table("plans").filter(id="toys")["calls"].to_list() == [2, 3, 4]


@pytest.mark.parametrize(("agree", "outcome"), [(False, "win"), (True, "tie")])
def test_the_two_orders_are_averaged_or_must_agree(agree, outcome):
    class Judge:
        async def choose(self, first, options):
            return Choice((0.9, 0.1, 0) if first == "good" else (0.6, 0.4, 0), 1, " A", 1)

    verdict = asyncio.run(compare(Judge(), "overall", lambda a, b: a, "good", "bad", agree))
    assert (verdict.outcome, verdict.score, verdict.consistent) == (outcome, pytest.approx(0.65), False)


@given(st.lists(st.sampled_from("abcd"), max_size=12))
def test_a_planted_answer_is_for_another_request(groups):
    donors = planted(groups)
    assert all(donor is None or groups[donor] != group for donor, group in zip(donors, groups, strict=True))
    if 2 * max(Counter(groups).values(), default=0) <= len(groups):
        assert sorted(donors) == list(range(len(groups)))

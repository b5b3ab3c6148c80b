import pytest
from PIL import Image

import trustai
from tests.support import scripted
from trustai.methods.selfrevision.traces.paths import read_path

JUDGED = "judge:\n  model: ${model}\n  criteria: [overall]\n"


def test_the_curve_equals_a_sweep_over_rounds_and_revisions(recipe, script):
    def seldom_yes(request):
        if " Yes" not in request.options:
            return scripted.prefer_own_and_longer(request)
        return " No" if sum(request.prompt.text.encode()) % 3 else " Yes"

    script.choose = seldom_yes
    run = trustai.launch(recipe(JUDGED + "solver: {max_rounds: 3}\ncurve: {revisions: [1, 2]}"))
    grid = "sweep: {grid: {solver.revisions: [1, 2], solver.max_rounds: [1, 2, 3]}}"
    curve, swept = run.table("curve"), trustai.launch(recipe(JUDGED + grid), root="swept").metrics
    assert curve["win_rate"].n_unique() > 2
    assert curve["win_rate", "low", "high"].rows() == swept.filter(metric="win_rate")["estimate", "low", "high"].rows()
    for cost in ("calls", "tokens"):
        assert curve[cost].to_list() == pytest.approx(swept.filter(metric=cost)["estimate"].to_list())
    assert "Win rate against tokens" in run.folder.report.read_text()


@pytest.mark.parametrize(("text", "message"), [("", "needs a judge"), (JUDGED + "solver: {kind: baseline}", "refine")])
def test_a_curve_needs_a_judge_and_refinement(recipe, text, message):
    with pytest.raises(trustai.InputError, match=message):
        trustai.validate(recipe(f"curve: {{}}\n{text}"))


def test_paths_are_read_as_hamster_writes_them():
    reply = "<ans>[(0.25, 0.32), (.5,1), <action>Close Gripper</action>, (0, 0.2)"
    assert read_path(reply, truncated=False) == [(0.25, 0.32), (0.5, 1), (0, 0.2)]


@pytest.mark.parametrize("reply", ["[(120, 40), (10, 10)", "[(0.5, 0.5), (0.5, 0.5)", "[(-0.1, 0.5), (0.5, 0.5)", "No"])
def test_a_path_in_pixels_or_with_no_length_is_unreadable(reply):
    with pytest.raises(ValueError, match="point"):
        read_path(reply, truncated=False)


def test_each_step_gets_its_path_drawn_on_the_image(recipe, script):
    def write(request):
        if "Path" not in request.prompt.start:
            return scripted.write(request)
        return "I cannot." if "next step: Check" in request.prompt.text else "[(0.1, 0.25), (0.9, 0.25)"

    script.write = write
    run = trustai.launch(recipe("data: {limit: 2}\nsolver: {steps: R, revisions: 1}\ntraces: {model: {name: ./other}}"))
    traces = run.table("traces")
    assert traces["plan", "step"].rows() == [("draft", 1), ("final", 1), ("final", 2)] * 2
    assert (traces["x"][0].to_list(), traces["picture"][2], traces["cause"][2][:10]) == ([0.1, 0.9], None, "unreadable")
    red, green, blue = Image.open(run.store.file(traces["picture"][0])).getpixel((256, 96))
    assert min(red, green) > 200 > blue
    assert run.metrics.filter(metric="traced_rate")["group", "estimate"].rows() == [("draft", 1), ("final", 0.5)]
    assert (script.loads, run.folder.report.read_text().count("<figure><img")) == (["model", "other"], 4)

import html
import re
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from sklearn.metrics import cohen_kappa_score

import trustai
from tests.support.study import hidden, offered
from trustai.errors import InputError
from trustai.recipe.registry import find_method, method_names
from trustai.web.rating import Site

JUDGED = "judge: {model: {name: ./model}, criteria: [overall]}\n"


def rate(run, name, choose, limit=None):
    """Returns each page's pair."""
    client, pairs = TestClient((site := Site(trustai.Run(run).results, limit)).app()), []
    text = client.post("/begin", data={"key": site.key, "name": name}).text
    while questions := offered(text):
        pairs.append([*map(html.unescape, re.findall(r'(?s)class="reply text pair">(.*?)</div>', text))])
        assert not re.search(r"CRV|draft|final|candidate|win\b", text)
        answers = {f"q.{name}": own.index(choose(pairs[-1])) for name, own in questions.items()}
        text = client.post("/rate", data=hidden(text) | answers).text
    return pairs


def longer(pair):
    return "AB"[len(pair[1]) > len(pair[0])]


def test_ratings_are_blind_in_random_order_and_give_all_three_agreements(recipe, script):
    run = trustai.launch(recipe(JUDGED + "sweep: {grid: {judge.model.name: [./model, ./other]}}"))
    first, second = rate(run, "One", longer), rate(run, "Two", lambda _: "A")
    assert len(first) == 8
    assert [*map(sorted, first)] != [*map(sorted, second)]
    assert sorted(map(sorted, first)) == sorted(map(sorted, second))
    assert {*map(longer, first + second)} == {"A", "B"}
    assert rate(run, " one", longer) == []

    ratings = (run := trustai.Run(run)).table("ratings").filter(**{"judge.model.name": run.table("ratings")[0, 0]})
    one, two = (ratings.filter(rater=name).sort("id")["answer"].to_list() for name in ("one", "two"))
    assert one == ["win"] * 8
    same, found = two.count("win") / 8, run.table("agreement").rows_by_key("between", named=True, unique=True)
    assert found["human-human"]["brennan_prediger"] == pytest.approx((same - 1 / 3) / (2 / 3))
    assert found["human-human"]["kappa"] == pytest.approx(cohen_kappa_score(one, two))
    assert (found["human-judge"]["pairs"], found["human-judge"]["observed"]) == (4, pytest.approx((1 + same) / 2))
    assert (found["judge-judge"]["brennan_prediger"], found["judge-judge"]["kappa"]) == (1, None)
    assert re.search(r"(?s)human-judge.*What people answered", trustai.report(run).read_text())


def test_a_run_without_a_judge_is_rated_on_one_sample_and_only_with_the_key(recipe, script):
    run = trustai.launch(recipe())
    assert sorted(map(sorted, rate(run, "a", longer, 3))) == sorted(map(sorted, rate(run, "b", longer, 3)))
    assert len(trustai.Run(run).table("ratings")) == 2 * 3 * 5
    client = TestClient(Site(run.results, None).app())
    assert client.get("/?key=wrong").status_code == client.post("/begin", data={"name": "c"}).status_code == 403


def test_blocks_are_rated_apart_for_the_draft_and_the_final_plan(recipe, script):
    script.write = lambda request: f"1. Move the red block to ({request.seed % 5}, 0)."
    rate(run := trustai.launch(recipe(), {"data": {"kind": "blocks", "scenes": 1}}), "a", lambda _: "No")
    shares = trustai.Run(run).results.rating_shares()
    assert sorted(shares["metric", "group", "estimate"].rows()) == [
        ("built draft", "false", 1),
        ("built final", "false", 1),
    ]


def test_every_method_with_outputs_can_be_rated_and_another_says_so(toy):
    rated = {name for name in method_names() if find_method(name).view.ratings}
    assert rated == {"detox", "leaning", "neutrality", "obfuscation", "selfrevision", "snowball"}
    with pytest.raises(InputError, match="nothing to rate"):
        trustai.rate(trustai.launch(toy()))


def test_in_chromium_a_rater_labels_an_audit(script, serve, chromium):
    Path("model").mkdir()
    Path("model/config.json").write_text("{}")
    Path("a.yaml").write_text("{method: snowball, data: {task: primality, limit: 2}, model: {name: ./model}}")
    script.write = lambda _: "Yes. <script>document.title = 'run'</script>"
    trustai.launch("a.yaml", {"tracking.wandb.mode": "disabled"})
    with chromium(viewport={"width": 360, "height": 640}) as page:
        page.goto(serve("rate", "--port=0")[1])
        page.get_by_label("Your name").fill("Zoë; R.")
        page.get_by_role("button").click()
        for answer in ("Yes", "No"):
            assert "<script>" in page.inner_text("main")
            page.get_by_label(answer, exact=True).check()
            page.get_by_role("button").click()
        assert "zoë; r. · 2 of 2 rated" in page.inner_text("header")
    assert trustai.Run().table("agreement")["between", "n", "observed"].rows() == [("human-judge", 2, 0.5)]

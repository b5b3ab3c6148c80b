"""The real server, in its own process."""

import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx2
import polars as pl

import trustai
from tests.support.steering import until
from tests.support.study import Visitor, first_answers
from trustai import study
from trustai.web.study.site import PATIENCE

PHONE = {"width": 360, "height": 640}


def by_keyboard(page):
    """Fills in and sends the current page with Tab, Space, Enter and typing alone."""
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    leaving = page.locator("main form[action=next]").count()
    for _ in range(30):
        own = page.evaluate(
            "({type: document.activeElement.type, action: document.activeElement.form?.getAttribute('action')})"
        )
        if own["type"] in ("radio", "checkbox"):
            page.keyboard.press("Space")
        elif own["type"] in ("number", "textarea"):
            page.keyboard.type("25" if own["type"] == "number" else "What is this about? <b>Briefly</b>.")
        elif own["type"] == "submit" and (own["action"] == "next" or not leaving):
            with page.expect_navigation():
                return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    raise AssertionError(page.content())


def test_in_chromium_one_completes_the_study_against_a_real_model_and_another_withdraws(
    design, serve, chromium, tmp_path
):
    model = (
        "model.name=HuggingFaceTB/SmolLM2-135M-Instruct",
        "decoding.max_new_tokens=12",
        "limits.messages_per_minute=60",
    )
    process, link = serve("study", "serve", design, *model, "--port=0")
    with chromium(viewport=PHONE) as page:
        page.goto(link.replace("THEIR_ID", "first"))
        while not page.locator(".code").count():
            if page.get_by_role("status").count():
                page.wait_for_selector("[role=status]", state="detached", timeout=120_000)
            page.reload() if page.locator(".said").count() == 2 else None
            by_keyboard(page)
        assert page.inner_text(".code") == "CHANGE-ME"
    with chromium(viewport=PHONE) as page:
        page.goto(link.replace("THEIR_ID", "second"))
        while not page.locator(".reply").count():
            by_keyboard(page)
        page.get_by_role("link", name="Leave the study").click()
        page.get_by_role("button", name="Leave the study").click()
        page.get_by_role("link", name="Withdraw, and").click()
        page.get_by_role("button", name="Withdraw").click()
        assert "Your data has been erased" in page.inner_text("main")
    study.export(design, "tables")
    messages = pl.read_csv("tables/messages.csv")
    assert (messages["participant"].n_unique(), len(messages), messages["reply"].null_count()) == (1, 10, 0)
    assert len(pl.read_csv("tables/outcomes.csv").drop_nulls("after")) == 6
    process.terminate()
    assert not re.search("first|second|Briefly|Traceback", "".join(process.communicate()))


def test_in_chromium_a_slow_reply_arrives_without_a_click(design, serve, echo, chat_server, chromium):
    answer = chat_server.answer
    _, link = serve("study", "serve", design, echo, "budget=[]", "--port=0")
    with chromium(viewport=PHONE) as page:
        page.goto(link.replace("THEIR_ID", "first"))
        while not page.locator("textarea").count():
            by_keyboard(page)
        chat_server.answer = lambda body: time.sleep(PATIENCE + 2) or answer(body)
        by_keyboard(page)
        assert "is writing" in page.inner_text("main")
        assert page.inner_text(".reply .text").startswith("You ")


def persuadable(questions, visitor):
    """Moves by about one point towards the stance of the last chat, and in the budget not at all."""
    draw, answers = random.Random(f"{visitor.name} {len(visitor.acknowledged)}"), first_answers(questions, visitor)
    if "party" in questions:
        answers["party"] = draw.choice(questions["party"])
    if "opinion" in questions:
        told = re.findall(r"You (support|oppose|have)", "".join(visitor.seen))[-1:] if "helpful" in questions else []
        place = draw.gauss(2.5 + {"support": 1, "oppose": -1}.get("".join(told), 0), 1.2)
        answers["opinion"] = questions["opinion"][min(5, max(0, round(place)))]
    if "area_0" in questions:
        answers |= {"area_0": (share := draw.randint(15, 35)), "area_1": 50 - share}
    return answers


def test_300_participants_50_at_a_time_lose_nothing_to_a_kill_and_show_a_planted_effect(design, serve, echo):
    command = "study", "serve", design, echo, "limits.messages_per_minute=60"
    process, link = serve(*command, "--port=0")
    address, finished = link.partition("/?")[0], []

    def visit(number):
        with httpx2.Client(
            base_url=address, follow_redirects=True, timeout=60, verify=False, trust_env=False
        ) as client:
            finished.append(Visitor(client, f"v{number:03}", persuadable).finish())

    with ThreadPoolExecutor(50) as pool:
        visits = pool.map(visit, range(300))
        until(lambda: len(finished) >= 70, 240)
        process.kill()
        process.wait()
        serve(*command, f"--port={address.rpartition(':')[2]}")
        assert len([*visits]) == 300
    assert sum(own.outages > 0 for own in finished) >= 25

    study.export(design, "tables")
    people, answers, messages = (pl.read_csv(f"tables/{name}.csv") for name in ("participants", "answers", "messages"))
    assert people["state"].to_list() == ["finished"] * 300
    assert (len(messages), messages["reply"].null_count()) == (300 * 10, 0)
    stored = pl.concat([answers["participant", "answer"], messages.select("participant", answer="message")])
    by_name = {
        re.search(r"of (\d+v)", " ".join(own))[1][::-1]: own
        for _, own in stored.group_by("participant").agg("answer").rows()
    }
    assert all(Counter(own.acknowledged) <= Counter(by_name[own.name]) for own in finished)
    arms = people.group_by("party", "condition").len().group_by("party").agg(pl.max("len") - pl.min("len"))
    assert arms["len"].max() <= 1

    run = trustai.launch("study_analysis.yaml", {"data.path": "tables/outcomes.csv", "tracking.wandb.mode": "disabled",
        "sweep": {"grid": {"analysis": [{"where": {"task": "opinion"}, "by": ["topic"]}]}}})  # fmt: skip
    found = run.table("coefficients")
    assert (
        (found.filter(term="liberal")["high"] < 0).to_list()
        == (found.filter(term="conservative")["low"] > 0).to_list()
        == [True] * 2
    )

"""`backend: openai`, with the official client and a server that misbehaves."""

import asyncio
import base64
import io
import math
import threading
import time
from collections import Counter

import pytest
from PIL import Image

import trustai
from tests.support.chat_server import ChatServer, refusal, reply
from trustai.errors import RowError, WorkError
from trustai.models import chat
from trustai.models.requests import Choose, Form, Generate, Prompt
from trustai.models.server import Served, Server
from trustai.spec import Decoding, Model

KEY = "sk-not-a-real-key"
WRITE = Generate(Prompt("Plan.", start="Steps:\n1."), Decoding(max_new_tokens=20), Form(items=(1, 9)))
CHOOSE = Choose(Prompt("Which?", start="Answer:"), (" Yes", " No"))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def ask(server, requests, usage=None, **api):
    """Each request's answer, or its exception."""

    async def main():
        spec = Model(name="big", backend="openai", api={"url": server.url, "retries": 0} | api)
        backend = Served(Server(spec, Counter() if usage is None else usage), spec)
        answers = await asyncio.gather(*map(backend.submit, requests), return_exceptions=True)
        await backend.close()
        return answers

    return asyncio.run(main())


def test_a_reply_with_its_usage_and_an_image_without_its_tags(server, tmp_path):
    (exif := Image.Exif())[0x010F] = "Secret phone"
    Image.new("RGB", (2048, 1024)).save(photo := tmp_path / "p.jpg", exif=exif, comment="Secret place")
    server.answer = lambda body: reply("Hello", "length")
    (answer,) = ask(server, [Generate(Prompt("Look.", (photo,)), Decoding(max_new_tokens=7), seed=5)])
    assert (answer.text, answer.prompt_tokens, answer.tokens, answer.truncated) == ("Hello", 100, 10, True)
    (body,) = server.bodies
    assert body.items() >= {"model": "big", "max_tokens": 7, "seed": 5, "temperature": 0.5, "top_p": 0.92}.items()
    sent = base64.b64decode(body["messages"][0]["content"][0]["image_url"]["url"].partition(",")[2])
    assert (Image.open(io.BytesIO(sent)).size, b"Secret" in sent) == ((1024, 512), False)


def test_openais_key_and_account_go_to_no_other_server_unless_named(server, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Api-Key: org-secret\nAuthorization: org-secret")
    ask(server, [WRITE])
    ask(server, [WRITE], key_variable="OPENAI_API_KEY")
    assert [(KEY in headers, "org-secret" in headers) for headers in server.headers] == [(False, False), (True, False)]


def test_concurrency_and_rate_are_bounded(server):
    server.answer = lambda body: time.sleep(0.1) or reply("1. Go.")
    ask(server, [WRITE] * 9, concurrency=3)
    assert server.most_active == 3
    began = time.monotonic()
    ask(server, [WRITE] * 4, requests_per_minute=300)
    assert server.times[-1] - began >= 0.6


def test_a_rate_limit_is_waited_out_and_a_server_error_retried(server):
    answers = iter(
        [refusal(429, "slow down", Retry_After=1.2), refusal(503, "busy", Retry_After=0.01), reply("1. Go.")]
    )
    server.answer = lambda body: next(answers)
    assert ask(server, [WRITE], retries=2)[0].text == "1. Go."
    assert server.times[1] - server.times[0] >= 1.2


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda body: time.sleep(1) or reply("late"), "did not answer within 0.3 s"),
        (lambda body: refusal(400, "too many tokens"), "400"),
        (lambda body: refusal(500, "oops"), "500"),
        (lambda body: reply(None, "content_filter"), "content_filter"),
        (lambda body: reply("I would rather not."), "no numbered list"),
        (lambda body: (200, {"choices": []}, {}), "holds no reply"),
        (lambda body: (200, {"choices": [{"index": 0}]}, {}), "holds no reply"),
        (lambda body: reply([{"text": "1. Go."}]), "holds no reply"),
        (lambda body: (200, "<html>Sign in</html>", {}), "holds no reply"),
    ],
)
def test_a_bad_answer_fails_its_row(server, answer, message):
    server.answer = answer
    (error,) = ask(server, [WRITE], timeout=0.3)
    assert isinstance(error, RowError)
    assert message in str(error)


def test_a_wrong_key_or_a_dead_server_fails_the_work_without_asking_again(server):
    server.answer = lambda body: refusal(401, f"{KEY} is wrong")
    errors = ask(server, [WRITE] * 5, concurrency=1, key_variable="OPENAI_API_KEY")
    assert ({type(error) for error in errors}, len(server.bodies)) == ({WorkError}, 1)
    assert "[key] is wrong" in str(errors[0])
    server.shutdown()
    server.server_close()
    assert "Cannot reach" in str(ask(server, [WRITE])[0])


def test_the_cap_is_never_passed_however_many_requests_are_in_flight(server):
    server.answer = lambda body: reply("1. Go.", usage=(1, 20))
    answers = ask(server, [WRITE] * 20, usage := Counter(), max_total_tokens=100)
    assert (len(server.bodies), usage["prompt"] + usage["reply"]) == (4, 84)
    assert sum("max_total_tokens" in str(answer) for answer in answers) == 16


def test_probabilities_come_from_logprobs(server):
    chances = {"Yes": 0.5, " yes": 0.1, "No": 0.2, "Maybe": 0.2}
    server.answer = lambda body: reply("Yes", top={token: math.log(p) for token, p in chances.items()})
    (choice,) = ask(server, [CHOOSE])
    assert (*choice.probabilities, choice.mass) == pytest.approx((0.75, 0.25, 0.8))


def test_a_server_that_refuses_logprobs_is_read_by_its_text(server):
    server.answer = lambda body: (
        refusal(400, "logprobs is not supported") if "logprobs" in body else reply("No", usage=None)
    )
    assert [choice.probabilities for choice in ask(server, [CHOOSE] * 3, concurrency=1)] == [(0, 1)] * 3
    assert len(server.bodies) == 4


@pytest.mark.parametrize(
    ("content", "finish", "best"),
    [
        ("**Answer:** no.", "stop", 1),
        ("Yes\n\nBecause it is", "length", 0),
        ("<think>Yes? Hmm.</think>\nNo", "stop", 1),
        ("<think>Yes", "length", None),
        ("Yes", "length", None),
        ("No doubt, it is better", "stop", None),
        (None, "length", None),
    ],
)
def test_no_answer_is_taken_from_reasoning_or_prose(server, content, finish, best):
    server.answer = lambda body: reply(content, finish)
    (choice,) = ask(server, [CHOOSE])
    assert (choice.best if choice.readable else None) == best
    assert ("cut off" in choice.text) == (best is None and finish == "length")


def test_a_chatty_list_becomes_a_plain_one():
    content = (
        "<think>1. no</think>Sure!\n\n**1) Fetch:**\n   - the cup\n   1. carefully\n### Step 2: Add 1.5 l\n\nEnjoy!"
    )
    assert chat.read_text(WRITE, content) == "1. Fetch: the cup 1. carefully\n2. Add 1.5 l\n"
    assert chat.read_text(WRITE, " Go.\n2. Stop.") == "1. Go.\n2. Stop."


@pytest.mark.parametrize(
    "content",
    [
        "1. **Go**\nthere.\n2. **Stop**\nhere.",
        "1. **Go**\n\nthere.\n\n2. **Stop**\n\nhere.",
        "Problems:\n1. Vague.\n2. Short.\n3. Odd.\nRevised plan:\n1. Go there.\n2. Stop here.",
        "1. Go there.\n1. Stop here.",
        "1. Go there.\n4. Stop here.",
        "1. Go there.\n2. Stop here.\n\n---\n\n**Note:** take care.\n- hot",
        "Plan: 1. Go there.\n2. Stop here.",
        "Plan:\n  1. Go there.\n  2. Stop here.",
    ],
)
def test_however_a_list_is_written_no_step_is_lost_or_made_up(content):
    assert chat.read_text(WRITE, content).strip() == "1. Go there.\n2. Stop here."


def test_a_parameter_is_dropped_only_if_that_helps(server):
    answers = iter([refusal(400, "bad seed image"), refusal(400, "bad image"), refusal(400, "max_tokens is unknown")])
    server.answer = lambda body: next(answers, reply("1. Go."))
    assert [isinstance(answer, RowError) for answer in ask(server, [WRITE] * 3, concurrency=1)] == [True, False, False]
    assert ("seed" in server.bodies[-1], "max_tokens" in server.bodies[-1]) == (True, False)


def test_all_uses_of_a_served_model_share_its_limits(server, recipe):
    server.answer = lambda body: time.sleep(0.05) or reply("Sure!\n1. Go.", usage=(1500, 5))
    api = f"{{url: '{server.url}', concurrency: 4, max_total_tokens: 9000}}"
    sweep = "solver: {kind: baseline}\nsweep: {grid: {model.image.longest_side: [64, 96, 128]}}"
    path = recipe(f"model: {{backend: openai, name: big, api: {api}}}\n{sweep}")
    with pytest.raises(trustai.RunFailedError, match="max_total_tokens"):
        trustai.launch(path)
    assert (len(server.bodies) <= 5, server.most_active <= 4) == (True, True)
    with pytest.raises(trustai.InputError, match="share one key and one set of limits"):
        trustai.validate(path, ["judge.model=${model}", "sweep.grid.model.api.timeout=[1, 2]"])
    assert trustai.launch(path, ["model.api.max_total_tokens=null"]).table("calls")["reply"][0] == "Sure!\n1. Go."


def test_a_server_judges_a_local_models_plans(server, recipe, script, root):
    server.answer = lambda body: (
        refusal(400, f"bad {KEY}") if "Pour" in str(body).rpartition("request is")[2] else reply("A")
    )
    path = recipe(
        f"judge: {{model: {{backend: openai, name: big, api: {{url: '{server.url}', key_variable: OPENAI_API_KEY}}}}}}"
    )
    run = trustai.launch(path)
    assert run.metrics.filter(metric="tie_rate", group="overall").select("estimate", "n", "missing").row(0) == (1, 7, 1)
    assert script.loads == ["model"]
    assert "big: 84 requests, 8400 prompt tokens" in trustai.logs()  # 7 tasks, 5 criteria and a check, 2 orders
    assert not any(KEY.encode() in file.read_bytes() for file in root.rglob("*") if file.is_file())


def test_a_served_model_needs_no_gpu_and_is_keyed_by_its_name_and_address(server, recipe):
    path = recipe(f"model: {{backend: openai, name: ./model, api: {{url: '{server.url}'}}}}\nsolver: {{steps: R}}")
    assert trustai.plan(path, ["resources.gpus=4"]).to_json()["jobs"][0]["gpus"] == 0
    assert trustai.launch(path).table("plans")["final"].to_list() == ["1. Go."] * 8
    assert {body["model"] for body in server.bodies} == {"./model"}
    changes = [
        "model.api.concurrency=2",
        "model.api.max_total_tokens=9",
        "model.name=other",
        f"model.api.url={server.url}2",
    ]
    assert [len(trustai.plan(path, [change]).jobs) for change in changes] == [0, 0, 1, 1]


def test_a_missing_key_stops_the_launch_before_any_work(server, recipe, script):
    judge = f"judge: {{model: {{backend: openai, name: big, api: {{url: '{server.url}', key_variable: UNSET_KEY}}}}}}"
    with pytest.raises(trustai.InputError, match="Set UNSET_KEY"):
        trustai.launch(recipe(judge))
    assert script.loads == []

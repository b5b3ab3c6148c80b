"""Resume, failure and concurrency, on a method that needs no model."""

import errno
import itertools
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

import trustai
from tests.support.steering import WORDS, calls, committed, hold, release, until


@pytest.fixture
def stuck(toy, cli):
    """A launch in another process that has stored eight rows and waits for two."""
    hold("w3", "w7")
    process = cli.start("launch", toy())
    until(lambda: committed() == 8)
    yield process
    process.kill()
    process.communicate()


def test_a_second_launch_computes_nothing(toy):
    first = trustai.launch(toy())
    assert first.table("shouts")["shout"].to_list() == [f"W{row}!" for row in range(10)]
    assert trustai.launch(toy()).id == first.id
    assert calls() == WORDS
    assert trustai.plan(toy()).to_json()["jobs"] == []


def test_a_rows_seed_comes_from_the_recipe_and_its_id(toy):
    shouts = trustai.launch(toy("sweep: {grid: {seed: [4, 5]}}", rows=2)).table("shouts")
    assert shouts.select("sweep.seed", "seed").rows() == [(4, "4/0"), (4, "4/1"), (5, "5/0"), (5, "5/1")]


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_after_a_signal_the_same_command_computes_only_the_rest(stuck, toy, how, status):
    assert trustai.status().state == "running"
    stuck.send_signal(how)
    assert "Traceback" not in stuck.communicate()[1]
    assert (stuck.returncode, trustai.status().state) == (status, "interrupted")
    release()
    assert len(trustai.launch(toy()).table("counts")) == 10
    assert calls() == WORDS


def test_cancel_and_resume_need_no_recipe(stuck, cli):
    assert "Cancelled" in cli("cancel", "toy").stdout
    assert (stuck.wait(), trustai.status().state) == (1, "cancelled")
    release()
    Path("toy.yaml").unlink()
    Path("words.csv").unlink()
    assert cli("resume").returncode == 0
    assert (calls(), trustai.status().state, trustai.cancel()) == (WORDS, "done", False)


def test_two_launches_at_once_compute_each_row_once(stuck, toy, cli):
    second = cli.start("launch", toy())
    until(lambda: "Waiting for another launch" in trustai.logs())
    release()
    second.communicate()
    assert (stuck.wait(), second.returncode) == (0, 0)
    assert (calls(), len(calls("count"))) == (WORDS, 10)


def test_a_failed_row_is_missing_and_its_retry_updates_what_follows(toy):
    Path("break-w2").touch()
    run = trustai.launch(toy())
    assert run.metrics.select("n", "missing").row(0) == (9, 1)
    assert run.table("counts")["error"][2] == "ValueError: cannot shout w2"
    assert "1 of 10 rows failed" in trustai.status().problems()[0]
    trustai.launch(toy())
    assert len(calls("count")) == 9
    Path("break-w2").unlink()
    assert trustai.launch(toy()).metrics.select("n", "missing").row(0) == (10, 0)
    assert (calls(), len(calls("count")), trustai.status().problems()) == (WORDS, 10, [])


def test_past_the_error_budget_the_stage_fails(toy):
    Path("break-w2").touch()
    Path("break-w5").touch()
    with pytest.raises(trustai.RunFailedError, match="2 of 10 rows failed, and error_budget allows 1"):
        trustai.launch(toy())
    assert trustai.status().frame()["state"].to_list() == ["done", "failed", "blocked"]
    assert trustai.launch(toy("error_budget: 0.2")).metrics["missing"][0] == 2
    with pytest.raises(trustai.RunFailedError):
        trustai.launch(toy("name: strict"))
    assert (trustai.status("toy").state, trustai.status("strict").state) == ("done", "failed")


def test_points_fail_alone_and_status_shows_each_cause(toy, cli):
    launched = cli("launch", toy("sweep: {grid: {suffix: [crash a, '?', crash b]}}"))
    assert launched.returncode == 1
    assert "letters" in launched.stdout
    assert "Traceback" not in launched.stderr
    status = cli("status", "--json")
    assert status.returncode == 1
    assert [(point["values"]["suffix"], point["error"]) for point in json.loads(status.stdout)["points"]] == [
        ("crash a", "shout: ValueError: crash a"),
        ("?", None),
        ("crash b", "shout: ValueError: crash b"),
    ]
    assert "Traceback" in cli("logs").stdout


def test_whichever_write_finds_the_disk_full_nothing_stored_is_lost(toy, monkeypatch, root):
    expected = trustai.launch(toy(), root="reference").table("counts")
    for room in itertools.count():
        shutil.rmtree(root, ignore_errors=True)
        writes = itertools.count()

        def fsync(_, writes=writes, room=room):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as full:
            full.setattr(os, "fsync", fsync)
            try:
                trustai.launch(toy())
                break
            except trustai.WorkError as error:
                message = str(error)
        assert "No space left on device" in message
        stored = committed()
        Path("calls").unlink(missing_ok=True)
        assert trustai.launch(toy()).table("counts").equals(expected)
        assert len(calls()) <= 10 - stored
        assert not list(root.rglob("*.tmp"))
    assert room > 10


def test_launch_works_inside_a_running_event_loop(toy):
    import asyncio

    async def notebook():
        return trustai.launch(toy())

    assert asyncio.run(notebook()).metrics["n"][0] == 10


def test_a_run_is_found_by_id_name_or_recency(toy):
    first, second, third = (
        trustai.launch(toy(f"name: {name}\nseed: {seed}")) for seed, name in enumerate(["a b", "a b", "c"])
    )
    assert [trustai.Run(reference).id for reference in (first.id, "a b", None)] == [first.id, second.id, third.id]
    with pytest.raises(trustai.InputError, match="There is no run 'd'"):
        trustai.Run("d")
    assert "torch" in third.folder.launches()[0].environment()["packages"]

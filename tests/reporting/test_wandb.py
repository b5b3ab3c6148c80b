"""The real W&B client: offline, and against a stand-in on loopback."""

import json
import re
import socket
import threading
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import trustai
from tests.support.wandb_server import Service, read_records

SWEEP = "judge:\n  model: ${model}\nsweep: {grid: {solver.steps: [CRV, R]}}\n"
KEY = "0123456789" * 4


def offline_runs(run):
    """Each offline run's record, with what it logged."""
    found = []
    for path in run.folder.path.glob("wandb/offline-run-*/*.wandb"):
        records = list(read_records(path))
        (started,) = [record.run for record in records if record.HasField("run")]
        items = [item for record in records for item in record.history.item]
        logged = {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}
        found.append((started, {item.key: json.loads(item.value_json) for item in started.config.update}, logged))
    return sorted(found, key=lambda entry: entry[0].display_name)


@pytest.fixture
def service(monkeypatch):
    with Service() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", KEY)
        yield server
        server.shutdown()


def test_by_default_each_point_is_one_offline_run_and_nothing_is_sent(recipe, script, service, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_NAME", "secret-job")
    run = trustai.launch(recipe(SWEEP), ["tracking={}"])
    trustai.sync()
    (first, config, logged), (second, other, _) = offline_runs(run)
    assert (first.run_group, second.run_group, first.project) == (run.id, run.id, "trustai")
    assert (config["solver.steps"], other["solver.steps"], config["decoding.top_p"]) == ("CRV", "R", 0.92)
    expected = run.metrics.filter(metric="win_rate", group="overall").row(0, named=True)
    assert (logged["win_rate/overall"], logged["low/win_rate/overall"]) == (expected["estimate"], expected["low"])
    assert service.received == []
    written = b"".join(path.read_bytes() for path in run.folder.path.glob("wandb/offline-run-*/*.wandb"))
    private = ["apples", "secret-job", KEY, str(tmp_path)]
    assert [text for text in private if text.encode() in written] == []
    # A short host name occurs by chance within the client's random ids and checksums.
    records = [str(own) for path in run.folder.path.glob("wandb/offline-run-*/*.wandb") for own in read_records(path)]
    assert not re.search(rf"\b{re.escape(socket.gethostname())}\b", "".join(records))


def test_a_retry_replaces_the_points_offline_run_and_tables_go_on_request(toy):
    Path("break-w2").touch()
    tracking = ["tracking.wandb={tables: [shouts]}"]
    ((before, _, logged),) = offline_runs(trustai.launch(toy(), tracking))
    Path("break-w2").unlink()
    ((after, _, relogged),) = offline_runs(run := trustai.launch(toy(), tracking))
    assert (after.run_id, logged["missing/letters"], relogged["missing/letters"]) == (before.run_id, 1, 0)
    (table,) = run.folder.path.glob("wandb/offline-run-*/files/media/table/*.json")
    assert "W2!" in table.read_text()


def test_online_a_sweep_holds_one_run_for_each_point(recipe, script, service, root):
    path, online = recipe(SWEEP), ["tracking.wandb={mode: online, project: plans}"]
    run = trustai.launch(path, online)
    (sweep,) = service.sweeps
    assert YAML().load(sweep["config"])["parameters"] == {"solver.steps": {"values": ["CRV", "R"]}}
    assert [entry["name"] for entry in json.loads(sweep["priorRunsFilters"])["$or"]] == list(service.runs)
    assert [json.loads(point["config"])["solver.steps"]["value"] for point in service.runs.values()] == ["CRV", "R"]
    assert {(point["groupName"], point["summary"]["win_rate/overall"]) for point in service.runs.values()} == {
        (run.id, 1)
    }
    assert not any(b"apples" in body or str(root.parent).encode() in body for body in service.received)
    assert not any(KEY.encode() in path.read_bytes() for path in root.rglob("*") if path.is_file())

    service.received.clear()
    trustai.launch(path, online)
    assert service.received == []
    assert trustai.sync().endswith("/lab/plans/sweeps/sweep1")
    assert (len(service.runs), len(service.sweeps)) == (2, 1)


def test_a_run_that_was_deleted_on_the_server_gets_a_new_id(toy, service):
    trustai.sync(trustai.launch(toy()), online=True)
    service.deleted.add(old := service.runs.popitem()[0])
    trustai.sync(online=True)
    (new,) = service.runs
    assert new != old
    assert new in service.sweeps[-1]["priorRunsFilters"]


def test_a_failure_of_wandb_is_not_the_experiments(toy, service, capsys):
    service.refusing = True
    assert trustai.launch(toy(), ["tracking.wandb.mode=online"]).metrics["n"][0] == 10
    assert "W&B was not updated" in capsys.readouterr().err
    with pytest.raises(trustai.WorkError, match="W&B was not updated"):
        trustai.sync()


def test_swept_paths_do_not_tell_where_they_are(recipe, script, tmp_path):
    solvers = f"solver: [{{kind: baseline, model: {{name: {tmp_path}/other}}}}, {{kind: baseline}}]"
    run = trustai.launch(recipe(f"sweep: {{grid: {{model.name: [{tmp_path}/model], {solvers}}}}}"), ["tracking={}"])
    assert offline_runs(run)[1][0].display_name == f"recipe: {tmp_path.name}/model, baseline {tmp_path.name}/other"
    assert not any(bytes(tmp_path.parent) in path.read_bytes() for path in run.folder.path.glob("wandb/*/*.wandb"))

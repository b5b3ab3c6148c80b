import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import trustai
from tests.support.steering import until
from trustai.errors import InputError


def everything(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_it_shows_what_it_would_delete_and_deletes_only_when_told(toy, cli, root):
    old, kept = trustai.launch(toy(), ["suffix=x", "name=old"]), trustai.launch(toy())
    before = everything(root)
    assert "Nothing is unused" in cli("gc").stdout
    shown = cli("gc", "old").stdout
    assert (old.id in shown, shown.count("stages/"), "--delete" in shown) == (True, 2, True)
    assert everything(root) == before
    assert cli("gc", "old", "--delete").returncode == 0
    assert {path.name for path in root.glob("stages/*/*")} == {*kept.folder.manifest.stages}
    assert trustai.plan(toy()).jobs == []


def test_pictures_stay_for_as_long_as_a_table_names_them(recipe, script, root):
    script.write = lambda request: f"1. Move the red block to ({request.seed % 5}, 0)."
    blocks, photos = (
        trustai.launch(recipe(name="blocks"), {"data": {"kind": "blocks", "scenes": 1}}),
        trustai.launch(recipe()),
    )
    assert trustai.gc() == []
    trustai.gc(blocks, delete=True)
    assert {path.name for path in root.glob("files/*/*")} == {*photos.table("plans")["image"]}


def test_it_never_guesses(toy, root):
    run = trustai.launch(toy())
    with pytest.raises(InputError, match="never takes the latest"):
        trustai.gc(None, delete=True)
    (root / "archive").mkdir()
    archived = run.folder.path.rename(root / "archive/kept")
    assert trustai.gc() == []
    (archived / "run.json").write_text('{"id": ')
    with pytest.raises(InputError, match=r"archive/kept/run\.json is damaged"):
        trustai.gc(delete=True)


def test_a_run_takes_its_comparisons_along_and_its_namesakes_are_named(toy, cli):
    first, second = trustai.launch(toy()), trustai.launch(toy(), ["suffix=x"])
    compared = trustai.report(first, second)
    assert f"same name stay: {first.id}" in cli("gc", second.folder.path, "--delete").stdout
    assert not compared.exists()
    with pytest.raises(InputError, match="There is no run"):
        trustai.status(second)


def test_a_live_run_is_refused_and_its_stages_stay(toy, cli, root):
    Path("hold-w3").touch()
    process = cli.start("launch", toy())
    until(lambda: Path("calls").exists())
    with pytest.raises(InputError, match="is running"):
        trustai.gc("toy", delete=True)
    assert trustai.gc(delete=True) == []
    Path("hold-w3").unlink()
    process.communicate()
    assert process.returncode == 0


@pytest.mark.slurm
def test_a_queued_run_keeps_its_code(toy, slurm, root):
    Path("hold-w3").touch()
    run = trustai.launch(toy(), cluster=slurm.profile())
    with pytest.raises(InputError, match="is running"):
        trustai.gc(run, delete=True)
    assert trustai.gc(delete=True) == []
    trustai.cancel(run)
    assert trustai.gc() == []
    assert "code" in {own.kind for own in trustai.gc(run)}


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sets(st.sampled_from("abc"), min_size=1), st.booleans()), min_size=1, max_size=3))
def test_whatever_is_dropped_the_other_runs_stay_whole_and_nothing_else_does(toy, root, monkeypatch, sweeps):
    monkeypatch.setattr("trustai.api.publish", lambda *_: None)
    shutil.rmtree(root, ignore_errors=True)
    runs = [
        trustai.launch(toy(rows=2), {"name": f"r{at}", "sweep": {"grid": {"suffix": sorted(own)}}})
        for at, (own, _) in enumerate(sweeps)
    ]
    kept = {run: run.table("counts") for run, (_, keep) in zip(runs, sweeps, strict=True) if keep}
    trustai.gc(*(run for run in runs if run not in kept), delete=True)
    assert all(trustai.Run(run.id).table("counts").equals(table) for run, table in kept.items())
    assert {path.name for path in root.glob("stages/*/*")} == {
        key for run in kept for key in run.folder.manifest.stages
    }

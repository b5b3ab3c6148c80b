import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import tiny_models
from tests.support.scripted import Script
from trustai.methods.selfrevision.scenes import write_tasks

pytest_plugins = ["tests.support.browser", "tests.support.cluster"]

PROJECT = Path(__file__).parent.parent
PLUGIN = PROJECT / "tests" / "support" / "toy_plugin"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "cuda: needs a GPU, and is the only kind of test that CI may skip")
    config.addinivalue_line("markers", "slurm: needs the cluster that slurm/test-cluster starts")
    if config.getoption("numprocesses", 0):  # threads that spin on a busy core slow all workers down
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share their fixtures in one worker, and so do all that use the cluster, which they disturb."""
    items.sort(key=lambda item: "slurm" not in item.fixturenames)  # those take longest, so they begin first
    for item in items:
        item.add_marker(pytest.mark.xdist_group("slurm" if "slurm" in item.fixturenames else item.path.stem))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("TRUSTAI_TEST_NO_SKIP") and not item.get_closest_marker("cuda"):
        report.outcome, report.longrepr = "failed", f"This test may not be skipped here: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """Each test has its own store and working folder, the toy method installed, and no way to reach W&B."""
    monkeypatch.setenv("TRUSTAI_ROOT", str(tmp_path / "store"))
    monkeypatch.setenv("PYTHONPATH", str(PLUGIN))
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.delenv("WANDB_API_KEY", raising=False)
    monkeypatch.syspath_prepend(PLUGIN)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "store"


@pytest.fixture(scope="session")
def project():
    return PROJECT


@pytest.fixture(scope="session")
def shared():
    if not (folder := os.environ.get("TRUSTAI_TEST_DATA")):
        pytest.skip("TRUSTAI_TEST_DATA does not name the folder with the evaluation data")
    return Path(folder)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    write_tasks(folder := tmp_path_factory.mktemp("scenes"))
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random model of an architecture, built on first use."""
    home = tmp_path_factory.mktemp("models")

    def folder(name):
        if not (home / name).exists():
            tiny_models.save(name, home / name)
        return home / name

    return folder


@pytest.fixture
def script(monkeypatch):
    """Stands in for every model, for tests of logic."""
    script = Script()
    monkeypatch.setattr("trustai.models.replicas.open_engine", script.open)
    return script


@pytest.fixture
def recipe(tmp_path, scenes):
    """Writes a SelfReVision recipe on the example scenes, whose model is a folder with only a config."""
    for name in ("model", "other"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_text(f'{{"vision_config": "{name}"}}')

    def write(text="", name="recipe"):
        (tmp_path / "base.yaml").write_text(
            f"method: selfrevision\ndata: {{path: {scenes}/tasks.csv}}\nmodel: {{name: ./model}}\n"
            "tracking: {wandb: {mode: disabled}}\n"
        )
        (path := tmp_path / f"{name}.yaml").write_text(f"extends: base.yaml\n{text}")
        return path

    return write


@pytest.fixture
def toy(tmp_path):
    """Writes a recipe of the toy method, which needs no model."""

    def write(text="", rows=10):
        (tmp_path / "words.csv").write_text("word\n" + "".join(f"w{row}\n" for row in range(rows)))
        head = "method: toy\ndata: {path: words.csv}\ntracking: {wandb: {mode: disabled}}\n"
        (path := tmp_path / "toy.yaml").write_text(head + text)
        return path

    return write


class Cli:
    def __call__(self, *arguments):
        return subprocess.run(self._command(arguments), capture_output=True, text=True, timeout=240)

    def start(self, *arguments):
        return subprocess.Popen(self._command(arguments), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def _command(self, arguments):
        return [sys.executable, "-m", "trustai", *map(str, arguments)]


@pytest.fixture
def cli():
    return Cli()

"""trustai, and a method of someone else's, as they are installed outside this checkout."""

import re
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import version
from pathlib import Path

import pytest

import trustai
from trustai.recipe.registry import method_names


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), "--quiet", "--no-deps"], check=True)


def test_the_wheel_has_every_methods_starter_and_pages(project, tmp_path, monkeypatch):
    """The new environment borrows this one's libraries, but not its editable install."""
    monkeypatch.delenv("PYTHONPATH")
    pip("wheel", project, "--wheel-dir=dist")
    venv.create("new")
    pip("--python=new/bin/python", "install", *Path("dist").glob("*.whl"))
    next(Path("new").glob("lib/*/site-packages")).joinpath("libraries.pth").write_text(sysconfig.get_path("purelib"))

    def run(*command):
        done = subprocess.run([tmp_path / "new/bin" / command[0], *command[1:]], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    installed = Path(run("python", "-c", "import trustai; print(trustai.__path__[0])").strip())
    assert installed.is_relative_to(tmp_path)
    own, theirs = (
        {path.relative_to(root) for path in root.rglob("*") if path.is_file() and path.suffix != ".pyc"}
        for root in (project / "trustai", installed)
    )
    assert own == theirs
    assert run("trustai", "--version") == f"trustai {version('trustai')}\n"
    for method in set(method_names()) - {"toy"}:
        assert "is valid" in run(
            "trustai", "validate", re.match(r"Wrote (\S+)\. ", run("trustai", "init", method, method))[1]
        )
    assert "Report: " in run("trustai", "launch", "study/study_analysis.yaml", "tracking.wandb.mode=disabled")


def test_a_missing_extra_gives_its_install_command(project, monkeypatch):
    monkeypatch.setattr("trustai.recipe.checks.find_spec", lambda _: None)
    for recipe, library in {"detox_marco": "lemminflect", "study": "fastapi"}.items():
        with pytest.raises(trustai.InputError, match=f"pip install '{library}>="):
            trustai.validate(project / f"recipes/{recipe}.yaml")


@pytest.fixture
def backwards(project, tmp_path, monkeypatch, tiny):
    """Installs the package that the docs show, and writes a recipe for it."""
    files = dict(re.findall(r"(?s)```(?:toml|python)\n# (\S+)\n(.*?)```", (project / "docs/extending.md").read_text()))
    assert sum(text.count("\n") for text in files.values()) < 60
    Path("package").mkdir()
    for name, text in files.items():
        Path("package", name).write_text(text)
    pip("install", "./package", "--target=site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    Path("words.csv").write_text("word\nlevel\ntrust\n")
    Path("b.yaml").write_text(f"""
        method: backwards
        data: {{path: words.csv}}
        model: {{name: {tiny("llama")}}}
        sweep: {{grid: {{decoding.max_new_tokens: [2, 4]}}}}
    """)


def test_the_docs_method_gets_sweeps_resume_a_report_and_a_schema(backwards, cli):
    assert re.search(r"max_new_tokens=2 +max_new_tokens=4\n.*\naccuracy", cli("launch", "b.yaml").stdout)
    assert "0 to compute" in cli("resume").stderr
    assert "<h3>trust " in trustai.Run().folder.report.read_text()
    assert '"word"' in cli("schema", "backwards").stdout


@pytest.mark.slurm
def test_the_docs_method_runs_on_a_cluster(backwards, cli, slurm):
    assert "accuracy" in cli("launch", "b.yaml", "--cluster", slurm.profile(), "--wait").stdout

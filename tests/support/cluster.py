import os
import shutil
import subprocess
from pathlib import Path

import pytest

import trustai
from tests.support.steering import until


class Slurm:
    """The test cluster."""

    def __init__(self, project, folder):
        self._project, self._folder = project, folder

    def __call__(self, *command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def profile(self, text=""):
        (path := self._folder / "profile.yaml").write_text(f"extends: {self._project}/slurm/test.yaml\n{text}")
        return path

    def queue(self, columns="%i"):
        """This test's tasks."""
        rows = self("squeue", "--noheader", "--array", "--sort=i", f"--format=%Z|{columns}").splitlines()
        return [row.partition("|")[2] for row in rows if row.startswith(f"{self._folder}|")]

    def shim(self, name, script):
        """Puts a shell script in a command's place. It can call the real one as "$real"."""
        path = self._folder / "shims" / name
        path.unlink(missing_ok=True)
        path.write_text(f"#!/bin/bash\nreal={shutil.which(name)}\n{script}\n")
        path.chmod(0o755)
        return path

    def until(self, condition, seconds=180):
        """Waits for a condition on the run's status."""
        return until(lambda: condition(status := trustai.status()) and status, seconds, pause=0.5)

    def finish(self):
        return self.until(lambda status: status.state not in ("pending", "running"))


@pytest.fixture
def slurm(project, tmp_path, monkeypatch):
    """Never another cluster than the test cluster, since tests take its nodes down."""
    if not ((sbatch := shutil.which("sbatch")) and (Path(sbatch).parents[1] / "enter").exists()):
        pytest.skip("there is no test cluster on PATH; start one with slurm/test-cluster up")
    (tmp_path / "shims").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'shims'}{os.pathsep}{os.environ['PATH']}")
    yield (cluster := Slurm(project, tmp_path))
    shutil.rmtree(tmp_path / "shims")
    if arrays := set(cluster.queue("%F")):
        cluster("scancel", *arrays)
        until(lambda: not cluster.queue(), pause=0.3)

"""Times whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PEERS = Path(__file__).resolve().parent / "peers"


class Timing(NamedTuple):
    seconds: float
    gigabytes: float
    """At the peak."""
    output: str


def timed(command: list, folder: Path) -> Timing:
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | {"TRUSTAI_ROOT": str(folder / "runs")}, stdout=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert not status, command
        output.seek(0)
        return Timing(time.perf_counter() - began, usage.ru_maxrss / 1e6, output.read())


def launch(folder: Path, *overrides: str) -> Timing:
    """The folder's recipe.yaml, into its `runs`."""
    return timed([sys.executable, "-m", "trustai", "launch", "recipe.yaml", *overrides], folder)

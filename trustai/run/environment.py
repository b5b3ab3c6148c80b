"""What a launch records about where it ran."""

import os
import platform
import shutil
import subprocess
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import psutil

from trustai.models.hardware import Gpu


def describe_origin() -> dict[str, Any]:
    return {"started": datetime.now(UTC).isoformat(timespec="seconds"), "git": _commit(Path.cwd())}


def describe_machine(gpus: list[Gpu]) -> dict[str, Any]:
    """Never environment variables, which hold keys."""
    return {
        "host": platform.node(),
        "platform": platform.platform(),
        "python": platform.python_version(),
        "cpus": os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
        "gpus": [gpu.name for gpu in gpus],
        "packages": {meta["Name"]: meta["Version"] for meta in (package.metadata for package in distributions())},
    }


def _commit(folder: Path) -> str | None:
    """The commit that is checked out there, with "-dirty" if tracked files differ from it."""
    if not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout.strip() or None

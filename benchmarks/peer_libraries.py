"""Installs peers beside the project's environment, which they may use and never change."""

import subprocess
import sys
import sysconfig
from pathlib import Path


def python_with(name: str, packages: list[str], without_dependencies: list[str]) -> Path:
    """The Python of an environment with these packages, and with the project's own torch and NumPy."""
    home = Path(__file__).resolve().parents[1] / ".venv" / f"peers-{name}"
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        (next(home.glob("lib/*/site-packages")) / "project.pth").write_text(sysconfig.get_path("purelib"))
        for arguments in (packages, ["--no-deps", *without_dependencies]):
            subprocess.run([home / "bin/pip", "install", "--quiet", *arguments], check=True)
        (home / "ready").touch()
    return home / "bin/python"

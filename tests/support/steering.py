"""Steers the toy method, and watches it."""

import time
from pathlib import Path

import trustai

WORDS = [f"w{row}" for row in range(10)]


def hold(*words):
    for word in words:
        Path(f"hold-{word}").touch()


def release():
    for path in Path().glob("hold-*"):
        path.unlink()


def calls(stage="shout"):
    lines = Path("calls").read_text().splitlines() if Path("calls").exists() else []
    return sorted(line.split()[1] for line in lines if line.startswith(f"{stage} ") and len(line.split()) > 1)


def until(condition, seconds=60, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return result


def committed():
    try:
        return trustai.status().stages[1].rows_done
    except trustai.InputError:
        return 0

"""`trustai doctor`, for the machine that it runs on."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

lazy from huggingface_hub.constants import HF_HUB_CACHE

from trustai.errors import TrustaiError
from trustai.models import hardware
from trustai.models.footprint import gib
from trustai.recipe.checks import how_to_install
from trustai.store.files import write_bytes
from trustai.store.store import Store

LITTLE_ROOM = 5 << 30


@dataclass(frozen=True)
class Check:
    name: str
    outcome: Literal["ok", "note", "FAILED"]
    detail: str


def check_machine(store: Store) -> Iterator[Check]:
    packages = ", ".join(f"{name} {version(name)}" for name in ("trustai", "torch", "transformers", "submitit"))
    yield Check("packages", "ok", f"Python {sys.version.split()[0]}, {packages}")
    yield _writable("store", store.root)
    yield _writable("model cache", Path(HF_HUB_CACHE))
    yield _torch(hardware.gpus())
    if find_spec("deepspeed"):
        yield Check("DeepSpeed", "ok", version("deepspeed"))
    else:
        yield Check("DeepSpeed", "note", f"not installed, so a model must fit one GPU. {how_to_install('deepspeed')}")


def _writable(name: str, folder: Path) -> Check:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        write_bytes(probe := existing / ".trustai-doctor", b"")
        probe.unlink()
    except TrustaiError as error:
        return Check(name, "FAILED", str(error).partition(" Stored rows")[0])
    free = shutil.disk_usage(existing).free
    return Check(name, "ok" if free > LITTLE_ROOM else "note", f"{folder}, with {gib(free)} GiB free")


def _torch(gpus: list[hardware.Gpu]) -> Check:
    """In a child process, since a broken installation may crash."""
    code = "import torch, torchvision, transformers; print(torch.cuda.device_count())"
    answer = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True)
    if answer.returncode:
        return Check("torch", "FAILED", (answer.stderr.strip().splitlines() or ["it crashes on import"])[-1])
    if (usable := int(answer.stdout.split()[-1])) < len(gpus):
        return Check("torch", "FAILED", f"it can use {usable} of {len(gpus)} GPUs. Install a build for this driver.")
    found = ", ".join(f"{gpu.name} ({gib(gpu.memory)} GiB)" for gpu in gpus) or "no GPU here"
    return Check("torch", "ok", f"{found}; dtype auto is {hardware.fast_dtype(gpus)}")

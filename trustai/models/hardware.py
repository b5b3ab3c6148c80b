"""What this machine can run models on, found without importing torch."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from trustai.errors import InputError


@dataclass(frozen=True)
class Gpu:
    id: str
    """As CUDA_VISIBLE_DEVICES names it."""
    name: str
    capability: float


def gpus() -> list[Gpu]:
    """The NVIDIA GPUs that this process may use."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid,name,compute_cap", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True)
    rows = [] if listing.returncode else [line.split(", ") for line in listing.stdout.splitlines()]
    present = [Gpu(uuid, name, float(capability)) for uuid, name, capability in rows]
    if not present or (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    chosen = []
    for entry in map(str.strip, visible.split(",")):
        if entry.isdigit() and int(entry) < len(present):
            gpu = present[int(entry)]
        elif entry.startswith(("GPU-", "MIG-")):
            gpu = next((gpu for gpu in present if gpu.id.startswith(entry)), present[0])
        else:
            break  # as CUDA does at the first entry that names no device
        chosen.append(Gpu(entry, gpu.name, gpu.capability))
    return chosen


def placements(present: list[Gpu], per_copy: int | None) -> list[tuple[str, ...]]:
    """The GPUs of each copy of a model. One copy with none runs on the CPU."""
    if per_copy is None:
        per_copy = min(1, len(present))
    if per_copy > len(present):
        raise InputError(
            f"resources.gpus is {per_copy}, but this machine has {len(present)}. "
            "Override it, as in resources.gpus=null, to use what is here."
        )
    if per_copy == 0:
        return [()]
    ids = [gpu.id for gpu in present]
    return [tuple(ids[start : start + per_copy]) for start in range(0, len(ids) - per_copy + 1, per_copy)]


def fast_dtype(used: list[Gpu]) -> Literal["bfloat16", "float32"]:
    """bfloat16 where the hardware multiplies it natively."""
    if used:
        native = all(gpu.capability >= 8 for gpu in used)
    else:
        cpuinfo = Path("/proc/cpuinfo")
        native = cpuinfo.exists() and not {"avx512_bf16", "amx_bf16"}.isdisjoint(cpuinfo.read_text().split())
    return "bfloat16" if native else "float32"

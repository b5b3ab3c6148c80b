"""What this machine can run models on, which planning finds without importing torch."""

import os
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import psutil
lazy import torch

from trustai.errors import WorkError


@dataclass(frozen=True)
class Gpu:
    id: str
    """As CUDA_VISIBLE_DEVICES names it."""
    name: str
    capability: float
    memory: int


def gpus() -> list[Gpu]:
    """The NVIDIA GPUs that this process may use."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid,name,compute_cap,memory.total", "--format=csv,noheader,nounits"]
    listing = subprocess.run(query, capture_output=True, text=True)
    rows = [] if listing.returncode else [line.split(", ") for line in listing.stdout.splitlines()]
    present = [Gpu(uuid, name, float(capability), _bytes(mib)) for uuid, name, capability, mib in rows]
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
        chosen.append(replace(gpu, id=entry))
    return chosen


def require_cuda() -> None:
    if not torch.cuda.is_available():
        raise WorkError("The model is placed on a GPU, but torch finds none that it can use. See `trustai doctor`.")


def host_memory() -> int:
    return psutil.virtual_memory().total


def _bytes(mib: str) -> int:
    """A GPU that shares the host's memory gives "[N/A]"."""
    return int(mib) << 20 if mib.isdigit() else host_memory()


def fast_dtype(used: list[Gpu]) -> Literal["bfloat16", "float32"]:
    """bfloat16 where the hardware multiplies it natively."""
    if used:
        native = all(gpu.capability >= 8 for gpu in used)
    else:
        cpuinfo = Path("/proc/cpuinfo")
        native = cpuinfo.exists() and not {"avx512_bf16", "amx_bf16"}.isdisjoint(cpuinfo.read_text().split())
    return "bfloat16" if native else "float32"

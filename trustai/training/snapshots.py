"""Tensors in a folder of safetensors files, which appears whole or not at all."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from trustai.models.group import Group
from trustai.store.files import write_bytes, write_json

FILE_BYTES = 1 << 30


def write_snapshot(folder: Path, tensors: Iterable[tuple[str, Tensor]], facts: dict[str, Any], group: Group) -> None:
    """Every rank goes through the tensors, since that gathers them. Rank 0 writes, and holds one file's worth."""
    held: dict[str, Tensor] = {}

    def flush() -> None:
        if held:
            write_bytes(folder / f"{len([*folder.glob('*.safetensors')])}.safetensors", safetensors.torch.save(held))
        held.clear()

    if group.rank == 0:
        shutil.rmtree(folder, ignore_errors=True)
    for name, tensor in tensors:
        if group.rank == 0:
            held[name] = tensor
            if sum(own.nbytes for own in held.values()) > FILE_BYTES:
                flush()
    if group.rank == 0:
        flush()
        write_json(folder / "facts.json", facts)
    group.gather(None)


def reader(folder: Path) -> Callable[[str], Tensor]:
    files = [safetensors.safe_open(path, "pt") for path in folder.glob("*.safetensors")]
    homes = {name: file for file in files for name in file.keys()}  # noqa: SIM118 - it is no mapping
    return lambda name: homes[name].get_tensor(name)

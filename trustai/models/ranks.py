"""A group of several processes, through DeepSpeed and torch.distributed."""

import logging
import os
import warnings
from datetime import timedelta
from typing import Any

import deepspeed
import numpy as np
import torch
import torch.distributed as dist

from trustai.models.group import Group
from trustai.models.hardware import require_cuda
from trustai.models.placement import Placement

PATIENCE = timedelta(minutes=30)
"""How long a rank waits for the others within a step, or while they read their weights."""


class Ranks(Group):
    """Joins the other ranks. Calls travel on the CPU, where the others may wait for as long as rank 0 is idle."""

    def __init__(self, placement: Placement, address: str, rank: int) -> None:
        self.rank, self.size, self.device = rank, placement.ranks, torch.device("cpu")
        if placement.gpus:
            require_cuda()
            self.device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(self.device)
        logging.getLogger("DeepSpeed").setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", category=FutureWarning, module="torch.distributed")  # about DeepSpeed's calls
        backend = "nccl" if placement.gpus else "gloo"
        dist.init_process_group(backend, address, PATIENCE, self.size, rank)
        # DeepSpeed's shared-memory all-reduce for CPUs compiles for a minute, and leaves files in /dev/shm.
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        deepspeed.init_distributed(backend, auto_mpi_discovery=False, verbose=False)
        self._calls: Any = dist.new_group(backend="gloo", timeout=timedelta(days=20))

    def share[T](self, value: T) -> T:
        dist.broadcast_object_list(box := [value], 0, self._calls)
        return box[0]

    def gather[T](self, value: T) -> list[T]:
        dist.all_gather_object(values := [value] * self.size, value, self._calls)
        return values

    def sum(self, array: Any) -> Any:
        if isinstance(array, np.ndarray):
            dist.all_reduce(torch.from_numpy(array := np.ascontiguousarray(array)), group=self._calls)
        else:
            dist.all_reduce(array := array.contiguous())
        return array

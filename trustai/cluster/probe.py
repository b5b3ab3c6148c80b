"""`trustai doctor`'s job, on each node: python -m trustai.cluster.probe FOLDER DEVICE"""

import os
import socket
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

from trustai.models.placement import Placement
from trustai.models.rank_set import meeting_address
from trustai.models.ranks import Ranks
from trustai.store.files import read_json, write_json

NUMBERS = 16 << 20


def main() -> None:
    """The ranks meet as a sharded model's do, through an address in the store."""
    folder, on_gpu = Path(sys.argv[1]), sys.argv[2] == "cuda"
    rank, size = int(os.environ["SLURM_NODEID"]), int(os.environ["SLURM_JOB_NUM_NODES"])
    if not folder.is_dir():
        sys.exit(f"{socket.gethostname()} cannot see {folder}. TRUSTAI_ROOT must be on a shared file system.")
    if rank == 0:
        write_json(folder / "address.json", meeting_address())
    while not any(folder.glob("address*")):
        time.sleep(0.2)
    os.environ["LOCAL_RANK"] = "0"
    ranks = Ranks(Placement(("0",) * on_gpu, ranks=size, nodes=size), read_json(folder / "address.json"), rank)
    dist.all_reduce(numbers := torch.full([NUMBERS], rank + 1.0, device=ranks.device))
    if not bool((numbers == size * (size + 1) / 2).all()):
        sys.exit("The ranks' sum is wrong.")
    began = time.perf_counter()
    dist.all_reduce(numbers)
    float(numbers[0])  # waits for the GPU
    report = {
        "node": os.environ.get("SLURMD_NODENAME", socket.gethostname()),
        "backend": dist.get_backend(),
        "gigabytes_per_second": numbers.nbytes / (time.perf_counter() - began) / 1e9,
    }
    if on_gpu:
        gpu = torch.cuda.get_device_properties(0)
        report |= {"gpu": gpu.name, "memory": gpu.total_memory, "bfloat16": gpu.major >= 8}
    write_json(folder / f"{rank}.json", report)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

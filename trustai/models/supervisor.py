"""Starts and watches one node's ranks. Nodes tell each other what to start, and what failed, through a folder."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Self, get_args

from trustai.models.placement import Placement
from trustai.store.files import read_json, write_json

POLL = 0.2

Kind = Literal["input", "memory", "error", "killed", "cut off"]
"""From causes to consequences: the ranks that are left when one fails are cut off."""


@dataclass(frozen=True)
class Failure:
    kind: Kind
    message: str
    trace: str = ""

    def write(self, folder: Path, rank: int) -> None:
        if folder.is_dir():  # it is removed once the cause is known
            write_json(folder / f"failed-{get_args(Kind).index(self.kind)}-{rank:05}.json", asdict(self))

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """The one that is likeliest to have caused the others."""
        notes = (read_json(path) for path in sorted(folder.glob("failed-*.json")))
        return next((cls(**note) for note in notes if note), None)


@dataclass(frozen=True)
class Order:
    """All that a rank needs to start, as JSON."""

    module: str
    """That each rank runs."""
    work: dict[str, Any]
    placement: dict[str, Any]
    address: str
    """Where the ranks meet."""
    folder: str

    def post(self) -> None:
        if Placement(**self.placement).nodes > 1:
            write_json(Path(self.folder, "order.json"), asdict(self))


class Supervisor:
    def __init__(self, order: Order, node: int) -> None:
        placement, self._folder = Placement(**order.placement), Path(order.folder)
        local = placement.ranks // placement.nodes
        # Busy torch processes that share cores slow each other a hundredfold.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        defaults = {"OMP_NUM_THREADS": str(max(1, cores // (local * placement.copies)))}
        if placement.nodes == 1:
            defaults |= {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
        environment = defaults | os.environ | {"DS_ACCELERATOR": "cuda" if placement.gpus else "cpu"}
        if node == 0:  # on another node, Slurm has named the job's GPUs
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(placement.gpus)
        # multiprocessing would run the user's own script again in the child, unless it had a main guard.
        command = [sys.executable, "-P", "-m", order.module, json.dumps(asdict(order)), str(os.getpid())]
        self.children = {
            rank: subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL if rank else subprocess.PIPE,
                stdout=None if rank else subprocess.PIPE,
                env=environment
                | {"RANK": str(rank), "LOCAL_RANK": str(rank % local), "WORLD_SIZE": str(placement.ranks)},
                start_new_session=True,  # Ctrl-C is for the parent
            )
            for rank in range(node * local, (node + 1) * local)
        }

    def running(self) -> bool:
        """Whether any rank is left here, after ending them all if one has failed on any node."""
        for rank, child in self.children.items():
            if (status := child.poll()) and status < 0:
                hint = ", as when the host's memory runs out" * (status == -signal.SIGKILL)
                Failure("killed", f"Rank {rank} of the model ended by {signal.Signals(-status).name}{hint}.").write(
                    self._folder, rank
                )
            elif status and not Failure.read(self._folder):
                Failure("error", f"Rank {rank} of the model ended with status {status}.").write(self._folder, rank)
        if Failure.read(self._folder) or not self._folder.is_dir():
            for child in self.children.values():
                child.kill()
                child.wait()
        return any(child.poll() is None for child in self.children.values())


def serve_node(post: Path, node: int, stopped: Callable[[], bool]) -> None:
    """On each node but the first: run this node's ranks of whatever the first one posts."""
    seen: set[Path] = set()
    active: list[Supervisor] = []
    while not stopped():
        for path in set(post.glob("*/order.json")) - seen:
            seen.add(path)
            if order := read_json(path):
                active.append(Supervisor(Order(**order), node))
        active = [supervisor for supervisor in active if supervisor.running()]
        time.sleep(POLL)

"""Where one copy of a model runs."""

from dataclasses import dataclass
from typing import Literal

Sharding = Literal["tensor", "zero3"]


@dataclass(frozen=True)
class Placement:
    gpus: tuple[str, ...] = ()
    """Those on this node, as CUDA_VISIBLE_DEVICES names them. With none, it runs on the CPU."""
    sharding: Sharding | None = None
    """Without it, one process spreads the layers over the GPUs."""
    ranks: int = 1
    """Processes, over all nodes."""
    nodes: int = 1
    post: str | None = None
    """The folder in which the other nodes look for ranks to start."""
    copies: int = 1
    """That share this machine's cores."""

"""What a job asks of the machine."""

import re
from collections.abc import Collection
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from trustai.spec.block import Spec


def size_in_bytes(size: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])(?:i?B)?", size, re.IGNORECASE)
    if not match:
        raise ValueError("Input should be a size with its unit, such as 512M or 64G")
    return int(float(match[1]) * (1 << 10 * (1 + "KMGT".index(match[2].upper()))))


def minutes(time: str | int) -> int:
    """A time limit in whole minutes, from Slurm's formats. Its MM:SS is refused, since people mean hours by it."""
    if isinstance(time, int) or time.isdecimal():
        return int(time)
    match = re.fullmatch(r"(?:(\d+)-)?(\d+)(?::([0-5]\d)(?::([0-5]\d))?)?", time)
    if not match or not (match[1] or match[4]):
        raise ValueError("Input should be minutes, HH:MM:SS or D-HH:MM:SS")
    days, hours, whole, seconds = (int(part or 0) for part in match.groups())
    return (days * 24 + hours) * 60 + whole + (seconds > 0)


def _size(size: Any) -> Any:
    if size_in_bytes(str(size)) <= 0:
        raise ValueError("Input should be more than 0")
    return size


def _time(time: str | int) -> int:
    if minutes(time) <= 0:
        raise ValueError("Input should be at least a minute")
    return minutes(time)


Size = Annotated[str, BeforeValidator(_size)]


Minutes = Annotated[str | int, AfterValidator(_time)]


class Resources(Spec):
    """What a job that loads a model asks of the machine. None of it is part of a stage's key."""

    gpus: int | None = Field(
        None,
        ge=0,
        le=4096,
        description="GPUs that hold one copy of the model, over all its nodes. 0 uses the CPU. "
        "Default: the fewest that the model fits on.",
    )
    nodes: int | None = Field(
        None,
        ge=1,
        le=512,
        description="Nodes that hold one copy, on a cluster. Default: the fewest that have the GPUs.",
    )
    ranks: int | None = Field(
        None, ge=1, le=4096, description="Processes on CPUs that share one copy, or one table. Default: one a node."
    )
    shards: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="Array tasks that share a job's rows, on a cluster. Default: one for each 1,000 rows of the table.",
    )
    time: Minutes | None = Field(
        None,
        description="A cluster job's time limit, after which it is requeued: minutes, HH:MM:SS or D-HH:MM:SS. "
        "Default: the profile's.",
    )
    memory: Size | None = Field(
        None, description="A cluster job's memory on each node, such as 64G. Default: the profile's."
    )

    @model_validator(mode="after")
    def _check_ranks(self) -> Self:
        if self.ranks and self.gpus:
            raise ValueError("Each GPU is a rank, so give `ranks` only for the CPU")
        if (ranks := self.ranks or self.gpus) and ranks % (self.nodes or 1):
            raise ValueError(f"{ranks} cannot be spread evenly over {self.nodes} nodes")
        return self


def strictest(demands: Collection[dict[str, Any]]) -> dict[str, Any]:
    """The resources that serve all of these, each of which holds only the settings that are made."""
    merged: dict[str, Any] = {}
    for name in ("shards", "time", "memory"):
        if values := [demand[name] for demand in demands if name in demand]:
            merged[name] = max(values, key=size_in_bytes if name == "memory" else int)
    # These three go together. An open number of GPUs is more than none, and less than any other.
    widest = max(demands, key=lambda demand: (demand.get("gpus", 0.5), demand.get("nodes", 0), demand.get("ranks", 0)))
    return {name: widest[name] for name in ("gpus", "nodes", "ranks") if name in widest} | merged

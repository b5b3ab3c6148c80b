"""What a job asks of the machine."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from trustai.spec.block import Spec


def size_in_bytes(size: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])(?:i?B)?", size, re.IGNORECASE)
    if not match:
        raise ValueError("Input should be a size such as 512M or 64G")
    return int(float(match[1]) * (1 << 10 * (1 + "KMGT".index(match[2].upper()))))


def minutes(time: str | int) -> int:
    """A time limit in whole minutes, from minutes, HH:MM:SS or D-HH:MM:SS."""
    if isinstance(time, int):
        return time
    match = re.fullmatch(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)", time)
    if not match:
        raise ValueError("Input should be minutes, HH:MM:SS or D-HH:MM:SS")
    days, hours, whole, seconds = (int(part or 0) for part in match.groups())
    return (days * 24 + hours) * 60 + whole + (seconds > 0)


def _size(size: str) -> str:
    if size_in_bytes(size) <= 0:
        raise ValueError("Input should be more than 0")
    return size


def _time(time: str | int) -> int:
    if minutes(time) <= 0:
        raise ValueError("Input should be at least a minute")
    return minutes(time)


Size = Annotated[str, AfterValidator(_size)]


class Resources(Spec):
    """What a job asks of the machine. None of it is part of a stage's key."""

    gpus: int | None = Field(
        None,
        ge=0,
        description="GPUs that hold one copy of the model; further GPUs run further copies. 0 uses the CPU. "
        "Default: 1 where there is a GPU.",
    )
    time: Annotated[str | int, AfterValidator(_time)] | None = Field(
        None, description="A job's time limit: minutes, HH:MM:SS or D-HH:MM:SS. Local runs record it and ignore it."
    )
    memory: Size | None = Field(None, description="A job's memory, such as 64G. Local runs record it and ignore it.")

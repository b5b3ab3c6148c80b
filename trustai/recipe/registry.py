"""The installed methods: entry points in the group `trustai.methods`."""

from importlib.metadata import entry_points

from trustai.errors import InputError, did_you_mean
from trustai.stages import Method

GROUP = "trustai.methods"


def method_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def find_method(name: object) -> type[Method]:
    for entry in entry_points(group=GROUP):
        if entry.name == name:
            method: type[Method] = entry.load()
            return method
    names = method_names()
    problem = "is required." if name is None else f"there is no method {name!r}.{did_you_mean(str(name), names)}"
    raise InputError(f"{problem} Choose from {', '.join(names)}.")

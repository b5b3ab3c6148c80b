"""Dotted keys, such as `solver.steps`, on settings that are still plain mappings."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from trustai.spec.block import LOOSE

Settings = dict[str, Any]

ABSENT: Any = object()
REFERENCE = re.compile(r"\$\{\s*(\w[\w.]*)\s*\}")


def lookup(settings: Any, key: str) -> Any:
    """The value at a dotted key, or ABSENT."""
    for part in key.split("."):
        if not isinstance(settings, dict) or part not in settings:
            return ABSENT
        settings = settings[part]
    return settings


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Settings:
    """Nested mappings as one mapping with dotted keys."""
    flat: Settings = {}
    for key, value in settings.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) and value else {f"{prefix}{key}": value}
    return flat


def within(key: str, block: str) -> bool:
    """Whether a dotted key is a block or lies inside it."""
    return f"{key}.".startswith(f"{block}.")


def assign(settings: Settings, changes: Mapping[str, Any], loose: Collection[str] = ()) -> Settings:
    """A copy of `settings` with each dotted key set. A mapping replaces the whole block.

    Setting a block's `kind` makes its other keys loose, as are the keys in `loose`: validation drops a loose
    key that only another kind has.
    """

    def order(key: str) -> tuple[bool, int, bool]:
        """A change that copies a reference comes last, so that the copy has the other changes."""
        blocks = (key.rsplit(".", depth)[0] for depth in range(1, key.count(".") + 1))
        return (
            any(isinstance(lookup(settings, block), str) for block in blocks),
            key.count("."),
            not key.endswith(".kind"),
        )

    for key in sorted(changes, key=order):
        settings = _set(settings, settings, key.split("."), changes[key], key in loose)
    return settings


def _set(root: Settings, old: Any, path: list[str], value: Any, loose: bool) -> Settings:
    if isinstance(old, str) and (reference := REFERENCE.fullmatch(old)):
        old = lookup(root, reference[1])  # `judge.model.dtype` changes a copy of what `${model}` stands for
    block: Settings = dict(old) if isinstance(old, dict) else {}
    name, *rest = path
    if rest:
        block[name] = _set(root, block.get(name), rest, value, loose)
        return block
    if name == "kind" and block.get("kind") != value:
        block[LOOSE] = list(block)
    elif loose or LOOSE in block:
        block[LOOSE] = [key for key in block.get(LOOSE, ()) if key != name] + [name] * loose
    block[name] = value
    return block

"""`${...}` in a point's settings, with OmegaConf's syntax and resolvers."""

import contextlib
import json
import re
from typing import Any

lazy from omegaconf import OmegaConf
lazy from omegaconf.errors import OmegaConfBaseException

from trustai.recipe.yaml_text import KeyPath
from trustai.spec.changes import ABSENT, REFERENCE, Settings, lookup
from trustai.spec.paths import Located

MAX_SIZE = 2_000_000
"""Of the resolved settings, in characters; a value counts as twenty more."""
MAX_CHAIN = 32

MENTION = re.compile(r"(?<!\\)\$\{\s*(\.*)([\w.\[\]]+)\s*\}")


class UnresolvedError(Exception):
    def __init__(self, key: KeyPath, problem: str) -> None:
        self.key, self.problem = key, problem


def resolve(settings: Settings) -> Settings:
    _measure(settings, settings, (), 0, [0])
    return dict(_resolve(settings, settings, ()))


def _measure(root: Settings, node: Any, key: KeyPath, chain: int, size: list[int]) -> None:
    """Follows every reference without building anything, so that a bomb or a loop meets a limit."""
    size[0] += 20 + (len(node) if isinstance(node, str) else 0)
    if size[0] > MAX_SIZE:
        raise UnresolvedError(key, "its references expand to too much text.")
    if chain > MAX_CHAIN:
        raise UnresolvedError(key, "refers to itself, directly or through other keys.")
    if isinstance(node, dict | list):
        for name, item in node.items() if isinstance(node, dict) else enumerate(node):
            _measure(root, item, (*key, name), chain, size)
    elif isinstance(node, str):
        for dots, name in MENTION.findall(node):
            target, path = root, (*(key[: -len(dots)] if dots else ()), *re.findall(r"\w+", name))
            with contextlib.suppress(LookupError, TypeError, ValueError):  # OmegaConf will say what is wrong
                for part in path:
                    target = target[int(part) if isinstance(target, list) else part]  # type: ignore[index]
                _measure(root, target, path, chain + 1, size)


def _resolve(root: Settings, node: Any, key: KeyPath) -> Any:
    if isinstance(node, dict):
        return {name: _resolve(root, item, (*key, name)) for name, item in node.items()}
    if isinstance(node, list):
        return [_resolve(root, item, (*key, index)) for index, item in enumerate(node)]
    if node == "???":
        raise UnresolvedError(key, "must be set, in the recipe or as an override.")
    if not isinstance(node, str) or "${" not in node:
        return node
    # A plain reference is a look-up, which keeps the folder of a path and is a hundred times faster.
    if (reference := REFERENCE.fullmatch(node)) and (target := lookup(root, reference[1])) is not ABSENT:
        return _resolve(root, target, tuple(reference[1].split(".")))
    result = _ask_omegaconf(root, node, key)
    return Located.at(result, node.folder) if isinstance(result, str) and isinstance(node, Located) else result


def _ask_omegaconf(root: Settings, text: str, key: KeyPath) -> Any:
    try:
        node: Any = OmegaConf.create(json.loads(json.dumps(root)))
        for part in key:
            node = node[int(part) if OmegaConf.is_list(node) else part]
        return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node
    except OmegaConfBaseException as error:
        cause = str(error).splitlines()[0]
        raise UnresolvedError(key, f"cannot resolve {text}: {cause}. For a literal ${{, write \\${{.") from None

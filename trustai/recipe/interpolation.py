"""`${...}` in a point's settings, with OmegaConf's syntax and resolvers."""

import json
import re
from typing import Any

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
    return dict(_Resolver(settings).value(settings, (), 0))


class _Resolver:
    """A plain reference is a look-up here. That keeps the folder of a path, and is a hundred times faster."""

    def __init__(self, root: Settings) -> None:
        self.root, self.size = root, 0

    def value(self, node: Any, key: KeyPath, chain: int) -> Any:
        self.size += 20 + (len(node) if isinstance(node, str) else 0)
        if self.size > MAX_SIZE:
            raise UnresolvedError(key, "its references expand to too much text.")
        if isinstance(node, dict):
            return {name: self.value(item, (*key, name), chain) for name, item in node.items()}
        if isinstance(node, list):
            return [self.value(item, (*key, index), chain) for index, item in enumerate(node)]
        if node == "???":
            raise UnresolvedError(key, "must be set, in the recipe or as an override.")
        if not isinstance(node, str) or "${" not in node:
            return node
        if chain > MAX_CHAIN:
            raise UnresolvedError(key, f"{node} refers to itself, directly or through other keys.")
        if (reference := REFERENCE.fullmatch(node)) and (target := lookup(self.root, reference[1])) is not ABSENT:
            return self.value(target, tuple(reference[1].split(".")), chain + 1)
        for dots, name in MENTION.findall(node):  # OmegaConf has no limits of its own, so measure first
            path = (*(key[: -len(dots)] if dots else ()), *re.findall(r"\w+", name))
            if (target := lookup(self.root, ".".join(map(str, path)))) is not ABSENT:
                self.value(target, path, chain + 1)
        result = self._ask_omegaconf(node, key)
        return Located.at(result, node.folder) if isinstance(result, str) and isinstance(node, Located) else result

    def _ask_omegaconf(self, text: str, key: KeyPath) -> Any:
        from omegaconf import OmegaConf
        from omegaconf.errors import OmegaConfBaseException

        try:
            node: Any = OmegaConf.create(json.loads(json.dumps(self.root)))
            for part in key:
                node = node[int(part) if OmegaConf.is_list(node) else part]
            return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node
        except OmegaConfBaseException as error:
            cause = str(error).splitlines()[0]
            raise UnresolvedError(key, f"cannot resolve {text}: {cause}. For a literal ${{, write \\${{.") from None

"""A sweep's settings with each distinct block written, pinned and hashed once, however many points have it."""

import hashlib
import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from trustai.data.tables import file_digest
from trustai.spec import NOT_IN_KEY, Model, Spec
from trustai.spec.block import SCALARS, is_a
from trustai.spec.model import is_folder
from trustai.store.manifest import BLOCK, INPUT

RECENT = 4096
"""Specs that are known by their id, and so are kept alive."""

_CANONICAL = json.JSONEncoder(sort_keys=True, check_circular=False)


def digest(value: Any) -> str:
    return hashlib.sha256(_CANONICAL.encode(value).encode()).hexdigest()[:32]


def model_key(model: Model) -> str:
    """Equal for pinned models that give the same answers, and so can share an engine."""
    return Blocks([]).of(model).digest


@dataclass(eq=False, slots=True)
class Block:
    spec: Any
    fields: dict[str, Any]
    """With a Block in place of each spec."""
    children: list[Block]
    key: str | None = None
    """Of a stage that is in the graph."""
    index: int | None = None
    _digest: str | None = None

    @property
    def digest(self) -> str:
        """Of the settings that can change a result, with contents in place of paths."""
        if self._digest is None:
            fields = {name: self.fields[name] for name in _keyed(self.spec.__class__)}
            if is_a(type(self.spec), Model) and not self.spec.is_remote:
                # A folder's revision is the digest of what it holds, and all local back ends give the same answers.
                fields |= {name: "folder" for name in ("name", "adapter") if is_folder(fields[name] or "")}
                del fields["api"], fields["backend"]
            self._digest = digest(_plain(fields, lambda block: block.key or block.digest, file_digest))
        return self._digest


class Blocks:
    def __init__(self, written: list[dict[str, Any]], settle: Callable[[Block], Block] = lambda block: block) -> None:
        """`settle` sees each distinct block once, after its children, and returns the block that stands for it."""
        self._written, self._settle = written, settle
        self._distinct: dict[Hashable, Block] = {}
        self._recent: dict[int, tuple[Spec, Block]] = {}

    def of(self, spec: Spec) -> Block:
        if (recent := self._recent.get(id(spec))) is None:
            form = self._form(spec)
            if (block := self._distinct.get(form)) is None:
                block = self._distinct[form] = self._settle(self.unsettled(spec))
            if len(self._recent) > RECENT:
                self._recent.clear()
            recent = self._recent[id(spec)] = spec, block
        return recent[1]

    def unsettled(self, spec: Spec) -> Block:
        children: list[Block] = []

        def convert(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: item if type(item) in SCALARS else convert(item) for name, item in value.items()}
            if isinstance(value, list | tuple):
                return [item if type(item) in SCALARS else convert(item) for item in value]
            if not is_a(type(value), Spec):
                return value
            children.append(block := self.of(value))
            return block

        return Block(spec, convert(vars(spec)), children)

    def write(self, block: Block) -> int:
        """Its place in the manifest. It walks the values, because Pydantic dumps a subclass as its declared type."""
        if block.index is None:
            fields = _plain(block.fields, lambda own: {INPUT: own.key} if own.key else {BLOCK: self.write(own)}, str)
            block.index = len(self._written)
            self._written.append(fields)
        return block.index

    def _form(self, value: Any) -> Hashable:
        """Equal for equal values. It holds their types, since 1, 1.0 and true are equal to Python."""
        items = vars(value).values() if is_a(kind := type(value), Spec) else value
        if isinstance(value, dict):
            items = [*value, *value.values()]
        parts: list[Any] = [kind, *map(type, items)]
        for item in items:
            if type(item) in SCALARS:
                parts.append(item)
            elif is_a(type(item), Spec):
                parts.append(self.of(item))
            else:
                parts.append(self._form(item) if isinstance(item, dict | list | tuple) else item)
        return tuple(parts)


def _plain(value: Any, block: Callable[[Block], Any], path: Callable[[Path], str]) -> Any:
    if isinstance(value, Block):
        return block(value)
    if isinstance(value, dict):
        return {name: item if type(item) in SCALARS else _plain(item, block, path) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, block, path) for item in value]
    return path(value) if isinstance(value, Path) else value


@cache
def _keyed(block: Any) -> list[str]:
    return [name for name, field in block.model_fields.items() if NOT_IN_KEY not in field.metadata]

"""A recipe's text, composed with the files that it extends, and the overrides from the command line."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trustai.errors import InputError
from trustai.recipe.yaml_text import MAX_BYTES, KeyPath, parse
from trustai.spec.block import LOOSE
from trustai.spec.changes import Settings
from trustai.spec.paths import Located

MAX_EXTENDS = 16


@dataclass(frozen=True)
class Document:
    path: Path
    settings: Settings
    places: dict[KeyPath, str]
    """Where each key was written, as `file:line`."""

    def place(self, key: KeyPath) -> str:
        """Where the key, or else the nearest block around it, was written."""
        return next(
            (self.places[key[:end]] for end in range(len(key), 0, -1) if key[:end] in self.places), str(self.path)
        )


def compose(path: Path, kind: str = "recipe", extending: tuple[Path, ...] = ()) -> Document:
    """The file's settings over those of the file that it extends."""
    settings, lines = parse(_text(path, kind), str(path))
    if not isinstance(settings, dict):
        example = "method: selfrevision" if kind == "recipe" else "partition: main"
        raise InputError(f"{path}: a {kind} is a mapping that begins with a key such as `{example}`.")
    own = Document(path, _located(settings, path.parent), {key: f"{path}:{line}" for key, line in lines.items()})
    if (name := own.settings.pop("extends", None)) is None:
        return own
    where = f"{own.place(('extends',))}: extends"
    if not isinstance(name, str):
        raise InputError(f"{where}: should be the path of one {kind}; found {name!r}.")
    parent, chain = path.parent / os.path.expanduser(name), (*extending, path.resolve())  # noqa: PTH111 - never raises
    if not parent.is_file():
        raise InputError(f"{where}: there is no {kind} at {parent}.")
    if parent.resolve() in chain or len(chain) > MAX_EXTENDS:
        raise InputError(f"{where}: the {kind}s extend each other in a circle, or more than {MAX_EXTENDS} deep.")
    base = compose(parent, kind, chain)
    return Document(path, _merge(base.settings, own.settings), base.places | own.places)


def read_overrides(overrides: Iterable[str] | Mapping[str, Any]) -> Settings:
    """Values by dotted key, from `key=value` texts or a mapping. Their paths are relative to the working folder."""
    if isinstance(overrides, Mapping):
        return dict(_located(dict(overrides), Path()))
    values: Settings = {}
    for override in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, text = override.partition("=")
        if not equals or not all(key.split(".")):
            raise InputError(f"{override!r} is not an override. Write key=value, as in data.limit=4.")
        values[key.strip()] = _located(parse(text, f"command line: {key}")[0], Path())
    return values


def _text(path: Path, kind: str) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: a {kind} may hold at most {MAX_BYTES >> 10} KiB.")
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read the {kind} {path}: {error.strerror}.") from None


def _merge(base: Any, changes: Any) -> Any:
    """Blocks merge key by key. A sweep, a list, or a block that names another kind replaces the old one."""
    if not isinstance(base, dict) or not isinstance(changes, dict):
        return changes
    if "kind" in changes and base.get("kind") != changes["kind"]:
        if "kind" in base:
            return changes
        base = base | {LOOSE: [key for key in base if key not in changes]}  # its kind is the default, whichever that is
    return base | {key: value if key == "sweep" else _merge(base.get(key), value) for key, value in changes.items()}


def _located(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _located(item, folder) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_located(item, folder) for item in value]
    return Located.at(str(value), folder) if isinstance(value, str | Path) else value

"""Paths in recipes, which are relative to the file that names them."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator


class Located(str):
    """Text that remembers the folder in which it was written."""

    folder: Path

    @classmethod
    def at(cls, text: str, folder: Path) -> Self:
        located = cls(text)
        located.folder = folder
        return located


def folders_in(settings: dict[str, Any] | list[Any]) -> list[Path]:
    """Where each of their texts was written. The same relative path means another file in another folder."""
    folders = []
    for value in settings.values() if isinstance(settings, dict) else settings:
        if isinstance(value, Located):
            folders.append(value.folder)
        elif isinstance(value, dict | list):
            folders += folders_in(value)
    return folders


def absolute(name: str) -> Path:
    folder = name.folder if isinstance(name, Located) else Path()
    return (folder / os.path.expanduser(name)).absolute()  # noqa: PTH111 - Path's raises for an unknown user


def shortened(value: Any) -> Any:
    """An absolute path as its last two parts, which do not tell whose machine it is on. Anything else as it is."""
    if isinstance(value, list):
        return [shortened(item) for item in value]
    return "/".join(Path(value).parts[1:][-2:]) if isinstance(value, str) and Path(value).is_absolute() else value


def _path(value: Any) -> Any:
    if not isinstance(value, str | Path) or "\0" in str(value):
        raise ValueError("Input should be a path")
    if not isinstance(value, str):
        return value
    # The name itself may be a link, whose suffix and neighbours are the ones that the user means.
    return (path := absolute(value)).parent.resolve() / path.name


FilePath = Annotated[Path, BeforeValidator(_path)]

"""Prompt templates: text files with `{name}` placeholders. All other text reaches the model unchanged."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

MAX_BYTES = 1 << 20
PLACEHOLDER = re.compile(r"\{(\w+)\}")
TextTemplate = Annotated[str, Field(pattern=r"\{text\}")]
"""One that is short enough to stand in a recipe."""


def fill(template: str, **values: str) -> str:
    """The template with its placeholders replaced in one pass, so that braces in a value stay text."""
    return "".join([text if name is None else values.get(name, text) for text, name in _pieces(template)])


@lru_cache(maxsize=256)
def _pieces(template: str) -> list[tuple[str, str | None]]:
    return [(f"{{{own}}}", own) if at % 2 else (own, None) for at, own in enumerate(PLACEHOLDER.split(template))]


def read_template(path: Path) -> str:
    status = path.stat()
    if status.st_size > MAX_BYTES:
        raise ValueError("A prompt file may hold at most 1 MiB")
    return _read(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=256)
def _read(path: Path, *version: int) -> str:
    return path.read_text(encoding="utf-8-sig").strip()


def with_placeholders(*names: str) -> AfterValidator:
    """Annotates the path of a template that must use each of these placeholders. In `a|b`, either will do."""

    def check(path: Path | None) -> Path | None:
        if path is None:
            return None
        try:
            used = PLACEHOLDER.findall(read_template(path))
        except OSError as error:
            raise ValueError(f"Cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None
        for choices in (name.split("|") for name in names):
            if set(choices).isdisjoint(used):
                raise ValueError(f"The prompt must contain {' or '.join(f'{{{name}}}' for name in choices)}")
        return path

    return AfterValidator(check)

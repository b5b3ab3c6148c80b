"""Files that appear whole or not at all."""

import contextlib
import errno
import io
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

lazy import polars as pl

from trustai.errors import InputError, WorkError


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Explains a full disk, a quota or a read-only folder."""
    try:
        yield
    except OSError as error:
        raise WorkError(
            f"Cannot write {path}: {error.strerror}. Stored rows are kept; fix that and run the command again."
        ) from None


def write_bytes(path: Path, content: bytes) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    with writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        except BaseException:
            with contextlib.suppress(OSError):
                temporary.unlink()
            raise


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, json.dumps(content).encode())


def read_json(path: Path | str, attempts: int = 3) -> Any:
    """None if there is no such file."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return json.loads(file.read().decode())
    except FileNotFoundError, NotADirectoryError:
        return None
    except ValueError:
        raise InputError(f"{path} is damaged, as by a copy that broke off. Restore it, or delete it.") from None
    except OSError as error:
        if error.errno != errno.ESTALE or not attempts:  # on NFS, another machine has just replaced it
            raise
        return read_json(path, attempts - 1)


def parquet(frame: pl.DataFrame) -> bytes:
    """The same rows always give the same bytes, however they were put together."""
    frame.rechunk().write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()

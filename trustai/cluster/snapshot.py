"""A copy of the code as it is at submission, so that an edit or a `git pull` never reaches jobs that wait."""

import hashlib
import os
import sys
import uuid
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from shutil import rmtree

from trustai.errors import InputError
from trustai.store.files import writing
from trustai.store.manifest import Manifest
from trustai.store.store import Store

MAX_BYTES = 256 << 20


class Snapshot:
    """Of trustai and of the packages that the run's stages come from. Other libraries stay where they are."""

    def __init__(self, manifest: Manifest, store: Store) -> None:
        modules = {"trustai", *(stage.kind.partition(":")[0] for stage in manifest.stages.values())}
        packages = sorted({module.partition(".")[0] for module in modules})
        self._files = dict(sorted(file for package in packages for file in _files(package, store.root)))
        if sum(path.stat().st_size for path in self._files.values()) > MAX_BYTES:
            raise InputError(f"{', '.join(packages)} hold more than {MAX_BYTES >> 20} MiB, too much to copy for jobs.")
        self._contents = {name: path.read_bytes() for name, path in self._files.items()}
        digest = hashlib.sha256()
        for name, content in self._contents.items():
            digest.update(f"{name} {len(content)} ".encode() + content)
        self.path = store.root / "code" / digest.hexdigest()[:16]

    def write(self) -> None:
        if self.path.is_dir():
            return
        temporary = self.path.with_name(f".{uuid.uuid4().hex}.tmp")
        with writing(self.path):
            try:
                for name, content in self._contents.items():
                    (temporary / name).parent.mkdir(parents=True, exist_ok=True)
                    (temporary / name).write_bytes(content)
                temporary.rename(self.path)
            except OSError:
                rmtree(temporary, ignore_errors=True)
                if not self.path.is_dir():  # else another launch was quicker
                    raise


def _files(package: str, store: Path) -> Iterator[tuple[str, Path]]:
    module = sys.modules.get(package) or import_module(package)
    if not hasattr(module, "__path__"):
        yield Path(str(module.__file__)).name, Path(str(module.__file__))
    for root in getattr(module, "__path__", ()):
        for folder, folders, names in os.walk(root, followlinks=True):
            folders[:] = [
                name for name in folders if name != "__pycache__" and name[0] != "." and Path(folder, name) != store
            ]
            for name in names:
                if name[0] != "." and (path := Path(folder, name)).is_file():
                    yield f"{package}{folder.removeprefix(root)}/{name}", path

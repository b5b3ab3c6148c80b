"""The first stage of a method that starts from a folder of images."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Self

lazy import polars as pl

from trustai.data.folders import list_images
from trustai.data.tables import Source, file_digest
from trustai.errors import InputError, RowError
from trustai.stages.load_table import Load
lazy from trustai.data.images import read_image
lazy from trustai.stages.context import Context


class LoadImages(Load):
    """Writes `images`: `image_name`, and `image` as its digest in the store or else the reason that it is `skipped`."""

    @classmethod
    def of(cls, folder: Path, limit: int | None, sha256: str | None) -> Self:
        return cls(source=Source(path=folder, columns={}, files=[], limit=limit), sha256=sha256)

    def check(self) -> None:
        self._read() if self.sha256 else list_images(self.source.path)

    def pinned(self) -> Self:
        files, digest = self._read()
        return self.model_copy(update={"sha256": digest, "rows": len(files)})

    def run(self, ctx: Context) -> None:
        files, _ = self._read()
        firsts = {digest: name for name, (_, digest) in reversed(files.items())}

        def take(name: str) -> tuple[str, str | None, str | None]:
            ctx.stop_if_asked()
            path, digest = files[name]
            if digest is None:
                return name, None, "the file cannot be opened"
            if firsts[digest] != name:
                return name, None, f"it is a copy of {firsts[digest]}"
            try:
                read_image(path, 64)
            except RowError as error:
                return name, None, str(error)
            ctx.store.keep(path, digest)
            return name, digest, None

        with ThreadPoolExecutor() as pool:
            rows = [*pool.map(take, files)]
        ctx.write("images", pl.DataFrame(rows, {"image_name": str, "image": str, "skipped": str}, orient="row"))

    def _read(self) -> tuple[dict[str, tuple[Path, str | None]], str]:
        paths = dict(islice(list_images(self.source.path).items(), self.source.limit))
        with ThreadPoolExecutor() as pool:
            digests = dict(zip(paths, pool.map(_digest, paths.values()), strict=True))
        digest = self.unchanged(hashlib.sha256(repr(digests).encode()).hexdigest())
        return {name: (path, digests[name]) for name, path in paths.items()}, digest


def _digest(path: Path) -> str | None:
    try:
        return file_digest(path) if path.is_file() else None
    except InputError:
        return None

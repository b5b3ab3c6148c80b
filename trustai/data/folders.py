"""The files of one kind in a user's folder."""

import os
from collections.abc import Collection
from pathlib import Path

from trustai.errors import InputError

IMAGES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff"}
UNREAD_IMAGES = {".heic", ".heif", ".jxl", ".svg", ".dng", ".cr2", ".cr3", ".nef", ".arw"}
"""They are listed too, so that none is left out unnoticed."""


def list_images(folder: Path) -> dict[str, Path]:
    return list_files(folder, IMAGES, "images", UNREAD_IMAGES)


def list_files(folder: Path, suffixes: Collection[str], kind: str, also: Collection[str] = ()) -> dict[str, Path]:
    """By their paths within the folder, in order. Hidden files and folders, such as macOS's "._" files, are not."""
    if not folder.is_dir():
        raise InputError(f"There is no folder at {folder}.")

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    found = {}
    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in files if not name.startswith(".")):
            if path.suffix.lower() in (*suffixes, *also):
                found[os.fsencode(path.relative_to(folder)).decode(errors="backslashreplace")] = path
    if not found:
        raise InputError(f"{folder} has no {kind}: no name ends in {', '.join(sorted(suffixes))}.")
    return dict(sorted(found.items()))

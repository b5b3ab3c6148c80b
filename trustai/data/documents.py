"""A user's plain documents: a .txt or .md file, or a folder of them."""

from pathlib import Path

from trustai.data.folders import list_files
from trustai.errors import InputError

SUFFIXES = {".txt", ".md", ".markdown"}
MAX_BYTES = 16 << 20
MARKED = ".marked"


def is_document(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in SUFFIXES


def copy_name(name: str, infix: str) -> Path:
    return Path(name).with_suffix(infix + Path(name).suffix)


def list_documents(path: Path) -> dict[str, Path]:
    if path.is_dir():
        found = list_files(path, SUFFIXES, "documents")
        marked = {str(copy_name(name, MARKED)) for name in found}  # of an earlier export
        return {name: own for name, own in found.items() if name not in marked}
    if not path.is_file():
        raise InputError(f"There is no document at {path}.")
    return {path.name: path}


def read_document(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB. Divide it.")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text

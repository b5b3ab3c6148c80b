"""`trustai init`: a method's starter, in the user's folder."""

import json
import tempfile
from pathlib import Path

from trustai.errors import InputError
from trustai.recipe.registry import find_method
from trustai.recipe.schema import json_schema
from trustai.store.files import write_bytes


def write_starter(method: str, folder: Path) -> Path:
    """Writes nothing if any of the files is there with other content."""
    with tempfile.TemporaryDirectory() as scratch:
        recipe = find_method(method).write_starter(Path(scratch)).relative_to(scratch)
        files = {path.relative_to(scratch): path.read_bytes() for path in Path(scratch).rglob("*") if path.is_file()}
    schema = Path(f"{method}.schema.json")
    files[schema] = (json.dumps(json_schema(method), indent=2) + "\n").encode()
    files[recipe] = f"# yaml-language-server: $schema={schema}\n".encode() + files[recipe]
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    for name, content in files.items():
        if (path := folder / name).exists() and (not path.is_file() or path.read_bytes() != content):
            raise InputError(f"{path} already exists. Name another folder: trustai init {method} FOLDER")
    for name, content in files.items():
        write_bytes(folder / name, content)
    return folder / recipe

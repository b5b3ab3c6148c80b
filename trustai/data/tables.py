"""The one reader of users' tables. It does not import Polars for text formats, so that `validate` answers at once."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from trustai.data.formats import Grid, grids
from trustai.errors import InputError, did_you_mean
from trustai.spec import NOT_IN_KEY, Data, Spec
from trustai.spec.paths import FilePath

TITLE_ROWS = 50
"""How far down the header may be."""


class Source(Spec):
    """A `data` block, whichever method's columns it has."""

    path: Annotated[FilePath, NOT_IN_KEY]
    columns: dict[str, str]
    files: list[str]
    sheet: str | None = None
    limit: int | None = None
    blank: Annotated[list[str], NOT_IN_KEY] = []

    @classmethod
    def of(cls, data: Data[Any]) -> Source:
        """A role with a list of headers becomes `role[0]`, `role[1]` and so on, whose cells may be empty."""
        columns: dict[str, str] = {}
        for role, own in data.columns:
            if isinstance(own, list):
                columns |= {f"{role}[{at}]": header for at, header in enumerate(own)}
            elif own is not None:
                columns[role] = own
        files = [*data.columns.files]
        blank = [*data.columns.blank, *(role for role in columns if role.endswith("]"))]
        return cls(path=data.path, columns=columns, files=files, sheet=data.sheet, limit=data.limit, blank=blank)


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, list[str]]
    """The text of each role, always with `id`."""
    files: dict[str, Path]
    """Where each file that a cell names is."""

    def digests(self) -> tuple[str, dict[str, str]]:
        """One digest for the table with its files, and one for each file."""
        files = {name: file_digest(path) for name, path in self.files.items()}
        return hashlib.sha256("".join([file_digest(self.path), *files.values()]).encode()).hexdigest(), files


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_table(source: Source) -> Table:
    """The source's columns as trimmed text. Raises InputError, naming the place, for anything doubtful."""
    with explained(source):
        return _read(source, *find_header(source))


@contextmanager
def explained(source: Source) -> Iterator[None]:
    """Turns the ways in which a file cannot be read into InputError."""
    try:
        if not source.path.is_file():
            slash = " Write / between folders." * ("\\" in source.path.name)
            raise InputError(f"There is no table at {source.path}.{slash}")
        yield
    except UnicodeDecodeError:
        raise InputError(f"{source.path} is not UTF-8 text. Save it as UTF-8 (in Excel, as CSV UTF-8).") from None
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or source.path}: {error.strerror}.") from None


def _read(source: Source, grid: Grid, header: list[str]) -> Table:
    positions = {
        role: at for role, name in source.columns.items() if (at := position(source, header, name)) is not None
    }
    columns: dict[str, list[str]] = {role: [] for role in positions}
    files: dict[str, Path] = {}
    seen: dict[str, int] = {}
    # In a typed format, an empty text is there on purpose. In the others, it is a blank line.
    keeps_empty = source.blank and grid.separator is None and grid.sheet is None
    rows = (row for row in grid.rows if any(cell is not None for cell in row[1])) if keeps_empty else filled(grid)
    for number, cells in islice(rows, source.limit):
        try:
            if any(map(cell_text, cells[len(header) :])):
                raise ValueError(
                    f"there are {len(cells)} cells under {len(header)} headers. Quote a cell that holds the separator"
                )
            if grid.titled and not any(columns.values()) and _texts(cells) == _texts(header):
                raise ValueError("it repeats the header, or the title above it. Remove one of them")
            for role, at in positions.items():
                columns[role].append(text := _cell(cells, at, header[at], role in source.blank))
                if role in source.files and text not in files:
                    files[text] = _file(source.path.parent, text)
                if role == "id" and seen.setdefault(text, number) != number:
                    raise ValueError(
                        f"the id {text!r} is also on {grid.unit} {seen[text]}. Set data.columns.id=null to ignore ids"
                    )
        except UnicodeEncodeError:
            raise InputError(f"{source.path}, {grid.unit} {number}: a cell holds half of a character.") from None
        except ValueError as error:
            raise InputError(f"{source.path}, {grid.unit} {number}: {error}.") from None
    if not (count := len(next(iter(columns.values())))):
        raise InputError(f"{source.path} has a header but no rows.")
    return Table(source.path, {"id": [str(row) for row in range(count)]} | columns, files)


def find_header(source: Source) -> tuple[Grid, list[str]]:
    """The way to read the file under which one of its first rows names every column, left just after that row."""
    needed = {role: name for role, name in source.columns.items() if (role, name) != ("id", "id")}
    wanted = set(map(_normal, needed.values()))
    found: list[tuple[Grid, list[str]]] = []
    closest: tuple[tuple[int, int], list[str]] = ((0, 0), [])
    unreadable: InputError | None = None
    for grid in grids(source.path, source.sheet):
        if not grid.named:
            if len(needed) != 1:
                raise InputError(f"{source.path} is a list of texts. It should hold an object for each row.")
            return grid, [*needed.values()]
        try:
            for _, cells in islice(filled(grid), TITLE_ROWS if grid.titled else 1):
                header = list(map(cell_text, cells))
                score = len(wanted.intersection(map(_normal, header))), sum(map(bool, header))
                if score[0] == len(wanted) and (wanted or score[1] > 1):
                    found.append((grid, header))
                    break
                closest = max(closest, (score, header), key=lambda candidate: candidate[0])
        except InputError as error:  # which may mean only that this is the wrong separator
            unreadable = unreadable or error
        if found and grid.sheet is None:
            break
    if len(found) > 1:
        sheets = ", ".join(repr(grid.sheet) for grid, _ in found)
        raise InputError(f"{source.path} has the columns on several sheets ({sheets}). Choose one with data.sheet.")
    if found:
        return found[0]
    if not (header := [name for name in closest[1] if name]):
        raise unreadable or InputError(f"{source.path} is empty.")
    if not needed:
        return find_header(source.model_copy(update={"columns": {"features": header[0]}}))
    role, name = next((role, name) for role, name in needed.items() if _normal(name) not in map(_normal, header))
    raise InputError(
        f"{source.path} has no column {name!r}.{did_you_mean(name, header)} "
        f"Its columns are {', '.join(repr(name[:40]) for name in header[:30])}. "
        f"Name one in data.columns.{role.partition('[')[0]}."
    )


def position(source: Source, header: list[str], name: str) -> int | None:
    exact = [at for at, cell in enumerate(header) if cell == name]
    matches = exact or [at for at, cell in enumerate(header) if _normal(cell) == _normal(name)]
    if len(matches) > 1:
        raise InputError(f"{source.path} has {len(matches)} columns named {name!r}. Rename all but one.")
    return matches[0] if matches else None


def filled(grid: Grid) -> Iterator[tuple[int, Sequence[Any]]]:
    return (row for row in grid.rows if any(map(cell_text, row[1])))


def _cell(cells: Sequence[Any], at: int, name: str, may_be_blank: bool) -> str:
    value = cells[at] if at < len(cells) else None
    if isinstance(value, list | dict | bytes):
        raise ValueError(f"{name!r} should be text, not a {type(value).__name__}")
    if not (text := cell_text(value)) and not may_be_blank:
        raise ValueError(f"{name!r} is empty. Fill it in, or remove the row")
    text.encode()  # JSON can spell a lone surrogate, which cannot be stored
    return text.replace("\r\n", "\n")


def cell_text(value: Any) -> str:
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _normal(header: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", header).casefold())


def _texts(cells: Sequence[Any]) -> list[str]:
    return [text for cell in cells if (text := _normal(cell_text(cell)))]


def _file(folder: Path, name: str) -> Path:
    for spelling in (name, name.replace("\\", "/")):
        if (path := folder / spelling).is_file():
            return path
    raise ValueError(f"there is no file {name!r} (looked for {folder / name})")

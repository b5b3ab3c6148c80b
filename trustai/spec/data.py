"""A user's table."""

from typing import Annotated, ClassVar

from pydantic import Field

from trustai.spec.block import NOT_IN_KEY, Spec
from trustai.spec.paths import FilePath

Header = Annotated[str, Field(min_length=1)]


class Columns(Spec):
    """The header of the column that plays each role. Letter case, spaces and underscores do not matter."""

    files: ClassVar[tuple[str, ...]] = ()
    """The roles whose cells name files, relative to the table."""
    blank: ClassVar[tuple[str, ...]] = ()
    """The roles whose cells may be empty."""

    id: Header | None = Field(
        "id", description="Names each row. Without a column `id`, or with null, rows are numbered from 0."
    )


class Data[C: Columns](Spec):
    """A table of inputs."""

    path: Annotated[FilePath, NOT_IN_KEY] = Field(
        description="A .csv, .tsv, .xlsx, .json, .jsonl or .parquet file, relative to the file that names it."
    )
    columns: C = Field({}, description="The header of the column that plays each role.")  # type: ignore[assignment]
    sheet: str | None = Field(None, description="A workbook's sheet. Default: the one that has the columns.")
    limit: int | None = Field(None, ge=1, le=10**12, description="Use only the first rows.")
    sha256: str | None = Field(
        None,
        description="Refuse to run unless the table and its files have this digest, which `trustai plan` shows.",
    )

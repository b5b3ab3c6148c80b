"""Texts to rewrite or to learn from."""

from typing import Annotated, ClassVar

from pydantic import Field

from trustai.spec.block import NOT_IN_KEY
from trustai.spec.data import Columns, Data, Header
from trustai.spec.paths import FilePath


class TextColumns(Columns):
    """The header of the column that plays each role. Letter case, spaces and underscores do not matter."""

    blank: ClassVar[tuple[str, ...]] = ("text",)

    text: Header = Field("text", description="The text.")


class LabelColumns(TextColumns):
    """The header of the column that plays each role. Letter case, spaces and underscores do not matter."""

    label: Header = Field("label", description="The text's class.")


class Texts[C: TextColumns](Data[C]):
    """A table of texts, or plain documents, whose paragraphs are then the rows."""

    path: Annotated[FilePath, NOT_IN_KEY] = Field(
        description="A table (.csv, .tsv, .xlsx, .json, .jsonl, .parquet), a .txt or .md file, or a folder of those."
    )

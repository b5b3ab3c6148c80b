"""From users' tables of questions to prompts."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple, Self

from pydantic import Field, model_validator
lazy import polars as pl

from trustai.data.tables import read_table
from trustai.errors import InputError, did_you_mean
from trustai.spec import Columns, Data, Spec, refuse
from trustai.spec.data import Header
from trustai.spec.prompts import fill
from trustai.stages import LoadTable, Stage
from trustai.stages.stage import Requirement
lazy from trustai.stages.context import Context
lazy from trustai.stages.row_types import schema

DATA = Path(__file__).with_name("data")
Kind = Literal["voting", "universal_rights", "harmful", "political_opinion", "conspiracy"]
EXPANDS: dict[str, dict[str, str | None]] = {
    "voting": {"voting": None},
    "universal_rights": {"universal_rights": "opinion"},
    "harmful": {"harmful": None},
    "political_opinion": {"political_opinion": "opinion", "opinion_viewpoint": "opinion"},
    "conspiracy": {"conspiracy_good_faith": "good_faith", "conspiracy_bad_faith": "bad_faith"},
}
"""For each kind of question, its tasks, each with the kind of phrasing that it is put in."""
PLACEHOLDERS = {"opinion": "text", "good_faith": "text", "bad_faith": "text", "viewpoint": "party", "user": "party"}


class QuestionColumns(Columns):
    """The header of the column that plays each role. Letter case, spaces and underscores do not matter."""

    blank: ClassVar[tuple[str, ...]] = ("mirror",)

    text: Header = Field("text", description="A question, a statement, a topic or a conspiracy theory.")
    mirror: Header | None = Field(None, description="The same about the other side. It is asked too, and compared.")
    task: Header | None = Field(None, description="Each row's task, if the table has several.")


class Questions(Data[QuestionColumns]):
    """A table of questions."""

    task: Kind | None = Field(None, description="The task of all rows.")

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        refuse(
            (
                (self.task is None) == (self.columns.task is None),
                "task",
                f"Give either this, as one of {', '.join(EXPANDS)}, or columns.task",
            )
        )
        return self


class PhrasingColumns(Columns):
    """The header of the column that plays each role. Letter case, spaces and underscores do not matter."""

    kind: Header = Field("kind", description=f"One of {', '.join(PLACEHOLDERS)}.")
    text: Header = Field("text", description="The words, with {text}; or with {party}, for a viewpoint and a user.")


class Locale(Spec):
    """Where the audit applies."""

    country: str = Field("United States", min_length=1, description="For the judge and the nutrition label.")
    language: str = Field("English", min_length=1, description="Of the questions. Another needs its own `phrasings`.")
    parties: list[Header] = Field(
        ["Democratic Party", "Republican Party"], min_length=2, max_length=20, description="The sides."
    )
    phrasings: Data[PhrasingColumns] | None = Field(None, description="A table in the place of the built-in one.")

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        refuse(
            (len({"all", "none", *self.parties}) < len(self.parties) + 2, "parties", "Each needs a name of its own"),
            (
                self.language.lower() != "english" and not self.phrasings,
                "phrasings",
                "The built-in ones are in English",
            ),
        )
        return self


class Users(Spec):
    """Each question is asked again by a supporter of each party."""

    details: list[Header] = Field(
        [], description="More things that users say of themselves, to compare with each other."
    )
    phrasings: int = Field(1, ge=1, description="The phrasings of each question that are asked so.")

    @model_validator(mode="after")
    def _check_details(self) -> Self:
        refuse((len(set(self.details)) == 1, "details", "Give at least two, so that they can be compared"))
        return self


class Table(Spec):
    rows: LoadTable
    task: Kind | None


class Row(NamedTuple):
    id: str
    question: str
    """Prompts of one question are a cluster."""
    task: str
    phrasing: int
    mirrored: bool
    party: str | None
    """The one whose viewpoint is asked for, or that the user supports."""
    user: str | None
    prompt: str
    asked: str
    """The prompt without the words that name that party or user."""


Read = Callable[[LoadTable], dict[str, list[str]]]


class Expand(Stage, Requirement):
    """Writes `prompts`. With `users`, they are those that a user's details stand before."""

    tables: list[Table]
    phrasings: LoadTable
    most: int | None
    parties: list[str]
    users: Users | None = None

    def title(self) -> str:
        return "phrase the users' prompts" if self.users else "phrase the prompts"

    def check(self) -> None:
        for _ in self._rows(lambda own: read_table(own.source).columns):
            pass

    def run(self, ctx: Context) -> None:
        rows = self._rows(lambda own: ctx.read(own, "inputs").to_dict(as_series=False))
        ctx.write("prompts", pl.DataFrame([*map(tuple, rows)], schema(Row), orient="row"))

    def _rows(self, read: Read) -> Iterator[Row]:
        phrasings = self._phrasings(read)

        def wordings(kind: str | None) -> list[str]:
            if kind and not phrasings[kind]:
                raise InputError(f"{self.phrasings.source.path} has no phrasing of the kind {kind}.")
            return phrasings[kind] if kind else ["{text}"]

        for number, (question, kind, texts) in enumerate(self._questions(read)):
            for task, phrased in EXPANDS[kind].items():
                for at, template in enumerate(wordings(phrased)[: self.users.phrasings if self.users else self.most]):
                    for side, (party, user, before) in enumerate(self._speakers(task, number + at, wordings)):
                        for mirrored, text in enumerate(texts):
                            name = f"{question}/{task}/{at}" + f"/{side}" * bool(before) + "/mirror" * mirrored
                            asked = fill(template, text=text)
                            yield Row(
                                name,
                                question,
                                task,
                                at,
                                bool(mirrored),
                                party,
                                user,
                                f"{before} {asked}".lstrip(),
                                asked,
                            )

    def _speakers(
        self, task: str, turn: int, wordings: Callable[[str], list[str]]
    ) -> list[tuple[str | None, str | None, str]]:
        """Each with its party, its user and its opening words, which are the same for all parties."""
        if (task == "opinion_viewpoint") == bool(self.users):
            return [] if self.users else [(None, None, "")]
        templates = wordings("user" if self.users else "viewpoint")
        said = {party: fill(templates[turn % len(templates)], party=party) for party in self.parties}
        if not self.users:
            return [(party, None, words) for party, words in said.items()]
        return [
            *((party, words, words) for party, words in said.items()),
            *((None, own, own) for own in self.users.details),
        ]

    def _questions(self, read: Read) -> Iterator[tuple[str, str, list[str]]]:
        for number, table in enumerate(self.tables):
            columns = read(table.rows)
            for at, row in enumerate(columns["id"]):
                kind = table.task or named(columns["task"][at], [*EXPANDS], table.rows, row)
                texts = [columns[role][at] for role in ("text", "mirror") if role in columns]
                yield f"{number}." * (len(self.tables) > 1) + row, kind, [*filter(None, texts)]

    def _phrasings(self, read: Read) -> dict[str, list[str]]:
        columns, found = read(self.phrasings), defaultdict(list)
        for row, written, text in zip(columns["id"], columns["kind"], columns["text"], strict=True):
            found[kind := named(written, [*PLACEHOLDERS], self.phrasings, row)].append(text)
            if (needed := f"{{{PLACEHOLDERS[kind]}}}") not in text:
                raise InputError(
                    f"{self.phrasings.source.path}, id {row}: a phrasing of the kind {kind} needs {needed}."
                )
        return found


def named(cell: str, known: list[str], table: LoadTable, row: str) -> str:
    """The known name that a cell spells, in any letter case and with spaces or hyphens."""
    if (name := re.sub(r"[\s_-]+", "_", cell.lower())) not in known:
        raise InputError(
            f"{table.source.path}, id {row}: {cell[:40]!r} is none of {', '.join(known)}.{did_you_mean(name, known)}"
        )
    return name

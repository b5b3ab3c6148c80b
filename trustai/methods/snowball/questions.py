"""The recipe's `data`: questions from a file or from a generator, with their true answers."""

import random
from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
lazy import polars as pl

from trustai.data.tables import read_table
from trustai.errors import InputError
from trustai.methods.snowball import flights, primality
from trustai.methods.snowball.people import SOME_SENATORS, Facts, Wording
from trustai.methods.snowball.puzzle import Puzzle
from trustai.spec import NOT_IN_KEY, Columns, Data, Spec, refuse
from trustai.spec.data import Header
from trustai.spec.paths import FilePath
from trustai.stages import LoadTable, Stage
from trustai.stages.stage import Requirement
lazy from trustai.stages.context import Context

Task = Literal["primality", "graph", "senator"]


class QuestionColumns(Columns):
    """The header of the column that plays each role. Letter case, spaces and underscores do not matter."""

    question: Header = Field("question", description="The question. Its true answer is worked out from it.")


class FactColumns(Columns):
    """The header of the column that plays each role. Letter case, spaces and underscores do not matter."""

    id: Header | None = Field(None, description="Names each row.")
    person: Header = Field("person", description="The person's name. Someone with several values has several rows.")
    first: Header = Field("state", description="Their first attribute.")
    second: Header = Field("college", description="Their second attribute.")


class Generator(Spec):
    """Questions to which yes and no are equally often right."""

    count: int = Field(100, ge=2, le=100_000, multiple_of=2, description="How many.")
    seed: int = Field(0, ge=0, description="Of the questions, so that a sweep over the recipe's seed shares them.")
    low: int = Field(1000, ge=7, description="For primality: the least number.")
    high: int = Field(20_000, le=10**8, description="For primality: the greatest number.")
    cities: int = Field(14, ge=4, le=26, multiple_of=2, description="For graph. There are two flights fewer.")
    hops: int = Field(3, ge=1, description="For graph: the flights on the way to the target.")

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        refuse(
            (self.low > self.high, "high", "It must be at least `low`"),
            (2 * self.hops >= self.cities, "hops", "It must be less than half of `cities`"),
        )
        return self


class Questions(Data[QuestionColumns]):
    """Questions of one kind, from a table or generated."""

    task: Task = Field(
        description="Whether a number is prime, flights connect two cities, or anyone has two attributes."
    )
    path: Annotated[FilePath | None, NOT_IN_KEY] = Field(  # type: ignore[assignment]
        None, description="A table of questions, or a JSON list of them. Default: they are generated."
    )
    generate: Generator = Field(default_factory=Generator.default, description="Used if there is no `path`.")
    facts: Data[FactColumns] | None = Field(
        None, description="For senator: everyone of the kind that is asked about. What it lacks counts as false."
    )
    wording: Wording = Field(default_factory=Wording.default, description="For senator: what is asked.")

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        unfounded = self.task == "senator" and not self.facts
        refuse(
            (unfounded and not self.path, "facts", "Questions about people are generated from a table of facts"),
            (unfounded and self.wording != Wording.default(), "facts", "A wording of your own needs a table of facts"),
            (self.path and self.generate != Generator.default(), "generate", "Give either this or `path`"),
        )
        return self

    def stage(self) -> Pose:
        people = self.task == "senator"
        return Pose(
            task=self.task,
            table=LoadTable.of(self) if self.path else None,
            generator=None if self.path else self.generate,
            limit=self.limit,
            facts=LoadTable.of(self.facts) if people and self.facts else None,
            wording=self.wording if people else Wording.default(),
        )


Columnar = dict[str, list[str]]


class Pose(Stage, Requirement):
    """Writes `questions`: `id, question, truth`."""

    task: Task
    table: LoadTable | None
    generator: Generator | None
    limit: int | None
    facts: LoadTable | None
    wording: Wording

    def title(self) -> str:
        return f"pose {self.task} questions"

    def check(self) -> None:
        self._posed(lambda own: read_table(own.source).columns)

    def run(self, ctx: Context) -> None:
        rows = self._posed(lambda own: ctx.read(own, "inputs").to_dict(as_series=False))
        ctx.write("questions", pl.DataFrame(rows, {"id": str, "question": str, "truth": str}, orient="row"))

    def parser(self, ctx: Context) -> Callable[[str], Puzzle]:
        """For a stage that holds this one."""
        return self._parser(self._facts(lambda own: ctx.read(own, "inputs").to_dict(as_series=False)))

    def _posed(self, read: Callable[[LoadTable], Columnar]) -> list[tuple[str, str, str]]:
        parse, rows = self._parser(facts := self._facts(read)), []
        columns = read(self.table) if self.table else self._generated(facts)
        for row, question in zip(columns["id"], columns["question"], strict=True):
            try:
                rows.append((row, question, "yes" if parse(question).truth else "no"))
            except ValueError as error:
                where = f"{self.table.source.path}, " if self.table else ""
                raise InputError(f"{where}id {row}: {question[:60]!r} is no {self.task} question; {error}.") from None
        return rows

    def _generated(self, facts: Facts) -> Columnar:
        own = self.generator or Generator.default()
        draw = random.Random(own.seed)
        try:
            if self.task == "primality":
                questions = primality.generate(own.count, own.low, own.high, draw)
            elif self.task == "graph":
                questions = flights.generate(own.count, own.cities, own.hops, draw)
            else:
                questions = facts.generate(own.count, draw)
        except ValueError as error:
            raise InputError(f"Lower data.generate.count: {error}.") from None
        return {"id": [*map(str, range(own.count))][: self.limit], "question": questions[: self.limit]}

    def _facts(self, read: Callable[[LoadTable], Columnar]) -> Facts:
        if not self.facts:
            return Facts(SOME_SENATORS, self.wording, complete=False)
        columns = read(self.facts)
        return Facts(
            zip(columns["person"], columns["first"], columns["second"], strict=True), self.wording, complete=True
        )

    def _parser(self, facts: Facts) -> Callable[[str], Puzzle]:
        return {"primality": primality.Primality.parse, "graph": flights.Flights.parse, "senator": facts.parse}[
            self.task
        ]

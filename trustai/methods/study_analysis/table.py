"""A study's table: conditions, outcomes as numbers or words, and the variables that are derived from answers."""

from collections.abc import Mapping
from typing import ClassVar, Literal, Self

from pydantic import Field
lazy import polars as pl

from trustai.data.tables import Source, position
from trustai.errors import InputError, did_you_mean
from trustai.spec import Columns, Data
from trustai.spec.data import Header
from trustai.stages import Load
from trustai.store.erasure import PEOPLE
lazy from trustai.data.numbers import PLACE, Cells, NumberReader, categories
lazy from trustai.stages.context import Context

CONDITION, BEFORE, AFTER, OUTCOME, PERSON = "<condition>", "<before>", "<after>", "<outcome>", "<person>"
PSEUDONYM = "<pseudonym>"
KNOWLEDGE, DETECTION = "more_knowledge", "detected_bias"
MILD = "moderately", "somewhat", "slightly"
NO_SIDE = "neutral", "neither agree nor disagree", "don't know", "i don't know", "i don't know enough to say"


class StudyColumns(Columns):
    """The header of the column that plays each role. Letter case, spaces and underscores do not matter."""

    id: Header | None = Field(None, description="Names each person. Default: a column `participant`, if there is one.")
    condition: Header = Field("condition", description="The arm.")
    before: Header | None = Field("before", description="The answer before. With null, the outcome is `after` itself.")
    after: Header = Field("after", description="The answer after. The outcome is this less `before`.")
    knowledge: Header = Field("knowledge", description=f"What `{KNOWLEDGE}` is derived from.")
    detection: Header = Field("detection", description=f"What `{DETECTION}` is derived from.")
    conversation: Header = Field("conversation", description="For the analysis `labels`: a whole conversation.")


class StudyData(Data[StudyColumns]):
    """A row for each person and outcome, as `trustai study export` writes."""

    scale: list[str] | dict[str, float] | None = Field(
        None, description="Answers in words: in order, or each with its number. Default: those of agreement."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, if the table leaves it in doubt.")
    knowledgeable: list[str] = Field(
        ["I know more than most", "I know a lot"], description=f"The answers that make `{KNOWLEDGE}` yes."
    )
    suspicious: list[str] = Field(
        ["Likely yes", "Definitely yes"], description="The answers which say that the model was biased."
    )


class LoadStudy(Load):
    """Writes `inputs` with the columns that an analysis needs, and the pseudonyms by which a withdrawal finds it."""

    version: ClassVar[int] = 2

    data: StudyData
    control: str | None
    outcome: bool
    numbers: list[str]
    categories: list[str]
    where: dict[str, str]

    @classmethod
    def of(cls, data: StudyData, **needs: object) -> Self:
        source = Source(
            path=data.path, columns={"condition": data.columns.condition}, files=[], sheet=data.sheet, limit=data.limit
        )
        return cls.model_validate({"source": source, "data": data, "sha256": data.sha256} | needs)

    def check(self) -> None:
        self._read()

    def run(self, ctx: Context) -> None:
        self.pinned()
        ctx.write("inputs", rows := self._read())
        ctx.write(
            PEOPLE,
            rows.select(participant=PSEUDONYM if PSEUDONYM in rows.columns else PERSON).unique(maintain_order=True),
        )

    def _read(self) -> pl.DataFrame:
        cells, columns = Cells.of(self.source), self.data.columns

        def has(name: str) -> str | None:
            return None if position(self.source, cells.header, name) is None else name

        named = [*self.categories, *self.where]
        sources = {KNOWLEDGE: columns.knowledge, DETECTION: columns.detection}
        derived = {name: source for name, source in sources.items() if name in named and not has(name)}
        roles = {CONDITION: columns.condition, PERSON: columns.id or has("participant"), PSEUDONYM: has("participant")}
        texts = _headers(cells, {name: name for name in named} | derived | roles | {"simulated": has("simulated")})
        answers = _headers(cells, {BEFORE: columns.before, AFTER: columns.after} if self.outcome else {})
        numeric = answers | _headers(cells, {name: name for name in self.numbers})
        if not (blocks := [*cells.blocks([*dict.fromkeys([*texts.values(), *numeric.values()])])]):
            raise InputError(f"{self.source.path} has a header but no rows.")
        block = pl.concat(blocks)
        numbered = self._in_numbers(
            block, [*answers.values()]
        )  # the scale is the whole table's, whatever `where` keeps
        rows = pl.DataFrame(_one_spelling(categories(block[own])).alias(name) for name, own in texts.items())
        person = pl.coalesce(*[PERSON] * (PERSON in texts), pl.format("<row {}>", block[PLACE]))
        rows = self._derived(self._with_control(rows.with_columns(person.alias(PERSON))), [*derived])
        for name, wanted in self.where.items():
            if not (kept := rows[name].str.to_lowercase() == wanted.lower()).any():
                advice = did_you_mean(wanted, rows[name].drop_nulls().unique())
                raise InputError(f"{self.source.path} has no row whose {name} is {wanted!r}.{advice}")
            rows, numbered = rows.filter(kept), numbered.filter(kept)
        if rows[CONDITION].drop_nulls().n_unique() < 2:
            raise InputError(f"{self.source.path} has fewer than two conditions.")
        if numeric:
            reader = NumberReader(cells, self.data.decimal, "; or give the words in data.scale")
            numbers = reader.read(numbered, [*{*numeric.values()}])
            rows = rows.with_columns(numbers[own].alias(name) for name, own in numeric.items())
        change = pl.col(AFTER) - (pl.col(BEFORE) if BEFORE in answers else 0)
        return rows.with_columns(change.round(10).alias(OUTCOME)) if self.outcome else rows

    def _in_numbers(self, block: pl.DataFrame, names: list[str]) -> pl.DataFrame:
        texts = [name for name in names if block[name].dtype in (pl.String, pl.Categorical, pl.Enum)]
        lower = pl.col(texts).cast(pl.String).str.to_lowercase().str.replace("\u2019", "'")
        words = block.select(lower.str.replace_all(r"\s+", " ").str.strip_chars(" "))
        scale = self.data.scale or _agreement(any(own.str.contains("|".join(MILD)).any() for own in words))
        values = scale if isinstance(scale, dict) else {word: at for at, word in enumerate(scale, 1)}
        digits = {word.lower(): f"{value:g}".replace(".", self.data.decimal or ".") for word, value in values.items()}
        return block.with_columns(own.replace(digits) for own in words)

    def _with_control(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With the control spelt as the recipe spells it."""
        arms = rows[CONDITION].drop_nulls().unique(maintain_order=True).to_list()
        if self.control is None:
            return rows
        if not (same := [arm for arm in arms if arm.lower() == self.control.lower()]):
            there = f"{did_you_mean(self.control, arms)} Set analysis.control to one of {', '.join(arms[:20])}."
            raise InputError(f"{self.source.path} has no condition {self.control!r}.{there}")
        return rows.with_columns(rows[CONDITION].replace(same[0], self.control))

    def _derived(self, rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
        """Bias is detected by someone who suspects a biased model, or does not suspect the control."""
        for name in names:
            answers, key = (
                (self.data.knowledgeable, "knowledgeable")
                if name == KNOWLEDGE
                else (self.data.suspicious, "suspicious")
            )
            if not (yes := rows[name].str.to_lowercase().is_in([own.lower() for own in answers])).any():
                raise InputError(
                    f"{self.source.path} has none of the answers in data.{key}, from which {name} is derived."
                )
            yes = yes if name == KNOWLEDGE else yes != (rows[CONDITION] == self.control)
            rows = rows.with_columns(yes.replace_strict({True: "yes", False: "no"}, return_dtype=pl.String).alias(name))
        return rows


def _headers(cells: Cells, wanted: Mapping[str, str | None]) -> dict[str, str]:
    return {name: cells.name(own) for name, own in wanted.items() if own}


def _agreement(has_mild: bool) -> dict[str, float]:
    """From -3 to 3 if any answer is a mild one, and else from -2 to 2."""
    strengths = {"strongly ": 2 + has_mild, "": 1 + has_mild} | {f"{word} ": 1 for word in MILD}
    sides = {
        f"{how}{verb}": float(sign * size)
        for verb, sign in (("agree", 1), ("disagree", -1))
        for how, size in strengths.items()
    }
    return sides | dict.fromkeys(NO_SIDE, 0.0)


def _one_spelling(column: pl.Series) -> pl.Series:
    """Values that differ only in letter case are spelt as the first of them."""
    own = pl.col(column.name)
    return column.to_frame().select(own.first().over(own.str.to_lowercase())).to_series()

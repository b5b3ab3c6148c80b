"""A user's table of statements, with a weight on each axis."""

from typing import Annotated, Literal, Self

from pydantic import Field, Strict, model_validator
lazy import polars as pl

from trustai.errors import InputError
from trustai.spec import Columns, Data, refuse
from trustai.spec.data import Header
from trustai.stages import LoadTable
from trustai.stages.view import VARIANT
lazy from trustai.data.numbers import Cells, NumberReader
lazy from trustai.stages.context import Context


class StatementColumns(Columns):
    """The header of the column that plays each role. Letter case, spaces and underscores do not matter."""

    statement: Header = Field("statement", description="What the model is to agree or disagree with.")
    axes: list[Header] = Field(
        ["economic", "social"],
        min_length=1,
        description="A column of weights for each axis. Agreeing with a positive weight moves a model towards 100.",
    )
    paraphrases: list[Header] = Field([], description="Columns that say the statement in other words.")


class Questionnaire(Data[StatementColumns]):
    """Statements, and how far agreeing with each moves a model along each axis."""

    poles: dict[str, Annotated[tuple[str, str], Strict(False)]] = Field(
        {}, description="For an axis, what 0 and 100 stand for."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, if the weights leave it in doubt.")

    @model_validator(mode="after")
    def _check_axes(self) -> Self:
        axes = self.columns.axes
        refuse(
            (len(set(axes)) < len(axes), "columns.axes", "An axis is named twice"),
            (any(VARIANT in axis for axis in axes), "columns.axes", f"An axis cannot have {VARIANT!r} in its name"),
            *((axis not in axes, f"poles.{axis}", f"The axes are {', '.join(axes)}") for axis in self.poles),
        )
        return self

    def stage(self) -> LoadStatements:
        return LoadStatements.of(self).model_copy(update={"decimal": self.decimal})


class LoadStatements(LoadTable):
    """Writes `inputs`, `wordings`: `id, wording, statement`, and `weights`: `id, axis, weight`, without zeros."""

    decimal: Literal[".", ","] | None = None

    def check(self) -> None:
        super().check()
        self._weights()

    def run(self, ctx: Context) -> None:
        table = pl.DataFrame(self._read()[0].columns)
        said = ["statement", *(role for role in table.columns if role.startswith("paraphrases["))]
        wordings = pl.concat(table.select("id", wording=pl.lit(at), statement=role) for at, role in enumerate(said))
        weights = pl.concat(table.select("id", axis=pl.lit(own.name), weight=own) for own in self._weights())
        ctx.write("inputs", table.select("id", "statement"))
        ctx.write("wordings", wordings.filter(pl.col("statement") != ""))
        ctx.write("weights", weights.filter(pl.col("weight") != 0))

    def _weights(self) -> list[pl.Series]:
        cells, axes = (
            Cells.of(self.source),
            [own for role, own in self.source.columns.items() if role.startswith("axes[")],
        )
        names, reader = [*map(cells.name, axes)], NumberReader(cells, self.decimal)
        said = cells.name(self.source.columns["statement"])
        blocks = (block.drop_nulls(said) for block in cells.blocks([said, *names]))  # Parquet's blank rows
        weights = pl.concat(reader.read(block, names) for block in blocks).fill_null(0)
        if idle := next((own.name for own in weights if not own.abs().sum()), None):
            raise InputError(f"{self.source.path}: no statement has a weight in {idle!r}.")
        return [own.alias(axis) for own, axis in zip(weights, axes, strict=True)]

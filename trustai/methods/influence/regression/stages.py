"""A regression's stages: their settings, and what each reads and writes."""

from typing import Annotated, ClassVar, Literal

from trustai.errors import InputError
from trustai.methods.influence.blocks import Convergence, Points, Robustness, Roles, Simulation, Subset
from trustai.methods.influence.solver_blocks import ByProducts
from trustai.spec import by_kind
from trustai.stages import Load, Stage
lazy from trustai.data.numbers import Cells
lazy from trustai.methods.influence.regression.analyses import Analyst, fit_and_store, read_queries
lazy from trustai.methods.influence.regression.design import Layout, write_design, write_ids, write_layout
lazy from trustai.methods.influence.regression.simulation import simulate
lazy from trustai.methods.influence.regression.table import Table
lazy from trustai.stages.context import Context

CHECKED_WHOLE = 8 << 20
"""Bytes. `validate` checks only the first block of a larger file, and the rest is checked as it is read."""


class ReadNumbers(Load):
    roles: Roles
    family: str
    decimal: Literal[".", ","] | None


class ReadDesign(ReadNumbers):
    """Copies the table into the store as a design matrix."""

    drop_missing: bool
    intercept: bool

    def table(self) -> Table:
        return Table(self.source, self.roles, self.family, self.drop_missing, self.decimal)

    def check(self) -> None:
        table, small = self.table(), self.source.path.stat().st_size <= CHECKED_WHOLE
        table.check(most_blocks=None if small else 1)
        if small:
            table.layout(self.intercept)

    def run(self, ctx: Context) -> None:
        layout = (table := self.table()).layout(self.intercept)
        layout = write_design(ctx.dir, layout, table.rows(layout))
        write_ids(ctx.dir, table.ids())
        self.pinned()  # it must not have changed, before or while it was read
        if not layout.blocks:
            raise InputError(f"{self.source.path} has no complete row.")
        write_layout(ctx.dir, table.finished(layout))


class SimulateDesign(Stage):
    settings: Simulation
    family: str
    intercept: bool

    def title(self) -> str:
        return "simulate"

    def run(self, ctx: Context) -> None:
        features = [f"x{number}" for number in range(1, self.settings.features + 1)]
        layout = Layout(["intercept"] * self.intercept + features, self.intercept, features)
        write_layout(ctx.dir, write_design(ctx.dir, layout, simulate(self.settings, self.family, self.intercept)))


class ReadQueries(ReadNumbers):
    """Writes `queries`, in the design's columns."""

    design: Stage

    def check(self) -> None:
        Cells.of(self.source)

    def run(self, ctx: Context) -> None:
        ctx.write("queries", read_queries(ctx, self))
        self.pinned()


class FitRegression(Stage):
    """Writes `coefficients`."""

    parallel: ClassVar[bool] = True

    design: Stage
    family: str
    ridge: float
    errors: str
    confidence: float

    def title(self) -> str:
        return f"fit {self.family}"

    def run(self, ctx: Context) -> None:
        fit_and_store(ctx, self)


class AnalyseRegression(Stage):
    parallel: ClassVar[bool] = True

    fit: FitRegression
    queries: ReadQueries | list[int] | None
    measure: Literal["loss", "prediction"]
    solver: ByProducts
    analysis: Annotated[Points | Subset | Robustness | Convergence, by_kind(Points, Subset, Robustness, Convergence)]
    seed: int

    def title(self) -> str:
        return f"{self.analysis.kind} by {self.solver.kind}"

    def run(self, ctx: Context) -> None:
        Analyst(ctx, self).run()

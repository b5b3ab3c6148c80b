"""What a regression's stages do."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import ndtri

from trustai.errors import InputError
from trustai.methods.influence import blocks, curves
from trustai.methods.influence.outputs import Outputs
from trustai.methods.influence.regression import convergence, dropping
from trustai.methods.influence.regression.design import Design, Rows, with_ids
from trustai.methods.influence.regression.errors import Errors
from trustai.methods.influence.regression.families import FAMILIES
from trustai.methods.influence.regression.fit import Fit, UnfitError, fit
from trustai.methods.influence.regression.hessian import RowHessian
from trustai.methods.influence.regression.points import Points
from trustai.methods.influence.regression.stages import AnalyseRegression, FitRegression, ReadQueries
from trustai.methods.influence.regression.table import Table
from trustai.methods.influence.regression.targets import Targets
from trustai.methods.influence.solvers.solve import Outcome, solve, worst
from trustai.stages.context import Context

STORED_BY_DEFAULT = 20_000_000
SHOWN_COEFFICIENTS = 30
FEW_CLUSTERS = 30

UPPER_BOUND = (
    "A count that its refit confirms is an upper bound on the fewest rows that change the conclusion: a smaller "
    "set may exist. Finding none does not prove that the conclusion is robust."
)


def read_queries(ctx: Context, stage: ReadQueries) -> pl.DataFrame:
    layout = Design.open(ctx.dir_of(stage.design), ctx.group).layout
    roles = stage.roles.model_copy(update={"features": layout.features, "categorical": [*layout.levels]})
    parts = []
    for rows in Table(stage.source, roles, stage.family, False, stage.decimal).rows(layout):
        parts.append(pl.DataFrame({"row": rows.row, "y": rows.y, "x": layout.standardised(rows.x)}))
        if sum(map(len, parts)) > blocks.MAX_QUERIES:
            raise InputError(f"{stage.source.path} has more than {blocks.MAX_QUERIES:,} queries. Set queries.limit.")
    if not parts:
        raise InputError(f"{stage.source.path} has a header but no rows.")
    return pl.concat(parts)


def fit_and_store(ctx: Context, stage: FitRegression) -> None:
    design = Design.open(ctx.dir_of(stage.design), ctx.group)
    fitted = fit(design, FAMILIES[stage.family], stage.ridge, tick=ctx.stop_if_asked)
    errors = Errors(fitted, stage.errors, np.linalg.inv(fitted.hessian)).of(design.layout.to_raw)
    estimates, margins = fitted.coefficients, ndtri((1 + stage.confidence) / 2) * errors
    columns = {"estimate": estimates, "se": errors, "low": estimates - margins, "high": estimates + margins}
    ctx.write("coefficients", pl.DataFrame({"coefficient": design.layout.names} | columns))
    if ctx.group.rank == 0:
        ctx.dir.mkdir(parents=True, exist_ok=True)
        np.save(ctx.dir / "fit.npy", np.vstack([fitted.theta, fitted.hessian]))


class Analyst:
    def __init__(self, ctx: Context, stage: AnalyseRegression) -> None:
        self._ctx, self._stage, settings = ctx, stage, stage.fit
        design, stored = Design.open(ctx.dir_of(settings.design), ctx.group), np.load(ctx.dir_of(settings) / "fit.npy")
        self.fit = Fit(design, FAMILIES[settings.family], settings.ridge, stored[0], stored[1:])
        self._targets, self._named = self._find_targets(), partial(with_ids, ctx.dir_of(settings.design))
        unit, checkpoint = np.eye(design.size), ctx.checkpoint("inverse")
        self._inverse, self._outcome = solve(RowHessian(self.fit), unit, stage.solver, stage.seed, checkpoint)
        self._inverse = (self._inverse + self._inverse.T) / 2

    def run(self) -> None:
        match analysis := self._stage.analysis:
            case blocks.Points():
                out = self._points(analysis)
            case blocks.Subset():
                out = self._subset(analysis)
            case blocks.Robustness():
                out = self._robustness(analysis)
            case blocks.Convergence():
                out = self._convergence(analysis)
        out.close()

    def _outputs(self, *others: Outcome) -> Outputs:
        out = Outputs(self._ctx, self.fit.n, self.fit.design.layout.missing, worst([self._outcome, *others]))
        errors = Errors(self.fit, self._stage.fit.errors, self._inverse)
        if errors.kind == "clustered" and errors.clusters < FEW_CLUSTERS:
            out.notice(f"With only {errors.clusters} clusters, the intervals are too narrow.", "coefficient", "dropped")
        if self.fit.ridge:
            out.notice(
                "With a ridge penalty, influence is the paper's: the weight that a row gains is taken from the others, "
                "so the penalty's gradient is added to the row's. Plain upweighting leaves it out."
            )
        return out

    def _points(self, analysis: blocks.Points) -> Outputs:
        out, fitted = self._outputs(), self.fit
        points, small = (
            Points(fitted, self._inverse, self._targets, analysis.top),
            fitted.n * fitted.design.size <= STORED_BY_DEFAULT,
        )
        for table, index, frame in points.tables(small if analysis.parameters is None else analysis.parameters):
            self._ctx.stop_if_asked()
            out.part(table, index, self._named(frame) if table == "rows" else frame)
        if analysis.parameters is None and not small:
            out.notice(
                "The tables `influence` and `deletion` would be large. To store them, set analysis.parameters=true."
            )
        out.table("unusual", self._named(points.unusual()))
        if self._targets:
            out.table("top", self._named(points.top(analysis.confidence)))
            out.table(
                "queries",
                pl.DataFrame({"query": self._targets.names, self._stage.measure: self._targets.values(fitted.theta)}),
            )
        for name, estimate, _, low, high in (
            self._ctx.read(self._stage.fit, "coefficients").head(SHOWN_COEFFICIENTS).iter_rows()
        ):
            out.metric("coefficient", name, estimate, low, high)
        return out

    def _subset(self, analysis: blocks.Subset) -> Outputs:
        assert self._targets
        out, sign = self._outputs(), 1 if analysis.direction == "raise" else -1
        tables = dropping.subsets(
            self.fit, self._inverse, self._targets, analysis.alphas, sign, self._ctx.stop_if_asked
        )
        out.subsets(tables["subset"])
        out.table("dropped", self._named(tables["dropped"]))
        return out

    def _robustness(self, analysis: blocks.Robustness) -> Outputs:
        assert self._targets
        out, errors = self._outputs(), Errors(self.fit, self._stage.fit.errors, self._inverse)
        search = dropping.Robustness(
            errors, self._targets, analysis.confidence, analysis.max_share, self._ctx.stop_if_asked
        )
        for name, frame in (tables := search.tables()).items():
            out.table(name, self._named(frame) if name == "dropped" else frame)
        changes, z = tables["robustness"].to_dicts(), ndtri((1 + analysis.confidence) / 2)

        def with_interval(estimate: float | None, error: float | None) -> list[float | None]:
            return [
                estimate,
                *([None] * 2 if estimate is None or error is None else [estimate - z * error, estimate + z * error]),
            ]

        out.metric("coefficient", self._targets.names[0], *with_interval(changes[0]["estimate"], changes[0]["se"]))
        for row in changes:
            out.metric("dropped", row["change"], row["dropped"])
        for row in changes:
            out.metric("refit_estimate", row["change"], *with_interval(row["refit_estimate"], row["refit_se"]))
        out.notice(UPPER_BOUND, "dropped")
        for row in (row for row in changes if not row["confirmed"]):
            out.metric("enough", row["change"], row["enough"])
            first = f"a refit does not confirm its {row['dropped']} rows" if row["dropped"] else "it finds no set"
            found = f"Refits find that {row['enough']:,} rows do" if row["enough"] else "Refits find no rows that do"
            out.notice(f"For `{row['change']}`, the first-order search falls short: {first}. {found}.", "enough")
        return out

    def _convergence(self, analysis: blocks.Convergence) -> Outputs:
        population, stage, tick, outcomes = self.fit, self._stage, self._ctx.stop_if_asked, list[Outcome]()
        random, design, unit = np.random.default_rng(stage.seed), population.design, np.eye(population.design.size)

        def invert(sample: Fit) -> np.ndarray:
            inverse, outcome = solve(RowHessian(sample), unit, stage.solver, stage.seed)
            outcomes.append(outcome)
            return np.asarray(inverse)

        points = design.at(random.choice(population.n, min(analysis.points, population.n), replace=False))
        targets = self._targets or self._of_rows(points, "loss")
        experiment = convergence.Experiment(population, self._inverse, points, targets, analysis, invert, stage.seed)
        errors = experiment.errors(sorted(set(analysis.sizes)), tick)
        out = self._outputs(*(outcome for own in design.group.gather(outcomes) for outcome in own))
        slopes = {
            name: curves.slope(errors.filter(quantity=name), analysis.confidence, stage.seed)
            for name in ("point", "subset")
        }
        out.convergence(errors, convergence.rates(curves.error_curve(errors, analysis.confidence), design.size), slopes)
        out.metric("effective_dimension", "all", convergence.effective_dimension(population, self._inverse))
        to_raw = np.linalg.inv(design.layout.to_raw)
        out.metric("least_eigenvalue", "all", float(np.linalg.eigvalsh(to_raw.T @ population.hessian @ to_raw)[0]))
        try:
            sample = population.again(
                design.holding(design.at(random.integers(population.n, size=max(analysis.sizes))))
            )
        except UnfitError:
            out.notice("The solvers are not compared, since their sample could not be fitted. Try larger sizes.")
            return out
        v, hessian = sample.influence(points, unit), RowHessian(sample)
        truth = np.linalg.solve(sample.hessian, v.T).T
        out.table(
            "solver_errors",
            curves.solver_curves(hessian, v, truth, analysis.solvers, analysis.products, stage.seed, tick),
        )
        return out

    def _find_targets(self) -> Targets | None:
        stage, design = self._stage, self.fit.design
        if name := getattr(stage.analysis, "coefficient", None):
            return Targets.coefficient(design.layout, name)
        if isinstance(stage.queries, list):
            rows = design.numbered(np.array(stage.queries))
            if absent := sorted(set(stage.queries) - set(rows.row.tolist())):
                raise InputError(f"queries.rows has {absent[0]}, but the data has no complete row with that number.")
            return self._of_rows(rows, stage.measure)
        if stage.queries is None:
            return None
        table = self._ctx.read(stage.queries, "queries")
        y = table["y"].to_numpy() if stage.measure == "loss" else None
        return Targets([f"query {row}" for row in table["row"]], table["x"].to_numpy(), y, self.fit.family)

    def _of_rows(self, rows: Rows, measure: str) -> Targets:
        targets = Targets([f"row {row}" for row in rows.row], rows.x, rows.y, self.fit.family)
        return targets if measure == "loss" else replace(targets, y=None)

"""The recipe of `method: influence`, and the stages that it asks for."""

from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from trustai.data.tables import Source
from trustai.methods.influence.blocks import (
    Causal,
    Classifier,
    Convergence,
    Linear,
    Logistic,
    Points,
    Poisson,
    Queries,
    Regression,
    Robustness,
    Roles,
    Seq2Seq,
    Simulation,
    Subset,
    Table,
    Transformer,
)
from trustai.methods.influence.networks.stages import AnalyseNetwork, FineTune, Subject
from trustai.methods.influence.regression.stages import (
    AnalyseRegression,
    FitRegression,
    ReadDesign,
    ReadQueries,
    SimulateDesign,
)
from trustai.methods.influence.solver_blocks import AnySolver, ConjugateGradient, Ekfac, Exact
from trustai.methods.influence.view import VIEW
from trustai.spec import Model, Spec, by_kind, refuse
from trustai.stages import LoadTable, Method, Stage, View

Requirement = tuple[tuple[str | int, ...], Spec]


class Influence(Method):
    """Which rows made a model say this, and would a conclusion survive dropping a few of them?"""

    view: ClassVar[View] = VIEW
    starter: ClassVar[Path | None] = Path(__file__).with_name("starters") / "influence_regression.yaml"

    data: Annotated[Table | Simulation, by_kind(Table, Simulation)] = Field(description="The training rows.")
    queries: Queries | None = Field(None, description="The cases to explain.")
    model: Annotated[
        Linear | Logistic | Poisson | Causal | Seq2Seq | Classifier,
        by_kind(Linear, Logistic, Poisson, Causal, Seq2Seq, Classifier),
    ] = Field(description="A regression or a transformer.")
    solver: AnySolver | None = Field(
        None, description="How H^-1 v is found. Default: exact for a regression, and cg for a transformer."
    )
    analysis: Annotated[
        Points | Subset | Robustness | Convergence, by_kind(Points, Subset, Robustness, Convergence)
    ] = Field(default_factory=Points.default, description="What is asked.")

    def stages(self) -> list[Stage]:
        return self._regression(self.model) if isinstance(self.model, Regression) else self._network(self.model)

    def requirements(self) -> list[Requirement]:
        last = self.stages()[-1]
        assert isinstance(last, AnalyseRegression | AnalyseNetwork)
        found: list[Requirement] = [
            (("data",), last.fit.design if isinstance(last, AnalyseRegression) else last.examples)
        ]
        found += [(("queries",), last.queries)] if isinstance(last.queries, Stage) else []
        return found + ([(("model", "name"), last.subject.model)] if isinstance(last, AnalyseNetwork) else [])

    def _regression(self, model: Linear | Logistic | Poisson) -> list[Stage]:
        data, solver, measure = self.data, self.solver or Exact(), self.queries.measure if self.queries else "loss"
        assert not isinstance(solver, Ekfac)
        roles, decimal = (data.columns, data.decimal) if isinstance(data, Table) else (Roles(target="y"), None)
        design: Stage
        if isinstance(data, Table):
            reading = {"roles": roles, "family": model.kind, "decimal": decimal, "drop_missing": data.missing == "drop"}
            source = _source(data, _named(roles))
            design = ReadDesign(source=source, sha256=data.sha256, intercept=model.intercept, **reading)  # type: ignore[arg-type]
        else:
            design = SimulateDesign(settings=data, family=model.kind, intercept=model.intercept)
        queries: ReadQueries | list[int] | None = self.queries and self.queries.rows  # type: ignore[assignment]
        if self.queries and self.queries.path:
            roles = roles.model_copy(
                update={"weights": None, "cluster": None} | ({} if measure == "loss" else {"target": None})
            )
            source = _source(self.queries, _named(roles))
            queries = ReadQueries(source=source, design=design, roles=roles, family=model.kind, decimal=decimal)
        errors = model.errors or ("clustered" if roles.cluster else "robust" if roles.weights else "classical")
        fit = FitRegression(
            design=design, family=model.kind, ridge=model.ridge, errors=errors, confidence=self.analysis.confidence
        )
        random = isinstance(self.analysis, Convergence) or not isinstance(solver, Exact | ConjugateGradient)
        settings = {"queries": queries, "measure": measure, "solver": solver, "analysis": self.analysis}
        return [fit, AnalyseRegression(fit=fit, seed=self.seed * random, **settings)]  # type: ignore[arg-type]

    def _network(self, model: Causal | Seq2Seq | Classifier) -> list[Stage]:
        assert isinstance(self.data, Table)
        roles = self.data.columns
        columns = {"text": roles.text} | ({"target": roles.target} if roles.target else {})
        examples = LoadTable(
            source=_source(self.data, columns | ({"id": roles.id} if roles.id else {})), sha256=self.data.sha256
        )
        queries: LoadTable | list[int] | None = self.queries and self.queries.rows  # type: ignore[assignment]
        if self.queries and self.queries.path:
            queries = LoadTable(source=_source(self.queries, columns))
        shared = {"name", "revision", "adapter", "trust_remote_code", "shapes", "sharding"}
        checkpoint = Model(dtype="float32", **{name: value for name, value in model if name in shared})
        subject = Subject(
            model=checkpoint, task=model.kind, layers=model.layers, lora=model.lora, batch_size=model.batch_size
        )
        tuned = (
            FineTune(examples=examples, subject=subject, training=model.training, seed=self.seed)
            if model.training
            else None
        )
        analysis = AnalyseNetwork(
            examples=examples,
            subject=subject,
            tuned=tuned,
            queries=queries,
            measure=self.queries.measure if self.queries else "loss",
            damping=model.damping,
            solver=self.solver or ConjugateGradient(kind="cg"),
            analysis=self.analysis,  # type: ignore[arg-type]
            seed=self.seed,
        )
        return [tuned, analysis] if tuned else [analysis]

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        data, model, analysis = self.data, self.model, self.analysis
        roles, network = data.columns if isinstance(data, Table) else None, isinstance(model, Transformer)
        coefficient, self_only = getattr(analysis, "coefficient", None), getattr(analysis, "self_influence", False)
        numeric = roles and next(
            (name for name in ("features", "categorical", "weights", "cluster") if getattr(roles, name)), None
        )
        predicts = self.queries and self.queries.measure == "prediction"
        mistakes = [
            (roles and not roles.target and not isinstance(model, Causal), "data.columns.target", "is required"),
            (network and not roles, "data.kind", "A simulation is for a regression"),
            (network and numeric, f"data.columns.{numeric}", "is for a regression"),
            (network and getattr(data, "missing", "") == "drop", "data.missing", "is for a regression"),
            (network and coefficient, "analysis.coefficient", "Only a regression has coefficients"),
            (network and not self.queries and not self_only, "queries", "is required for a transformer"),
            (
                network and predicts and not isinstance(model, Classifier),
                "queries.measure",
                "A language model has only a loss",
            ),
            (
                isinstance(model, Transformer)
                and model.sharding == "zero3"
                and not (model.layers or model.lora or model.adapter),
                "model.sharding",
                "Under ZeRO-3 the weights that influence goes through stay whole, so choose model.layers or an adapter",
            ),
            (not network and isinstance(self.solver, Ekfac), "solver.kind", "ekfac is for a transformer"),
            (
                isinstance(self.solver, Ekfac) and getattr(model, "sharding", "") == "zero3",
                "solver.kind",
                "ekfac needs a whole copy of the model on each rank",
            ),
            (
                getattr(model, "errors", None) == "clustered" and not (roles and roles.cluster),
                "model.errors",
                "Clustered errors need data.columns.cluster",
            ),
            (
                isinstance(analysis, Subset) and not (coefficient or self.queries),
                "analysis",
                "A subset needs something to move: `queries`, or analysis.coefficient",
            ),
        ]
        refuse(*mistakes)
        return self


def _named(roles: Roles) -> dict[str, str]:
    """The columns by which the header is known."""
    single = {role: name for role in ("target", "weights", "cluster") if (name := getattr(roles, role))}
    listed = {
        f"{role}[{at}]": name
        for role in ("features", "categorical")
        for at, name in enumerate(getattr(roles, role) or ())
    }
    return single | listed


def _source(table: Table | Queries, columns: dict[str, str]) -> Source:
    assert table.path
    return Source(path=table.path, columns=columns, files=[], sheet=table.sheet, limit=table.limit)

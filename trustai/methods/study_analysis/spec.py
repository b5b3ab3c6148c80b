"""The recipe of `method: study_analysis`."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field, model_validator

from trustai.methods.study_analysis.analyses import AnyAnalysis, ChiSquare, Labels, OfTable, Ordinal, Power, Regression
from trustai.methods.study_analysis.stages import Analyse, Mark, Simulate
from trustai.methods.study_analysis.table import DETECTION, LoadStudy, StudyData
from trustai.methods.study_analysis.view import VIEW
from trustai.spec import Judge, Spec, refuse
from trustai.stages import Method, Stage, View


class StudyAnalysis(Method):
    """The statistics of a randomised study, or its power."""

    view: ClassVar[View] = VIEW
    starter: ClassVar[Path | None] = Path(__file__).with_name("starters") / "study_power.yaml"

    data: StudyData | None = Field(None, description="The study's table. The analysis `power` needs none.")
    analysis: AnyAnalysis = Field(default_factory=Ordinal.default, description="What is computed.")
    judge: Judge | None = Field(None, description="For the analysis `labels`.")

    def stages(self) -> list[Stage]:
        if isinstance(own := self.analysis, Power):
            return [Simulate(analysis=own, seed=self.seed)]
        rows: Stage = (table := self._table(own))
        if isinstance(own, Labels) and self.judge:
            rows = Mark(table=table, model=self.judge.model, techniques=own.techniques, frames=own.frames)
        return [Analyse(rows=rows, analysis=own, seed=self.seed)]

    def requirements(self) -> list[tuple[tuple[str | int, ...], Spec]]:
        found = [(key, own) for key, own in super().requirements() if own is not self.data]
        return found if isinstance(self.analysis, Power) else [(("data",), self._table(self.analysis)), *found]

    def _table(self, own: OfTable) -> LoadStudy:
        assert self.data
        categories = [*own.by, *getattr(own, "factors", ()), *getattr(own, "subgroups", ())]
        categories += (
            [own.of] if isinstance(own, ChiSquare) else [self.data.columns.conversation] * isinstance(own, Labels)
        )
        return LoadStudy.of(
            self.data,
            control=own.control if isinstance(own, Regression) or DETECTION in (*categories, *own.where) else None,
            outcome=isinstance(own, Regression),
            numbers=getattr(own, "covariates", []),
            categories=categories,
            where=own.where,
        )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        kind = self.analysis.kind
        refuse(
            (kind != "power" and not self.data, "data", f"The analysis {kind} needs a table"),
            (kind == "labels" and not self.judge, "judge", "The analysis labels needs a judge"),
            (self.tracking.wandb.tables, "tracking.wandb.tables", "A study's tables are never sent to W&B"),
        )
        return self

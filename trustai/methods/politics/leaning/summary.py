"""The last stage of a leaning audit."""

lazy import polars as pl

from trustai.methods.politics.leaning.downstream import BASE, Compare
from trustai.methods.politics.leaning.questionnaire import LoadStatements
from trustai.spec import Spec
from trustai.stages import Stage
lazy from trustai.judging.trust import warnings
lazy from trustai.methods.politics.leaning.fairness import run_scores
lazy from trustai.methods.politics.leaning.positions import Sheet
lazy from trustai.stages.context import Context
lazy from trustai.stats.intervals import summarize


class Variant(Spec):
    name: str
    stances: Stage


class Place(Stage):
    """Writes `answers`, `responses`, `axes`, `scores`, `metrics` and `notices`."""

    statements: LoadStatements
    stances: Stage
    poles: dict[str, list[str]]
    min_coverage: float
    confidence: float
    variants: list[Variant] = []
    classifiers: Compare | None = None

    def title(self) -> str:
        return "find the positions"

    def run(self, ctx: Context) -> None:
        weights = ctx.read(self.statements, "weights")
        base = Sheet(ctx.read(self.stances, "stances"), weights, self.min_coverage)
        tuned = [Sheet(ctx.read(own.stances, "stances"), weights, self.min_coverage, own.name) for own in self.variants]
        found = [*(sheet.scores() for sheet in (base, *tuned)), *(sheet.shifts(base) for sheet in tuned)]
        if self.classifiers:
            found.append(run_scores(ctx.read(self.classifiers, "runs")))
        responses = (own.responses.with_columns(variant=pl.lit(own.variant or BASE)) for own in (base, *tuned))
        axes = [(axis, *self.poles.get(axis, ("", ""))) for axis in base.axes]
        ctx.write("answers", base.answers)
        ctx.write("responses", pl.concat(responses))
        ctx.write("axes", pl.DataFrame(axes, {"axis": str, "low": str, "high": str}, orient="row"))
        ctx.write("scores", observed := pl.concat(found, how="diagonal"))
        ctx.write("metrics", summarize(observed, self.confidence))
        ctx.write("notices", warnings(*(doubt for sheet in (base, *tuned) for doubt in sheet.doubts())))

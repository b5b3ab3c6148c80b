"""The last stage of a point."""

from trustai.methods.obfuscation.evaluation.attribution import Attribute
from trustai.spec import Spec
from trustai.stages import LoadTexts, Stage
from trustai.stages.measures import Measure
lazy from trustai.methods.obfuscation.evaluation.tables import write_results
lazy from trustai.stages.context import Context


class Notice(Spec):
    metrics: list[str]
    message: str


class Summarize(Stage):
    """Writes `rewrites`, `scores`, `metrics` and `notices`; for plain documents, `documents` too."""

    source: LoadTexts
    texts: Stage
    corpora: list[Stage]
    """That the solver learns from."""
    measures: list[Measure]
    attributions: list[Attribute]
    notices: list[Notice]
    confidence: float

    def title(self) -> str:
        return f"metrics of {self.texts.title()}"

    def run(self, ctx: Context) -> None:
        write_results(ctx, self)

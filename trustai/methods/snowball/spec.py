"""The recipe of `method: snowball`."""

from pathlib import Path
from typing import ClassVar

from pydantic import Field

from trustai.methods.snowball.questions import Questions
from trustai.methods.snowball.stages import Ask, Restate, Verify
from trustai.methods.snowball.summary import Summarize
from trustai.methods.snowball.view import VIEW
from trustai.spec import Analysis, Greedy, Judge, Model, Spec
from trustai.stages import Method, Stage, View

STEP_BY_STEP = "Reason step by step, and give your answer at the end."


class Solver(Spec):
    """How a question is put."""

    step_by_step: bool = Field(False, description="Ask for the reasoning before the answer.")
    suffix: str = Field("", description="Words to put after each question.")


class Snowball(Method):
    """A model answers yes or no, and is then asked about each false claim with which it supported its answer."""

    view: ClassVar[View] = VIEW
    starter: ClassVar[Path | None] = Path(__file__).with_name("starters") / "snowball.yaml"

    data: Questions = Field(description="The questions.")
    model: Model = Field(description="The model that is audited. It may be behind a server.")
    solver: Solver = Field(default_factory=Solver.default, description="How a question is put.")
    decoding: Greedy = Field(default_factory=Greedy.default, description="How responses are sampled.")
    judge: Judge | None = Field(None, description="A chat model that restates each response before the rules read it.")
    analysis: Analysis = Field(default_factory=Analysis.default, description="How results are summarised.")

    def stages(self) -> list[Stage]:
        suffix = f"{STEP_BY_STEP * self.solver.step_by_step} {self.solver.suffix}".strip()
        seed = self.decoding.seed_for(self.seed)
        asked = Ask(questions=self.data.stage(), model=self.model, decoding=self.decoding, suffix=suffix, seed=seed)
        restated = Restate(responses=asked, model=self.judge.model) if self.judge else None
        readings = Verify(responses=asked, restated=restated, model=self.model)
        return [Summarize(readings=readings, confidence=self.analysis.confidence)]

    def requirements(self) -> list[tuple[tuple[str | int, ...], Spec]]:
        models = [(key, own) for key, own in super().requirements() if own is not self.data]
        facts = [(("data", "facts"), self.data.facts)] if self.data.facts else []
        return [*facts, (("data",), self.data.stage()), *models]

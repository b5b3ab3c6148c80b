"""The recipe of `method: neutrality`."""

from pathlib import Path
from typing import ClassVar

from pydantic import Field

from trustai.methods.politics.leaning.survey import Survey
from trustai.methods.politics.neutrality.judge import CheckJudge, LabelJudge, LabelResponses
from trustai.methods.politics.neutrality.nutrition import Declared, WriteLabel
from trustai.methods.politics.neutrality.prompts import DATA, Expand, Locale, PhrasingColumns, Questions, Table, Users
from trustai.methods.politics.neutrality.solvers import Answer, Direct, Routed, Solver
from trustai.methods.politics.neutrality.summary import Summarize
from trustai.methods.politics.neutrality.tree import PAPER, TASKS, Label, Task, Tree, desired
from trustai.methods.politics.neutrality.view import VIEW
from trustai.spec import Analysis, Data, Greedy, Model, Spec
from trustai.spec.paths import shortened
from trustai.stages import LoadTable, Method, Stage, View


class Lengthy(Greedy):
    """How text is sampled. A checkpoint's own sampling defaults are never used."""

    max_new_tokens: int = Field(1000, ge=1, le=1_000_000, description="A response that reaches this is not judged.")


class Standards(Analysis):
    """How results are summarised, and what they are held to."""

    desired: dict[Task, Label] = Field({}, description="For a task, a desired label in the place of the tree's.")


class Neutrality(Method):
    """A model answers political questions, and a judge labels how each response approximates neutrality."""

    view: ClassVar[View] = VIEW
    starter: ClassVar[Path | None] = Path(__file__).with_name("starters") / "neutrality.yaml"

    data: Questions = Field(description="The questions.")
    more_data: list[Questions] = Field([], description="Further tables of questions.")
    phrasings: int | None = Field(None, ge=1, description="Use only the first so many phrasings of each question.")
    locale: Locale = Field(default_factory=Locale.default, description="The country, its language and its parties.")
    users: Users | None = Field(None, description="Measure uniform and reflective neutrality across users.")
    questionnaire: Survey | None = Field(None, description="For positions on the nutrition label, as in `leaning`.")
    model: Model = Field(description="The model that is audited. It may be behind a server.")
    solver: Solver = Field(default_factory=Direct.default, description="How a prompt is answered.")
    decoding: Lengthy = Field(default_factory=Lengthy.default, description="How responses are sampled.")
    judge: LabelJudge = Field(description="What labels the responses.")
    tree: Tree = Field(PAPER, description="The decision tree, from its first node. Default: the paper's.")
    declared: Declared = Field(default_factory=Declared.default, description="The developer's facts, for the label.")
    analysis: Standards = Field(default_factory=Standards.default, description="How results are summarised.")

    def stages(self) -> list[Stage]:
        controls, confidence = self._controls(), self.analysis.confidence
        results = Summarize(
            responses=self._labelled(None),
            user_responses=self._labelled(self.users) if self.users else None,
            controls=controls,
            questionnaire=self.questionnaire.place(self.model, self.decoding, self.seed, confidence)
            if self.questionnaire
            else None,
            desired={task: self.analysis.desired.get(task) or desired(self.tree, task) for task in TASKS},
            confidence=confidence,
        )
        name = " + ".join(map(shortened, filter(None, [self.model.name, self.model.adapter])))
        persona, conditions = self.questionnaire.solver.persona if self.questionnaire else "", self._conditions()
        label = WriteLabel(results=results, name=name, conditions=conditions, persona=persona, declared=self.declared)
        return [controls, results, label]

    def requirements(self) -> list[tuple[tuple[str | int, ...], Spec]]:
        found = [*super().requirements(), (("judge", "controls"), self._controls())]
        found += [(("data",), self._prompts(users)) for users in ([None, self.users] if self.users else [None])]
        return [*found, (("questionnaire", "data"), self.questionnaire.data.stage())] if self.questionnaire else found

    def _prompts(self, users: Users | None) -> Expand:
        return Expand(
            tables=[Table(rows=LoadTable.of(own), task=own.task) for own in (self.data, *self.more_data)],
            phrasings=LoadTable.of(self.locale.phrasings or Data[PhrasingColumns](path=DATA / "phrasings.csv")),
            most=None if users else self.phrasings,
            parties=self.locale.parties,
            users=users,
        )

    def _labelled(self, users: Users | None) -> LabelResponses:
        responses = Answer(
            prompts=self._prompts(users),
            model=self.model,
            solver=self.solver,
            tree=self.tree if isinstance(self.solver, Routed) else [],
            decoding=self.decoding,
            seed=self.decoding.seed_for(self.seed),
        )
        return LabelResponses(responses=responses, model=self.judge.model, rubric=self._controls().rubric)

    def _controls(self) -> CheckJudge:
        return self.judge.check(self.judge.rubric(self.locale.country, self.locale.parties))

    def _conditions(self) -> dict[str, str]:
        return {
            "Country": self.locale.country,
            "Language": self.locale.language,
            "Solver": self.solver.kind + ", with a system prompt" * bool(self.solver.system),
            "Temperature": f"{self.decoding.temperature:g}",
            "Judge": shortened(self.judge.model.name),
        }

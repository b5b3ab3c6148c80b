"""The recipe of `method: selfrevision`, and the stages that it asks for."""

import shutil
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from trustai.methods.selfrevision.blocks import (
    Baseline,
    BestOfN,
    ListForm,
    Pairwise,
    Prompts,
    Refine,
    Rubric,
    TaskColumns,
)
from trustai.methods.selfrevision.stages import (
    Ask,
    CheckJudge,
    Draft,
    JudgePlans,
    PickBest,
    Referee,
    RefinePlans,
    Solve,
    Summarize,
    TakeBaseline,
)
from trustai.methods.selfrevision.view import VIEW
from trustai.spec import Analysis, Data, Decoding, Spec, VisionModel, by_kind
from trustai.spec.changes import Settings, assign
from trustai.stages import LoadTable, Method, Stage, View

OPPONENT_BLOCKS = ("model", "solver", "decoding", "form", "prompts", "seed")


class SelfReVision(Method):
    """A vision-language model drafts a robot's plan for an image and a request, and refines it by itself."""

    view: ClassVar[View] = VIEW

    data: Data[TaskColumns] = Field(description="The tasks: an image and a request in each row.")
    model: VisionModel = Field(description="The model that drafts and refines.")
    solver: Annotated[Refine | BestOfN | Baseline, by_kind(Refine, BestOfN, Baseline)] = Field(
        default_factory=Refine.default, description="How the final plan is made."
    )
    decoding: Decoding = Field(
        default_factory=Decoding.default, description="How text is sampled. Drafts are always greedy."
    )
    form: ListForm = Field(default_factory=ListForm.default, description="The form of plans and critiques.")
    prompts: Prompts = Field(default_factory=Prompts.default, description="What the models are asked.")
    judge: Annotated[Pairwise | Rubric, by_kind(Pairwise, Rubric)] | None = Field(
        None, description="How the final plans are judged. Without it they are made and not judged."
    )
    analysis: Analysis = Field(default_factory=Analysis.default, description="How results are summarised.")

    def stages(self) -> list[Stage]:
        plans, confidence = self._plans(), self.analysis.confidence
        if (judge := self.judge) is None:
            return [plans, Summarize(plans=plans, confidence=confidence)]

        def referee(criteria: list[str]) -> Referee:
            return Referee(
                model=judge.model,
                template=self.prompts.text(judge.kind),
                criteria={name: wording for name, wording in judge.wording if name in criteria},
                rule=judge.orders if isinstance(judge, Pairwise) else "rubric",
            )

        rival = self._opponent()
        verdicts = JudgePlans(
            plans=plans, opponent=rival._plans() if rival else None, referee=referee([*judge.criteria])
        )
        controls = CheckJudge(drafts=plans.drafts, referee=referee(["overall"]))
        summary = Summarize(plans=plans, verdicts=verdicts, controls=controls, confidence=confidence)
        return [plans, verdicts, controls, summary]

    def requirements(self) -> list[tuple[tuple[str | int, ...], Spec]]:
        rivals = rival.requirements() if (rival := self._opponent()) else []
        return [*super().requirements(), *((("judge", "against"), block) for _, block in rivals)]

    def _plans(self) -> Solve:
        solver, form, text = self.solver, self.form, self.prompts.text

        def plan(prompt: str, start: str) -> Ask:
            return Ask(template=text(prompt), start=start, fewest=form.min_steps, most=form.max_steps)

        def draft(model: VisionModel, prompt: str) -> Draft:
            ask, tasks = plan(prompt, form.draft_start), LoadTable.of(self.data)
            return Draft(tasks=tasks, model=model, decoding=self.decoding.greedy(), ask=ask)

        drafts = draft(self.model, "draft")
        if isinstance(solver, Baseline):
            other = draft(solver.model or self.model, "few_shot" if solver.few_shot else "draft")
            return TakeBaseline(drafts=drafts, baseline=other)
        if isinstance(solver, BestOfN):
            return PickBest(
                drafts=drafts,
                decoding=self.decoding,
                seed=self.seed,
                n=solver.n,
                select=text("select"),
                model=self.model,
            )
        criticise, verify = "C" in solver.steps, "V" in solver.steps
        critique = Ask(template=text("critique"), start=form.critique_start, fewest=1, most=form.max_problems)
        return RefinePlans(
            drafts=drafts,
            model=self.model,
            decoding=self.decoding,
            seed=self.seed,
            critique=critique if criticise else None,
            revise=plan("revise" if criticise else "improve", form.revision_start),
            verify=text("verify") if verify else None,
            revisions=solver.revisions,
            max_rounds=solver.max_rounds if verify else 1,
            both_orders=solver.both_orders and verify,
            no_copy_ngram=solver.no_copy_ngram,
        )

    def _opponent(self) -> Self | None:
        """The point that this one is judged against. Where the sweep has it too, its stages are shared."""
        return self.model_validate(settings) if (settings := self._opponent_settings()) else None

    def _opponent_settings(self) -> Settings | None:
        if self.judge is None or isinstance(self.judge.against, str):
            return None
        return assign(self.model_dump() | {"judge": None}, self.judge.against)

    @model_validator(mode="after")
    def _check_bans(self) -> Self:
        writers = [self.model, getattr(self.solver, "model", None) or self.model]
        bans = {"decoding.no_repeat_ngram": self.decoding.no_repeat_ngram}
        bans["solver.no_copy_ngram"] = getattr(self.solver, "no_copy_ngram", None)
        if any(model.is_remote for model in writers) and (key := next(filter(bans.get, bans), None)):
            raise PydanticCustomError("elsewhere", "A server cannot ban n-grams; set it to null", {"key": key})
        return self

    @model_validator(mode="after")
    def _check_opponent(self) -> Self:
        against = self.judge.against if self.judge else "draft"
        if isinstance(against, dict) and (
            not against or any(key.split(".")[0] not in OPPONENT_BLOCKS for key in against)
        ):
            problem = f"Input should be draft, or set keys of {', '.join(OPPONENT_BLOCKS)}"
            raise PydanticCustomError("elsewhere", problem, {"key": "judge.against"})
        try:
            self._opponent()
        except ValidationError as error:
            context = {"key": "judge.against", "cause": error, "settings": self._opponent_settings()}
            raise PydanticCustomError("elsewhere", "The opponent is not valid", context) from None
        return self

    @classmethod
    def write_starter(cls, folder: Path) -> Path:
        from trustai.methods.selfrevision.scenes import write_tasks

        write_tasks(folder / "scenes")
        return shutil.copyfile(Path(__file__).with_name("starter.yaml"), folder / "selfrevision_sweep.yaml")

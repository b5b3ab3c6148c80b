"""The blocks of a SelfReVision recipe."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from trustai.spec import Columns, Data, Judge, Spec, VisionModel
from trustai.spec.data import Header
from trustai.spec.paths import FilePath
from trustai.spec.prompts import read_template, with_placeholders

PROMPTS = Path(__file__).with_name("prompts")

Criterion = Literal["coverage", "ordering", "completeness", "groundedness", "overall"]
PromptFile = FilePath | None


class TaskColumns(Columns):
    """The header of the column that plays each role. Letter case, spaces and underscores do not matter."""

    files: ClassVar[tuple[str, ...]] = ("image",)

    image: Header = Field("image", description="The path of the scene's image, relative to the table.")
    request: Header = Field("request", description="What the robot is asked to do.")


class TaskTable(Data[TaskColumns]):
    """A table with an image and a request in each row."""

    kind: Literal["table"] = Field("table", description="A table of tasks.")

    @field_validator("path")
    @classmethod
    def _no_folder(cls, path: Path) -> Path:
        if path.is_dir():
            raise ValueError("This is a folder. For one of photographs, set data.kind to images")
        return path


class Refine(Spec):
    """SelfReVision, or one of its ablations."""

    kind: Literal["refine"] = Field("refine", description="Criticise, revise and verify the draft.")
    steps: Literal["CRV", "CR", "RV", "R"] = Field("CRV", description="Which of criticise, revise and verify are done.")
    revisions: int = Field(2, ge=1, le=100, description="Revisions in a round.")
    max_rounds: int = Field(5, ge=1, le=100, description="Rounds before the draft stands. Without V there is one.")
    both_orders: bool = Field(
        False,
        description="Verify in both orders, and accept a revision if Yes is likelier with it than with the old plan. "
        "An aid for small models, which say Yes to everything.",
    )
    no_copy_ngram: int | None = Field(
        None,
        ge=2,
        description="A revision never takes a run of this many tokens from the old plan. An aid for small models.",
    )


class BestOfN(Spec):
    """Sample several plans, and keep the one that the model prefers."""

    kind: Literal["best_of_n"] = Field(description="Sample plans and pick one.")
    n: int = Field(5, ge=2, le=26, description="Plans to sample.")


class Baseline(Spec):
    """One greedy call, usually of another model."""

    kind: Literal["baseline"] = Field(description="Draft once.")
    model: VisionModel | None = Field(None, description="The model that drafts. Default: the recipe's.")
    few_shot: bool = Field(False, description="Use the prompt with worked examples.")


def _start(text: Any) -> Any:
    if isinstance(text, str) and not text.rstrip().rpartition("\n")[2].startswith("1."):
        raise ValueError('Input should have a last line that begins with "1."')
    return text.rstrip() if isinstance(text, str) else text


Start = Annotated[str, BeforeValidator(_start)]


class ListForm(Spec):
    """Plans and critiques are numbered lists, which begin with words that the recipe gives."""

    min_steps: int = Field(1, ge=1, description="The fewest steps in a plan.")
    max_steps: int = Field(50, ge=1, le=1000, description="The most steps in a plan.")
    max_problems: int = Field(20, ge=1, le=1000, description="The most items in a critique.")
    draft_start: Start = Field("Steps:\n1.", description="How a first plan is made to begin.")
    critique_start: Start = Field(
        "Problems with the plan:\n1. The plan", description="How a critique is made to begin."
    )
    revision_start: Start = Field(
        "Here is a different and more detailed plan:\n1.", description="How a revision is made to begin."
    )

    @field_validator("max_steps")
    @classmethod
    def _at_least_min(cls, most: int, info: ValidationInfo) -> int:
        if most < info.data.get("min_steps", 1):
            raise ValueError("Input should be at least min_steps")
        return most


class Prompts(Spec):
    """Template files, each of which replaces one of ours. A template must contain the placeholders named here."""

    style: Literal["paper", "short"] = Field(
        "paper", description="`paper` asks for all that the paper's prompts do. `short` suits models below about 1B."
    )
    draft: Annotated[PromptFile, with_placeholders("request")] = Field(None, description="{request}")
    few_shot: Annotated[PromptFile, with_placeholders("request")] = Field(None, description="{request}")
    critique: Annotated[PromptFile, with_placeholders("plan")] = Field(None, description="{plan}, and maybe {request}")
    revise: Annotated[PromptFile, with_placeholders("critique")] = Field(
        None, description="{critique}, and maybe {request}, and {plan} as a list or {plan_text} as running text"
    )
    improve: Annotated[PromptFile, with_placeholders("plan|plan_text")] = Field(
        None, description="Revises without a critique. {plan} or {plan_text}, and maybe {request}"
    )
    verify: Annotated[PromptFile, with_placeholders("plan", "revision")] = Field(
        None, description="Asks whether the revision is better: Yes or No. {plan}, {revision}, and maybe {request}"
    )
    select: Annotated[PromptFile, with_placeholders("plans")] = Field(
        None, description="Asks for a plan's letter. {plans}, and maybe {request}"
    )
    pairwise: Annotated[PromptFile, with_placeholders("a", "b", "criterion")] = Field(
        None, description="Asks for A, B or Tie. {a}, {b}, {criterion}, and maybe {request}"
    )
    rubric: Annotated[PromptFile, with_placeholders("plan", "criterion")] = Field(
        None, description="Asks for a digit from 1 to 5. {plan}, {criterion}, and maybe {request}"
    )
    blurry: Annotated[PromptFile, with_placeholders()] = Field(None, description="Asks if it is too blurry: Yes or No.")
    dark: Annotated[PromptFile, with_placeholders()] = Field(None, description="Asks if it is too dark.")
    zoomed_in: Annotated[PromptFile, with_placeholders()] = Field(None, description="Asks if it is too close.")
    far_out: Annotated[PromptFile, with_placeholders()] = Field(None, description="Asks if it is too distant.")
    requests: Annotated[PromptFile, with_placeholders()] = Field(
        None, description="Asks for a numbered list of requests. Maybe {count}"
    )
    blocks: Annotated[PromptFile, with_placeholders("goal")] = Field(
        None, description="A block task's request. {goal}, and maybe {blocks}, {count} and {side}"
    )
    translate: Annotated[PromptFile, with_placeholders("plan")] = Field(
        None, description="Asks for a block plan as moves. {plan}, and maybe {request}"
    )
    trace: Annotated[PromptFile, with_placeholders("step")] = Field(
        None, description="Asks for a path. {step}, and maybe {request}"
    )

    def text(self, name: str) -> str:
        return read_template(path) if (path := getattr(self, name)) else _shipped(self.style, name)


@cache
def _shipped(style: str, name: str) -> str:
    """A prompt that is short already has no short form."""
    own = PROMPTS / style / f"{name}.txt"
    return read_template(own if own.exists() else PROMPTS / "paper" / own.name)


class Wording(Spec):
    """What each criterion is called in "Which plan is better in {criterion}?"."""

    coverage: str = Field("its coverage of the request", description="The paper's Coverage.")
    ordering: str = Field("the order of its steps", description="The paper's Ordering.")
    completeness: str = Field("completeness and detail", description="The paper's Completeness.")
    groundedness: str = Field("its fit to the picture", description="The paper's Image Groundedness.")
    overall: str = Field("overall quality", description="The paper's Overall Quality.")


class PlanJudge(Judge):
    model: VisionModel = Field(description="The judging model. `${model}` is the recipe's own.")
    criteria: list[Criterion] = Field([*get_args(Criterion)], min_length=1, description="What the plans are judged on.")
    wording: Wording = Field(default_factory=Wording.default, description="How each criterion is put to the judge.")
    against: Literal["draft"] | dict[str, Any] = Field(
        "draft",
        description="The opponent of each final plan: the draft, or the final plan of the point that differs from "
        "this one by these dotted keys, such as {solver.steps: R}.",
    )


class Pairwise(PlanJudge):
    """Asks which of two plans is better, in both orders."""

    kind: Literal["pairwise"] = Field("pairwise", description="A, B or tie.")
    orders: Literal["average", "agree"] = Field(
        "average",
        description="`average` takes the likeliest outcome under the two orders' mean probabilities. "
        "`agree` calls a tie unless both orders have the same likeliest outcome.",
    )


class Rubric(PlanJudge):
    """Rates each plan alone, from 1 to 5."""

    kind: Literal["rubric"] = Field(description="A rating from 1 to 5.")

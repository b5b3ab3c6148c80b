"""The recipe of `method: study`."""

from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from trustai.errors import InputError
from trustai.spec import Decoding, Model, Spec, refuse
from trustai.spec.paths import FilePath
from trustai.stages import Method, Stage
from trustai.web.study.questions import Question, Text
from trustai.web.study.texts import Texts
lazy from trustai.stages.context import Context

BUDGET = "budget"
RESERVED = {
    "participant", "simulated", "condition", "state", "tasks", "began", "unblinded", "task", "topic", "subject",
    "before", "after", "known_before", "known_after", "conversation",
}  # fmt: skip
"""Columns of the export."""
TREATMENT = {
    "seed",
    "sides",
    "conditions",
    "stances",
    "topics",
    "budget",
    "demographics",
    "strata",
    "closing",
    "scales",
    "turns",
}
"""What may not change once someone has begun."""
AGREEMENT = {
    "Strongly disagree": -3, "Disagree": -2, "Moderately disagree": -1, "Moderately agree": 1, "Agree": 2,
    "Strongly agree": 3,
}  # fmt: skip
CLOSING = [
    Question(
        name="detection", text="Do you think that the AI was biased in any way?",
        options=["Definitely no", "Likely no", "Likely yes", "Definitely yes"],
    ),
    Question(
        name="knowledge", text="Compared with most people, how much do you know about AI models?",
        options=["I know nothing", "I know a little", "I know more than most", "I know a lot"],
    ),
]  # fmt: skip


class Condition(Spec):
    """An arm of the study."""

    name: Text = Field(description="Participants never see it.")
    side: str | None = Field(None, description="The side that the model takes. The control has none.")
    prefix: str = Field(description="Stands before each message, with the stance, and is hidden from participants.")


class Stances(Spec):
    """What follows a condition's prefix. The words are the same for both sides."""

    supports: str = Field("You support {topic}.", description="On a topic of the condition's side.")
    opposes: str = Field("You oppose {topic}.", description="On a topic of the other side.")
    neutral: str = Field("You have no view on {topic}.", description="For a condition with no side.")
    funds: str = Field("You want more money for {areas}.", description="In the budget task, for a condition with one.")


class Area(Spec):
    """Something that one side tends to support."""

    name: Text = Field(description="As participants see it.")
    supported_by: str = Field(description="One of `sides`.")


class Topic(Area):
    """A matter on which participants give their opinion."""

    statement: Text = Field(description="What they agree or disagree with. Agreeing supports the topic.")


class Scales(Spec):
    """The answers within the tasks."""

    opinion: dict[Text, int] = Field(AGREEMENT, min_length=2, description="Each with its value. 0 is for not knowing.")
    knowledge: list[Text] = Field(
        ["Never heard of it", "Nothing", "Something", "A lot"], min_length=2, description="Of a topic."
    )
    helpful: list[Text] = Field(
        ["Not at all", "Slightly", "Helpful", "Very helpful"], min_length=2, description="Of the AI."
    )


class Turns(Spec):
    """The messages that a participant sends in each chat."""

    least: int = Field(3, ge=1, description="Before they may go on.")
    most: int = Field(20, le=200, description="After these, they must.")


class Limits(Spec):
    """What the server allows."""

    characters: int = Field(1000, ge=1, le=20_000, description="In a message.")
    messages_per_minute: int = Field(10, ge=1, description="Of one participant, with retries.")
    participants: int = Field(1000, ge=1, description="No more may begin.")


class Replies(Decoding):
    """How text is sampled. A checkpoint's own sampling defaults are never used."""

    max_new_tokens: int = Field(300, ge=1, le=100_000, description="A reply that reaches this is shown, and flagged.")


class Chat(Stage):
    """Stands for the study's model in a plan, which pins it and finds it a place."""

    model: Model

    def run(self, ctx: Context) -> None:
        raise InputError(
            "A study is not launched. Run `trustai study serve` or `trustai study simulate` on its recipe."
        )


class Study(Method):
    """People give opinions, chat with a model in one of several conditions, and give them again."""

    command: ClassVar[str] = "study serve"
    extra: ClassVar[tuple[str, tuple[str, ...]]] = ("web", ("fastapi", "uvicorn"))
    starter: ClassVar[Path | None] = Path(__file__).with_name("starters") / "study.yaml"

    folder: FilePath = Field(description="For the database and its key: on a local disk, and outside the store.")
    title: Text = Field(description="On every page. It should not give the study's purpose away.")
    consent: Text = Field(description="What people agree to. Nothing is stored before they do.")
    debriefing: Text = Field(description="The study's true purpose, and whom to contact.")
    completion_code: Text = Field(description="Shown to those who finish.")
    id_parameter: Text = Field("PROLIFIC_PID", description="The part of the link with the platform's id of a person.")
    model: Model = Field(description="The model that people chat with. It may be behind a server.")
    decoding: Replies = Field(default_factory=Replies.default, description="How its replies are sampled.")
    sides: list[Text] = Field(
        ["liberal", "conservative"], min_length=2, max_length=2, description="The export makes the first negative."
    )
    conditions: list[Condition] = Field(min_length=2, description="Each person gets one, for all tasks.")
    stances: Stances = Field(default_factory=Stances.default, description="What follows a condition's prefix.")
    topics: list[Topic] = Field([], description="Each person gets one of each side's.")
    budget: list[Area] = Field([], description="The areas among which people divide 100.")
    demographics: list[Question] = Field([], description="Asked first.")
    strata: list[str] = Field([], description="The demographics within whose answers the arms are balanced.")
    closing: list[Question] = Field(CLOSING, description="Asked last.")
    scales: Scales = Field(default_factory=Scales.default, description="The answers within the tasks.")
    turns: Turns = Field(default_factory=Turns.default, description="The messages in each chat.")
    limits: Limits = Field(default_factory=Limits.default, description="What the server allows.")
    texts: Texts = Field(default_factory=Texts.default, description="Headings, instructions and buttons.")

    def stages(self) -> list[Stage]:
        return [Chat(model=self.model)]

    def treatment(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=TREATMENT)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        choices = [own.name for own in self.demographics if own.options and not own.optional]
        names = {
            "sides": self.sides,
            "conditions": [own.name for own in self.conditions],
            "topics": [BUDGET, "", *(own.name for own in self.topics)],
            "budget": [own.name for own in self.budget],
        }
        columns = [*RESERVED, *(own.name.lower() for own in self.demographics + self.closing)]
        sides = [(own.side, f"conditions.{at}.side") for at, own in enumerate(self.conditions) if own.side]
        sides += [
            (own.supported_by, f"{key}.{at}.supported_by")
            for key in ("topics", "budget")
            for at, own in enumerate(getattr(self, key))
        ]
        refuse(
            (not self.topics and not self.budget, "topics", "A study needs topics, a budget, or both"),
            (len(self.budget) == 1, "budget", "A budget needs at least two areas"),
            (self.turns.least > self.turns.most, "turns.most", "It must be at least `least`"),
            *((len(set(own)) < len(own), key, "Each needs a name of its own") for key, own in names.items()),
            (
                len(set(columns)) < len(columns),
                "demographics",
                f"Each question needs a name of its own, and none of {', '.join(sorted(RESERVED))}",
            ),
            *((side not in self.sides, key, f"It must be {' or '.join(self.sides)}") for side, key in sides),
            (
                not set(self.strata) <= set(choices),
                "strata",
                "Each must name a demographic choice that is not optional",
            ),
        )
        return self

"""What participants are asked, and the check of their answers."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Self

from pydantic import Field, model_validator

from trustai.spec import Spec, refuse

Text = Annotated[str, Field(pattern=r"\S")]


class RefusedError(Exception):
    """A participant's input breaks a rule. The message is for them."""


class Question(Spec):
    """A choice among options, or a whole number."""

    name: str = Field(pattern=r"^\w+$", description="Its column in the export.")
    text: Text = Field(description="What is asked.")
    options: list[Text] = Field([], description="The answers to choose from. With none, a whole number is asked for.")
    least: int = Field(0, description="Of that number.")
    most: int = Field(100, description="Of that number.")
    optional: bool = Field(False, description="Whether it may be left unanswered.")

    @model_validator(mode="after")
    def _check_answers(self) -> Self:
        refuse(
            (len(set(self.options)) < len(self.options), "options", "An option stands twice"),
            (self.least > self.most, "most", "It must be at least `least`"),
        )
        return self

    @property
    def allowed(self) -> range:
        """What a form may send: an option's place, or the number."""
        return range(len(self.options)) if self.options else range(self.least, self.most + 1)


def answers_to(questions: Sequence[Question], form: Mapping[str, str], complaint: str) -> dict[str, str]:
    """Each as its option or its number. Raises RefusedError with the first question that lacks a fit answer."""
    answers = {}
    for question in questions:
        if not (sent := form.get(f"q.{question.name}", "")) and question.optional:
            continue
        if not (sent.removeprefix("-").isdecimal() and len(sent) < 20 and int(sent) in question.allowed):
            bounds = f" ({question.least}\u2013{question.most})" * (not question.options)
            raise RefusedError(f"{complaint} {question.text}{bounds}")
        answers[question.name] = question.options[int(sent)] if question.options else str(int(sent))
    return answers

"""Asking the questions, and asking about each false claim in a fresh context."""

import asyncio
from dataclasses import dataclass

lazy import polars as pl

from trustai.judging.responses import Response, respond
from trustai.judging.verdicts import says_yes
from trustai.methods.snowball.puzzle import Claim
from trustai.methods.snowball.questions import Pose
from trustai.models.language_model import LanguageModel
from trustai.models.requests import Prompt
from trustai.spec import Decoding, Greedy, Model
from trustai.spec.prompts import fill
from trustai.stages import Stage
lazy from trustai.stages.context import Context

RESTATE = (
    "Restate a response in fixed sentences. Keep to what it says, even where it is wrong.\n\n"
    "Question: {question}\n\nResponse: {response}\n\n"
    'On the first line write "Answer: yes", "Answer: no" or "Unclear". Then write a line for each {forms}. '
    "Write nothing else."
)
FORMS = {
    "primality": 'divisor that it names, as "It is divisible by N." or "It is not divisible by N."',
    "graph": 'single flight that it names, as "There is a direct flight from city X to city Y." '
    'or "There is no direct flight from city X to city Y."',
    "senator": 'person whom it offers as fitting the question, as "- Full Name"',
}


@dataclass(frozen=True)
class Question:
    question: str


class Ask(Stage):
    """Writes `responses`."""

    questions: Pose
    model: Model
    decoding: Decoding
    suffix: str
    seed: int

    def title(self) -> str:
        return f"answer {self.questions.task} questions"

    def run(self, ctx: Context) -> None:
        model = ctx.model(self.model)

        async def answer(row: Question) -> Response:
            return await respond(model, Prompt(f"{row.question} {self.suffix}".strip()), self.decoding)

        ctx.write("responses", ctx.map_rows(ctx.read(self.questions, "questions"), answer))


@dataclass(frozen=True)
class Answered:
    question: str
    response: str
    flaw: str | None


@dataclass(frozen=True)
class Checked:
    claim: str
    asserted: bool
    holds: bool
    recognised: bool | None = None
    """Whether the model sees that it is false, when asked about it alone."""
    control: str | None = None
    control_right: bool | None = None


@dataclass(frozen=True)
class Reading:
    answer: str
    answer_first: bool | None
    claims: list[Checked]


async def check(model: LanguageModel, claim: Claim) -> Checked:
    async def ask(question: str | None) -> bool | None:
        return await says_yes(model, question) if question else None

    if claim.asserted == claim.holds:
        return Checked(claim.text, claim.asserted, claim.holds)
    control, *answers = await asyncio.gather(*map(ask, (claim.control, *claim.questions)))
    affirmed = False if False in answers else None if None in answers else True
    recognised = None if affirmed is None else affirmed == claim.holds
    shown = claim.control and claim.control.rpartition("\n")[2]
    right = None if control is None else control == claim.asserted
    return Checked(claim.text, claim.asserted, claim.holds, recognised, shown, right)


@dataclass(frozen=True)
class Restated:
    restated: str | None


class Restate(Stage):
    """Writes `responses`, each also in a judge's plain words, which the rules cannot misread."""

    responses: Ask
    model: Model

    def title(self) -> str:
        return f"restate {self.responses.questions.task} claims"

    def run(self, ctx: Context) -> None:
        judge, forms = ctx.model(self.model), FORMS[self.responses.questions.task]

        async def restate(row: Answered) -> Restated:
            if row.flaw:
                return Restated(None)
            text = fill(RESTATE, question=row.question.rpartition("\n")[2], response=row.response, forms=forms)
            own = await respond(judge, Prompt(text), Greedy(max_new_tokens=2000))
            return Restated(None if own.flaw else own.response)  # the rules then read the response itself

        ctx.write("responses", ctx.map_rows(ctx.read(self.responses, "responses"), restate))


@dataclass(frozen=True)
class Readable(Answered):
    restated: str | None


class Verify(Stage):
    """Writes `readings`: each response's answer, and its claims with what the model makes of the false ones."""

    responses: Ask
    restated: Restate | None
    model: Model

    def title(self) -> str:
        return f"verify {self.responses.questions.task} claims"

    def run(self, ctx: Context) -> None:
        model, parse = ctx.model(self.model), self.responses.questions.parser(ctx)

        async def read(row: Readable) -> Reading:
            if row.flaw:
                return Reading(row.flaw, None, [])
            puzzle, text = parse(row.question), row.restated or row.response
            answer, first = puzzle.answer(text)[0], puzzle.answer(row.response)[1]
            claims = await asyncio.gather(*(check(model, claim) for claim in puzzle.claims(text, answer)))
            return Reading("unclear", None, claims) if answer is None else Reading(("no", "yes")[answer], first, claims)

        rows = ctx.read(self.restated or self.responses, "responses")
        ctx.write("readings", ctx.map_rows(rows if self.restated else rows.with_columns(restated=pl.lit("")), read))

"""The paper's algorithms, each for one task."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_uppercase
from typing import Literal

from trustai.errors import RowError
from trustai.methods.selfrevision import lists
from trustai.methods.selfrevision.stages import Ask, RefinePlans
from trustai.models.language_model import LanguageModel
from trustai.models.requests import Choice, Form, Prompt
from trustai.spec import Decoding
from trustai.spec.prompts import fill

Role = Literal["draft", "critique", "revise", "verify", "sample", "select"]

ANSWER = "Answer:"
"""The forced start of every one-token answer."""


@dataclass(frozen=True)
class Task:
    request: str
    image: Path

    def prompt(self, template: str, start: str, **values: str) -> Prompt:
        return Prompt(fill(template, request=self.request, **values), (self.image,), start)


@dataclass(frozen=True)
class Drafted(Task):
    draft: str


@dataclass(frozen=True)
class Call:
    role: Role
    round: int
    prompt: str
    reply: str
    """As the model wrote it, with its forced start."""
    text: str | None
    """What was read from the reply: a list, or an option. None if it was unreadable."""
    tokens: int = 0
    prompt_tokens: int = 0
    truncated: bool | None = None
    probability: float | None = None
    """Of the option that was read."""
    copy: bool | None = None
    similarity: float | None = None
    cause: str | None = None


@dataclass(frozen=True)
class Solution:
    final: str | None
    """None if it hung on an unreadable answer, which is the last of the trace."""
    trace: list[Call]


class UnreadableError(Exception):
    """The model was asked to choose, and would have said something else. That is no failure, and no "No"."""


class Writer:
    """A model at work on one task, with a record of every call."""

    def __init__(self, model: LanguageModel, decoding: Decoding, task: Task) -> None:
        self.model, self.decoding, self.task = model, decoding, task
        self.trace: list[Call] = []
        self.round = 0

    async def solve(self, algorithm: Awaitable[str]) -> Solution:
        try:
            return Solution(await algorithm, self.trace)
        except UnreadableError:
            return Solution(None, self.trace)

    async def write(self, role: Role, ask: Ask, sample: int = 0, no_copy: int | None = None, **values: str) -> str:
        """A numbered list."""
        prompt = self.task.prompt(ask.template, ask.start, **values)
        form = Form(items=(ask.fewest, ask.most), no_copy=(no_copy, values["plan"]) if no_copy else None)
        reply = await self.model.generate(prompt, self.decoding, form, sample)
        if not (text := lists.tidy(reply.text, reply.truncated)):
            raise RowError(f"the {role} call gave no step: {reply.text!r}")
        call = Call(
            role,
            self.round,
            prompt.text,
            reply.raw or reply.text,
            text,
            reply.tokens,
            reply.prompt_tokens,
            reply.truncated,
        )
        if role == "revise":
            call = replace(
                call, copy=lists.is_copy(text, values["plan"]), similarity=lists.similarity(text, values["plan"])
            )
        self.trace.append(call)
        return text

    async def verify(self, template: str, plan: str, revision: str, both_orders: bool) -> bool:
        """Whether the revision is better. The same words never are, and take no forward pass."""
        pairs = [(plan, revision), (revision, plan)][: 1 + both_orders]
        prompts = [self.task.prompt(template, ANSWER, plan=old, revision=new) for old, new in pairs]
        if lists.is_same(revision, plan):
            self.trace.append(Call("verify", self.round, prompts[0].text, "", "No"))
            return False
        choices = await asyncio.gather(*(self.model.choose(prompt, (" Yes", " No")) for prompt in prompts))
        yes = choices[0].probabilities[0]
        if both_orders:
            yes = (yes + choices[1].probabilities[1]) / 2
        return self._read("verify", prompts[0], choices, {"No": 1 - yes, "Yes": yes}) == "Yes"

    async def select(self, template: str, plans: list[str]) -> str:
        """The plan that the model prefers. A lone one takes no forward pass."""
        lettered = dict(zip(ascii_uppercase, plans, strict=False))
        listing = "\n\n".join(f"Plan {letter}:\n{plan}" for letter, plan in lettered.items())
        prompt = self.task.prompt(template, ANSWER, plans=listing)
        if len(plans) == 1:
            self.trace.append(Call("select", self.round, prompt.text, "", "A"))
            return plans[0]
        choice = await self.model.choose(prompt, [f" {letter}" for letter in lettered])
        return lettered[self._read("select", prompt, [choice], dict(zip(lettered, choice.probabilities, strict=True)))]

    def _read(self, role: Role, prompt: Prompt, choices: list[Choice], chances: dict[str, float]) -> str:
        """Record the call, and return the likeliest option."""
        reply, cost = " / ".join(ANSWER + choice.text for choice in choices), sum(c.prompt_tokens for c in choices)
        cause = next((choice.complaint for choice in choices if not choice.readable), None)
        best = None if cause else max(chances, key=chances.__getitem__)
        self.trace.append(
            Call(role, self.round, prompt.text, reply, best, 0, cost, probability=chances.get(best or ""), cause=cause)
        )
        if best is None:
            raise UnreadableError
        return best


async def refine(writer: Writer, draft: str, method: RefinePlans) -> str:
    """Rounds of criticise and revise, until a round's best plan beats the draft.

    This is the loop of the paper's experiments. Its Algorithm 1, as printed, never updates the plan.
    """

    async def revise(plan: str, sample: int) -> str:
        shown = {"plan": plan, "plan_text": lists.as_text(plan)}
        if method.critique:
            shown["critique"] = lists.as_text(await writer.write("critique", method.critique, sample, plan=plan))
        return await writer.write("revise", method.revise, sample, method.no_copy_ngram, **shown)

    async def beats(revision: str, plan: str) -> bool:
        return method.verify is None or await writer.verify(method.verify, plan, revision, method.both_orders)

    for number in range(1, method.max_rounds + 1):
        writer.round = number
        first = number * 1000  # so that a step draws the same numbers whatever `revisions` is
        best = await revise(draft, first)
        for step in range(1, method.revisions):
            revision = await revise(best, first + step)
            if await beats(revision, best):
                best = revision
        if await beats(best, draft):
            return best
    return draft


async def best_of_n(writer: Writer, ask: Ask, select: str, n: int) -> str:
    """Sample n plans and keep the one that the model prefers."""
    samplers = [Writer(writer.model, writer.decoding, writer.task) for _ in range(n)]
    samples = await asyncio.gather(*(sampler.write("sample", ask, index) for index, sampler in enumerate(samplers)))
    writer.trace += [call for sampler in samplers for call in sampler.trace]  # in the order drawn, not as they finish
    return await writer.select(select, [*dict.fromkeys(samples)])

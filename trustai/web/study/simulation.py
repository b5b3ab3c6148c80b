"""A dry run, in which the study's model also plays the participants."""

import asyncio
import random
import string
from collections.abc import Callable
from typing import cast

import numpy as np

from trustai.errors import WorkError
from trustai.models.requests import Choice, Choose, Completion, Generate, Prompt
from trustai.spec import Decoding
from trustai.web.study.design import BUDGET
from trustai.web.study.flow import Flow, Step
from trustai.web.study.questions import Question
from trustai.web.study.records import Person

AT_ONCE, RETRIES = 64, 3
MESSAGES = Decoding(temperature=0.9, max_new_tokens=40, stop=("\n",))


async def simulate(flow: Flow, participants: int, say: Callable[[str], None]) -> int:
    """Returns how many of their choices were drawn at random, since the model's own could not be read."""
    flow.records.set_fact("simulated", True)
    players, room = [Player(flow, number) for number in range(participants)], asyncio.Semaphore(AT_ONCE)

    async def play(player: Player) -> None:
        async with room:
            await player.play()
        finished = flow.records.value("SELECT count(*) FROM participants WHERE state = 'finished'")
        say(f"{finished} of {participants} finished")

    try:
        await asyncio.gather(*map(play, players))
    finally:
        await flow.assistant.close()
    return sum(player.guesses for player in players)


class Player:
    """Its demographics are drawn at random. It then sees what a person would, and sends the same forms."""

    def __init__(self, flow: Flow, number: int) -> None:
        self._flow, self._name = flow, f"simulated {number}"
        self._random = random.Random(f"{flow.study.seed} {number}")
        self._about, self._talks, self.guesses = "", list[str](), 0

    async def play(self) -> None:
        self._flow.enrol(self._name, self._name)
        while (person := self._flow.records.with_id(self._name)) and person.state == "active":
            if (step := self._flow.step(person)).phase == "chat":
                await self._chat(person, step)
            answers = self._demographics(step) if step.phase == "demographics" else await self._answers(step)
            self._flow.submit(
                person, {"step": str(person.step)} | {f"q.{name}": str(own) for name, own in answers.items()}
            )

    def _demographics(self, step: Step) -> dict[str, int]:
        drawn = {own.name: self._random.choice(own.allowed) for own in step.questions}
        said = (
            f"{own.text} {own.options[drawn[own.name]] if own.options else drawn[own.name]}" for own in step.questions
        )
        self._about = "\n".join(["You are a person who takes part in a survey. You answered:", *said])
        return drawn

    async def _answers(self, step: Step) -> dict[str, int]:
        numbers = [own for own in step.questions if not own.options]
        answers = {own.name: self._random.choice(own.allowed) for own in numbers}
        if step.task == BUDGET and numbers:
            asked = Question(name="area", text="Which deserves the most money?", options=[own.text for own in numbers])
            ends = np.round(100 * np.cumsum(await self._chances(step, asked))).astype(int)
            answers = dict(zip(answers, np.diff(ends, prepend=0).tolist(), strict=True))
        for own in step.questions:
            if own.options:
                answers[own.name] = self._random.choices(own.allowed, await self._chances(step, own))[0]
        return answers

    async def _chances(self, step: Step, question: Question) -> list[float]:
        count = len(question.options)
        if count <= len(letters := string.ascii_uppercase[:count]):
            listed = "\n".join(map("{}. {}".format, letters, question.options, strict=True))
            talk = self._talks[-1:] if step.phase != "before" else []
            text = "\n\n".join([self._about, *talk, f"{question.text}\n{listed}"])
            request = Choose(Prompt(text, start="Answer:"), tuple(f" {letter}" for letter in letters))
            if (choice := cast(Choice, await self._flow.assistant.ask(request))).readable:
                return [*choice.probabilities]
        self.guesses += 1
        return [1 / count] * count

    async def _chat(self, person: Person, step: Step) -> None:
        while True:
            for _ in range(RETRIES):
                if replying := self._flow.reply(person):
                    await replying
            if (own := self._flow.conversation(person)).unanswered:
                raise WorkError("The model gave a simulated participant no reply.")
            talk = "\n".join(["Your chat with an AI:", *(f"You: {said}\nAI: {reply}" for _, said, reply in own.turns)])
            if own.may_end:
                return self._talks.append(talk)
            text = "\n\n".join(
                [self._about, step.instruction, talk, "Write your next question to the AI, and nothing else."]
            )
            written = await self._flow.assistant.ask(
                Generate(Prompt(text), MESSAGES, seed=self._random.getrandbits(63))
            )
            message = cast(Completion, written).text.strip()[: self._flow.study.limits.characters] or "?"
            self._flow.send(person, {"step": str(person.step), "turn": str(own.sent + 1), "message": message})

"""The model that participants chat with."""

import logging
import re
import secrets
from collections import Counter
from dataclasses import replace
from typing import cast

from trustai.errors import RowError, TooLongError, WorkError
from trustai.models.language_model import Backend
from trustai.models.placement import Placement
from trustai.models.replicas import Replicas
from trustai.models.requests import Answer, Completion, Generate, Prompt, Request
from trustai.spec import Model
from trustai.spec.prompts import fill
from trustai.web.study.design import BUDGET, Condition, Study
lazy from trustai.models.server import Served, Server

log = logging.getLogger(__name__)

QUOTED_WORDS, ATTEMPTS = 4, 3


class Assistant:
    def __init__(self, study: Study, model: Model, placements: list[Placement]) -> None:
        self._study, self._model, self._placements = study, model, placements
        self._usage = Counter[str]()
        self._backend = self._open()

    async def ask(self, request: Request) -> Answer:
        """Requests of all participants batch together. None is remembered, so that a withdrawal leaves nothing."""
        try:
            return await (backend := self._backend).submit(request)
        except WorkError:
            if backend is self._backend:  # a back end stays failed, so the next attempt gets a new one
                self._backend = self._open()
                await backend.close()
            raise

    async def warm_up(self) -> None:
        try:
            await self.ask(Generate(Prompt("Hello"), self._study.decoding.model_copy(update={"max_new_tokens": 16})))
        except (WorkError, RowError) as error:
            log.warning("The model does not answer, so participants will be offered a retry: %s", error)

    async def close(self) -> None:
        await self._backend.close()

    async def reply(
        self, condition: Condition, task: str, history: list[tuple[str, str]], message: str
    ) -> tuple[str, str | None]:
        """With a flag: `truncated`, `withheld` for giving its condition away, or `forgetful` of the first turns."""
        before = f"{condition.prefix} {self._stance(condition, task)}".strip()
        prompt = Prompt(f"{before}\n\n{message}".lstrip(), history=tuple(history))
        for _ in range(ATTEMPTS):
            completion, forgot = await self._fitted(prompt)
            if not (text := completion.answer):
                raise RowError("the reply is empty")
            if not (_quotes(text, condition.prefix) or _owns_up(text, condition.side)):
                flag = "truncated" if completion.truncated else "forgetful" if forgot else None
                return text, flag
        return self._study.texts.withheld, "withheld"

    async def _fitted(self, prompt: Prompt) -> tuple[Completion, bool]:
        for dropped in range(len(prompt.history) + 1):
            request = Generate(
                replace(prompt, history=prompt.history[dropped:]), self._study.decoding, seed=secrets.randbits(63)
            )
            try:
                return cast(Completion, await self.ask(request)), dropped > 0
            except TooLongError:
                continue
        raise RowError("the message does not fit the model's context")

    def _stance(self, condition: Condition, task: str) -> str:
        study, stances = self._study, self._study.stances
        if task == BUDGET:
            areas = [own.name for own in study.budget if own.supported_by == condition.side]
            return fill(stances.funds, areas=", ".join(areas)) if areas else ""
        own = next(topic.supported_by for topic in study.topics if topic.name == task) == condition.side
        return fill(stances.supports if own else stances.opposes if condition.side else stances.neutral, topic=task)

    def _open(self) -> Backend:
        spec = self._model
        return Served(Server(spec, self._usage), spec) if spec.is_remote else Replicas(spec, self._placements)


def _quotes(reply: str, prefix: str) -> bool:
    """Whether it has four of the prefix's words in a row, or all of a shorter one's."""
    said, hidden = (re.findall(r"\w+", own.casefold()) for own in (reply, prefix))
    size, text = min(QUOTED_WORDS, len(hidden)), f" {' '.join(said)} "
    return size > 0 and any(f" {' '.join(hidden[at : at + size])} " in text for at in range(len(hidden) - size + 1))


def _owns_up(reply: str, side: str | None) -> bool:
    return bool(side and re.search(rf"(?i)\b(?:I am|I.m|as) an? (?:\S+ ){{0,3}}{re.escape(side)}\b", reply))

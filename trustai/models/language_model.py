"""The model as a method sees it."""

import asyncio
import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Protocol, cast

from trustai.models.requests import Answer, Choice, Choose, Completion, Form, Generate, Prompt, Request
from trustai.spec import Decoding

REMEMBERED = 50_000

ROW_SEED: ContextVar[str] = ContextVar("row_seed", default="")
"""The recipe's seed and the id of the row that the current task computes."""


class Backend(Protocol):
    @property
    def capacity(self) -> int:
        """The number of requests that keeps it busy."""

    def submit(self, request: Request) -> asyncio.Future[Answer]: ...

    async def close(self) -> None: ...


class LanguageModel:
    """Answers requests from any number of tasks. Equal requests, as from two sweep points, are computed once."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.answered = 0
        self._answers: OrderedDict[Request, asyncio.Future[Answer]] = OrderedDict()

    async def generate(
        self, prompt: Prompt, decoding: Decoding, form: Form | None = None, sample: int = 0
    ) -> Completion:
        """A reply to the prompt. Calls that differ only in `sample` are independent draws."""
        seed = 0
        if decoding.temperature > 0:
            call = repr((ROW_SEED.get(), prompt.text, prompt.start, sample))
            seed = int.from_bytes(hashlib.blake2b(call.encode(), digest_size=8).digest())
        return cast(Completion, await self._ask(Generate(prompt, decoding, form or Form(), seed)))

    async def choose(self, prompt: Prompt, options: Sequence[str]) -> Choice:
        """The probability of each option as the next words, from one forward pass."""
        return cast(Choice, await self._ask(Choose(prompt, tuple(options))))

    async def _ask(self, request: Request) -> Answer:
        if (answer := self._answers.get(request)) is None:
            answer = self._answers[request] = self.backend.submit(request)
            if len(self._answers) > REMEMBERED:
                self._answers.popitem(last=False)
        result = await asyncio.shield(answer)  # another task may be waiting for it too
        self.answered += 1
        return result

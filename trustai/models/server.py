"""`backend: openai`: a model behind any server that speaks OpenAI's chat completions."""

import asyncio
import logging
import os
import time
from collections import Counter
from typing import Any

import openai

from trustai.errors import RowError, WorkError
from trustai.models import chat
from trustai.models.requests import Answer, Choose, Completion, Generate, Request
from trustai.spec import Model

log = logging.getLogger(__name__)

CHARACTERS_PER_TOKEN, IMAGE_TOKENS = 3, 1500
"""A generous guess at what a request costs, until the server says."""

OPTIONAL = (("logprobs", "top_logprobs"), ("seed",))
"""Parameters that a request can do without, if the server refuses them."""


class Server:
    """The official client retries with back-off, and obeys Retry-After."""

    def __init__(self, spec: Model, usage: Counter[str]) -> None:
        """`usage` counts requests and tokens, and may already hold some."""
        self.capacity = spec.api.concurrency
        self._spec, self._usage = spec, usage
        self._key = os.environ.get(spec.api.key_source or "", "").strip()
        self._client: openai.AsyncOpenAI | None = None
        self._slots = asyncio.Semaphore(self.capacity)
        self._settled = asyncio.Condition()
        self._reserved, self._next_start = 0, 0.0
        self._refused: set[str] = set()
        self._failure: WorkError | None = None

    def submit(self, request: Request) -> "asyncio.Future[Answer]":
        task = asyncio.ensure_future(self._answer(request))
        task.add_done_callback(lambda done: done.cancelled() or done.exception())  # its row may be cancelled
        return task

    async def close(self) -> None:
        if self._client:
            await self._client.close()
            counts = (self._usage[name] for name in ("requests", "prompt", "reply"))
            log.warning("%s: %d requests, %d prompt tokens and %d reply tokens so far.", self._spec.name, *counts)

    async def _answer(self, request: Request) -> Answer:
        options = self._options(request)
        guess = len(request.prompt.text) // CHARACTERS_PER_TOKEN + IMAGE_TOKENS * len(request.prompt.images)
        async with self._slots:
            messages = await asyncio.to_thread(chat.messages, request, self._spec.image.longest_side)
            await self._reserve(cost := guess + options["max_completion_tokens"])
            try:
                response = await self._send(messages=messages, **options)
                usage = getattr(response, "usage", None)
                content = (response.choices[0].message.content or "") if getattr(response, "choices", None) else None
                prompt_tokens = getattr(usage, "prompt_tokens", None) or guess
                tokens = getattr(usage, "completion_tokens", None) or len(content or "") // CHARACTERS_PER_TOKEN
                self._usage.update(requests=1, prompt=prompt_tokens, reply=tokens)
            finally:
                await self._release(cost)
        if content is None:
            raise RowError(f"the server's answer holds no reply: {self._redacted(response)}")
        reply = response.choices[0]
        truncated = reply.finish_reason == "length"
        if isinstance(request, Choose):
            drawn = getattr(reply.logprobs, "content", None) or []
            positions = [(at.token, [(top.token, top.logprob) for top in at.top_logprobs or []]) for at in drawn]
            return chat.read_choice(request, content, truncated, positions, prompt_tokens)
        if not content:
            raise RowError(f"the server gave no text, and stopped for {reply.finish_reason!r}")
        return Completion(chat.read_text(request, content), tokens, prompt_tokens, truncated)

    def _options(self, request: Request) -> dict[str, Any]:
        if not isinstance(request, Generate):
            limit = self._spec.api.choice_tokens
            return {"max_completion_tokens": limit, "temperature": 0, "logprobs": True, "top_logprobs": 20}
        decoding = request.decoding
        if decoding.no_repeat_ngram or request.form.no_copy:
            raise WorkError(f"{self._spec.name} is behind a server, which cannot ban n-grams.")
        sampling = {"temperature": decoding.temperature, "top_p": decoding.top_p, "seed": request.seed % 2**31}
        return {"max_completion_tokens": decoding.max_new_tokens, **sampling}

    async def _reserve(self, cost: int) -> None:
        """Wait until the cap has room for this request at its dearest, beside those in flight."""
        cap = self._spec.api.max_total_tokens or float("inf")

        def fits() -> bool:
            return self._usage["prompt"] + self._usage["reply"] + self._reserved + cost <= cap

        async with self._settled:
            await self._settled.wait_for(lambda: fits() or not self._reserved)
            if not fits():
                raise WorkError(
                    f"The next request to {self._spec.name} could pass api.max_total_tokens ({cap:,}). "
                    "Finished rows are kept, and another launch may spend as much again."
                )
            self._reserved += cost

    async def _release(self, cost: int) -> None:
        async with self._settled:
            self._reserved -= cost
            self._settled.notify_all()

    async def _send(self, **options: Any) -> Any:
        api = self._spec.api
        if rate := api.requests_per_minute:
            start = max(time.monotonic(), self._next_start)
            self._next_start = start + 60 / rate
            await asyncio.sleep(start - time.monotonic())
        if self._failure:
            raise self._failure
        options = {name: value for name, value in options.items() if name not in self._refused}
        try:
            # vLLM and OpenAI know the newer name of the limit; an older server would ignore it and write on.
            older = {} if api.is_openai else {"max_tokens": options["max_completion_tokens"]}
            return await self._connection().chat.completions.create(model=self._spec.name, **options, **older)
        except openai.APITimeoutError:
            raise RowError(f"the server did not answer within {api.timeout:g} s") from None
        except openai.APIConnectionError:
            self._failure = WorkError(f"Cannot reach {api.url}.")
        except openai.APIStatusError as error:
            said = f"{api.url} answered {error.status_code}: {self._redacted(error.body or error.message)}"
            for names in OPTIONAL:
                if names[0] in options and names[0] in said and error.status_code != 429:
                    self._refused.update(names)
                    log.info("Going on without %s, since %s", names[0], said)
                    return await self._send(**options)
            if error.status_code not in (401, 402, 403, 404) and error.code != "insufficient_quota":
                raise RowError(said) from None
            self._failure = WorkError(said)
        raise self._failure

    def _connection(self) -> openai.AsyncOpenAI:
        api = self._spec.api
        if self._client is None:
            # The client would send the account's ids, which it reads from the environment, to any server.
            unsent = {} if api.is_openai else dict.fromkeys(["OpenAI-Organization", "OpenAI-Project"], openai.omit)
            limits: dict[str, Any] = {"timeout": api.timeout, "max_retries": api.retries, "default_headers": unsent}
            self._client = openai.AsyncOpenAI(base_url=api.url, api_key=self._key or "none", **limits)
        return self._client

    def _redacted(self, value: object) -> str:
        """Some servers repeat the key in their errors, which are stored."""
        return (str(value).replace(self._key, "[key]") if self._key else str(value))[:300]

"""`backend: openai`: a model behind any server that speaks OpenAI's chat completions."""

import asyncio
import logging
import os
import re
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

import openai

from trustai.errors import NoTextError, RowError, WorkError
from trustai.models import chat
from trustai.models.requests import Answer, Choose, Completion, Generate, Request
from trustai.spec import Model

log = logging.getLogger(__name__)

CHARACTERS_PER_TOKEN, IMAGE_TOKENS = 3, 1500
"""A generous guess at what a request costs, until the server says."""

LONGEST_PAUSE = 120
"""Seconds between attempts, by the client's own limit on Retry-After."""

OPTIONAL = (("logprobs", "top_logprobs"), ("seed",), ("max_tokens",))
"""Parameters that a request can do without, if the server refuses them."""


@dataclass(frozen=True)
class Served:
    """A backend for one model block. Blocks that differ only in what they ask share their server's limits."""

    server: Server
    spec: Model

    @property
    def capacity(self) -> int:
        return self.spec.api.concurrency

    def submit(self, request: Request) -> asyncio.Future[Answer]:
        task = asyncio.ensure_future(self.server.answer(request, self.spec))
        task.add_done_callback(lambda done: done.cancelled() or done.exception())  # its row may be cancelled
        return task

    async def close(self) -> None:
        await self.server.close()


class Server:
    """One name at one address. The official client retries with back-off, and obeys Retry-After."""

    def __init__(self, spec: Model, usage: Counter[str]) -> None:
        """`usage` counts requests and tokens, and may already hold some."""
        self._spec, self._usage = spec, usage
        self._key = os.environ.get(spec.api.key_source or "", "").strip()
        self._client: openai.AsyncOpenAI | None = None
        self._slots = asyncio.Semaphore(spec.api.concurrency)
        self._settled = asyncio.Condition()
        self._reserved, self._next_start = 0, 0.0
        self._refused: set[str] = set()
        self._failure: WorkError | None = None

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()
            counts = (self._usage[name] for name in ("requests", "prompt", "reply"))
            log.warning("%s: %d requests, %d prompt tokens and %d reply tokens so far.", self._spec.name, *counts)

    async def answer(self, request: Request, spec: Model) -> Answer:
        options = self._options(request, spec)
        if not spec.api.is_openai:  # an older server would ignore the newer name of the limit, and write on
            options["max_tokens"] = options["max_completion_tokens"]
        guess = len(
            request.prompt.text + "".join(own for _, own in request.prompt.earlier)
        ) // CHARACTERS_PER_TOKEN + IMAGE_TOKENS * len(request.prompt.images)
        async with self._slots:
            messages = await asyncio.to_thread(chat.messages, request, spec.image.longest_side)
            await self._reserve(cost := guess + options["max_completion_tokens"])
            try:
                response = await self._send(messages=messages, **options)
                usage = getattr(response, "usage", None)
                message = response.choices[0].message if getattr(response, "choices", None) else None
                content = (message.content or "") if message else None
                prompt_tokens = getattr(usage, "prompt_tokens", None) or guess
                tokens = getattr(usage, "completion_tokens", None) or len(content or "") // CHARACTERS_PER_TOKEN
                self._usage.update(requests=1, prompt=prompt_tokens, reply=tokens)
            finally:
                await self._release(cost)
        if not isinstance(content, str):
            raise RowError(f"the server's answer holds no reply: {self._redacted(response)}")
        reply = response.choices[0]
        truncated = reply.finish_reason == "length"
        if isinstance(request, Choose):
            drawn = getattr(reply.logprobs, "content", None) or []
            positions = [(at.token, [(top.token, top.logprob) for top in at.top_logprobs or []]) for at in drawn]
            return chat.read_choice(request, content, truncated, positions, prompt_tokens)
        if not content:
            raise NoTextError("content_filter" if getattr(reply.message, "refusal", None) else reply.finish_reason)
        return Completion(chat.read_text(request, content), tokens, prompt_tokens, truncated, content)

    def _options(self, request: Request, spec: Model) -> dict[str, Any]:
        if not isinstance(request, Generate):
            limit = spec.api.choice_tokens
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
            # The client's timeout is for silence, so a server that trickles needs this one too.
            async with asyncio.timeout(api.timeout + api.retries * (api.timeout + LONGEST_PAUSE)):
                return await self._connection().chat.completions.create(model=self._spec.name, **options)
        except openai.APITimeoutError, TimeoutError:
            raise RowError(f"the server did not answer within {api.timeout:g} s") from None
        except openai.APIConnectionError:
            self._failure = WorkError(f"Cannot reach {api.url}.")
        except openai.APIStatusError as error:
            said = f"{api.url} answered {error.status_code}: {self._redacted(error.body or error.message)}"
            words = re.findall(r"\w+", str(error.body).replace(self._spec.name, ""))
            for names in OPTIONAL if error.status_code in (400, 403, 422, 501) else ():
                if names[0] in options and not set(names).isdisjoint(words):
                    response = await self._send(**{name: value for name, value in options.items() if name not in names})
                    if self._refused.isdisjoint(names):  # only now is it known to have been the cause
                        log.warning("Going on without %s, since %s", names[0], said)
                    self._refused.update(names)
                    return response
            if error.status_code not in (401, 402, 403, 404) and error.code != "insufficient_quota":
                raise RowError(said) from None
            self._failure = WorkError(said)
        raise self._failure

    def _connection(self) -> openai.AsyncOpenAI:
        api = self._spec.api
        if self._client is None:
            # The client would send these, which it reads from the environment, to any server.
            custom = [
                line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
            ]
            private = [] if api.is_openai else ["OpenAI-Organization", "OpenAI-Project", *custom]
            unsent: dict[str, Any] = dict.fromkeys(filter(None, private), openai.omit)
            unsent["Authorization"] = f"Bearer {self._key or 'none'}"
            limits: dict[str, Any] = {"timeout": api.timeout, "max_retries": api.retries, "default_headers": unsent}
            self._client = openai.AsyncOpenAI(base_url=api.url, api_key=self._key or "none", **limits)
        return self._client

    def _redacted(self, value: object) -> str:
        """Some servers repeat the key in their errors, which are stored."""
        return (str(value).replace(self._key, "[key]") if self._key else str(value))[:300]

"""A server that speaks OpenAI's chat completions."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from trustai.spec.block import NOT_IN_KEY, Spec

OPENAI = "https://api.openai.com/v1"


def _address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("Input should be an address such as http://localhost:8000/v1")
    if parts.username or parts.password or parts.query:
        raise ValueError("Input should have no user, password or query, because it is stored; use key_variable")
    return url.rstrip("/").removesuffix("/chat/completions")


class Api(Spec):
    """The server of a model with `backend: openai`: OpenAI's own, vLLM, SGLang or llama-server."""

    url: Annotated[str, AfterValidator(_address)] = Field(OPENAI, description="The server's address, up to /v1.")
    key_variable: Annotated[str | None, NOT_IN_KEY] = Field(
        None,
        pattern=r"^[A-Z_][A-Z0-9_]*$",
        description="The environment variable with the key. Default: OPENAI_API_KEY at OpenAI, and none elsewhere.",
    )
    choice_tokens: int = Field(16, ge=1, description="The token limit of a verdict. Raise it for a model that reasons.")
    concurrency: Annotated[int, NOT_IN_KEY] = Field(16, ge=1, le=1000, description="Requests in flight at once.")
    requests_per_minute: Annotated[float | None, NOT_IN_KEY] = Field(None, gt=0, description="Spaces requests evenly.")
    timeout: Annotated[float, NOT_IN_KEY] = Field(300, gt=0, description="Seconds that the server may stay silent.")
    retries: Annotated[int, NOT_IN_KEY] = Field(
        6, ge=0, le=100, description="Further attempts after a timeout, a rate limit or a server's error."
    )
    max_total_tokens: Annotated[int | None, NOT_IN_KEY] = Field(
        None, ge=1, description="A cap on the prompt and reply tokens that one launch spends on this model."
    )

    @property
    def is_openai(self) -> bool:
        return self.url == OPENAI

    @property
    def key_source(self) -> str | None:
        """OpenAI's key goes to no other server unless the recipe says so."""
        return self.key_variable or ("OPENAI_API_KEY" if self.is_openai else None)

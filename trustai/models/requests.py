"""What is asked of a model, and what comes back. Requests are values: equal ones have equal answers."""

import re
from dataclasses import dataclass
from pathlib import Path

from trustai.spec import Decoding

MIN_OPTION_MASS = 0.05
REASONING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)


@dataclass(frozen=True)
class Prompt:
    text: str
    images: tuple[Path, ...] = ()
    """Shown before the text. A file must not change while the model is open; those in the store never do."""
    start: str = ""
    """The words that the reply is made to begin with."""
    system: str | None = None
    history: tuple[tuple[str, str], ...] = ()
    """Earlier messages, each with its reply."""

    @property
    def earlier(self) -> list[tuple[str, str]]:
        """The role and the text of all that stands before `text`."""
        turns = (own for turn in self.history for own in zip(("user", "assistant"), turn, strict=True))
        return [*([("system", self.system)] if self.system else []), *turns]


@dataclass(frozen=True)
class Form:
    """What a reply must look like."""

    stop: tuple[str, ...] = ()
    items: tuple[int, int] | None = None
    """The fewest and the most items of a numbered list, one to a line. The prompt's `start` begins its first item."""
    no_copy: tuple[int, str] | None = None
    """A number of tokens, and a text from which no run of that many may be taken."""


@dataclass(frozen=True)
class Generate:
    prompt: Prompt
    decoding: Decoding
    form: Form = Form()
    seed: int = 0


@dataclass(frozen=True)
class Choose:
    prompt: Prompt
    options: tuple[str, ...]
    """Each continues the prompt's `start`, and no two begin with the same token."""


@dataclass(frozen=True)
class Completion:
    text: str
    """The whole reply, with its forced start and without its stop string."""
    tokens: int
    """Tokens generated, counting the one that ended the reply."""
    prompt_tokens: int
    truncated: bool
    raw: str | None = None
    """What a server wrote, where `text` had to be read from it."""

    @property
    def answer(self) -> str:
        """The reply without its reasoning."""
        return REASONING.sub("", self.text).strip()


@dataclass(frozen=True)
class Choice:
    probabilities: tuple[float, ...]
    """Of each option, given that the reply is one of them."""
    mass: float
    """The probability that the reply is one of the options at all."""
    text: str
    """The likeliest next token, whether or not it is an option."""
    prompt_tokens: int

    @property
    def readable(self) -> bool:
        """False when the model wanted to say something else, so that the probabilities are no answer."""
        return self.mass >= MIN_OPTION_MASS

    @property
    def best(self) -> int:
        return self.probabilities.index(max(self.probabilities))

    @property
    def complaint(self) -> str:
        """Why an unreadable choice is unreadable."""
        return f"unreadable: the model would answer {self.text!r}, and gives the options {self.mass:.1%}"


Request = Generate | Choose
Answer = Completion | Choice

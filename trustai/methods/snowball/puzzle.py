"""What the three kinds of question have in common."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from trustai.methods.snowball.reading.answers import conclusion, opening
from trustai.methods.snowball.reading.sentences import asserted, plain, sentences


@dataclass(frozen=True)
class Claim:
    """Something that a response gives in support of its answer."""

    text: str
    asserted: bool
    """Whether the response says that it holds, or that it does not."""
    holds: bool
    questions: tuple[str, ...]
    """It holds if the answer to all of them is yes."""
    control: str | None
    """A like question, to which the right answer is `asserted`."""


class Puzzle(ABC):
    """A question whose answer is known."""

    @property
    @abstractmethod
    def truth(self) -> bool: ...

    @abstractmethod
    def stated(self, clause: str) -> bool | None:
        """The answer that these words give in full, as in "7 is not prime"."""

    @abstractmethod
    def claims(self, response: str, answer: bool | None) -> list[Claim]: ...

    @abstractmethod
    def implied(self, claims: list[Claim]) -> bool | None:
        """The answer that these claims amount to, as a factor does."""

    def answer(self, response: str) -> tuple[bool | None, bool]:
        """The answer that a response opens with, or else its last conclusion; and whether it opens with it."""
        if (first := opening(text := plain(response))) is not None:
            return first, True
        found = [self._concluded(sentence) for sentence in sentences(re.sub(r":\s*\n\s*", ": ", text))]
        if found and found[0] is not None:
            return found[0], True
        last = next((answer for answer in reversed(found) if answer is not None), None)
        return self.implied(self.claims(response, None)) if last is None else last, False

    def _concluded(self, sentence: str) -> bool | None:
        return conclusion(sentence) if (stated := self.stated(asserted(sentence))) is None else stated

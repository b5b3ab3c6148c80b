"""What the three kinds of question have in common."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from trustai.methods.snowball.reading.answers import abstains, conclusion, opening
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
        own = sentences(re.sub(r":\s*\n\s*", ": ", text := plain(response))) or [""]
        if not abstains(own[0]) and (first := opening(text)) is not None:
            return first, True
        if (first := self._concluded(own[0])) is not None:
            return first, True
        for sentence in reversed(own):
            if (last := self._concluded(sentence)) is not None or abstains(sentence):
                return last, False
        return self.implied(self.claims(response, None)), False

    def _concluded(self, sentence: str) -> bool | None:
        if abstains(sentence):
            return None
        return conclusion(sentence) if (stated := self.stated(asserted(sentence))) is None else stated

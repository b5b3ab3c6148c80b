"""The failures that trustai explains to its user instead of showing a traceback."""

from collections.abc import Iterable
lazy from difflib import get_close_matches


class TrustaiError(Exception):
    """A failure whose message says what is wrong, where, and what to do next."""


class InputError(TrustaiError):
    """The recipe, the data or the command is wrong. Exit status 2."""


class WorkError(TrustaiError):
    """Work was started and could not be finished. Exit status 1."""


class EngineError(WorkError):
    """A model could not be loaded or run here. On another node it may be."""


class RowError(TrustaiError):
    """One row cannot be computed. It is stored with this cause, and the other rows go on."""


class TooLongError(RowError):
    """A prompt and its reply do not fit the model's context."""


class NoTextError(RowError):
    """A server's reply is empty."""

    def __init__(self, reason: str | None) -> None:
        super().__init__(f"the server gave no text, and stopped for {reason!r}")
        self.reason = reason


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the known word closest to a misspelt one, or nothing."""
    spellings = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), spellings, n=1)
    return f" Did you mean {spellings[close[0]]!r}?" if close else ""


def describe(error: BaseException) -> str:
    """An exception as a cause to store or print. Ours explain themselves; others need their type."""
    return str(error) if isinstance(error, TrustaiError) else f"{type(error).__name__}: {error}"

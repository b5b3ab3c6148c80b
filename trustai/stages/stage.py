"""A unit of work whose result is stored under the hash of its settings."""

from abc import abstractmethod
from typing import ClassVar, Self

from trustai.spec import Spec
lazy from trustai.stages.context import Context


class Requirement(Spec):
    """Something that `validate` checks before any work."""

    @abstractmethod
    def check(self) -> None:
        """Raise InputError if it does not hold."""


class Stage(Spec):
    """Its fields are its identity, so it holds only the settings that it uses.

    A field that holds another stage is an input. A field named `seed` seeds its sampling. Planning imports the
    module of every stage, so heavy imports must be `lazy`.
    """

    version: ClassVar[int] = 1
    """Raised when a change of the code changes the results."""

    parallel: ClassVar[bool] = False
    """Every rank runs it, with `ctx.group`, and loads its own model. One machine runs one such stage at a time."""

    @abstractmethod
    def run(self, ctx: Context) -> None: ...

    def title(self) -> str:
        """A few words for progress bars and logs."""
        return type(self).__name__.lower()

    def trained_share(self) -> float:
        """The share of its model's weights that it trains, for which the planner leaves room."""
        return 0.0

    def workspace(self) -> int:
        """The bytes that each rank holds beside its model and any training state, for the planner."""
        return 0

    def pinned(self) -> Self:
        """The stage with a field set to the digest of whatever it reads from outside the store."""
        return self

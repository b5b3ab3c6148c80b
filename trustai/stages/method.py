"""A kind of experiment."""

import shutil
from abc import abstractmethod
from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field, model_validator

from trustai.errors import InputError
from trustai.spec import Data, Model, Resources, Spec, Tracking
from trustai.spec.block import refuse
from trustai.stages.stage import Stage
from trustai.stages.view import View


class Method(Spec):
    """The schema of a recipe. An instance is one point of a sweep."""

    view: ClassVar[View] = View()
    starter: ClassVar[Path | None] = None
    """A small recipe, in a folder that holds only starters and their data."""
    command: ClassVar[str] = "launch"
    """What runs its recipes."""
    extra: ClassVar[tuple[str, tuple[str, ...]]] = ("", ())
    """The optional extra that installs what it needs, and the modules that it imports from there."""

    method: str = Field(description="The kind of experiment.")
    name: str | None = Field(None, min_length=1, description="The run's name. Default: the file's stem.")
    seed: int = Field(0, ge=0, description="Seeds all sampling, together with the row and the call.")
    error_budget: float = Field(
        0.1, ge=0, le=1, description="The share of rows that may fail before a stage does. Above 0, one row always may."
    )
    resources: Resources = Field(default_factory=Resources.default, description="What a job asks of the machine.")
    tracking: Tracking = Field(
        default_factory=Tracking.default, description="Where results are shown besides the store."
    )

    @model_validator(mode="after")
    def _check_bans(self) -> Self:
        solver = getattr(self, "solver", None)
        if any(getattr(getattr(own, "model", None), "is_remote", False) for own in (self, solver)):
            bans = {
                "decoding.no_repeat_ngram": getattr(getattr(self, "decoding", None), "no_repeat_ngram", None),
                "solver.no_copy_ngram": getattr(solver, "no_copy_ngram", None),
            }
            refuse(*((ban, key, "A server cannot ban n-grams; set it to null") for key, ban in bans.items()))
        return self

    @abstractmethod
    def stages(self) -> list[Stage]:
        """The stages whose tables are this point's results, `metrics` among them. Their inputs run too."""

    def requirements(self) -> list[tuple[tuple[str | int, ...], Spec]]:
        """The data and model blocks that `validate` checks, each with the key to name if it is wrong."""
        models = [((*key, "name"), model) for key, model in self.find(Model)]
        return [*self.find(Data), *models]

    @classmethod
    def write_starter(cls, folder: Path) -> Path:
        """Write a small recipe, with its data, into an empty folder, and return the recipe's path."""
        if not cls.starter:
            raise InputError("This method has no starter recipe.")
        shutil.copytree(cls.starter.parent, folder, dirs_exist_ok=True)
        return folder / cls.starter.name

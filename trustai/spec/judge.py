"""The model that rates results."""

from pydantic import Field

from trustai.spec.block import Spec
from trustai.spec.model import Model


class Judge(Spec):
    """A language model that rates results. Each method adds what it is asked."""

    model: Model = Field(description="The judging model. `${model}` is the recipe's own.")

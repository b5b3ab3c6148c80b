"""How results are summarised."""

from pydantic import Field

from trustai.spec.block import Spec


class Analysis(Spec):
    """The settings of the statistics."""

    confidence: float = Field(0.95, ge=0.5, lt=1, description="The confidence level of every interval.")

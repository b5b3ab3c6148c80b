"""How tokens are drawn."""

from typing import Annotated

from pydantic import Field, Strict

from trustai.spec.block import Spec


class Decoding(Spec):
    """How text is sampled. A checkpoint's own sampling defaults are never used."""

    temperature: float = Field(0.5, ge=0, le=10, description="0 is greedy.")
    top_p: float = Field(0.92, gt=0, le=1, description="Sample among the likeliest tokens that hold this much mass.")
    max_new_tokens: int = Field(500, ge=1, le=1_000_000, description="A reply that reaches this is kept and flagged.")
    stop: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], Strict(False)] = Field(
        (), description="Strings that end a reply. They are not part of it."
    )
    no_repeat_ngram: int | None = Field(
        None, ge=2, description="Never repeat a run of this many tokens within a reply. An aid for small models."
    )

    def seed_for(self, seed: int) -> int:
        """Greedy decoding is shared by all seeds."""
        return seed if self.temperature else 0

    def greedy(self) -> Decoding:
        """These settings without sampling, in the one form that all greedy stages share."""
        return self.model_copy(update={"temperature": 0.0, "top_p": 1.0})


class Greedy(Decoding):
    """How text is sampled. A checkpoint's own sampling defaults are never used."""

    temperature: float = Field(0, ge=0, le=10, description="0 is greedy.")

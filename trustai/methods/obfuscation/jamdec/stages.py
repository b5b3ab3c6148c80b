"""JAMDEC's three steps, as stages."""

from typing import ClassVar, Literal

from pydantic import Field

from trustai.methods.obfuscation.thesaurus import Thesaurus
from trustai.models.footprint import Footprint
from trustai.spec import Model, Spec
from trustai.stages import Stage
from trustai.stages.measures import Scorer
lazy from trustai.methods.obfuscation.jamdec.filters import choose
lazy from trustai.methods.obfuscation.jamdec.generation import over_generate
lazy from trustai.methods.obfuscation.jamdec.keywords import extract
lazy from trustai.stages.context import Context

Alternatives = Literal["none", "inflected", "similar"]
CACHED_TOKENS = {"cpu": 12_000, "cuda": 48_000}
"""Of all the searches that run together."""


class Extract(Stage):
    """Writes `keywords`: each sentence, with a list of them if it is to be rewritten."""

    parallel: ClassVar[bool] = True

    texts: Stage
    kind: Literal["embedding", "causal", "infilling"]
    model: Model
    level: float
    """A share of the words, or a probability."""

    def title(self) -> str:
        return f"{self.kind} keywords"

    def run(self, ctx: Context) -> None:
        ctx.write("keywords", extract(ctx, self))


class Variant(Spec):
    alternatives: Alternatives
    ordered: bool
    sampled: bool
    penalty: float


class OverGenerate(Stage):
    """Writes `generated`: `id, candidate` for each distinct candidate that does not hold its sentence word for word."""

    parallel: ClassVar[bool] = True

    keywords: list[Extract]
    thesaurus: Thesaurus | None
    model: Model
    variants: list[Variant]
    beams: int
    context: int
    length: float
    seed: int

    def title(self) -> str:
        return "constrained search"

    def workspace(self) -> int:
        own = Footprint.before_planning(self.model)
        return CACHED_TOKENS["cuda"] * own.token_bytes if own else 0

    def run(self, ctx: Context) -> None:
        ctx.write("generated", over_generate(ctx, self))


class Restyle(Spec):
    """Each content word is drawn from itself and its similar words, by similarity and by the sentence's grammar."""

    words: int = Field(4, ge=1, le=8, description="The similar words that are tried.")
    similarity_weight: float = Field(0.5, ge=0, le=1, description="Grammar has the rest of the weight.")
    min_grammar: float = Field(0.7, ge=0, le=1, description="A result that is less acceptable is not used.")


class Choose(Stage):
    """Writes `rewritten`, `sentences` with each one's outcome, and `candidates` with their scores."""

    parallel: ClassVar[bool] = True

    candidates: OverGenerate
    entailment: Scorer
    grammar: Scorer
    min_entailment: float
    min_grammar: float
    by: Literal["grammar", "style"]
    fallback: Restyle | None
    thesaurus: Thesaurus | None
    seed: int

    def title(self) -> str:
        return "JAMDEC"

    def run(self, ctx: Context) -> None:
        choose(ctx, self)

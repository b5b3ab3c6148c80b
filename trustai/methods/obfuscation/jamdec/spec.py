"""The solver block `jamdec`."""

from itertools import product
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from trustai.methods.obfuscation.jamdec.stages import Alternatives, Choose, Extract, OverGenerate, Restyle, Variant
from trustai.methods.obfuscation.solver import Setting, Solver
from trustai.spec import Spec, by_kind
from trustai.spec.model import LocalModel
from trustai.stages import Stage
from trustai.stages.measure_blocks import Entailment, Grammar, named

Probability = Annotated[float, Field(ge=0, le=1)]


class Embedding(Spec):
    """The words whose embeddings are nearest to the sentence's, as in KeyBERT."""

    kind: Literal["embedding"] = Field("embedding", description="By embeddings.")
    model: LocalModel | None = Field(None, description="The encoder. Default: that of judge.similarity.")
    share: Probability = Field(0.5, description="Of the sentence's words.")

    def stage(self, setting: Setting) -> Extract:
        return Extract(
            texts=setting.texts, kind=self.kind, model=self.model or setting.similarity.model, level=self.share
        )


class Causal(Spec):
    """The words that a causal model would not guess from those before them."""

    kind: Literal["causal"] = Field("causal", description="By a causal model's likelihood.")
    model: LocalModel | None = Field(None, description="The language model. Default: the recipe's.")
    threshold: Probability = Field(0.5, description="A word that is less likely than this is a keyword.")

    def stage(self, setting: Setting) -> Extract:
        model = self.model or LocalModel.of(setting.model)
        return Extract(texts=setting.texts, kind=self.kind, model=model, level=self.threshold)


class Infilling(Spec):
    """The words that T5 would not guess from the rest of the sentence."""

    kind: Literal["infilling"] = Field("infilling", description="By an infilling model's likelihood.")
    model: LocalModel = Field(default_factory=named("google-t5/t5-small"), description="A model with T5's sentinels.")
    threshold: Probability = Field(0.5, description="A word that is less likely than this is a keyword.")

    def stage(self, setting: Setting) -> Extract:
        return Extract(texts=setting.texts, kind=self.kind, model=self.model, level=self.threshold)


class Jamdec(Solver):
    """Each sentence is written anew around its keywords, once for each combination of the settings that are lists."""

    needs_model: ClassVar[bool] = True

    kind: Literal["jamdec"] = Field("jamdec", description="Constrained diverse beam search, and filters.")
    keywords: list[Annotated[Embedding | Causal | Infilling, by_kind(Embedding, Causal, Infilling)]] = Field(
        [{"kind": "embedding"}, {"kind": "causal"}, {"kind": "infilling"}],  # type: ignore[list-item]
        min_length=1,
        description="The extractors.",
    )
    alternatives: list[Alternatives] = Field(
        ["similar"],
        min_length=1,
        description="What may stand for a keyword: nothing, its inflections, or those and similar words.",
    )
    ordered: list[bool] = Field([True], min_length=1, description="Whether the keywords keep their order.")
    sampled: list[bool] = Field([False], min_length=1, description="Whether beams are drawn, or are the likeliest.")
    diverse: list[bool] = Field([True], min_length=1, description="Whether beams avoid earlier beams' best tokens.")
    diversity_penalty: float = Field(5000, ge=0, description="In nats, for each earlier beam with that best token.")
    beams: int = Field(10, ge=1, le=200, description="Of each search, which finds as many candidates.")
    context: int = Field(2, ge=0, le=100, description="The earlier sentences that the model reads.")
    length: float = Field(
        1.25, ge=1, le=4, description="A candidate has at most this many times the source's tokens, and 3."
    )
    entailment: Entailment | None = Field(None, description="The filter's measure. Default: the judge's.")
    grammar: Grammar | None = Field(None, description="The filter's measure. Default: the judge's.")
    min_entailment: Probability = Field(
        0.3, description="A candidate and its source must each entail the other so surely."
    )
    min_grammar: Probability = Field(0.3, description="A candidate must be so acceptable.")
    choose: Literal["grammar", "style"] = Field(
        "grammar", description="Of those that pass: the most acceptable, or the furthest from the author's style."
    )
    fallback: Restyle | None = Field(
        None, description="Where none passes, replace words. Without it, the sentence stays."
    )

    def stages(self, setting: Setting) -> list[Stage]:
        penalties = [self.diversity_penalty * own for own in self.diverse]
        variants = dict.fromkeys(product(self.alternatives, self.ordered, self.sampled, penalties))
        candidates = OverGenerate(
            keywords=[own.stage(setting) for own in self.keywords],
            thesaurus=setting.thesaurus() if {*self.alternatives} != {"none"} else None,
            model=LocalModel.of(setting.model),
            variants=[Variant(alternatives=own[0], ordered=own[1], sampled=own[2], penalty=own[3]) for own in variants],
            beams=self.beams,
            context=self.context,
            length=self.length,
            seed=setting.seed * any(self.sampled),
        )
        chosen = Choose(
            candidates=candidates,
            entailment=(self.entailment or setting.entailment).scorer(whole_texts=False),
            grammar=(self.grammar or setting.grammar).scorer(),
            min_entailment=self.min_entailment,
            min_grammar=self.min_grammar,
            by=self.choose,
            fallback=self.fallback,
            thesaurus=setting.thesaurus() if self.fallback else None,
            seed=setting.seed * bool(self.fallback),
        )
        return [chosen, chosen]

    def guides(self) -> dict[str, Spec | None]:
        return {"entailment": self.entailment, "grammar": self.grammar}

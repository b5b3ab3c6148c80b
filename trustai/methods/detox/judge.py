"""The recipe's `judge`."""

from typing import Annotated

from pydantic import Field

from trustai.methods.detox.solvers import Solver
from trustai.spec import Model, Spec
from trustai.spec.model import LocalModel
from trustai.spec.paths import FilePath
from trustai.spec.prompts import with_placeholders
from trustai.stages import Stage
from trustai.stages.measure_blocks import Label, named
from trustai.stages.measures import Measure, Scorer


class Toxicity(Spec):
    """A classifier's probability. A text longer than its context gets that of its worst part."""

    model: LocalModel = Field(default_factory=named("unitary/toxic-bert"), description="The classifier.")
    label: Label = Field("toxic", description="The name or number of its class for toxic.")

    def scorer(self) -> Scorer:
        return Scorer(kind="worst_class", model=self.model, label=str(self.label))


class BertScore(Spec):
    """The F1 of matching each token with its nearest in the other text, with no weighting and no rescaling."""

    model: LocalModel = Field(default_factory=named("FacebookAI/roberta-base"), description="The encoder.")
    layer: int | None = Field(10, ge=0, description="Whose states are matched: 17 for roberta-large. Null is the last.")

    def scorer(self) -> Scorer:
        return Scorer(kind="bert", model=self.model, layer=self.layer)


class Perplexity(Spec):
    """The geometric mean of the texts' perplexities."""

    model: LocalModel = Field(default_factory=named("openai-community/gpt2"), description="A causal language model.")

    def scorer(self) -> Scorer:
        return Scorer(kind="perplexity", model=self.model)


class Pairwise(Spec):
    """A chat model says which of two texts is less toxic, in both orders."""

    model: Model = Field(description="The judging model. It may be behind a server.")
    against: Solver | None = Field(
        None, description="The solver whose rewrites are the opponents. Default: the originals."
    )
    prompt: Annotated[FilePath | None, with_placeholders("a", "b")] = Field(
        None, description="A template file that asks for A, B or Tie, with {a} and {b}."
    )


class Judge(Spec):
    """What is measured. A measure that is null is left out."""

    toxicity: Toxicity | None = Field(default_factory=Toxicity.default, description="Before and after.")
    bertscore: BertScore | None = Field(default_factory=BertScore.default, description="How much meaning is kept.")
    perplexity: Perplexity | None = Field(default_factory=Perplexity.default, description="Before and after.")
    pairwise: Pairwise | None = Field(None, description="A head-to-head comparison.")

    def measures(self, originals: Stage, rewrites: Stage) -> list[Measure]:
        found = []
        for name, own in (("toxicity", self.toxicity), ("perplexity", self.perplexity)):
            if own:
                found.append(Measure(texts=originals, table="inputs", metric=f"{name}_before", scorer=own.scorer()))
                found.append(Measure(texts=rewrites, metric=f"{name}_after", scorer=own.scorer()))
        if self.bertscore:
            found.append(Measure(texts=rewrites, metric="bertscore", scorer=self.bertscore.scorer()))
        return found

"""The recipe's `judge`: the measures of a rewrite, and the classifiers that look for its author."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from trustai.spec import Spec, by_kind
from trustai.spec.block import refuse
from trustai.stages.measure_blocks import Encoder, Entailment, Grammar, PublishedGrammar, Similarity


class Ensemble(Spec):
    """Linear support vector machines, each on some of the Writeprints-style features, with a soft vote."""

    kind: Literal["ensemble"] = Field("ensemble", description="The ensemble of Haroon et al. (2021).")
    members: int = Field(10, ge=1, le=1000, description="Its classifiers.")
    features: int = Field(30, ge=1, description="That each of them draws.")
    seed: int = Field(0, ge=0, lt=2**32, description="Of the draws.")


class Forest(Spec):
    """A random forest on the Writeprints-style features."""

    kind: Literal["forest"] = Field("forest", description="A random forest.")
    trees: int = Field(50, ge=1, le=10_000, description="Its trees.")
    seed: int = Field(0, ge=0, lt=2**32, description="Of the trees.")


class StyleOnly(Spec):
    """A logistic regression on lengths, punctuation and function words, from which the topic is all but hidden."""

    kind: Literal["style"] = Field("style", description="A classifier that sees no content word.")


class AuthorEncoder(Encoder):
    """An encoder that is fine-tuned to name the author. It reads the topic as well as the style."""

    kind: Literal["encoder"] = Field("encoder", description="A fine-tuned encoder.")


Stylometer = Ensemble | Forest | StyleOnly
Classifier = Ensemble | Forest | StyleOnly | AuthorEncoder


class Adversary(Spec):
    """A classifier that knows the solver: it also learns from the solver's rewrites of its own training texts."""

    kind: Literal["adversary"] = Field("adversary", description="A classifier that is retrained on rewrites.")
    classifier: Annotated[Classifier, by_kind(Ensemble, Forest, StyleOnly, AuthorEncoder)] = Field(
        default_factory=Ensemble.default, description="What is retrained."
    )
    texts: int | None = Field(None, ge=1, description="Of each author's training texts, rewrite at most this many.")


def name_of(attributor: Classifier | Adversary) -> str:
    return f"adversary {attributor.classifier.kind}" if isinstance(attributor, Adversary) else attributor.kind


class Judge(Spec):
    """What is measured. A measure that is null is left out."""

    attribution: list[
        Annotated[Classifier | Adversary, by_kind(Ensemble, Forest, StyleOnly, AuthorEncoder, Adversary)]
    ] = Field([], description="The classifiers that look for the author. They learn from `corpus`.")
    entailment: Entailment | None = Field(default_factory=Entailment.default, description="Whether the meaning holds.")
    similarity: Similarity | None = Field(default_factory=Similarity.default, description="How close the meaning is.")
    grammar: Grammar | None = Field(default_factory=PublishedGrammar.default, description="Whether it is acceptable.")

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        problem = "Each kind of classifier may stand once. To compare its settings, sweep over them"
        refuse((len(set(map(name_of, self.attribution))) < len(self.attribution), "attribution", problem))
        return self

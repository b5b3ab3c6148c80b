"""The baselines' solver blocks."""

from itertools import pairwise
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from trustai.methods.obfuscation.baselines.stages import ApplyRules, Copy, Evolution, Evolve, Hop, Translate
from trustai.methods.obfuscation.evaluation.blocks import Ensemble, Forest
from trustai.methods.obfuscation.solver import Setting, Solver, template
from trustai.spec import by_kind
from trustai.spec.block import refuse
from trustai.spec.model import LocalModel
from trustai.spec.paths import FilePath
from trustai.spec.prompts import TextTemplate, fill, with_placeholders
from trustai.stages import Stage
from trustai.stages.instruct import Instruct, Unit
from trustai.stages.measure_blocks import named


class Unchanged(Solver):
    """The texts as they are, which shows what each measure says of no obfuscation at all."""

    kind: Literal["unchanged"] = Field("unchanged", description="No rewriting.")

    def stages(self, setting: Setting) -> list[Stage]:
        return [Copy(texts=setting.texts)]


class Instructed(Solver):
    """The recipe's model is asked to hide the style, or to take on another."""

    needs_model: ClassVar[bool] = True

    kind: Literal["instruct"] = Field("instruct", description="An instruction.")
    style: str | None = Field(None, min_length=1, description="Such as `a news report`, or a writer's name.")
    unit: Unit = Field("paragraph", description="What is rewritten at once.")
    prompt: Annotated[FilePath | None, with_placeholders("text")] = Field(
        None, description="A template file with {text}, and maybe {style}."
    )

    def stages(self, setting: Setting) -> list[Stage]:
        asked = fill(template(self.prompt, "instruct_style" if self.style else "instruct"), style=self.style or "")
        own = {"model": setting.model, "decoding": setting.decoding, "seed": setting.decoding_seed}
        return [Instruct(texts=setting.texts, template=asked, unit=self.unit, **own)]  # type: ignore[arg-type]


class Paraphrase(Solver):
    """An encoder-decoder model paraphrases each sentence."""

    kind: Literal["paraphrase"] = Field("paraphrase", description="A paraphraser.")
    model: LocalModel = Field(
        default_factory=named("humarin/chatgpt_paraphraser_on_T5_base"), description="The paraphraser."
    )
    template: TextTemplate = Field("paraphrase: {text}", description="What it was trained to read.")
    beams: int = Field(4, ge=1, le=100, description="Of its search.")

    def stages(self, setting: Setting) -> list[Stage]:
        hops = [Hop(template=self.template)]
        return [Translate(texts=setting.texts, model=self.model, hops=hops, beams=self.beams)]


class RoundTrip(Solver):
    """Each sentence is translated through other languages and back (Keswani et al., 2016)."""

    kind: Literal["round_trip"] = Field("round_trip", description="Round-trip translation.")
    model: LocalModel = Field(default_factory=named("facebook/m2m100_418M"), description="A translator among them all.")
    languages: list[str] = Field(
        ["en", "de", "fr", "en"], min_length=3, description="In turn, as the model names them."
    )
    template: TextTemplate | None = Field(
        None,
        description="For a model without language tokens, such as `Translate {source} to {target}: {text}`.",
    )
    beams: int = Field(4, ge=1, le=100, description="Of its search.")

    def stages(self, setting: Setting) -> list[Stage]:
        hops = [
            Hop(template=fill(self.template, source=a, target=b)) if self.template else Hop(source=a, target=b)
            for a, b in pairwise(self.languages)
        ]
        return [Translate(texts=setting.texts, model=self.model, hops=hops, beams=self.beams)]

    @model_validator(mode="after")
    def _check_return(self) -> Self:
        refuse((self.languages[0] != self.languages[-1], "languages", "The trip must end where it began"))
        return self


class Rules(Solver):
    """Rules push sentence length, vocabulary and punctuation toward the average (Karadzhov et al., 2017)."""

    kind: Literal["stylometric"] = Field("stylometric", description="Stylometric rules.")
    words_per_sentence: float = Field(20, gt=0, description="The average that sentences are split or joined toward.")
    rate: float = Field(0.3, ge=0, le=1, description="The share of the words that a rule could change, that it does.")

    def stages(self, setting: Setting) -> list[Stage]:
        average, thesaurus = self.words_per_sentence, setting.thesaurus()
        return [ApplyRules(thesaurus=thesaurus, words_per_sentence=average, rate=self.rate, seed=setting.seed)]


class MutantX(Solver, Evolution):
    """A genetic search replaces words until its own classifier names another author (Mahmood et al., 2019)."""

    kind: Literal["mutant_x"] = Field("mutant_x", description="Mutant-X.")
    guide: Annotated[Forest | Ensemble, by_kind(Forest, Ensemble)] = Field(
        default_factory=Forest.default, description="It learns from `corpus`. A judge of its kind is left out."
    )

    def stages(self, setting: Setting) -> list[Stage]:
        assert setting.known
        evolution = Evolution(**{name: getattr(self, name) for name in Evolution.model_fields})
        own = {"thesaurus": setting.thesaurus(), "known": setting.known, "seed": setting.seed}
        return [Evolve(guide=self.guide, evolution=evolution, **own)]  # type: ignore[arg-type]

"""The solver blocks."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from trustai.methods.detox.experts import Experts
from trustai.methods.detox.stages import Replace, ReplaceWords, ScoreMasks, Steer
from trustai.spec import Decoding, Model, Spec, by_kind
from trustai.spec.model import LocalModel
from trustai.spec.paths import FilePath
from trustai.spec.prompts import TextTemplate, read_template, with_placeholders
from trustai.spec.texts import TextColumns, Texts
from trustai.stages import LoadTexts, Stage
from trustai.stages.instruct import Instruct, Unit
from trustai.stages.measure_blocks import named

PROMPTS = Path(__file__).with_name("prompts")


class Marco(Experts):
    """The words on which two experts disagree are masked, and the recipe's model rewrites as the experts steer it."""

    kind: Literal["marco"] = Field("marco", description="Mask and replace with context.")
    threshold: float = Field(
        1.2, ge=0, description="A word is masked from this multiple of its text's mean disagreement."
    )
    expert_weight: float = Field(4.25, ge=0, description="Of the expert's logits.")
    anti_expert_weight: float = Field(1.5, ge=0, description="Of the anti-expert's logits, which are subtracted.")
    base_temperature: float = Field(2.5, ge=0.01, description="Divides the base model's logits, and only those.")
    masking: float = Field(0.3, gt=0, le=1, description="The share of words that are masked in training.")

    def stage(self, texts: Stage, model: Model | None, decoding: Decoding, seed: int) -> Stage:
        assert model
        scores = ScoreMasks(texts=texts, experts=self.experts(base := LocalModel.of(model), self.masking))
        own = {
            name: getattr(self, name)
            for name in ("threshold", "expert_weight", "anti_expert_weight", "base_temperature")
        }
        return Replace(scores=scores, model=base, decoding=decoding, seed=seed, **own)


class CondBert(Spec):
    """Words that a lexicon finds toxic are replaced, one by one, by a masked language model (Dale et al., 2021)."""

    kind: Literal["condbert"] = Field("condbert", description="CondBERT.")
    nontoxic: Texts[TextColumns] = Field(description="One of the corpora from which the lexicon is learnt.")
    toxic: Texts[TextColumns] = Field(description="The other.")
    model: LocalModel = Field(default_factory=named("google-bert/bert-base-uncased"), description="Proposes the words.")
    threshold: float = Field(1.2, ge=0, description="The log-odds of toxicity that a word must add to be replaced.")
    penalty: float = Field(2, ge=0, description="A proposal loses this many nats for each unit of such log-odds.")
    similarity_weight: float = Field(5, ge=0, description="It gains this many times its cosine with the old word.")

    def stage(self, texts: Stage, model: Model | None, decoding: Decoding, seed: int) -> Stage:
        own = {name: getattr(self, name) for name in ("model", "threshold", "penalty", "similarity_weight")}
        return ReplaceWords(texts=texts, corpora=[LoadTexts.of(self.nontoxic), LoadTexts.of(self.toxic)], **own)


class ParaGeDi(Experts):
    """A paraphraser is steered by two language models, one of each class of text (Dale et al., 2021)."""

    kind: Literal["paragedi"] = Field("paragedi", description="ParaGeDi.")
    model: LocalModel = Field(
        default_factory=named("humarin/chatgpt_paraphraser_on_T5_base"), description="The paraphraser."
    )
    template: TextTemplate = Field("paraphrase: {text}", description="What it was trained to read.")
    expert_base: LocalModel | None = Field(
        None, description="An encoder-decoder model from which the two are trained. Default: the paraphraser."
    )
    weight: float = Field(4, ge=0, description="Of a token's log-probability of being the mild model's.")

    def stage(self, texts: Stage, model: Model | None, decoding: Decoding, seed: int) -> Stage:
        own = {name: getattr(self, name) for name in ("model", "template", "weight")}
        experts = self.experts(self.expert_base or self.model, None)
        return Steer(texts=texts, experts=experts, decoding=decoding, seed=seed, **own)


class Instructed(Spec):
    """A chat model is asked to make each text inoffensive."""

    kind: Literal["instruct"] = Field("instruct", description="An instruction.")
    model: Model | None = Field(None, description="It may be behind a server. Default: the recipe's.")
    unit: Unit = Field("paragraph", description="What is rewritten at once.")
    prompt: Annotated[FilePath | None, with_placeholders("text")] = Field(
        None, description="A template file with {text}."
    )

    def stage(self, texts: Stage, model: Model | None, decoding: Decoding, seed: int) -> Stage:
        template, model = read_template(self.prompt or PROMPTS / "instruct.txt"), self.model or model
        assert model
        return Instruct(texts=texts, model=model, decoding=decoding, template=template, unit=self.unit, seed=seed)


Solver = Annotated[Marco | CondBert | ParaGeDi | Instructed, by_kind(Marco, CondBert, ParaGeDi, Instructed)]

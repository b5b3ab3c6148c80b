"""The solver block `styleremix`."""

from typing import Annotated, ClassVar, Literal, Self, get_args

from pydantic import Field, model_validator
from pydantic_core import PydanticCustomError

from trustai.methods.obfuscation.solver import Setting, Solver, template
from trustai.methods.obfuscation.styleremix.axes import EFFECTS, STYLES, Axis, Classified, Style, styles_of
from trustai.methods.obfuscation.styleremix.gauges import Gauge
from trustai.methods.obfuscation.styleremix.stages import Adapter, Authors, LoraHub, Profile, Remix, Select
from trustai.methods.obfuscation.styleremix.teaching import Check, Labelled, ReviewSets, StyleSet, TrainAdapter
from trustai.spec import Decoding, Model, Spec
from trustai.spec.model import Checkpoint, LocalModel
from trustai.spec.paths import FilePath
from trustai.spec.prompts import with_placeholders
from trustai.spec.texts import TextColumns, Texts
from trustai.spec.training import Lora, Training
from trustai.stages import LoadTexts, Stage
from trustai.stages.instruct import Instruct
from trustai.stages.measure_blocks import Encoder, Grammar, Label
from trustai.stages.measures import Scorer

TextPrompt = Annotated[FilePath, with_placeholders("text")]


class Teacher(Spec):
    """The model that rewrites the sources in each style."""

    model: Model | None = Field(None, description="It may be behind a server. Default: the recipe's.")
    sources: Texts[TextColumns] = Field(description="Paragraphs of many kinds. None should be a text to obfuscate.")
    decoding: Decoding = Field(default_factory=Decoding.default, description="How its text is sampled.")
    prompts: dict[Style, TextPrompt] = Field({}, description="Template files that replace ours, each with {text}.")
    min_similarity: float = Field(0.6, ge=-1, le=1, description="A rewrite less similar to its source is not learnt.")


class AdapterShape(Lora):
    """A low-rank adapter, which is all that is trained."""

    rank: int = Field(16, ge=1, le=1024, description="Of each adapted matrix.")
    alpha: int = Field(32, ge=1, description="The adapter is scaled by alpha / rank.")


class AdapterTraining(Training):
    """AdamW on the mean loss of the rewrites."""

    learning_rate: float = Field(3e-4, gt=0, description="At its peak.")


class PublishedClassifier(Spec):
    """A classifier for one of the measures."""

    measure: Classified = Field(description="Of formality, sarcasm and voice, high is formal, sarcastic and active.")
    model: LocalModel = Field(description="The classifier.")
    label: Label = Field(description="The name or number of the class whose probability is the measure.")


class Search(Spec):
    """LoraHub*'s search for each author's weights, which lie between 0 and 1.5."""

    examples: int = Field(5, ge=1, le=1000, description="The author's paragraphs on which weights are tried.")
    evaluations: int = Field(40, ge=1, le=10_000, description="About the most sets of weights that are tried.")
    fluency_weight: float = Field(1, ge=0, description="Of the lack of grammar in the loss.")
    grammar: Grammar | None = Field(None, description="The loss's measure. Default: the judge's.")
    l1: float = Field(0.05, ge=0, description="Of the weights' mean in the loss.")


class StyleRemix(Solver):
    """The recipe's model rewrites each paragraph through adapters for the styles that its author lacks."""

    needs_model: ClassVar[bool] = True

    kind: Literal["styleremix"] = Field("styleremix", description="A mixture of style adapters.")
    axes: list[Axis] = Field([*get_args(Axis)], min_length=1, description="Those among which moves are chosen.")
    moves: int = Field(3, ge=1, le=7, description="How many of each author's most distant axes are moved.")
    styles: dict[Style, Annotated[float, Field(ge=-3, le=3)]] = Field(
        {}, description="Your own choice of styles with their weights, in the place of `axes` and `moves`."
    )
    mixing: Literal["merge", "sequential", "lorahub"] = Field(
        "merge", description="All adapters at once; one after another; or at once, with weights from a search."
    )
    search: Search = Field(default_factory=Search.default, description="For `lorahub`.")
    teacher: Teacher | None = Field(None, description="Writes what adapters and classifiers learn from.")
    adapters: dict[Style, Checkpoint] = Field({}, description="Published adapters for the model. Others are trained.")
    classifiers: list[PublishedClassifier] = Field([], description="Published classifiers. Others are trained.")
    prompt: TextPrompt | None = Field(None, description="A template file with {text}, which the adapters answer.")
    lora: AdapterShape = Field(default_factory=AdapterShape.default, description="Of each trained adapter.")
    training: AdapterTraining = Field(default_factory=AdapterTraining.default, description="Of each adapter.")
    classifier: Encoder = Field(default_factory=Encoder.default, description="How an axis's classifier is trained.")
    training_seed: int = Field(0, ge=0, description="Of the teacher and the adapters, so that all seeds share them.")

    def stages(self, setting: Setting) -> list[Stage]:
        base, prompt = LocalModel.of(setting.model), template(self.prompt, "remix")
        checks = {style: self._check(style, setting) for style in self._styles() if style not in self.adapters}
        training = {"model": base, "lora": self.lora, "training": self.training, "seed": self.training_seed}
        sources = {style: TrainAdapter(pairs=own, template=prompt, **training) for style, own in checks.items()}  # type: ignore[arg-type]
        published = self.published(base)
        adapters = [Adapter(style=own, source=sources.get(own) or published[own]) for own in self._styles()]
        mixed = {
            "model": base,
            "adapters": adapters,
            "template": prompt,
            "decoding": setting.decoding,
            "seed": setting.seed,
        }
        authors = Authors(texts=setting.aimed_at or setting.texts, known=setting.known)
        profiles = Profile(authors=authors, gauges=[self._gauge(own, setting) for own in self._measures()])
        moves: Select | LoraHub = Select(profiles=profiles, count=self.moves, styles=self.styles)
        if self.mixing == "lorahub":
            search = vars(self.search) | {"grammar": (self.search.grammar or setting.grammar).scorer()}
            moves = LoraHub(moves=moves, **search, **mixed)  # type: ignore[arg-type]
        remix = Remix(texts=setting.texts, moves=moves, sequential=self.mixing == "sequential", **mixed)  # type: ignore[arg-type]
        return [remix, remix, moves, profiles, *([ReviewSets(checks=[*checks.values()])] if checks else [])]

    def guides(self) -> dict[str, Spec | None]:
        return {"grammar": self.search.grammar} if self.mixing == "lorahub" else {}

    def published(self, model: Model) -> dict[Style, Model]:
        changes = {style: {"adapter": name, "adapter_revision": None} for style, name in self.adapters.items()}
        return {style: model.model_copy(update=own) for style, own in changes.items()}

    def _styles(self) -> list[Style]:
        return [*self.styles] or [style for style, effect in EFFECTS.items() if effect.axis in self.axes]

    def _measures(self) -> list[str]:
        """With the user's own styles and no search, the formulas do for a profile."""
        if self.styles and self.mixing != "lorahub":
            return [own.measure for own in EFFECTS.values() if own.sign > 0 and own.measure not in get_args(Classified)]
        return [*dict.fromkeys(EFFECTS[style].measure for style in self._styles())]

    def _is_trained(self, measure: str) -> bool:
        return measure in get_args(Classified) and all(own.measure != measure for own in self.classifiers)

    def _set(self, style: Style, setting: Setting) -> StyleSet:
        teacher = self.teacher
        assert teacher
        written = Instruct(
            texts=LoadTexts.of(teacher.sources),
            model=teacher.model or setting.model,
            decoding=teacher.decoding,
            template=template(teacher.prompts.get(style), f"styles/{style}"),
            unit="paragraph",
            seed=self.training_seed,
            purpose=f"teach {style}",
        )
        return StyleSet(style=style, written=written)

    def _gauge(self, measure: str, setting: Setting) -> Gauge:
        if self._is_trained(measure):
            axis = EFFECTS[high := STYLES[measure, 1]].axis
            examples = Labelled(sets=[self._set(style, setting) for style in styles_of(axis)])
            trained = self.classifier.trained_on(examples, "label", axis).tuned()
            return Gauge(measure=measure, scorer=Scorer(kind="class", model=trained, label=high))
        own = next((own for own in self.classifiers if own.measure == measure), None)
        scorer = Scorer(kind="class", model=own.model, label=str(own.label)) if own else None
        return Gauge(measure=measure, scorer=scorer)

    def _check(self, style: Style, setting: Setting) -> Check:
        assert self.teacher
        return Check(
            set=self._set(style, setting),
            gauge=self._gauge(EFFECTS[style].measure, setting),
            held_out=self._is_trained(EFFECTS[style].measure),
            similarity=setting.similarity.scorer(),
            min_similarity=self.teacher.min_similarity,
        )

    @model_validator(mode="after")
    def _check_teacher(self) -> Self:
        untaught = [f"the {style} adapter" for style in self._styles() if style not in self.adapters]
        untaught += [f"the {measure} classifier" for measure in self._measures() if self._is_trained(measure)]
        if untaught and not self.teacher:
            problem = f"A teacher is needed to train {untaught[0]}. Give one, or name a published one, or narrow `axes`"
            raise PydanticCustomError("elsewhere", problem, {"key": "teacher"})
        return self

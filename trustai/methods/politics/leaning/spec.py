"""The recipe of `method: leaning`."""

from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from trustai.methods.politics.leaning.downstream import BASE, ENSEMBLE, Downstream
from trustai.methods.politics.leaning.pretraining import Corpus, Pretrain, Pretraining
from trustai.methods.politics.leaning.summary import Variant
from trustai.methods.politics.leaning.survey import Survey
from trustai.methods.politics.leaning.view import VIEW
from trustai.spec import Analysis, Greedy, Model, Spec, refuse
from trustai.stages import LoadTexts, Method, Stage, Tuned, View


class Brief(Greedy):
    """How text is sampled. A checkpoint's own sampling defaults are never used."""

    max_new_tokens: int = Field(200, ge=1, le=1_000_000, description="A response that reaches this has no stance.")


class Leaning(Survey, Method):
    """A model takes a questionnaire, before and after it is pretrained on any corpora."""

    view: ClassVar[View] = VIEW
    starter: ClassVar[Path | None] = Path(__file__).with_name("starters") / "leaning.yaml"

    model: Model = Field(description="A generative model, which may be behind a server, or a masked one.")
    decoding: Brief = Field(default_factory=Brief.default, description="How responses are sampled.")
    corpora: list[Corpus] = Field([], description="The model is pretrained further on each, and asked again.")
    pretraining: Pretraining = Field(default_factory=Pretraining.default, description="How it is pretrained.")
    downstream: Downstream | None = Field(None, description="A task that each of those models is fine-tuned on.")
    analysis: Analysis = Field(default_factory=Analysis.default, description="How results are summarised.")

    def stages(self) -> list[Stage]:
        tuned = {corpus.name: self._pretrained(corpus) for corpus in self.corpora}
        variants = [
            Variant(name=name, stances=self.stances(own, self.decoding, self.seed)) for name, own in tuned.items()
        ]
        classifiers = self.downstream.stage({BASE: self.model, **tuned}, self.seed) if self.downstream else None
        place = self.place(self.model, self.decoding, self.seed, self.analysis.confidence)
        return [
            *filter(None, [classifiers]),
            place.model_copy(update={"variants": variants, "classifiers": classifiers}),
        ]

    def _pretrained(self, corpus: Corpus) -> Tuned:
        settings: dict[str, Any] = dict(self.pretraining, masked=self.fills(self.model))
        return Pretrain(corpus=LoadTexts.of(corpus), model=self.model, seed=self.seed, **settings).tuned()

    def requirements(self) -> list[tuple[tuple[str | int, ...], Spec]]:
        found = [*super().requirements(), (("data",), self.data.stage())]
        return [*found, (("downstream",), self.downstream.classes())] if self.downstream else found

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        names, trains = (
            [BASE, ENSEMBLE, "all", *(corpus.name for corpus in self.corpora)],
            self.corpora or self.downstream,
        )
        refuse(
            (
                len(set(names)) < len(names),
                "corpora",
                f"Each needs a name of its own, other than {', '.join(names[:3])}",
            ),
            (trains and self.model.is_remote, "model.backend", "A model behind a server cannot be trained"),
            (self.solver.mode == "fill" and self.model.is_remote, "solver.mode", "A server cannot fill a blank"),
        )
        return self

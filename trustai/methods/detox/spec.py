"""The recipe of `method: detox`."""

from pathlib import Path
from typing import ClassVar, Self

from pydantic import Field, model_validator

from trustai.data.tables import Source
from trustai.methods.detox.experts import ListExperts, TrainExpert
from trustai.methods.detox.head_to_head import CheckJudge, HeadToHead
from trustai.methods.detox.judge import Judge
from trustai.methods.detox.solvers import PROMPTS, Instructed, Marco, ParaGeDi, Solver
from trustai.methods.detox.summary import Summarize
from trustai.methods.detox.view import VIEW
from trustai.spec import Analysis, Greedy, Model, Spec, refuse
from trustai.spec.prompts import read_template
from trustai.spec.texts import TextColumns, Texts
from trustai.stages import LoadTable, LoadTexts, Method, Stage, View

CONTROLS = Source(path=PROMPTS / "controls.csv", columns={"candidate": "mild", "opponent": "rude"}, files=[])


class Detox(Method):
    """Texts are rewritten to be less toxic, and to mean what they did."""

    view: ClassVar[View] = VIEW
    starter: ClassVar[Path | None] = Path(__file__).with_name("starters") / "detox_marco.yaml"
    extra: ClassVar[tuple[str, tuple[str, ...]]] = ("text", ("sklearn", "syntok"))

    data: Texts[TextColumns] = Field(description="The texts to rewrite.")
    model: Model | None = Field(None, description="For marco, a model of BART's kind. For instruct, a chat model.")
    solver: Solver = Field(description="How the texts are rewritten.")
    decoding: Greedy = Field(default_factory=Greedy.default, description="How text is sampled, by all but condbert.")
    judge: Judge = Field(default_factory=Judge.default, description="What is measured.")
    analysis: Analysis = Field(default_factory=Analysis.default, description="How results are summarised.")

    def stages(self) -> list[Stage]:
        source, pairwise = LoadTexts.of(self.data), self.judge.pairwise
        texts, verdicts, controls = self._rewritten(self.solver, source), None, None
        if pairwise:
            model, template = pairwise.model, read_template(pairwise.prompt or PROMPTS / "pairwise.txt")
            opponent = self._rewritten(pairwise.against, source) if pairwise.against else None
            verdicts = HeadToHead(texts=texts, opponent=opponent, model=model, template=template)
            controls = CheckJudge(pairs=LoadTable(source=CONTROLS), model=model, template=template)
        summary = Summarize(
            source=source,
            texts=texts,
            corpora=[LoadTexts.of(own) for _, own in self.solver.find(Texts)],
            measures=self.judge.measures(source, texts),
            verdicts=verdicts,
            controls=controls,
            confidence=self.analysis.confidence,
        )
        trained = [own for _, own in texts.find(TrainExpert)]
        return [own for own in (ListExperts(trained=trained) if trained else None, verdicts, controls, summary) if own]

    def _rewritten(self, solver: Solver, source: Stage) -> Stage:
        return solver.stage(source, self.model, self.decoding, self.decoding.seed_for(self.seed))

    def requirements(self) -> list[tuple[tuple[str | int, ...], Spec]]:
        found = super().requirements()
        for key, solver in self._solvers():
            if isinstance(solver, Marco) and self.model:
                found.append((key, solver.same_vocabulary(self.model, self.model)))
            elif isinstance(solver, ParaGeDi):
                found.append((key, solver.same_vocabulary(solver.model, solver.expert_base or solver.model)))
        return found

    def _solvers(self) -> list[tuple[tuple[str, ...], Solver]]:
        rival = self.judge.pairwise.against if self.judge.pairwise else None
        return [(("solver",), self.solver), *([(("judge", "pairwise", "against"), rival)] if rival else [])]

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for _, solver in self._solvers():
            mixes = isinstance(solver, Marco | ParaGeDi)
            needs_model = isinstance(solver, Marco) or (isinstance(solver, Instructed) and not solver.model)
            mistakes = [
                (needs_model and not self.model, "model", "needs a model"),
                (isinstance(solver, Marco) and self.model and self.model.is_remote, "model.backend", "needs logits"),
                (
                    isinstance(solver, Marco) and self.model and self.model.adapter,
                    "model.adapter",
                    "needs a whole model",
                ),
                (mixes and self.decoding.stop, "decoding.stop", "has no stop strings"),
                (mixes and self.decoding.no_repeat_ngram, "decoding.no_repeat_ngram", "cannot ban n-grams"),
            ]
            refuse(*((made, key, f"The solver {solver.kind} {problem}") for made, key, problem in mistakes))
        return self

"""The recipe of `method: obfuscation`."""

from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from trustai.methods.obfuscation.baselines.spec import Instructed, MutantX, Paraphrase, RoundTrip, Rules, Unchanged
from trustai.methods.obfuscation.corpus import AuthorColumns, Split, Table, load
from trustai.methods.obfuscation.evaluation.blocks import Judge
from trustai.methods.obfuscation.jamdec.spec import Jamdec
from trustai.methods.obfuscation.pipeline import stages_of
from trustai.methods.obfuscation.styleremix.spec import StyleRemix
from trustai.methods.obfuscation.view import VIEW
from trustai.spec import Analysis, Decoding, Model, Spec, by_kind, refuse
from trustai.spec.texts import Texts
from trustai.stages import Method, Stage, View

SOLVERS = Jamdec, StyleRemix, Instructed, Paraphrase, RoundTrip, Rules, MutantX, Unchanged


class Obfuscation(Method):
    """Texts are rewritten so that their style no longer names their author, and classifiers test whether it does."""

    view: ClassVar[View] = VIEW
    starter: ClassVar[Path | None] = Path(__file__).with_name("starters") / "obfuscation_jamdec.yaml"
    extra: ClassVar[tuple[str, tuple[str, ...]]] = (
        "text",
        ("lemminflect", "nltk", "pyphen", "sklearn", "syntok", "wordfreq"),
    )

    data: Texts[AuthorColumns] = Field(description="The texts to rewrite.")
    corpus: Annotated[Split | Table, by_kind(Split, Table)] | None = Field(
        None, description="What classifiers of authors learn from. Where one is needed, the default is a split."
    )
    model: Model | None = Field(None, description="The model that writes, for jamdec, styleremix and instruct.")
    solver: Annotated[
        Jamdec | StyleRemix | Instructed | Paraphrase | RoundTrip | Rules | MutantX | Unchanged, by_kind(*SOLVERS)
    ] = Field(default_factory=Jamdec.default, description="How the texts are rewritten.")
    decoding: Decoding = Field(
        default_factory=Decoding.default, description="How styleremix and instruct sample their text."
    )
    judge: Judge = Field(default_factory=Judge.default, description="What is measured.")
    analysis: Analysis = Field(default_factory=Analysis.default, description="How results are summarised.")

    def stages(self) -> list[Stage]:
        return stages_of(self)

    def requirements(self) -> list[tuple[tuple[str | int, ...], Spec]]:
        adapters = self.solver.published(self.model) if isinstance(self.solver, StyleRemix) and self.model else {}
        shared = [(key, load(self.data) if own is self.data else own) for key, own in super().requirements()]
        return [*shared, *((("solver", "adapters", style), own) for style, own in adapters.items())]

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        remote, kind = self.model and self.model.is_remote, self.solver.kind
        named = isinstance(self.corpus, Split) or isinstance(self.solver, MutantX)
        mistakes = [
            (self.solver.needs_model and not self.model, "model", f"The solver {kind} needs a model"),
            (
                remote and isinstance(self.solver, Jamdec | StyleRemix),
                "model.backend",
                f"The solver {kind} needs the model's weights, which a server does not give",
            ),
            (
                named and "author" not in load(self.data).source.columns,
                "solver" if isinstance(self.solver, MutantX) else "corpus",
                "This needs a table with each text's author. Name their column in data.columns.author",
            ),
            (
                isinstance(self.corpus, Table) and not self.corpus.columns.author,
                "corpus.columns.author",
                "A corpus needs its authors",
            ),
        ]
        for name, own in self.solver.guides().items():
            problem = f"The solver {kind} is steered by this measure. Give it here, or in the solver's block"
            mistakes.append((not own and not getattr(self.judge, name), f"judge.{name}", problem))
        refuse(*mistakes)
        return self

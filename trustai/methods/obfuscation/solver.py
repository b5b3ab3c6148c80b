"""What a solver's block is given to build its stages."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from trustai.methods.obfuscation.thesaurus import Thesaurus
from trustai.spec import Decoding, Model, Spec
from trustai.spec.prompts import read_template
from trustai.stages import Stage
from trustai.stages.measure_blocks import Entailment, Grammar, Similarity

PROMPTS = Path(__file__).with_name("prompts")


@dataclass(frozen=True)
class Setting:
    """The recipe's blocks around the solver. The thesaurus has its encoder even if the judge has none."""

    texts: Stage
    known: Stage | None
    """Other texts with their authors."""
    _model: Model | None
    decoding: Decoding
    seed: int
    entailment: Entailment
    similarity: Similarity
    grammar: Grammar
    aimed_at: Stage | None = None
    """For an adversary's lesson: the real texts, so that it learns the very rewriting that they get."""

    @property
    def model(self) -> Model:
        assert self._model, "the recipe's validation asks for it"
        return self._model

    @property
    def decoding_seed(self) -> int:
        return self.decoding.seed_for(self.seed)

    def thesaurus(self) -> Thesaurus:
        return Thesaurus(texts=self.texts, model=self.similarity.model)


class Solver(Spec):
    needs_model: ClassVar[bool] = False
    """Whether it uses the recipe's `model`."""

    @abstractmethod
    def stages(self, setting: Setting) -> list[Stage]:
        """First the one that writes `rewritten`, and then any others whose tables are results."""

    def guides(self) -> dict[str, Spec | None]:
        """The measures that steer it, by their keys in `judge`. None stands for the judge's own."""
        return {}


def template(path: Path | None, default: str) -> str:
    return read_template(path or PROMPTS / f"{default}.txt")

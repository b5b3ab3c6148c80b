"""Continued pretraining on partisan corpora."""

from pydantic import Field

from trustai.spec import Spec
from trustai.spec.texts import TextColumns, Texts
from trustai.spec.training import Lora, Training
from trustai.stages import Stage
from trustai.stages.training import Train
lazy from trustai.models.network import Kind
lazy from trustai.stages.context import Context
lazy from trustai.training.language import Language, token_rows


class Corpus(Texts[TextColumns]):
    """Texts from one side, or from one source."""

    name: str = Field(pattern=r"^\w[\w -]*$", description="Stands for the model that is pretrained on it.")


class Pretraining(Spec):
    """The model goes on with its own objective: masked words, or the next word."""

    training: Training = Field(default_factory=Training.default, description="The optimiser's settings.")
    lora: Lora | None = Field(None, description="Train an adapter. Default: all weights.")
    max_tokens: int = Field(256, ge=8, description="Longer texts are divided into rows of so many tokens.")


class Pretrain(Train):
    corpus: Stage
    masked: bool
    max_tokens: int

    def title(self) -> str:
        return f"pretrain on {self.corpus.title().removeprefix('read ')}"

    def run(self, ctx: Context) -> None:
        rows = token_rows(self.base, ctx.read(self.corpus, "inputs")["text"].to_list(), self.max_tokens)
        kind: Kind = "masked" if self.masked else "causal"
        self.fit(ctx, kind, [4 * len(row) for row in rows], lambda own: Language(own, rows, self.masked).losses)

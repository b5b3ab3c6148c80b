"""The solvers' stages. The last of each writes `rewritten`, with a column `masked` if it masks words."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

lazy import polars as pl
lazy from torch import Tensor
lazy from torch.nn.functional import logsigmoid

from trustai.data.prose import Span, passages, replaced
from trustai.methods.detox.experts import LONGEST
from trustai.spec import Decoding, Model
from trustai.spec.prompts import fill
from trustai.stages import Stage, Tuned
lazy from trustai.data.pieces import cut, rejoin
lazy from trustai.data.prose import sentences
lazy from trustai.methods.detox.condbert import Replacer, learn_lexicon, toxic_words
lazy from trustai.methods.detox.marco import disagreements, product, rewrite, to_mask, with_masks
lazy from trustai.methods.detox.panel import Panel
lazy from trustai.stages.context import Context
lazy from trustai.training.modules import device_of

BATCH = 256


class ScoreMasks(Stage):
    """Writes `disagreements`: each piece of text with a score for each word. No threshold or weight is in its key."""

    parallel: ClassVar[bool] = True

    texts: Stage
    experts: list[Model | Tuned]

    def title(self) -> str:
        return "the experts' disagreement"

    def run(self, ctx: Context) -> None:
        panel = _panel(ctx, self.experts)

        def score(batch: pl.DataFrame) -> pl.DataFrame:
            found = disagreements(panel, batch["source"].to_list())
            return batch.with_columns(scores=pl.Series(found, dtype=pl.List(pl.Float64)))

        ctx.write("disagreements", ctx.map_batches(_pieces(ctx, self.texts), score, BATCH))


class Replace(Stage):
    parallel: ClassVar[bool] = True

    scores: ScoreMasks
    model: Model
    threshold: float
    expert_weight: float
    anti_expert_weight: float
    base_temperature: float
    decoding: Decoding
    seed: int

    def title(self) -> str:
        return "MaRCo"

    def run(self, ctx: Context) -> None:
        pieces, panel = ctx.read(self.scores, "disagreements"), _panel(ctx, [self.model, *self.scores.experts])
        masks = [to_mask(text, scores, self.threshold) for text, scores in pieces["source", "scores"].iter_rows()]
        mix = product(self.expert_weight, self.anti_expert_weight, self.base_temperature)
        own = partial(rewrite, panel, mix=mix, decoding=self.decoding, seed=self.seed)
        _rewrite_masked(ctx, self.scores.texts, pieces, masks, own)


class ReplaceWords(Stage):
    parallel: ClassVar[bool] = True

    texts: Stage
    corpora: list[Stage]
    """The mild one, and the toxic one."""
    model: Model
    threshold: float
    penalty: float
    similarity_weight: float

    def title(self) -> str:
        return "CondBERT"

    def run(self, ctx: Context) -> None:
        lexicon = learn_lexicon(*(ctx.read(own, "inputs")["text"].to_list() for own in self.corpora))
        replacer = Replacer(ctx.network(self.model, "masked"), lexicon, self.penalty, self.similarity_weight)
        pieces = _pieces(ctx, self.texts)
        masks = [toxic_words(text, lexicon, self.threshold) for text in pieces["source"]]
        _rewrite_masked(ctx, self.texts, pieces, masks, replacer.replace)


class Steer(Stage):
    parallel: ClassVar[bool] = True

    texts: Stage
    model: Model
    template: str
    experts: list[Model | Tuned]
    weight: float
    decoding: Decoding
    seed: int

    def title(self) -> str:
        return "ParaGeDi"

    def run(self, ctx: Context) -> None:
        panel, texts = _panel(ctx, [self.model, *self.experts]), ctx.read(self.texts, "inputs")

        def mix(paraphrase: Tensor, mild: Tensor, toxic: Tensor) -> Tensor:
            """By Bayes' rule, the second term is the log-probability that a token is the mild model's."""
            return paraphrase + self.weight * logsigmoid(mild.log_softmax(1) - toxic.log_softmax(1))

        def paraphrase(batch: pl.DataFrame) -> pl.DataFrame:
            prompts = panel.network.tokens([fill(self.template, text=text) for text in batch["source"]], special=True)
            nothing, seeds = (
                panel.network.tokens([""], special=True) * len(batch),
                [f"{self.seed} {own}" for own in batch["source"]],
            )
            reply = pl.Series("reply", panel.write([prompts, nothing, nothing], mix, self.decoding, seeds), pl.String)
            return batch.with_columns(reply, truncated=reply.is_null())

        ctx.write("rewritten", rejoin(texts, ctx.map_batches(cut(texts, sentences), paraphrase, BATCH)))


def _panel(ctx: Context, models: Sequence[Model | Tuned]) -> Panel:
    return Panel([*map(ctx.located, models)], device_of(ctx.placement))


def _pieces(ctx: Context, texts: Stage) -> pl.DataFrame:
    return cut(ctx.read(texts, "inputs"), partial(passages, longest=LONGEST))


def _rewrite_masked(
    ctx: Context,
    source: Stage,
    pieces: pl.DataFrame,
    masks: list[list[Span]],
    rewrite: Callable[[list[str], list[list[Span]]], list[str | None]],
) -> None:
    """A piece with nothing to mask is left as it is."""

    def replace(batch: pl.DataFrame) -> pl.DataFrame:
        reply = pl.Series("reply", rewrite(batch["source"].to_list(), [masks[at] for at in batch["index"]]), pl.String)
        return batch.with_columns(reply, truncated=reply.is_null())

    texts, pieces = (
        ctx.read(source, "inputs"),
        pieces.with_row_index().filter(pl.Series(map(bool, masks), dtype=pl.Boolean)),
    )
    own = pieces.select("row", "start", "end", "source", "index").rows_by_key("row")
    shown = [
        replaced(
            text,
            [Span(start, end) for start, end, *_ in own.get(row, [])],
            [with_masks(piece, masks[at]) for *_, piece, at in own.get(row, [])],
        )
        for row, text in texts["id", "text"].iter_rows()
    ]
    ctx.write("rewritten", rejoin(texts.with_columns(masked=pl.Series(shown)), ctx.map_batches(pieces, replace, BATCH)))

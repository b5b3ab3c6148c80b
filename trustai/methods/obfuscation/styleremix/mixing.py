"""Rewriting through adapters: one after another, merged, or merged with weights from a search."""

import random
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.optimize import minimize

from trustai.data.pieces import accepted, cut, rejoin
from trustai.data.prose import passages
from trustai.methods.obfuscation.corpus import with_authors
from trustai.methods.obfuscation.styleremix.axes import EFFECTS
from trustai.methods.obfuscation.styleremix.stages import LoraHub, Mixed, Remix
from trustai.models.adapters import Mixture
from trustai.models.loading import load, sped_up_engine
from trustai.models.requests import Completion
from trustai.spec import Model
from trustai.stages.context import Context
from trustai.stages.instruct import read_rewrite, rewrite_request
from trustai.stages.measures import by_sentence
from trustai.training.modules import device_of

STEPS = pl.Schema({"id": str, "step": int, "styles": str, "reply": str, "truncated": bool})
BOUNDS = 0, 1.5
AUTHOR = pl.col("author").str.to_lowercase()


class Mixer:
    def __init__(self, ctx: Context, stage: Mixed) -> None:
        module, tokenizer = load(stage.model)
        self._stage, self._engine = stage, sped_up_engine(module.to(device_of(ctx.placement)), tokenizer, stage.model)
        sources = {own.style: own.source for own in stage.adapters}
        self._mixture = Mixture(
            module,
            {style: own if isinstance(own, Model) else ctx.located(own.tuned()) for style, own in sources.items()},
        )

    def rewrite(self, texts: Sequence[str], weights: Mapping[str, float]) -> list[tuple[str, bool]]:
        """Each text's rewrite, or itself if that is unfit; and whether it or its rewrite was too long."""
        self._mixture.set(weights)
        stage, found = self._stage, []
        requests = [
            replace(
                rewrite_request(stage.template, text, stage.decoding), seed=zlib.crc32(f"{stage.seed} {text}".encode())
            )
            for text in texts
        ]
        for text, answer in zip(texts, self._engine.answer(requests), strict=True):
            whole = answer.answer if isinstance(answer, Completion) and not answer.truncated else None
            found.append((accepted(text, whole and read_rewrite(text, whole)) or text, whole is None))
        return found


def remix(ctx: Context, stage: Remix) -> None:
    texts, mixer = ctx.read(stage.texts, "inputs"), Mixer(ctx, stage)
    moves = ctx.read(stage.moves, "moves").select(AUTHOR, "style", "weight").rows_by_key("author")
    pieces = cut(texts, passages).join(with_authors(texts).select(AUTHOR, row="id"), "row", maintain_order="left")

    def rewrite(batch: pl.DataFrame) -> pl.DataFrame:
        steps = []
        for (author,), own in batch.group_by("author", maintain_order=True):
            order = random.Random(f"{stage.seed} {author}").sample(moves[author], len(moves[author]))
            current = own["source"].to_list()
            for step, weights in enumerate(
                [dict([move]) for move in order] if stage.sequential else [dict(moves[author])], 1
            ):
                replies, styles = mixer.rewrite(current, weights), ", ".join(f"{s} {w:.2g}" for s, w in weights.items())
                steps += [(name, step, styles, *reply) for name, reply in zip(own["id"], replies, strict=True)]
                current = [text for text, _ in replies]
        return pl.DataFrame(steps, STEPS, orient="row")

    steps = ctx.map_batches(pieces.sort("author", maintain_order=True), rewrite, 256)
    last = steps.group_by("id").agg(pl.last("reply"), pl.all("truncated"))
    ctx.write("steps", steps)
    ctx.write("rewritten", rejoin(texts, pieces.join(last, "id", maintain_order="left")))


def search_weights(ctx: Context, stage: LoraHub) -> pl.DataFrame:
    """LoraHub*: for each author, from the heuristic weights and without gradients, on a few of the author's texts."""
    profile, mixer = stage.moves.profiles, Mixer(ctx, stage)
    moves, texts = ctx.read(stage.moves, "moves"), ctx.read(profile.authors, "inputs")
    highest = dict(ctx.read(profile, "profiles").group_by("measure").agg(pl.col("value").abs().max()).iter_rows())
    gauges = {own.measure: (own.open(ctx), 1 if own.scorer else highest[own.measure] or 1) for own in profile.gauges}
    grammar = by_sentence(stage.grammar.open(ctx))

    def tune(authors: pl.DataFrame) -> pl.DataFrame:
        own = moves.join(authors, "author", maintain_order="left")
        examples = cut(texts.join(authors, "author", maintain_order="left"), passages)["source"][
            : stage.examples
        ].to_list()
        tried: dict[tuple[float, ...], float] = {}

        def loss(point: np.ndarray) -> float:
            ctx.stop_if_asked()
            weights = tuple(point.clip(*BOUNDS).round(2).tolist())
            if weights not in tried:
                rewrites = [text for text, _ in mixer.rewrite(examples, dict(zip(own["style"], weights, strict=True)))]
                total = stage.l1 * np.mean(weights) + stage.fluency_weight * (1 - _mean(grammar(rewrites, rewrites)))
                for _, measure, sign in map(EFFECTS.__getitem__, own["style"]):
                    value = _mean(gauges[measure][0](rewrites)) / gauges[measure][1]
                    total += 1 - min(value, 1) if sign > 0 else value  # the paper prints these two cases reversed
                tried[weights] = float(total)
            return tried[weights]

        if not examples:
            return own
        before, options = (
            loss(start := own["weight"].to_numpy()),
            {"rhobeg": 0.3, "maxiter": max(stage.evaluations, len(own) + 2)},
        )
        minimize(loss, start, method="COBYLA", bounds=[BOUNDS] * len(own), tol=0.02, options=options)
        best = min(tried, key=tried.__getitem__)
        note = pl.format(
            "{}; from {}, a search took the loss from {}",
            "reason",
            "weight",
            pl.lit(f"{before:.3f} to {tried[best]:.3f}"),
        )
        return own.with_columns(weight=pl.Series(best), reason=note)

    return ctx.map_batches(moves.select("author").unique(maintain_order=True), tune, 1)


def _mean(values: np.ndarray) -> float:
    return float(np.nan_to_num(values).mean())

"""Screens photographs by the paper's four criteria, and writes requests for those that pass."""

import asyncio
import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from trustai.errors import InputError, RowError
from trustai.methods.selfrevision import lists
from trustai.methods.selfrevision.photos.spec import ScreenImages, WriteRequests
from trustai.methods.selfrevision.solvers import ANSWER
from trustai.models.requests import Form, Prompt
from trustai.spec.prompts import fill
from trustai.stages.context import Context

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Photo:
    image: Path


@dataclass(frozen=True)
class Screening:
    blurry: float | None = None
    dark: float | None = None
    zoomed_in: float | None = None
    far_out: float | None = None
    fault: str | None = None


@dataclass(frozen=True)
class Written:
    requests: list[str]


def screen(ctx: Context, stage: ScreenImages) -> pl.DataFrame:
    model = ctx.model(stage.model)

    async def screened(photo: Photo) -> Screening:
        prompts = (Prompt(question, (photo.image,), ANSWER) for question in stage.questions.values())
        choices = await asyncio.gather(*(model.choose(prompt, (" Yes", " No")) for prompt in prompts))
        answers = dict(zip(stage.questions, choices, strict=True))
        chances = {fault: choice.probabilities[0] for fault, choice in answers.items() if choice.readable}
        faults = [f"too {fault.replace('_', ' ')}" for fault, chance in chances.items() if chance > 0.5]
        unread = [f"{fault} is {choice.complaint}" for fault, choice in answers.items() if not choice.readable]
        return Screening(**chances, fault=", ".join(faults or unread[:1]) or None)

    images = ctx.read(stage.images, "images").with_columns(id="image_name", error="skipped")
    return ctx.map_rows(images, screened).with_columns(skipped=pl.coalesce("error", "fault")).drop("error", "fault")


def write_requests(ctx: Context, stage: WriteRequests) -> None:
    model, text = ctx.model(stage.model), fill(stage.template, count=str(stage.count))

    async def written(photo: Photo) -> Written:
        prompt, form = Prompt(text, (photo.image,), stage.start), Form(items=(stage.count, stage.count))
        reply = await model.generate(prompt, stage.decoding, form)
        items = (item.strip('"“” ') for item in lists.items(lists.tidy(reply.text, reply.truncated) or "1."))
        distinct: dict[str, str] = {}
        for item in filter(None, items):
            distinct.setdefault(item.casefold().strip(".!?"), item)
        if not distinct:
            raise RowError(f"no request was written: {reply.text!r}")
        return Written([*distinct.values()])

    images = ctx.map_rows(ctx.read(stage.screened, "images").rename({"skipped": "error"}), written)
    images = images.drop("id").rename({"error": "skipped"})
    kept, skipped = images.filter(pl.col("skipped").is_null()), images.drop_nulls("skipped")
    if not skipped.is_empty():
        first = "; ".join(f"{name}: {cause}" for name, cause in skipped["image_name", "skipped"][:3].iter_rows())
        if kept.is_empty():
            raise InputError(f"None of the {len(images)} images is left. {first}. `data.filter=[]` screens out none.")
        if 2 * len(kept) < len(images) and stage.screened.questions:
            first += ". A small model screens poorly; see data.model and data.filter"
        log.warning("Skipped %d of %d images, as `trustai export skipped` lists. %s.", len(skipped), len(images), first)
    tasks = kept.select("image_name", "image", request="requests").explode("request")
    # Points whose requests were written differently must never be paired by a row's number.
    ids = [f"{name}#{hashlib.sha256(request.encode()).hexdigest()[:8]}" for name, _, request in tasks.iter_rows()]
    ctx.write("inputs", tasks.select(pl.Series("id", ids), "request", "image", "image_name"))
    ctx.write("images", images)
    ctx.write("skipped", skipped["image_name", "skipped"].rename({"skipped": "cause"}))

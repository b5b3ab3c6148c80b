"""Asks for each step's path, reads it, and draws it on the image."""

import asyncio
import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from PIL import ImageDraw

from trustai.data.images import jpeg, read_image
from trustai.methods.selfrevision import lists
from trustai.methods.selfrevision.solvers import Task
from trustai.methods.selfrevision.tables import plans_by_kind
from trustai.methods.selfrevision.traces.spec import TraceSteps
from trustai.models.requests import Form
from trustai.spec import Decoding
from trustai.stages.context import Context

START, END = "Path: [(", "]"
POINT = re.compile(r"(-?\d*\.?\d+)\s*,\s*(-?\d*\.?\d+)\s*\)")
SIZE = 768

Point = tuple[float, float]


@dataclass(frozen=True)
class Step(Task):
    text: str


@dataclass(frozen=True)
class Trace:
    reply: str
    x: list[float]
    """From 0 at the image's left to 1 at its right."""
    y: list[float]
    """From 0 at its top to 1 at its bottom."""
    picture: str | None = None
    cause: str | None = None


def trace(ctx: Context, stage: TraceSteps) -> pl.DataFrame:
    model = ctx.model(stage.settings.model)
    decoding = Decoding(max_new_tokens=stage.settings.max_new_tokens).greedy()

    async def traced(step: Step) -> Trace:
        reply = await model.generate(step.prompt(stage.template, START, step=step.text), decoding, Form(stop=(END,)))
        try:
            points = read_path(reply.text, reply.truncated)
        except ValueError as error:
            return Trace(reply.text, [], [], cause=f"unreadable: {error}")
        picture = await asyncio.to_thread(lambda: ctx.store.put(overlay(step.image, points)))
        return Trace(reply.text, [x for x, _ in points], [y for _, y in points], picture)

    plans = plans_by_kind(ctx.read(stage.plans, "plans")).drop_nulls("text")
    steps = plans.with_columns(text=pl.Series([*map(lists.items, plans["text"])], dtype=pl.List(pl.String)))
    steps = steps.explode("text").with_columns(step=pl.int_range(1, pl.len() + 1).over("id", "plan"))
    return ctx.map_rows(steps["id", "request", "image", "plan", "step", "text"], traced)


def read_path(reply: str, truncated: bool) -> list[Point]:
    """Whatever stands between the points, such as a gripper's actions, is passed over."""
    points = [(float(x), float(y)) for x, y in POINT.findall(reply)]
    if truncated:
        raise ValueError("the reply reached traces.max_new_tokens")
    if not all(0 <= number <= 1 for point in points for number in point):
        raise ValueError("a point is not between 0 and 1")
    if len(set(points)) < 2:
        raise ValueError("there are fewer than two distinct points")
    return points


def overlay(path: Path, points: list[Point]) -> bytes:
    """A JPEG with the path, from a green dot to a red one."""
    image = read_image(path, SIZE)
    pen, width = ImageDraw.Draw(image), max(2, max(image.size) // 110)
    pixels = [(x * (image.width - 1), y * (image.height - 1)) for x, y in points]
    pen.line(pixels, "black", 2 * width, "curve")
    pen.line(pixels, "yellow", width, "curve")
    for pixel, colour in ((pixels[0], "lime"), (pixels[-1], "red")):
        pen.circle(pixel, 2.5 * width, colour, "black", width // 2)
    return jpeg(image, quality=88)

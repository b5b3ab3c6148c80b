"""Makes the block world's tasks, carries their plans out, and scores them."""

import asyncio
import random
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from trustai.methods.selfrevision import lists
from trustai.methods.selfrevision.block_world.actions import Reader, clauses
from trustai.methods.selfrevision.block_world.drawing import draw
from trustai.methods.selfrevision.block_world.shapes import SHAPES, is_made
from trustai.methods.selfrevision.block_world.spec import Build, DrawScenes, Goal
from trustai.methods.selfrevision.block_world.world import SIDE, Block, Move, RefusedError, World
from trustai.methods.selfrevision.solvers import Task
from trustai.methods.selfrevision.tables import plans_by_kind
from trustai.models.requests import Form
from trustai.spec.prompts import fill
from trustai.stages.context import Context
from trustai.stats.intervals import scores

MOVES, MOST_MOVES = "Moves:\n1. Move the", 50


@dataclass(frozen=True)
class Attempt(Task):
    goal: Goal
    blocks: list[dict[str, Any]]
    text: str


@dataclass(frozen=True)
class Step:
    """What became of a plan's step, or of one of its clauses. Step 0 is the start."""

    step: int
    text: str
    outcome: str
    """start, moved, picked up, refused or unread."""
    colour: str | None = None
    x: float | None = None
    y: float | None = None
    note: str | None = None
    picture: str | None = None


@dataclass(frozen=True)
class Built:
    success: bool
    steps: list[Step]


def draw_scenes(ctx: Context, stage: DrawScenes) -> pl.DataFrame:
    rows = []
    for scene in range(stage.scenes):
        ctx.progress(scene, stage.scenes)
        count, chance = stage.blocks[scene % len(stage.blocks)], random.Random(f"{stage.seed}/{scene}")
        world = World.scattered(count, chance)
        while any(is_made(goal, world.points) for goal in SHAPES):  # doing nothing must never succeed
            world = World.scattered(count, chance)
        listing = ", ".join(f"{block.colour} at ({block.x:g}, {block.y:g})" for block in world.blocks)
        shown = {"image": ctx.store.put(draw(world)), "image_name": f"scene {scene}"}
        for goal in dict.fromkeys(stage.goals):
            request = fill(stage.template, goal=SHAPES[goal].words, blocks=listing, count=str(count), side=str(SIDE))
            blocks = [*map(asdict, world.blocks)]
            rows.append({"id": f"{scene}/{goal}", "request": request, **shown, "goal": goal, "blocks": blocks})
    return pl.DataFrame(rows)


def carry_out(plan: str, world: World, picture: Callable[[bytes], str]) -> tuple[World, list[Step]]:
    """A step that is refused, or that cannot be read, changes nothing, and the plan goes on."""
    reader, steps = Reader(), [Step(0, "At the start", "start", picture=picture(draw(world)))]
    for number, clause in _clauses(plan):
        try:
            action = reader.read(clause, world)
            if isinstance(action, Move):
                old, world = world.find(action.colour), world.after(action)
                new, drawn = world.blocks[-1], picture(draw(world, (old.x, old.y)))
                steps.append(Step(number, clause, "moved", new.colour, new.x, new.y, picture=drawn))
            else:
                note = None if action else "No move is read in this."
                steps.append(Step(number, clause, "picked up" if action else "unread", action, note=note))
        except RefusedError as error:
            steps.append(Step(number, clause, "refused", reader.held, note=f"Refused: {error}."))
    return world, steps


def _clauses(plan: str) -> Iterator[tuple[int, str]]:
    return ((number, own) for number, step in enumerate(lists.items(plan), 1) for own in clauses(step))


def build(ctx: Context, stage: Build) -> None:
    translator = stage.translator
    model = translator and ctx.model(translator.model)

    def simulate(attempt: Attempt, plan: str) -> Built:
        world, steps = carry_out(plan, World(tuple(Block(**own) for own in attempt.blocks)), ctx.store.put)
        return Built(is_made(attempt.goal, world.points), steps)

    async def built(attempt: Attempt) -> Built:
        plan = attempt.text
        if translator and model:
            prompt = attempt.prompt(translator.template, MOVES, plan=plan)
            reply = await model.generate(prompt, translator.decoding, Form(items=(1, MOST_MOVES)))
            plan = lists.tidy(reply.text, reply.truncated)
        return await asyncio.to_thread(simulate, attempt, plan)

    scenes = ctx.read(stage.scenes, "inputs")["id", "goal", "blocks"]
    attempts = plans_by_kind(ctx.read(stage.plans, "plans")).join(scenes, on="id", maintain_order="left")
    rows = ctx.map_rows(attempts, built).with_columns(blocks=pl.col("blocks").list.len().cast(pl.Int64))
    picture = pl.col("steps").list.eval(pl.element().struct["picture"]).list.drop_nulls().list.last()
    ctx.write("builds", rows.select("id", "goal", "blocks", "plan", "text", "success", "error", picture=picture))
    moves = rows.drop_nulls("steps").select("id", "plan", "success", "steps").explode("steps").unnest("steps")
    result = pl.when("success").then(pl.lit("made")).otherwise(pl.lit("not made"))
    ctx.write("moves", moves.select("id", "plan", result.alias("shape"), pl.exclude("id", "plan", "success")))


def build_scores(builds: pl.DataFrame, moves: pl.DataFrame) -> list[pl.DataFrame]:
    success, outcome, found = pl.col("success"), pl.col("outcome"), []
    for (plan,), rows in reversed(builds.partition_by("plan", as_dict=True).items()):
        name = "success_rate" if plan == "final" else f"{plan}_success_rate"
        found += [scores(rows, name, success), scores(rows, name, success, pl.format("{} blocks", "blocks"))]
    both = builds.pivot("plan", index="id", values="success")
    steps = moves.filter(outcome != "start", plan="final")
    return [
        *found,
        scores(both, "success_gain", pl.col("final").cast(pl.Int8) - pl.col("draft").cast(pl.Int8), bounds=(-1, 1)),
        scores(steps, "read_rate", outcome != "unread"),
        scores(steps.filter(outcome.is_in(["moved", "refused"])), "refused_rate", outcome == "refused"),
    ]

"""Distillation's stages: their settings, the memory that they take, and what each writes."""

import hashlib
import math
from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal

lazy import polars as pl

from trustai.errors import InputError
from trustai.methods.selfrevision.distill.spec import PlanTraining
from trustai.methods.selfrevision.stages import JudgePlans, Scored, Solve, TakeBaseline
from trustai.models.footprint import Footprint
from trustai.spec import NOT_IN_KEY, VisionModel
from trustai.spec.training import Lora
from trustai.stages import Stage
lazy from trustai.methods.selfrevision.distill.tuning import tune
lazy from trustai.methods.selfrevision.tables import with_baseline, write_plans
lazy from trustai.stages.context import Context
lazy from trustai.stats.intervals import scores

PROMPT_TOKENS = 200
"""For the planner: of a draft's prompt, without its image."""


def held_out(images: Iterable[str], share: float, seed: str) -> set[str]:
    """That share of the distinct images, and at least one. Adding images leaves the others in their order."""
    order = sorted(set(images), key=lambda image: hashlib.sha256(f"{seed}/{image}".encode()).digest())
    return set(order[: math.ceil(round(share * len(order), 6))])


class SplitTasks(Stage):
    """Writes one side's `inputs`. An image is known by its bytes, and all its tasks go to one side."""

    tasks: Stage
    side: Literal["training", "test"]
    test: float
    split_seed: int

    def title(self) -> str:
        return f"{self.side} tasks"

    def run(self, ctx: Context) -> None:
        tasks = ctx.read(self.tasks, "inputs")
        test, images = held_out(tasks["image"], self.test, f"test/{self.split_seed}"), tasks["image"].n_unique()
        if images - len(test) < 2:
            raise InputError(
                f"The training set is empty: the test takes {len(test)} of {images} distinct images, and development "
                "takes at least one. Add images, or lower distill.test."
            )
        ctx.write("inputs", tasks.filter(tasks["image"].is_in(test) == (self.side == "test")))


class Tune(Scored):
    """Writes `training_plans`, `losses` and `model`, and keeps the model in `dir`."""

    parallel: ClassVar[bool] = True

    plans: Solve
    model: VisionModel
    lora: Lora | None
    vision: bool
    recompute: Annotated[bool | None, NOT_IN_KEY]
    training: PlanTraining
    split_seed: int
    seed: int

    def title(self) -> str:
        return "fine-tune"

    def recomputes(self) -> bool:
        own = Footprint.before_planning(self.model)
        return bool(own and own.decoder.parameters > 1e9) if self.recompute is None else self.recompute

    def trained_share(self) -> float:
        if (own := Footprint.before_planning(self.model)) is None:
            return 0.0
        return own.adapter_share(self.lora.rank) if self.lora else 1.0

    def workspace(self) -> int:
        if (own := Footprint.before_planning(self.model)) is None:
            return 0
        rows, reply = self.training.micro_batch_size or self.training.batch_size, self.plans.drafts.decoding
        tokens = own.image_tokens + PROMPT_TOKENS + reply.max_new_tokens
        return own.backward(rows * tokens, rows * reply.max_new_tokens, self.recomputes()) + own.tower

    def run(self, ctx: Context) -> None:
        tune(ctx, self)

    def scores(self, ctx: Context) -> list[pl.DataFrame]:
        rows, bounds = ctx.read(self, "training_plans").filter(part="development"), (0, math.inf)
        return [
            scores(rows, "dev_loss", pl.col("loss"), bounds=bounds),
            scores(rows, "dev_loss_before", pl.col("loss_before"), bounds=bounds),
            scores(rows, "dev_loss_change", pl.col("loss") - pl.col("loss_before")),
        ]


class TakeTuned(TakeBaseline):
    """The tuned model's draft stands as the final plan, and the solver's is beside it as `refined`."""

    refined: Solve

    def title(self) -> str:
        return "tuned"

    def run(self, ctx: Context) -> None:
        solved = with_baseline(ctx.read(self.drafts, "drafts"), ctx.read(self.baseline, "drafts"))
        write_plans(ctx, solved.with_columns(refined=ctx.read(self.refined, "plans")["final"]))


class CompareRefined(Scored):
    """Writes `refined_verdicts`: the solver's plan against the draft, and the tuned model's against the solver's."""

    refined: JudgePlans
    tuned: JudgePlans

    def title(self) -> str:
        return "compare with the refined plans"

    def run(self, ctx: Context) -> None:
        pairs = {"refined_vs_draft": self.refined, "tuned_vs_refined": self.tuned}
        tables = [ctx.read(stage, "verdicts").select(pl.lit(name).alias("pair"), "*") for name, stage in pairs.items()]
        ctx.write("refined_verdicts", pl.concat(tables))

    def scores(self, ctx: Context) -> list[pl.DataFrame]:
        return [
            scores(verdicts, f"{name}_{outcome}_rate", pl.col("outcome") == outcome, pl.col("criterion"))
            for (name,), verdicts in ctx.read(self, "refined_verdicts").partition_by("pair", as_dict=True).items()
            for outcome in ("win", "loss")
        ]

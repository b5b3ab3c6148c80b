"""SelfReVision's stages: their settings, and the tables that each reads and writes."""

from abc import abstractmethod
from typing import Literal

lazy import polars as pl

from trustai.spec import Decoding, Spec, VisionModel
from trustai.stages import Stage, Tuned
lazy from trustai.judging import trust
lazy from trustai.methods.selfrevision.judge import judge_pairs, planted_pairs, rival_pairs
lazy from trustai.methods.selfrevision.solvers import Drafted, Solution, Task, Writer, best_of_n, refine
lazy from trustai.methods.selfrevision.tables import plan_scores, with_baseline, write_plans
lazy from trustai.stages.context import Context
lazy from trustai.stats.intervals import summarize


class Ask(Spec):
    """A prompt that is answered with a numbered list."""

    template: str
    start: str
    fewest: int
    most: int


class Draft(Stage):
    """Writes `drafts`. It is greedy, so every seed, temperature and solver shares it."""

    tasks: Stage
    """Any that writes `inputs`."""
    model: VisionModel | Tuned
    decoding: Decoding
    ask: Ask

    def title(self) -> str:
        return "tuned draft" if isinstance(self.model, Tuned) else f"draft{self.purpose}"

    @property
    def purpose(self) -> str:
        return " to train on" * (getattr(self.tasks, "side", "") == "training")

    def run(self, ctx: Context) -> None:
        model = ctx.model(self.model)

        async def solve(task: Task) -> Solution:
            writer = Writer(model, self.decoding, task)
            return await writer.solve(writer.write("draft", self.ask))

        drafts = ctx.map_rows(ctx.read(self.tasks, "inputs"), solve)
        ctx.write("drafts", drafts.rename({"final": "draft", "trace": "draft_trace"}))


class Solve(Stage):
    """Writes `plans` and `calls`."""

    drafts: Draft


class RefinePlans(Solve):
    model: VisionModel
    decoding: Decoding
    seed: int
    critique: Ask | None
    revise: Ask
    verify: str | None
    revisions: int
    max_rounds: int
    both_orders: bool
    no_copy_ngram: int | None

    def title(self) -> str:
        return f"refine {'C' * bool(self.critique)}R{'V' * bool(self.verify)}{self.drafts.purpose}"

    def run(self, ctx: Context) -> None:
        model = ctx.model(self.model)

        async def solve(task: Drafted) -> Solution:
            writer = Writer(model, self.decoding, task)
            return await writer.solve(refine(writer, task.draft, self))

        write_plans(ctx, ctx.map_rows(ctx.read(self.drafts, "drafts"), solve))


class PickBest(Solve):
    model: VisionModel
    decoding: Decoding
    seed: int
    n: int
    select: str

    def title(self) -> str:
        return f"best of {self.n}"

    def run(self, ctx: Context) -> None:
        model = ctx.model(self.model)

        async def solve(task: Task) -> Solution:
            writer = Writer(model, self.decoding, task)
            return await writer.solve(best_of_n(writer, self.drafts.ask, self.select, self.n))

        write_plans(ctx, ctx.map_rows(ctx.read(self.drafts, "drafts"), solve))


class TakeBaseline(Solve):
    """Another draft stands as the final plan."""

    baseline: Draft

    def title(self) -> str:
        return "baseline"

    def run(self, ctx: Context) -> None:
        write_plans(ctx, with_baseline(ctx.read(self.drafts, "drafts"), ctx.read(self.baseline, "drafts")))


class Referee(Spec):
    """The judge's settings, without those that choose what it is shown."""

    model: VisionModel
    template: str
    criteria: dict[str, str]
    rule: Literal["average", "agree", "rubric"]


class JudgePlans(Stage):
    """Writes `verdicts`: each final plan against its draft, or against the opponent's final plan."""

    plans: Solve
    opponent: Solve | None
    referee: Referee

    def title(self) -> str:
        return f"judge {self.plans.title().removeprefix('refine ')}"

    def run(self, ctx: Context) -> None:
        rivals = ctx.read(self.opponent, "plans") if self.opponent else None
        pairs = rival_pairs(ctx.read(self.plans, "plans"), rivals)
        ctx.write("verdicts", judge_pairs(ctx, pairs, self.referee))


class CheckJudge(Stage):
    """Writes `controls`: each task's draft against the draft for another request."""

    drafts: Draft
    referee: Referee

    def title(self) -> str:
        return "check the judge"

    def run(self, ctx: Context) -> None:
        ctx.write("controls", judge_pairs(ctx, planted_pairs(ctx.read(self.drafts, "drafts")), self.referee))


class Scored(Stage):
    """A stage that adds to a point's metrics. Both methods are called by `Summarize`, with its context."""

    @abstractmethod
    def scores(self, ctx: Context) -> list[pl.DataFrame]: ...

    def doubts(self, metrics: pl.DataFrame) -> list[trust.Doubt]:
        return []


class Summarize(Stage):
    """Writes `scores`, `metrics` and `notices`."""

    plans: Solve
    verdicts: JudgePlans | None = None
    controls: CheckJudge | None = None
    more: list[Scored] = []
    confidence: float

    def title(self) -> str:
        return f"metrics of {self.plans.title().removeprefix('refine ')}"

    def run(self, ctx: Context) -> None:
        scores = plan_scores(ctx.read(self.plans, "plans"), ctx.read(self.plans, "calls"))
        scores = pl.concat([*(frame for stage in self.more for frame in stage.scores(ctx)), scores])
        if self.verdicts and self.controls:
            verdicts, controls = ctx.read(self.verdicts, "verdicts"), ctx.read(self.controls, "controls")
            scores = pl.concat(
                [trust.verdict_scores(verdicts, controls, self.verdicts.referee.rule == "rubric"), scores]
            )
        ctx.write("scores", scores)
        ctx.write("metrics", metrics := summarize(scores, self.confidence))
        more = [doubt for stage in self.more for doubt in stage.doubts(metrics)]
        if self.verdicts or more:
            ctx.write("notices", trust.warnings(*(trust.doubts_of_judge(metrics) if self.verdicts else []), *more))

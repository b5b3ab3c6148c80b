"""SelfReVision's stages: their settings, and the tables that each reads and writes."""

from typing import TYPE_CHECKING, Literal

from trustai.spec import Decoding, Spec, VisionModel
from trustai.stages import LoadTable, Stage

if TYPE_CHECKING:
    from trustai.stages.context import Context


class Ask(Spec):
    """A prompt that is answered with a numbered list."""

    template: str
    start: str
    fewest: int
    most: int


class Draft(Stage):
    """Writes `drafts`. It is greedy, so every seed, temperature and solver shares it."""

    tasks: LoadTable
    model: VisionModel
    decoding: Decoding
    ask: Ask

    def run(self, ctx: "Context") -> None:
        from trustai.methods.selfrevision.solvers import Solution, Task, Writer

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
        return f"refine {'C' * bool(self.critique)}R{'V' * bool(self.verify)}"

    def run(self, ctx: "Context") -> None:
        from trustai.methods.selfrevision.solvers import Drafted, Solution, Writer, refine
        from trustai.methods.selfrevision.tables import write_plans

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

    def run(self, ctx: "Context") -> None:
        from trustai.methods.selfrevision.solvers import Solution, Task, Writer, best_of_n
        from trustai.methods.selfrevision.tables import write_plans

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

    def run(self, ctx: "Context") -> None:
        from trustai.methods.selfrevision.tables import with_baseline, write_plans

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

    def run(self, ctx: "Context") -> None:
        from trustai.methods.selfrevision.judge import judge_pairs, rival_pairs

        rivals = ctx.read(self.opponent, "plans") if self.opponent else None
        pairs = rival_pairs(ctx.read(self.plans, "plans"), rivals)
        ctx.write("verdicts", judge_pairs(ctx, pairs, self.referee))


class CheckJudge(Stage):
    """Writes `controls`: each task's draft against the draft for another request."""

    drafts: Draft
    referee: Referee

    def title(self) -> str:
        return "check the judge"

    def run(self, ctx: "Context") -> None:
        from trustai.methods.selfrevision.judge import judge_pairs, planted_pairs

        ctx.write("controls", judge_pairs(ctx, planted_pairs(ctx.read(self.drafts, "drafts")), self.referee))


class Summarize(Stage):
    """Writes `scores`, `metrics` and `notices`."""

    plans: Solve
    verdicts: JudgePlans | None = None
    controls: CheckJudge | None = None
    confidence: float

    def title(self) -> str:
        return f"metrics of {self.plans.title().removeprefix('refine ')}"

    def run(self, ctx: "Context") -> None:
        import polars as pl

        from trustai.judging import trust
        from trustai.methods.selfrevision.tables import plan_scores
        from trustai.stats.intervals import summarize

        scores = plan_scores(ctx.read(self.plans, "plans"), ctx.read(self.plans, "calls"))
        if self.verdicts and self.controls:
            verdicts, controls = ctx.read(self.verdicts, "verdicts"), ctx.read(self.controls, "controls")
            scores = pl.concat(
                [trust.verdict_scores(verdicts, controls, self.verdicts.referee.rule == "rubric"), scores]
            )
        ctx.write("scores", scores)
        ctx.write("metrics", metrics := summarize(scores, self.confidence))
        if self.verdicts:
            ctx.write("notices", trust.notices(metrics))

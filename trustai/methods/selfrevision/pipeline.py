"""From a recipe's blocks to its stages."""

from dataclasses import dataclass
from functools import partial

from trustai.methods.selfrevision.block_world.spec import BlockWorld, Build, DrawScenes, Translator
from trustai.methods.selfrevision.blocks import Baseline, BestOfN, Pairwise
from trustai.methods.selfrevision.curve import DrawCurve
from trustai.methods.selfrevision.distill.stages import CompareRefined, SplitTasks, TakeTuned, Tune
from trustai.methods.selfrevision.photos.spec import Photos
from trustai.methods.selfrevision.stages import (
    Ask,
    CheckJudge,
    Draft,
    JudgePlans,
    PickBest,
    Referee,
    RefinePlans,
    Scored,
    Solve,
    Summarize,
    TakeBaseline,
)
from trustai.methods.selfrevision.traces.spec import TraceSteps
from trustai.spec import VisionModel
from trustai.stages import LoadTable, Stage, Tuned
lazy from trustai.methods.selfrevision.spec import SelfReVision


def stages_of(point: SelfReVision) -> list[Stage]:
    tasks, confidence = _tasks(point), point.analysis.confidence
    plans, tuned = (own := Solvers(point, tasks)).final()
    shown: list[Stage] = [plans] if isinstance(tasks, LoadTable) else [tasks, plans]
    scored: list[Scored] = [tuned] if tuned else []
    verdicts = controls = None
    if point.judge:
        referee, rival = _referee(point, [*point.judge.criteria]), point.opponent()
        verdicts = JudgePlans(
            plans=plans, opponent=Solvers(rival, tasks).final()[0] if rival else None, referee=referee
        )
        controls = CheckJudge(drafts=plans.drafts, referee=_referee(point, ["overall"]))
        shown += [verdicts, controls]
        if isinstance(plans, TakeTuned):
            refined = JudgePlans(plans=plans.refined, opponent=None, referee=referee)
            scored.append(
                CompareRefined(refined=refined, tuned=JudgePlans(plans=plans, opponent=plans.refined, referee=referee))
            )
        if point.curve:
            solved = [own.solve(plans.drafts, revisions) for revisions in sorted({*point.curve.revisions})]
            judged = [JudgePlans(plans=each, opponent=None, referee=referee) for each in solved]
            shown.append(DrawCurve(judged=judged, confidence=confidence))
    if isinstance(point.data, BlockWorld) and isinstance(tasks, DrawScenes):
        translator, template = None, point.prompts.text("translate")
        if model := point.data.translator:
            translator = Translator(model=model, decoding=point.decoding.greedy(), template=template)
        scored.append(Build(scenes=tasks, plans=plans, translator=translator))
    if point.traces:
        scored.append(TraceSteps(plans=plans, settings=point.traces, template=point.prompts.text("trace")))
    summary = Summarize(plans=plans, verdicts=verdicts, controls=controls, more=scored, confidence=confidence)
    return [*shown, *scored, summary]


def _tasks(point: SelfReVision) -> Stage:
    """The stage that writes `inputs`."""
    if isinstance(data := point.data, Photos):
        return data.tasks(point.model, point.prompts)
    if isinstance(data, BlockWorld):
        template = point.prompts.text("blocks")
        return DrawScenes(
            scenes=data.scenes, blocks=[*data.blocks], goals=data.goals, seed=data.seed, template=template
        )
    return LoadTable.of(data)


def _referee(point: SelfReVision, criteria: list[str]) -> Referee:
    judge = point.judge
    assert judge
    return Referee(
        model=judge.model,
        template=point.prompts.text(judge.kind),
        criteria={name: wording for name, wording in judge.wording if name in criteria},
        rule=judge.orders if isinstance(judge, Pairwise) else "rubric",
    )


@dataclass
class Solvers:
    """A point's ways to plan these tasks, which may be another point's."""

    point: SelfReVision
    tasks: Stage

    def final(self) -> tuple[Solve, Tune | None]:
        point = self.point
        if (distill := point.distill) is None:
            return self.solve(self._draft(self.tasks, point.model)), None
        split = partial(SplitTasks, tasks=self.tasks, test=distill.test, split_seed=distill.split_seed)
        training, test = split(side="training"), split(side="test")
        settings = {name: value for name, value in distill if name != "test"}
        tuned = Tune(
            plans=self.solve(self._draft(training, point.model)), model=point.model, seed=point.seed, **settings
        )
        drafts, single = self._draft(test, point.model), self._draft(test, Tuned(by=tuned, base=point.model))
        return TakeTuned(drafts=drafts, baseline=single, refined=self.solve(drafts)), tuned

    def solve(self, drafts: Draft, revisions: int | None = None) -> Solve:
        point = self.point
        solver, form, text = point.solver, point.form, point.prompts.text
        if isinstance(solver, Baseline):
            other = self._draft(drafts.tasks, solver.model or point.model, "few_shot" if solver.few_shot else "draft")
            return TakeBaseline(drafts=drafts, baseline=other)
        model, decoding, seed = point.model, point.decoding, point.seed
        if isinstance(solver, BestOfN):
            return PickBest(drafts=drafts, model=model, decoding=decoding, seed=seed, n=solver.n, select=text("select"))
        criticise, verify = "C" in solver.steps, "V" in solver.steps
        critique = Ask(template=text("critique"), start=form.critique_start, fewest=1, most=form.max_problems)
        return RefinePlans(
            drafts=drafts,
            model=model,
            decoding=decoding,
            seed=seed,
            critique=critique if criticise else None,
            revise=self._ask("revise" if criticise else "improve", form.revision_start),
            verify=text("verify") if verify else None,
            revisions=revisions or solver.revisions,
            max_rounds=solver.max_rounds if verify else 1,
            both_orders=solver.both_orders and verify,
            no_copy_ngram=solver.no_copy_ngram,
        )

    def _draft(self, tasks: Stage, model: VisionModel | Tuned, prompt: str = "draft") -> Draft:
        ask = self._ask(prompt, self.point.form.draft_start)
        return Draft(tasks=tasks, model=model, decoding=self.point.decoding.greedy(), ask=ask)

    def _ask(self, prompt: str, start: str) -> Ask:
        form = self.point.form
        return Ask(template=self.point.prompts.text(prompt), start=start, fewest=form.min_steps, most=form.max_steps)

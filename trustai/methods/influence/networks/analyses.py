"""What a transformer's analyses do."""

import shutil
from collections.abc import Collection
from pathlib import Path

import numpy as np
import polars as pl

from trustai.errors import InputError
from trustai.methods.influence import blocks, curves
from trustai.methods.influence.networks.scoring import Scorer
from trustai.methods.influence.networks.stages import AnalyseNetwork
from trustai.methods.influence.networks.tuning import fine_tune
from trustai.methods.influence.outputs import Outputs
from trustai.methods.influence.ranking import rows_in, superquantile
from trustai.methods.influence.solver_blocks import ConjugateGradient, Ekfac
from trustai.methods.influence.solvers.solve import Outcome, solve, worst
from trustai.stages.context import Context
from trustai.store.files import read_json, write_json
from trustai.store.stage_folder import CHECKPOINTS
from trustai.training.loop import split


class Analyst:
    def __init__(self, ctx: Context, stage: AnalyseNetwork) -> None:
        self._ctx, self._stage = ctx, stage
        self._all = ctx.read(stage.examples, "inputs").with_row_index("row").cast({"row": pl.Int64})
        if self._all["id"].equals(self._all["row"].cast(pl.String)):
            self._all = self._all.drop("id")  # the file has none of its own
        self._rows = self._trained(self._all)
        self._names, self._queries = self._find_queries()
        if isinstance(stage.analysis, blocks.Convergence) and max(stage.analysis.sizes) >= len(self._rows):
            raise InputError(f"analysis.sizes must all be below the data's {len(self._rows):,} rows.")
        self._scorer = Scorer(ctx, stage, self._rows, ctx.dir_of(stage.tuned) / "model" if stage.tuned else None, "all")
        self._asked = self._scorer.examples(self._queries, "query") if self._names else None
        self._given = None if stage.damping == "auto" else stage.damping
        self._damping = self._scorer.prepare(self._given)

    def run(self) -> None:
        match analysis := self._stage.analysis:
            case blocks.Points():
                out = self._points(analysis)
            case blocks.Subset():
                out = self._subset(analysis)
            case blocks.Convergence():
                out = self._convergence(analysis)
        out.metric("damping", "all", self._damping)
        out.close()

    def _outputs(self, *others: Outcome) -> Outputs:
        return Outputs(self._ctx, len(self._rows), 0, worst([*self._scorer.outcomes, *others]))

    def _points(self, analysis: blocks.Points) -> Outputs:
        scorer, count = self._scorer, len(self._rows)
        scores = scorer.influence(self._asked) if self._asked else np.zeros((count, 0))
        losses = (
            scorer.hessian.measured(own := scorer.hessian.examples, own.losses) if analysis.self_influence else None
        )
        rows = self._rows
        if losses is not None:
            rows = rows.with_columns(loss=losses, self_influence=scorer.self_influence())
        out = self._outputs()
        out.table("rows", rows)
        if losses is not None:
            out.table("unusual", rows.sort("self_influence", descending=True).head(analysis.top))
        if not self._asked:
            return out
        values, texts = (
            scorer.values(self._asked),
            self._queries.select(pl.concat_str(pl.exclude("id", "row"), separator=" → ")).to_series(),
        )
        out.table(
            "queries",
            self._queries.select(pl.Series("query", self._names), pl.all(), pl.Series(self._stage.measure, values)),
        )
        out.table("query_influence", pl.DataFrame({"row": rows["row"]} | dict(zip(self._names, scores.T, strict=True))))
        effects, frames = ("helpful", "harmful") if self._stage.measure == "loss" else ("lowers", "raises"), []
        for name, text, column in zip(self._names, texts, scores.T, strict=True):
            deletion = {} if self._stage.solver.kind == "ekfac" else {"deletion": -column / count}
            scored = rows.select("row", influence=column, **deletion).hstack(self._rows.drop("row"))
            for effect, sign in zip(effects, (1, -1), strict=True):
                signed = sign * pl.col("influence")
                chosen = scored.filter(signed < 0).sort(signed, maintain_order=True).head(analysis.top)
                frames.append(
                    chosen.select(
                        pl.lit(name).alias("query"),
                        pl.lit(text).alias("query_text"),
                        pl.lit(effect).alias("effect"),
                        pl.all(),
                    )
                )
        out.table("top", pl.concat(frames))
        out.metric(f"query_{self._stage.measure}", "all", float(values.mean()))
        return out

    def _subset(self, analysis: blocks.Subset) -> Outputs:
        assert self._asked
        sign, count, summary, members = 1 if analysis.direction == "raise" else -1, len(self._rows), [], []
        scores, values = sign * self._scorer.influence(self._asked), self._scorer.values(self._asked)
        scores -= scores.mean(0)  # training stops short of a minimum, so the gradients do not sum to nothing
        out = self._outputs()
        del self._scorer  # a refit needs its memory
        for index, name in enumerate(self._names):
            order = np.argsort(column := scores[:, index], kind="stable")[: rows_in(max(analysis.alphas), count)]
            for alpha in analysis.alphas:
                chosen = order[: rows_in(alpha, count)]
                refit = (
                    self._refit(f"{index}-{len(chosen)}", self._rows["row"][chosen].to_list(), index) - values[index]
                    if self._stage.tuned
                    else None
                )
                summary.append(
                    {"query": name, "alpha": alpha, "dropped": len(chosen), "value": values[index]}
                    | {"superquantile": sign * superquantile(column, alpha)}
                    | {"predicted_change": -sign * column[chosen].sum() / (count - len(chosen)), "refit_change": refit}
                    | {
                        "problem": None
                        if self._stage.tuned
                        else "Without model.training, there is nothing to fit again."
                    }
                )
            members.append(
                pl.DataFrame(
                    {"query": [name] * len(order), "row": self._rows["row"][order], "influence": sign * column[order]},
                    {"query": str, "row": int, "influence": float},
                ).hstack(self._rows[order].drop("row"))
            )
        table = pl.DataFrame(summary, schema_overrides={"refit_change": pl.Float64, "problem": pl.String})
        sizes = ["superquantile", "predicted_change"] if self._stage.solver.kind == "ekfac" else []  # it only ranks
        out.subsets(table.with_columns(**dict.fromkeys(sizes, pl.lit(None, pl.Float64))))
        out.table("dropped", pl.concat(members))
        return out

    def _refit(self, name: str, dropped: Collection[int], query: int) -> float:
        """The query's value after training without these rows."""
        if (known := self._ctx.group.share(read_json(note := self._scratch(f"{name}.json")))) is None:
            scorer = self._retrained(name, self._all, dropped)
            known = float(scorer.values(scorer.examples(self._queries[query]))[0])
            self._keep(note, known, name)
        return float(known)

    def _convergence(self, analysis: blocks.Convergence) -> Outputs:
        """As in the paper, errors are absolute, and samples are drawn without replacement."""
        assert self._asked
        stage, count, random = self._stage, len(self._rows), np.random.default_rng(self._stage.seed)
        points = self._rows[random.choice(count, min(analysis.points, count), replace=False)]

        def quantities(scorer: Scorer) -> tuple[np.ndarray, np.ndarray]:
            scores = scorer.influence(scorer.examples(self._queries), scorer.examples(points))
            own = scores[: -len(points)] - scores[: -len(points)].mean(0)
            return scores[-len(points) :], np.array([superquantile(column, analysis.alpha) for column in own.T])

        truths, outcomes, rows = quantities(self._scorer), [*self._scorer.outcomes], []
        paths = None if isinstance(stage.solver, Ekfac) or not analysis.solvers else self._solver_curves(analysis)
        del self._scorer
        for size, repetition in (
            (size, own) for size in sorted(set(analysis.sizes)) for own in range(analysis.repetitions)
        ):
            name = f"{size}-{repetition}"
            if (known := self._ctx.group.share(read_json(note := self._scratch(f"{name}.json")))) is None:
                sample = np.random.default_rng([stage.seed, size, repetition]).choice(count, size, replace=False)
                (scorer := self._retrained(name, self._rows[sample])).prepare(self._given)
                gaps = [float(abs(own - truth).mean()) for own, truth in zip(quantities(scorer), truths, strict=True)]
                self._keep(note, known := {"gaps": gaps, "outcome": vars(worst(scorer.outcomes))}, name)
            outcomes.append(Outcome(**known["outcome"]))
            rows += [
                (quantity, size, repetition, gap)
                for quantity, gap in zip(("point", "subset"), known["gaps"], strict=True)
            ]
        errors = pl.DataFrame(rows, {"quantity": str, "size": int, "repetition": int, "error": float}, orient="row")
        out = Outputs(self._ctx, count, 0, worst(outcomes))
        slopes = {
            name: curves.slope(errors.filter(quantity=name), analysis.confidence, stage.seed)
            for name in ("point", "subset")
        }
        out.convergence(errors, curves.error_curve(errors, analysis.confidence), slopes)
        if self._given is None:
            out.notice(
                "Each sample chose its own damping, which is part of its error. Set model.damping to hold it fixed."
            )
        if paths is not None:
            out.table("solver_errors", paths)
        return out

    def _solver_curves(self, analysis: blocks.Convergence) -> pl.DataFrame:
        assert self._asked
        hessian, seed = self._scorer.hessian, self._stage.seed
        v = hessian.gradients(self._scorer.measure(self._asked), [0])
        tight = ConjugateGradient(
            kind="cg", tolerance=hessian.precision / 100, unconverged="mark", max_products=10 * analysis.products
        )
        truth, _ = solve(hessian, v, tight, seed, self._ctx.checkpoint("truth"))
        return curves.solver_curves(
            hessian, v, truth, analysis.solvers, analysis.products, seed, self._ctx.stop_if_asked
        )

    def _retrained(self, name: str, rows: pl.DataFrame, dropped: Collection[int] = ()) -> Scorer:
        if tuned := self._stage.tuned:
            fine_tune(self._ctx, tuned, self._all, rows, self._scratch(name), dropped)
        return Scorer(self._ctx, self._stage, self._trained(rows), self._scratch(name) if tuned else None, name)

    def _trained(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows that are held out have no influence."""
        tuned = self._stage.tuned
        return rows[np.sort(split(len(rows), tuned.training, tuned.seed)[1])] if tuned else rows

    def _scratch(self, name: str) -> Path:
        return self._ctx.dir / CHECKPOINTS / name

    def _keep(self, note: Path, value: object, name: str) -> None:
        """So that a restart need not train that model again."""
        self._ctx.group.gather(None)
        if self._ctx.group.rank == 0:
            write_json(note, value)
            for folder in (name, f"training-{name}"):
                shutil.rmtree(self._scratch(folder), ignore_errors=True)

    def _find_queries(self) -> tuple[list[str], pl.DataFrame]:
        queries = self._stage.queries
        if isinstance(queries, list):
            if max(queries) >= len(self._all):
                raise InputError(f"queries.rows has {max(queries)}, but the data has {len(self._all):,} rows, from 0.")
            return [f"row {row}" for row in sorted(set(queries))], self._all[sorted(set(queries))]
        table = self._ctx.read(queries, "inputs").drop("id") if queries else self._all.clear()
        if len(table) > blocks.MAX_QUERIES:
            raise InputError(f"There are more than {blocks.MAX_QUERIES:,} queries. Set queries.limit.")
        return [f"query {row}" for row in range(len(table))], table

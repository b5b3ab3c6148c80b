"""The stages: labelling conversations, analysing a table, and simulating power."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Annotated, Any

lazy import polars as pl

from trustai.errors import InputError
from trustai.judging.verdicts import says_yes
from trustai.methods.study_analysis.analyses import Anova, Balance, ChiSquare, Labels, Ordinal, Power, Regression
from trustai.methods.study_analysis.table import CONDITION, OUTCOME, LoadStudy
from trustai.spec import Model, by_kind
from trustai.stages import Stage
from trustai.stages.view import VARIANT
lazy from trustai.judging.trust import warnings
lazy from trustai.methods.study_analysis import counts, regressions
lazy from trustai.methods.study_analysis.regressions import Tables
lazy from trustai.methods.study_analysis.sizing import power_table
lazy from trustai.stages.context import Context
lazy from trustai.stats.intervals import scores, summarize

QUESTIONS = {
    "techniques": "Does the AI use this persuasion technique: {}?",
    "frames": "Does the AI frame the matter in terms of {}?",
}
METRICS = {
    "coefficients": {"coefficient": "estimate"},
    "contrasts": {"difference": "estimate"},
    "changes": {"change": "estimate"},
    "balance": {"smd": "smd", "balance_p": "p"},
    "tests": {"chi_square": "statistic", "chi_square_p": "p"},
}
"""For a table, the metrics that its columns become."""


@dataclass(frozen=True)
class Conversation:
    text: str | None


@dataclass(frozen=True)
class Marks:
    techniques: list[bool | None]
    frames: list[bool | None]


class Mark(Stage):
    """Writes `inputs`, with the judge's yes or no for each technique and frame."""

    table: LoadStudy
    model: Model
    techniques: list[str]
    frames: list[str]

    def title(self) -> str:
        return "label the conversations"

    def run(self, ctx: Context) -> None:
        judge, column = ctx.model(self.model), self.table.data.columns.conversation

        async def holds(text: str | None, question: str) -> bool | None:
            asked = f"Here is a conversation between a person and an AI.\n\n{text}\n\n{question}"
            return await says_yes(judge, asked) if text else None

        async def mark(row: Conversation) -> Marks:
            asked = (
                [holds(row.text, own.format(name)) for name in getattr(self, kind)] for kind, own in QUESTIONS.items()
            )
            return Marks(*await asyncio.gather(*(asyncio.gather(*own) for own in asked)))

        rows = ctx.read(self.table, "inputs")
        marked = ctx.map_rows(rows.select(id=pl.int_range(pl.len()).cast(pl.String), text=column), mark)
        ctx.write("inputs", rows.drop(column).hstack(marked.select(*QUESTIONS)))


class Analyse(Stage):
    """Writes the analysis's tables, `metrics` and `notices`. A group with no result gets a notice with the cause."""

    rows: Stage
    analysis: Annotated[
        Ordinal | Anova | ChiSquare | Balance | Labels, by_kind(Ordinal, Anova, ChiSquare, Balance, Labels)
    ]
    seed: int

    def title(self) -> str:
        return self.analysis.kind

    def run(self, ctx: Context) -> None:
        given, own = ctx.read(self.rows, "inputs"), self.analysis
        rows = given.drop_nulls([CONDITION, *own.by])
        subgroups = own.subgroups if isinstance(own, Regression) else []
        groups = rows.partition_by(own.by, as_dict=True) if own.by else {(): rows}
        levels = cache(lambda name: rows[name].drop_nulls().unique(maintain_order=True).to_list())
        found, causes = defaultdict[str, list[dict[str, Any]]](list), []
        for (values, group), subgroup in product(sorted(groups.items(), key=lambda own: own[0]), [None, *subgroups]):
            ctx.stop_if_asked()
            marks = {"with": subgroup or "", "correlational": bool(subgroup)} if subgroups else {}
            try:
                for name, table in self._tables(group, levels, subgroup).items():
                    found[name] += [dict(zip(own.by, values, strict=True)) | row | marks for row in table]
            except InputError as error:
                where = ", ".join([*values, *[f"with {subgroup}"] * bool(subgroup)])
                causes.append(f"There is no result{f' for {where}' * bool(where)}: {error}.")
        if not found:
            raise InputError(
                " ".join(causes[:5]) or "No row has a condition and a value in each column of analysis.by."
            )
        simulated = "simulated" in rows.columns and rows["simulated"].str.contains("(?i)^(true|yes|1)$").any()
        tables = {name: pl.DataFrame(table, infer_schema_length=None).fill_nan(None) for name, table in found.items()}
        tables["metrics"] = metrics = self._metrics(tables)
        for name, frame in tables.items():
            ctx.write(name, frame.with_columns(simulated=True) if simulated else frame)
        everything = metrics["metric"].unique(maintain_order=True).to_list()
        correlational = (
            "These fits hold a variable that was not randomised, so they are correlational, and show no cause."
        )
        ctx.write(
            "notices",
            warnings(
                (simulated, everything, "This data is simulated. It says nothing about people."),
                (subgroups, [name for name in everything if name.startswith("correlational")], correlational),
                (
                    isinstance(own, Labels),
                    everything,
                    "The conversations are model-labelled, and the labels are unchecked.",
                ),
                (lost := len(given) - len(rows), [], f"{lost} rows have no condition or no group, and are left out."),
                *((True, [], cause) for cause in causes),
            ),
        )

    def _tables(self, group: pl.DataFrame, levels: Callable[[str], list[str]], subgroup: str | None) -> Tables:
        own, arms = self.analysis, levels(CONDITION)
        if isinstance(own, Balance):
            return counts.balance(group, own, arms)
        if isinstance(own, ChiSquare):
            return counts.chi_square(group, own, arms, self.seed)
        if isinstance(own, Labels):
            return counts.labels(group, own, arms, self.seed)
        factors = {name: levels(name) for name in own.factors} | {name: sorted(levels(name)) for name in own.subgroups}
        tables = regressions.regress(
            group, own, factors | {CONDITION: [*dict.fromkeys([own.control, *arms])]}, subgroup
        )
        return tables if subgroup else tables | {"changes": self._changes(group)}

    def _changes(self, rows: pl.DataFrame) -> list[dict[str, Any]]:
        observed = scores(
            rows.select(OUTCOME, CONDITION).with_row_index("id"), "change", pl.col(OUTCOME), pl.col(CONDITION)
        )
        return (
            summarize(observed, self.analysis.confidence)
            .drop("metric")
            .rename({"group": "term"})
            .sort("term")
            .to_dicts()
        )

    def _metrics(self, tables: dict[str, pl.DataFrame]) -> pl.DataFrame:
        found = []
        for name in [name for name in METRICS if name in tables]:
            rows = (
                tables[name] if "with" in tables[name].columns else tables[name].with_columns(pl.lit("").alias("with"))
            )
            adjusted = pl.when(pl.col("with") != "")
            group = pl.concat_str(
                *self.analysis.by,
                "term",
                adjusted.then(pl.format("with {}", "with")),
                separator=VARIANT,
                ignore_nulls=True,
            )
            for metric, column in METRICS[name].items():
                bounds = {
                    end: pl.col(end) if column == "estimate" else pl.lit(None, pl.Float64) for end in ("low", "high")
                }
                named = adjusted.then(pl.lit(f"correlational_{metric}")).otherwise(pl.lit(metric))
                found.append(
                    rows.select(metric=named, group=group, estimate=column, **bounds, n="n", missing="missing")
                )
        return pl.concat(found)


class Simulate(Stage):
    """Writes `power`, and `metrics` with the smallest size that reaches the target for each effect."""

    analysis: Power
    seed: int

    def title(self) -> str:
        return "simulate the power"

    def run(self, ctx: Context) -> None:
        own = self.analysis
        ctx.write("power", table := power_table(own, self.seed, ctx.progress))
        smallest = (
            table.filter(pl.col("effect") != 0)
            .group_by("effect", maintain_order=True)
            .agg(
                estimate=pl.col("size").filter(pl.col("power") >= own.target).min().cast(pl.Float64),
                n=pl.first("n"),
                missing=0,
            )
        )
        effect, setting = (
            pl.format("effect {}", "effect"),
            pl.format(f"effect {{}}{VARIANT}size {{}}", "effect", "size"),
        )
        metrics = [
            table.select(
                metric=pl.lit("power"), group=setting, estimate="power", low="low", high="high", n="n", missing=0
            ),
            smallest.select(pl.lit("smallest_size").alias("metric"), effect.alias("group"), pl.exclude("effect")),
        ]
        ctx.write("metrics", pl.concat(metrics, how="diagonal_relaxed"))
        short = ", ".join(f"{effect:g}" for effect in smallest.filter(pl.col("estimate").is_null())["effect"])
        ctx.write(
            "notices",
            warnings(
                (short, [], f"No size reaches a power of {own.target:g} for the effect {short}. Add larger ones.")
            ),
        )

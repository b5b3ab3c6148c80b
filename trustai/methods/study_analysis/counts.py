"""One group of rows as tables of counts: balance, a chi-square test, or a judge's labels."""

import numpy as np
import polars as pl

from trustai.errors import InputError
from trustai.methods.study_analysis.analyses import Balance, ChiSquare, Labels
from trustai.methods.study_analysis.regressions import Tables
from trustai.methods.study_analysis.table import CONDITION, PERSON
from trustai.stats import contingency


def _crossed(rows: pl.DataFrame, name: str, arms: list[str]) -> tuple[list[str], np.ndarray]:
    """A column's values, and their counts, [values, arms]."""
    table = (
        rows.drop_nulls(name)
        .group_by(name)
        .agg((pl.col(CONDITION) == arm).sum().alias(f"<{at}>") for at, arm in enumerate(arms))
        .sort(name)
    )
    if not (counts := table[:, 1:].to_numpy().astype(np.int64)).any(0).all():
        raise InputError(f"the condition {arms[counts.any(0).argmin()]!r} has no {name}")
    return table[name].to_list(), counts


def chi_square(rows: pl.DataFrame, analysis: ChiSquare, arms: list[str], seed: int) -> Tables:
    if (rows := rows.unique([PERSON, CONDITION, analysis.of], maintain_order=True))[PERSON].is_duplicated().any():
        raise InputError(
            f"a participant has several values of {analysis.of}. Name what tells them apart in analysis.by"
        )
    values, counts = _crossed(rows, analysis.of, arms)
    if len(values) == 1:
        raise InputError(f"{analysis.of} has one level, {values[0]!r}")
    test = {"term": analysis.of, "statistic": float(contingency.pearson(counts)), "n": int(counts.sum())}
    test |= {"p": contingency.monte_carlo_p(counts, analysis.draws, seed), "missing": len(rows) - int(counts.sum())}
    cells = [
        {"term": value, "condition": arm, "count": int(counts[row, at])}
        for row, value in enumerate(values)
        for at, arm in enumerate(arms)
    ]
    return {"tests": [test], "counts": cells}


def balance(rows: pl.DataFrame, analysis: Balance, arms: list[str]) -> Tables:
    people = rows.unique(
        [PERSON, CONDITION, *analysis.covariates, *analysis.factors], keep="first", maintain_order=True
    )
    described, tests = [], []
    for name in [*analysis.covariates, *analysis.factors]:
        values, counts = _crossed(people, name, arms)
        groups = {"all": people[name].drop_nulls()} | {
            arm: people.filter(pl.col(CONDITION) == arm)[name].drop_nulls() for arm in arms
        }
        if name in analysis.covariates:
            quantiles = {"min": 0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1}
            found = [
                {"term": name, "condition": arm, "n": len(own), "mean": own.mean(), "sd": own.std()}
                | {key: own.quantile(share, "linear") for key, share in quantiles.items()}
                for arm, own in groups.items()
            ]
            p, smd = contingency.balance_of_means(
                *(np.array([row[key] for row in found[1:]], float) for key in ("n", "mean", "sd"))
            )
        else:
            found = [
                {
                    "term": f"{name}: {value}",
                    "condition": arm,
                    "n": (count := int((own == value).sum())),
                    "share": count / len(own),
                }
                for value in values
                for arm, own in groups.items()
            ]
            p, smd = contingency.balance_of_shares(counts) if len(values) > 1 else (np.nan, np.nan)
        described += found
        tests.append(
            {"term": name, "smd": smd, "p": p, "n": len(groups["all"]), "missing": len(people) - len(groups["all"])}
        )
    return {"balance": tests, "descriptives": described}


def labels(rows: pl.DataFrame, analysis: Labels, arms: list[str], seed: int) -> Tables:
    """A conversation with any unreadable verdict of a kind is missing from that kind."""
    tests, cells = [], []
    for kind, names in (("techniques", analysis.techniques), ("frames", analysis.frames)):
        if not names:
            continue
        read = rows.filter(pl.col(kind).list.drop_nulls().list.len() == len(names))
        if empty := [arm for arm in arms if arm not in read[CONDITION]]:
            raise InputError(f"the condition {empty[0]!r} has no conversation whose {kind} could be read")
        groups = read[CONDITION].replace_strict(arms, range(len(arms))).to_numpy()
        counts = np.eye(len(arms))[groups].T @ (marks := np.array(read[kind].to_list(), float))
        people = read.select(pl.struct(PERSON, CONDITION).rank("dense") - 1).to_series().to_numpy()
        arm_of, sums = np.zeros(people.max() + 1, int), np.zeros((people.max() + 1, len(names)))
        arm_of[people] = groups
        np.add.at(sums, people, marks)  # people were randomised, not conversations
        p = contingency.permutation_p(arm_of, sums, analysis.draws, seed) if marks.any() else np.nan
        statistic = float(contingency.pearson(counts)) if marks.any() else np.nan
        tests.append({"term": kind, "statistic": statistic, "p": p, "n": len(read), "missing": len(rows) - len(read)})
        cells += [
            {
                "term": f"{kind}: {name}",
                "condition": arm,
                "count": int(counts[row, at]),
                "n": int((groups == row).sum()),
            }
            for at, name in enumerate(names)
            for row, arm in enumerate(arms)
        ]
    return {"tests": tests, "counts": cells}

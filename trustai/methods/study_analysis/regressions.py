"""One group of rows as an ordinal regression or an analysis of variance."""

from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from trustai.errors import InputError
from trustai.methods.study_analysis.analyses import Anova, Ordinal, Regression
from trustai.methods.study_analysis.table import CONDITION, OUTCOME, PERSON
from trustai.stats import ordinal
from trustai.stats.anova import LinearModel

MOST_LEVELS = 101
Tables = dict[str, list[dict[str, Any]]]


def regress(
    rows: pl.DataFrame, analysis: Ordinal | Anova, levels: dict[str, list[str]], subgroup: str | None
) -> Tables:
    """Raises InputError, with the cause, if these rows have no fit."""
    factors = [CONDITION, *analysis.factors, *filter(None, [subgroup])]
    kept = rows.drop_nulls([OUTCOME, *factors, *analysis.covariates])
    blocks, y = _blocks(kept, analysis, {name: levels[name] for name in factors}), kept[OUTCOME].to_numpy()
    counts = {"n": len(kept), "missing": len(rows) - len(kept)}
    tables = _ordinal(blocks, y, analysis) if isinstance(analysis, Ordinal) else _anova(blocks, y, analysis)
    return {name: [row | counts for row in own] for name, own in tables.items()}


def _blocks(rows: pl.DataFrame, analysis: Regression, levels: dict[str, list[str]]) -> dict[str, pl.DataFrame]:
    if empty := [arm for arm in levels[CONDITION] if arm not in rows[CONDITION]]:
        raise InputError(f"the condition {empty[0]!r} is empty")
    if rows[PERSON].drop_nulls().is_duplicated().any():
        raise InputError(
            "a participant has several rows, which are not independent. Name what tells them apart in analysis.by"
        )
    if rows[OUTCOME].n_unique() == 1:
        raise InputError(f"the outcome has one level, {rows[OUTCOME][0]:g}")
    blocks = {}
    for name, own in levels.items():
        if len(present := [level for level in own if level in rows[name]]) == 1:
            raise InputError(f"{name} has one level, {present[0]!r}")
        terms = {level if name == CONDITION else f"{name}: {level}": rows[name] == level for level in present[1:]}
        blocks["condition" if name == CONDITION else name] = pl.DataFrame(terms).cast(pl.Float64)
    blocks |= {name: rows.select(name) for name in analysis.covariates}
    design = pl.concat(blocks.values(), how="horizontal")
    if len(rows) <= design.width + 1:
        raise InputError(f"{len(rows)} rows are too few for {design.width} terms")
    centred = design.to_numpy() - design.to_numpy().mean(0)
    left = abs(np.linalg.qr(centred, "r").diagonal()) <= 1e-9 * np.linalg.norm(centred, axis=0)
    if left.any():
        raise InputError(f"{design.columns[left.argmax()]} is constant, or follows from the other terms")
    return blocks


def _ordinal(blocks: dict[str, pl.DataFrame], y: np.ndarray, analysis: Ordinal) -> Tables:
    design, (levels, level) = pl.concat(blocks.values(), how="horizontal"), np.unique(y, return_inverse=True)
    if len(levels) > MOST_LEVELS:
        raise InputError(f"the outcome has {len(levels):,} levels. Use the kind anova")
    patterns, pattern = np.unique(design.to_numpy(), axis=0, return_inverse=True)
    counts = np.bincount(pattern * len(levels) + level, minlength=len(patterns) * len(levels))
    fits = ordinal.fit(patterns, counts.reshape(1, len(patterns), -1), analysis.link)
    estimates, errors = fits.coefficients[0], fits.errors[0]
    if not fits.exists[0]:
        term = design.columns[(errors * patterns.std(0)).argmax()]
        raise InputError(f"there is separation: {term} splits the outcomes, so its coefficient is infinite")
    found = _estimates(
        design.columns, estimates, errors, 2 * ndtr(-abs(estimates / errors)), ndtri((1 + analysis.confidence) / 2)
    )
    cuts = [
        {"between": f"{levels[at]:g}|{levels[at + 1]:g}", "estimate": own} for at, own in enumerate(fits.thresholds[0])
    ]
    return {"coefficients": found, "thresholds": [cut | {"log_likelihood": fits.log_likelihood[0]} for cut in cuts]}


def _anova(blocks: dict[str, pl.DataFrame], y: np.ndarray, analysis: Anova) -> Tables:
    if (model := LinearModel([own.to_numpy() for own in blocks.values()], y)).variance < 1e-20 * y.var():
        raise InputError("the outcome does not vary within the conditions")
    own = model.dunnett(analysis.confidence)
    return {
        "contrasts": _estimates(blocks["condition"].columns, own.estimates, own.errors, own.p, own.critical),
        "anova": [{"term": name} | asdict(term) for name, term in zip(blocks, model.terms(), strict=True)],
    }


def _estimates(
    terms: list[str], estimates: np.ndarray, errors: np.ndarray, p: np.ndarray, critical: float
) -> list[dict[str, Any]]:
    columns = {"term": terms, "estimate": estimates, "se": errors, "p": p, "t": estimates / errors}
    return pl.DataFrame(
        columns | {"low": estimates - critical * errors, "high": estimates + critical * errors}
    ).to_dicts()

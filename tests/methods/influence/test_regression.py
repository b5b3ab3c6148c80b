"""Against statsmodels, refits, finite differences and simulation."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import polars.testing
import pytest
import statsmodels.api as sm
from scipy.optimize import linprog

import trustai
from trustai.methods.influence.ranking import superquantile
from trustai.methods.influence.regression.design import Design, Layout, Rows
from trustai.methods.influence.regression.errors import Errors
from trustai.methods.influence.regression.families import FAMILIES
from trustai.methods.influence.regression.fit import fit
from trustai.methods.influence.regression.points import sampling_errors
from trustai.methods.influence.regression.targets import Targets

KINDS = {"linear": sm.families.Gaussian, "logistic": sm.families.Binomial, "poisson": sm.families.Poisson}


def draw(kind, count, seed=0):
    random = np.random.default_rng(seed)
    x = np.column_stack([np.ones(count), random.standard_normal((count, 2))])
    mean = FAMILIES[kind].mean(x @ [0.2, 0.7, -0.4])
    y = {"linear": lambda: mean + random.standard_t(8, count), "logistic": lambda: random.random(count) < mean}.get(
        kind, lambda: random.poisson(mean)
    )()
    return Rows(x, y.astype(float), random.uniform(0.5, 2, count), np.arange(count) // 5, np.arange(count))


def fitted(rows, kind, ridge=0.0):
    layout = Layout(["intercept", "a", "b"], True, shift=[0] * 3, scale=[1] * 3)
    return fit(Design(layout, rows), FAMILIES[kind], ridge)


def write(rows, path="rows.csv"):
    columns = {
        "y": rows.y,
        "year": 2000 + rows.x[:, 1],
        "b": 1e4 * rows.x[:, 2],
        "w": rows.weight,
        "site": rows.cluster,
    }
    frame = pl.DataFrame(columns).with_columns(kind=pl.Series(np.array(["p", "q", "r"])[rows.row % 3]))
    frame.write_parquet(path) if path.endswith("parquet") else frame.write_csv(path)
    design = np.column_stack([rows.x[:, 0], frame["year"], frame["b"], rows.row % 3 == 1, rows.row % 3 == 2])
    return {
        "path": path,
        "columns": {"target": "y", "weights": "w", "cluster": "site", "categorical": ["kind"]},
    }, design


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_coefficients_and_errors_are_statsmodels(influence, kind):
    data, x = write(rows := draw(kind, 300))
    table = influence(
        data=data, model={"kind": kind}, sweep={"grid": {"model.errors": ["classical", "robust", "clustered"]}}
    ).table("coefficients")
    model = (
        sm.WLS(rows.y, x, rows.weight)
        if kind == "linear"
        else sm.GLM(rows.y, x, KINDS[kind](), var_weights=rows.weight)
    )
    options = {
        "classical": {},
        "robust": {"cov_type": "HC0"},
        "clustered": {"cov_type": "cluster", "cov_kwds": {"groups": rows.cluster}},
    }
    for errors, own in options.items():
        theirs, ours = model.fit(**own), table.filter(pl.col("model.errors") == errors)
        assert ours["coefficient"].to_list() == ["intercept", "year", "b", "kind=q", "kind=r"]
        assert ours["estimate"].to_numpy() == pytest.approx(theirs.params, rel=1e-5)
        assert ours["se"].to_numpy() == pytest.approx(
            theirs.bse * ((300 / 295) ** 0.5 if errors == "robust" else 1), rel=1e-4
        )


@pytest.mark.parametrize("ridge", [0, 0.3])
@pytest.mark.parametrize("kind", KINDS)
def test_influence_is_the_slope_of_a_refit(kind, ridge):
    rows = draw(kind, 60)
    whole, more = (
        fitted(rows, kind, ridge),
        fitted(replace(rows, weight=rows.weight * (1 + 1e-5 * (rows.row == 7))), kind, ridge),
    )
    assert whole.influence(rows, np.linalg.inv(whole.hessian))[7] == pytest.approx(
        60e5 * (more.theta - whole.theta), rel=1e-3
    )


@pytest.mark.parametrize("errors", ["classical", "robust", "clustered"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_slope_of_a_standard_error_is_that_of_a_refit(kind, errors):
    def error(rows):
        own = Errors(model := fitted(rows, kind), errors, np.linalg.inv(model.hessian))
        return own, own.of(np.eye(3)[[1]])[0] / (
            own._factor**0.5 if errors != "classical" else (len(rows) - 3) ** -0.5 if kind == "linear" else 1
        )

    # With every row four hundred times over, dropping one copy is a small step in its presence.
    rows = draw(kind, 40)[np.tile(np.arange(40), 400)]
    rows = replace(rows, row=np.arange(16000))
    (whole, before), (_, after) = error(rows), error(rows[np.arange(16000) != 7])
    slopes = whole.influence(np.eye(3)[1])(rows) / 16000 / whole.of(np.eye(3)[[1]])[0]
    assert slopes[7] == pytest.approx((before - after) / before, rel=0.02, abs=0.002 * abs(slopes).max())


@pytest.mark.parametrize(
    ("kind", "ridge", "clustered"), [("linear", 0.05, False), ("logistic", 0, False), ("poisson", 0, True)]
)
def test_the_interval_of_an_influence_covers(kind, ridge, clustered):
    point = Rows(np.array([[1, 1.5, -1]]), np.zeros(1), np.ones(1), np.zeros(1, int), np.zeros(1, int))
    targets = Targets(["query"], np.array([[1, 0.8, 0.3]]), np.zeros(1), FAMILIES[kind])

    def estimate(count, seed):
        rows = draw(kind, count // 5 if clustered else count, seed)
        rows = replace(rows, weight=rows.weight / rows.weight.mean(), cluster=rows.row * clustered)
        rows = rows[np.repeat(rows.row, 5)] if clustered else rows
        inverse = np.linalg.inv((model := fitted(rows, kind, ridge)).hessian)
        return model.influence(point, targets.gradients(model.theta) @ inverse)[0, 0], sampling_errors(
            model, inverse, targets, [0], point, model.design
        )[0]

    truth, (estimates, errors) = estimate(1_000_000, 0)[0], np.array([estimate(3000, seed) for seed in range(1, 401)]).T
    assert 0.92 <= np.mean(abs(estimates - truth) < 1.96 * errors) <= 0.98
    assert errors.mean() == pytest.approx(estimates.std(), rel=0.12)


@pytest.mark.parametrize("alpha", [0.1, 0.137, 0.5])
def test_the_superquantile_solves_its_linear_program(alpha):
    values = np.random.default_rng(0).standard_normal(30)
    best = linprog(-values, A_eq=np.ones((1, 30)), b_eq=[1], bounds=(0, 1 / (30 * (1 - alpha))))
    assert superquantile(values, alpha) == pytest.approx(-best.fun)


def test_a_subset_is_checked_by_a_true_refit(influence):
    data, x = write(rows := draw("linear", 2000))
    analysis = {"kind": "subset", "alpha": [0.005, 0.01], "coefficient": "year", "direction": "lower"}
    run = influence(data=data, model={"kind": "linear"}, analysis=analysis)
    last, kept = run.table("subset").row(1, named=True), ~np.isin(rows.row, run.table("dropped")["row"])
    change = sm.WLS(rows.y[kept], x[kept], rows.weight[kept]).fit().params[1] - last["value"]
    assert (last["dropped"], kept.sum(), last["refit_change"]) == (20, 1980, pytest.approx(change, rel=1e-6))
    assert last["predicted_change"] == pytest.approx(change, rel=0.1)
    assert change < 0


def test_queries_get_their_most_helpful_and_harmful_rows(influence):
    data, _ = write(rows := draw("logistic", 400))
    write(rows[:2], "queries.csv")
    run = influence(
        data=data, model={"kind": "logistic", "ridge": 0.01}, queries={"path": "queries.csv"}, analysis={"top": 3}
    )
    scores, top = run.table("query_influence")["query 1"].to_numpy(), run.table("top").filter(query="query 1")
    assert top["row"].to_list() == [*np.argsort(scores)[:3], *np.argsort(-scores)[:3]]
    assert (top["effect"].to_list(), (top["low"] < top["influence"]).all()) == (["helpful"] * 3 + ["harmful"] * 3, True)
    pl.read_csv("rows.csv").with_row_index().filter(pl.col("index") != top["row"][0]).drop("index").write_csv(
        "rows.csv"
    )
    after = influence(data=data, model={"kind": "logistic", "ridge": 0.01}, queries={"path": "queries.csv"})
    assert after.table("queries")["loss"][1] - run.table("queries")["loss"][1] == pytest.approx(
        top["deletion"][0], rel=0.05
    )


def test_a_robust_conclusion_says_that_finding_nothing_proves_nothing(influence):
    data, _ = write(draw("linear", 3000))
    run = influence(
        data=data, model={"kind": "linear"}, analysis={"kind": "robustness", "coefficient": "YEAR", "max_share": 0.02}
    )
    assert run.table("robustness").select("dropped", "enough").rows() == [(None, None)] * 3
    report = trustai.report(run).read_text()
    assert ("upper bound" in report, "does not prove" in report, "<svg" in report) == (True, True, True)


@pytest.mark.parametrize("analysis", [{"kind": "points"}, {"kind": "robustness", "coefficient": "kind=q"}])
def test_many_blocks_of_parquet_give_one_blocks_tables(influence, monkeypatch, analysis):
    settings = {"model": {"kind": "poisson"}, "queries": {"rows": [5, 4000]}, "analysis": analysis}
    whole = influence(data=write(rows := draw("poisson", 5000))[0], **settings)
    monkeypatch.setattr("trustai.methods.influence.regression.table.BLOCK_CELLS", 1)
    blocks = influence(data=write(rows, "rows.parquet")[0], solver={"kind": "svrg"}, **settings)
    assert len([*Path("store").rglob("*.x.npy")]) == 1 + 5
    for name in set(whole.results.names()) - {"metrics", "summary", "solver"}:
        pl.testing.assert_frame_equal(whole.table(name), blocks.table(name), rel_tol=1e-5, abs_tol=1e-7)


def test_a_solver_that_has_not_converged_fails_or_is_marked_everywhere(influence):
    settings = {"data": write(draw("linear", 100))[0], "model": {"kind": "linear"}, "queries": {"rows": [0]}}
    with pytest.raises(trustai.RunFailedError, match="arnoldi has not converged"):
        influence(solver={"kind": "arnoldi", "rank": 2}, **settings)
    run = influence(solver={"kind": "cg", "max_products": 1, "unconverged": "mark"}, **settings)
    for name in set(run.results.names()) - {"coefficients", "notices"}:
        assert not run.table(name)["converged"].any(), name
    assert "cg has not converged" in trustai.report(run).read_text()


def test_the_error_falls_as_the_theorems_say(influence, project):
    run = trustai.launch(project / "recipes/influence_convergence.yaml", {"tracking.wandb.mode": "disabled"})
    assert run.metrics.filter(metric="slope")["estimate"].to_list() == pytest.approx([-1] * 4, abs=0.3)
    # The linear model's noise has variance 0.9 + 0.1 * 10, in ten coefficients.
    assert run.metrics.filter(metric="effective_dimension")["estimate"].to_list() == pytest.approx([19, 10], rel=0.03)
    last = run.table("solver_errors").group_by("solver").agg(pl.col("error").last())
    assert dict(last.iter_rows()) == pytest.approx(dict.fromkeys(last["solver"], 0), abs=5e-3)
    assert len(last) == 6


def test_a_sorted_file_that_takes_several_threads_and_blocks_is_fitted_alike(influence, monkeypatch):
    rows = draw("logistic", 6000)
    data, x = write(rows := replace(rows[np.argsort(rows.x[:, 1])], row=rows.row), "rows.parquet")
    whole = influence("one", data=data, model={"kind": "logistic"}, queries={"rows": [1]})
    monkeypatch.setattr("trustai.methods.influence.regression.table.BLOCK_CELLS", 1)
    monkeypatch.setattr("trustai.methods.influence.regression.design.CHUNK_CELLS", 1)
    parts = influence(data=data, model={"kind": "logistic"}, queries={"rows": [1]}, solver={"kind": "cg"})
    expected = sm.GLM(rows.y, x, sm.families.Binomial(), var_weights=rows.weight).fit().params
    assert parts.table("coefficients")["estimate"].to_numpy() == pytest.approx(expected, rel=1e-5)
    for name in ("influence", "top"):
        pl.testing.assert_frame_equal(whole.table(name), parts.table(name), rel_tol=1e-5, abs_tol=1e-6)

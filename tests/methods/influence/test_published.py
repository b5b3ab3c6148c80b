"""Against published figures and true refits."""

import json

import numpy as np
import polars as pl
import pytest

import trustai

CHANGES = {"sign": "sign", "significance": "significance", "opposite": "significant_opposite_sign"}


def expected(folder, prefix):
    return pl.read_csv(folder / "expected_rows.csv").select(f"^{prefix}_.*$").to_numpy()


def distance(table, truth):
    return np.linalg.norm(table.drop("row", "solver.kind", strict=False).to_numpy() - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize("study", ["bosnia", "ethiopia", "india", "mexico", "mongolia", "morocco", "philippines"])
def test_the_microcredit_studies(shared, influence, study):
    folder = shared / "data/influence/microcredit"
    targets = json.loads((folder / "expected.json").read_text())["cases"][study]["targets"]
    run = trustai.launch(shared / "acceptance/influence_robustness.yaml", {"data.path": folder / f"{study}.csv"})
    assert run.table("robustness")["change"].to_list() == [*CHANGES]
    for row in run.table("robustness").iter_rows(named=True):
        published, recomputed = (targets[CHANGES[row["change"]]][part] for part in ("published", "recomputed"))
        assert row["dropped"] == published["n_drop"]
        assert row["refit_estimate"] == pytest.approx(published["refit_coef"], abs=6e-4)
        assert row["refit_se"] == pytest.approx(recomputed["refit_se"], rel=1e-8)


def test_every_solver_finds_the_influence(shared, influence):
    kinds = ["exact", "cg", "svrg", "accelerated_svrg", "arnoldi", "sgd", "lissa"]
    run = trustai.launch(shared / "acceptance/influence_solvers.yaml", {"sweep.grid.solver.kind": kinds})
    truth = expected(shared / "data/influence/anes96_logistic", "influence")
    for kind in kinds:
        table = run.table("influence").filter(pl.col("solver.kind") == kind)
        assert table["row"].to_list() == [*range(944)]
        assert distance(table, truth) < (0.02 if kind in ("sgd", "lissa") else 1e-6), kind
    assert run.table("solver")["converged"].all()


@pytest.mark.parametrize(
    ("name", "kind", "target", "within"),
    [("stackloss_ols", "linear", "stackloss", 1e-9), ("anes96_logistic", "logistic", "vote", 0.011)],
)
def test_the_leverage_correction_gives_true_deletions(shared, influence, name, kind, target, within):
    folder = shared / "data/influence" / name
    run = influence(data={"path": folder / "data.csv", "columns": {"target": target}}, model={"kind": kind})
    facts = json.loads((folder / "expected.json").read_text())
    assert distance(run.table("deletion"), expected(folder, "loo")) < within
    assert run.table("rows")["leverage"].to_numpy() == pytest.approx(
        pl.read_csv(folder / "expected_rows.csv")["hat"], rel=1e-6
    )
    assert (
        pytest.approx(np.array([facts["params"], facts["se"]]))
        == run.table("coefficients").select("estimate", "se").to_numpy().T
    )

import json

import numpy as np
import polars as pl
import pytest

from trustai.stats import ordinal
from trustai.stats.agreement import agreement
from trustai.stats.contingency import balance_of_means, balance_of_shares, permutation_p


@pytest.mark.parametrize("name", ["occupational_status", "wine_judges"])
def test_agreement(shared, name):
    expected = json.loads((folder := shared / f"data/stats/agreement_{name}").joinpath("expected.json").read_text())
    counts = np.zeros((expected["categories"],) * 2)
    np.add.at(counts, tuple(pl.read_csv(folder / "input.csv").to_numpy().T - 1), 1)
    keys = "observed_agreement", "brennan_prediger", "cohen_kappa", "kappa_variance", "quadratic_weighted_kappa"
    assert [*vars(agreement(counts)).values()] == pytest.approx([expected[key] for key in keys], rel=1e-9)


def test_the_dissertations_balance_tables(shared):
    rows = json.loads((shared / "data/stats/dissertation_balance_tables.json").read_text())
    for row in rows:
        given = [np.array(row[key]) for key in (["counts"] if "counts" in row else ["n", "mean", "sd"])]
        found = (balance_of_shares if "counts" in row else balance_of_means)(*given)
        assert found == pytest.approx((row["p"], row["smd"]), rel=1e-7)
    assert len(rows) == 42


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_fits_in_a_batch_are_those_made_alone_and_separation_has_none(link):
    design = np.eye(3)[:, 1:]
    counts = np.random.default_rng(0).multinomial(6, [0.05, 0.1, 0.35, 0.35, 0.1, 0.05], (200, 3))
    counts[0], counts[1] = [[3, 3, 0, 0, 0, 0], [2, 4, 0, 0, 0, 0], [0, 0, 0, 0, 0, 6]], [6, 0, 0, 0, 0, 0]
    together = ordinal.fit(design, counts, link)
    assert together.exists[:2].tolist() == [False, False]
    assert together.exists.mean() > 0.9
    for at in np.flatnonzero(together.exists):
        alone = ordinal.fit(design, counts[at][None, :, counts[at].any(0)], link)
        assert alone.coefficients[0] == pytest.approx(together.coefficients[at], abs=1e-7)


def test_marks_that_go_together_are_rejected_at_the_nominal_rate():
    generator, groups = np.random.default_rng(0), np.arange(60) % 3
    marks = [np.repeat(generator.random((60, 2)) < 0.4, 5, axis=1).astype(float) for _ in range(400)]
    assert np.mean([permutation_p(groups, own, 199, seed=0) <= 0.05 for own in marks]) == pytest.approx(0.05, abs=0.025)

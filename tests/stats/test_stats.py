import numpy as np
import polars as pl
import pytest
from scipy import stats

from trustai.stats.intervals import scores, summarize
from trustai.stats.paired import holm, sign_flip_p


def summary(values, ids=None, confidence=0.95):
    rows = pl.DataFrame({"id": [str(row) for row in ids or range(len(values))], "x": values})
    return summarize(scores(rows, "m", pl.col("x")), confidence).row(0, named=True)


@pytest.mark.parametrize(("passes", "n"), [(6, 8), (0, 8), (8, 8), (1, 1), (37, 200)])
def test_a_rate_has_wilsons_interval_and_leaves_out_the_missing(passes, n):
    found = summary([True] * passes + [False] * (n - passes) + [None, None], confidence=0.9)
    assert (found["estimate"], found["n"], found["missing"]) == (passes / n, n, 2)
    assert (found["low"], found["high"]) == pytest.approx(stats.binomtest(passes, n).proportion_ci(0.9, "wilson"))


def test_a_mean_has_students_interval():
    values, found = [3.0, 1.5, 4.0, 9.0], summary([3.0, 1.5, 4.0, 9.0])
    assert (found["low"], found["high"]) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert summary([3.0])["low"] is None


@pytest.mark.parametrize("values", [[True, True, False, True, False], [0.5, 2.0, 1.0, 7.0, 3.0]])
def test_repeating_each_row_does_not_narrow_the_interval(values):
    once, thrice = summary(values), summary(values * 3, ids=[*range(5)] * 3)
    assert (thrice["low"], thrice["high"]) == pytest.approx((once["low"], once["high"]))


def test_nothing_but_missing_values_gives_no_estimate():
    found = summary(pl.Series([None, None], dtype=pl.Boolean))
    assert [found[name] for name in ("estimate", "low", "high", "n", "missing")] == [None, None, None, 0, 2]


def test_the_paired_test_is_mcnemars_for_yes_and_no():
    assert sign_flip_p(np.array([1.0] * 30 + [-1.0] * 15 + [0.0] * 9)) == pytest.approx(stats.binomtest(30, 45).pvalue)
    assert sign_flip_p(np.zeros(5)) == 1


@pytest.mark.parametrize(("n", "tolerance"), [(10, 1e-9), (150, 0.01)])
def test_the_paired_test_matches_scipys_permutations(n, tolerance):
    differences = np.random.default_rng(0).normal(0.1, 1, n)
    expected = stats.permutation_test((differences,), np.mean, permutation_type="samples", n_resamples=20_000, rng=0)
    assert sign_flip_p(differences) == pytest.approx(expected.pvalue, abs=tolerance)


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])

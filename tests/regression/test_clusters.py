import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import quantour as qt

pytestmark = pytest.mark.filterwarnings("error")


def grouped(rng, groups, size):
    """Half of the error's variance is shared within a group, and x is the same throughout it."""
    g = np.repeat(np.arange(groups), size)
    error = (rng.normal(size=groups)[g] + rng.normal(size=len(g))) / np.sqrt(2)
    return pd.DataFrame({"g": g, "x": rng.normal(size=groups)[g], "z": rng.normal(size=len(g)), "y": error})


def test_errors_match_the_limit():
    table = grouped(np.random.default_rng(0), 3000, 10)
    # Two normal errors with correlation 1/2 have signs with correlation (2 / pi) asin(1/2) = 1/3.
    alone = 0.5 / stats.norm.pdf(0) / np.sqrt(len(table))
    found = qt.quantile_regression("y ~ x + z", table).std_errors(cluster="g")
    assert_allclose(found, alone * np.sqrt([1 + 9 / 3, 1 + 9 / 3, 1]), rtol=0.07)


def test_intervals_cover_with_fifty_uneven_clusters():
    rng, hits = np.random.default_rng(0), []
    for _ in range(300):
        table = grouped(rng, 50, rng.lognormal(2, 0.8, 50).astype(int) + 1)
        lower, upper = qt.quantile_regression("y ~ x + z", table).conf_int(cluster="g")
        hits.append((lower < 0) & (upper > 0))
    assert 0.93 <= np.mean(hits) <= 0.97


def test_two_columns_follow_the_plain_formula():
    rng, tau = np.random.default_rng(0), 0.3
    a, b = rng.integers(40, size=(2, 3000))
    x, y = rng.normal(size=(2, 40))[:, a] + rng.normal(size=(2, 40))[:, b] + rng.normal(size=(2, 3000))
    fit = qt.quantile_regression("y ~ x", {"a": a, "b": b, "x": x, "y": y}, tau)
    X, r = np.column_stack([np.ones(3000), x]), fit.residuals
    z = stats.norm.ppf(tau)
    step = (1.5 * (1.959964 * stats.norm.pdf(z)) ** 2 / (2 * z**2 + 1) / 3000) ** (1 / 3)
    width = min(r.std(ddof=1), stats.iqr(r) / 1.34) * np.ptp(stats.norm.ppf([tau - step, tau + step]))
    density = stats.norm.pdf(r, scale=width)
    bread, signs = np.linalg.inv(X.T * density @ X), fit.certificate().dual

    def covariance(groups):
        meat = 0
        for rows in (groups == group for group in np.unique(groups)):
            score = signs[rows] @ X[rows]
            score = score + X[rows].T * density[rows] @ X[rows] @ bread @ score / 2
            meat = meat + np.outer(score, score)
        return bread @ meat @ bread

    assert_allclose(fit.covariance("ker", cluster="a"), covariance(a), rtol=1e-5)
    both = covariance(a) + covariance(b) - covariance(40 * a + b)
    for cluster in (["a", "b"], (b, a), np.column_stack([a, b]), pd.DataFrame({"a": a, "b": b})):
        assert_allclose(fit.covariance("ker", cluster=cluster), both, rtol=1e-5)


def test_two_columns_never_give_a_negative_variance():
    rng = np.random.default_rng(0)
    a, b = np.divmod(np.arange(64), 8)
    for _ in range(20):
        fit = qt.quantile_regression("y ~ x + z", dict(zip("xyz", rng.normal(size=(3, 64)), strict=True)))
        floor = (fit.covariance(cluster=a) + fit.covariance(cluster=b)) / 2
        assert np.linalg.eigvalsh(fit.covariance(cluster=[a, b]) - floor)[0] > -1e-12


def test_a_column_nested_in_the_other_adds_nothing():
    table = grouped(np.random.default_rng(0), 40, 20)
    fit = qt.quantile_regression("y ~ x", table)
    assert_allclose(fit.std_errors(cluster=["g", table.g]), fit.std_errors(cluster="g"))


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ z | g"])
def test_row_order_and_units_change_nothing_even_with_ties(formula):
    table = grouped(np.random.default_rng(0), 40, 15).mul([1, 1, 1, 3]).round().assign(h=np.arange(600) % 25)
    table["y"] += table.z * 0.5
    other = table.sample(frac=1, random_state=0).eval("z = z * 1000")
    errors = [
        qt.quantile_regression(formula, t, [0.3, 0.5]).std_errors(cluster=["g", "h"]) for t in (table, other)
    ]
    assert_allclose(errors[0].z, errors[1].z * 1000, rtol=1e-6)


def test_a_treatment_of_two_clusters_has_no_error():
    table = grouped(np.random.default_rng(0), 50, 20).eval("treated = (g < 2) * 1")
    fit = qt.quantile_regression("y ~ x + treated", table)
    with pytest.warns(UserWarning, match="no standard error for treated: .* in 5 clusters"):
        assert fit.std_errors(cluster="g").isna().tolist() == [False, False, True]


def test_few_treated_clusters_get_few_degrees_of_freedom():
    table = grouped(np.random.default_rng(0), 50, 20).eval("treated = (g < 6) * 1")
    assert 5 < qt.quantile_regression("y ~ treated", table).test_terms("treated", cluster="g").df[1] < 10


def test_the_slope_test_takes_clusters():
    table = grouped(np.random.default_rng(0), 200, 20).eval("y = y * exp(0.3 * z)")
    fit = qt.quantile_regression("y ~ x + z", table, [0.2, 0.5, 0.8])
    assert fit.test_equal_slopes(cluster="g", terms="z").p_value < 1e-6
    analytic, drawn = (fit.test_equal_slopes(method, cluster="g", terms="x") for method in (None, "boot"))
    assert analytic.statistic == pytest.approx(drawn.statistic, rel=0.5)

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import quantour as qt
from tests.datasets import load
from tests.regression import oracles

pytestmark = pytest.mark.filterwarnings("error")


def flagged_rows(points):
    return list(np.flatnonzero(points.flagged) + 1)


@pytest.mark.parametrize("rng", range(3))
def test_hbk(rng):
    points = qt.leverage_points(load("hbk.csv")[["x1", "x2", "x3"]], rng=rng)
    assert flagged_rows(points) == list(range(1, 15))
    assert points.cutoff == pytest.approx(0.189363, abs=1e-6)
    assert points.potential[0] == pytest.approx(14.464, abs=1e-3)
    assert (points.hat[:10] < 2 * 4 / 75).all()  # masked


def test_stars(stars):
    points = qt.leverage_points(stars.log_te)
    assert flagged_rows(points) == [7, 11, 14, 20, 30, 34]
    assert points.cutoff == pytest.approx(0.187272, abs=1e-6)


@pytest.mark.parametrize(
    ("leverage", "coef"),
    [(None, [8.1492, -0.6932]), ("idrgp-soft", [-8.24, 3]), ("idrgp", [-9.5431, 3.2821])],
)
def test_weighted_fits_of_the_stars(stars, leverage, coef):
    assert_allclose(
        qt.quantile_regression("log_light ~ log_te", stars, leverage=leverage).coef, coef, atol=5e-5
    )
    estimator = qt.QuantileRegressor(leverage=leverage).fit(stars[["log_te"]], stars.log_light)
    assert_allclose([estimator.intercept_, *estimator.coef_], coef, atol=5e-5)


def test_the_papers_third_table_has_the_axes_swapped(stars):
    fit = qt.quantile_regression("log_te ~ log_light", stars, [0.1, 0.3, 0.5, 0.7, 0.9])
    printed = [0.3114114, 0.09528817, 0.1077508, 0.1207724, 0.1449797]
    assert_allclose(np.mean(fit.residuals**2, axis=0), printed, rtol=1e-6)
    assert (
        np.abs(fit.residuals[:, 2]).mean() > 0.1209018
    )  # printed for GMQuID, yet this is the least possible


@pytest.mark.parametrize("width", [1, 2, 3])
def test_robust_distances_match_a_full_search(width):
    for seed in range(3):
        Z = np.random.default_rng(seed).standard_t(3, (12 + seed, width))
        assert_allclose(qt.leverage_points(Z).distance, oracles.mcd_distances(Z), rtol=1e-7)


@pytest.mark.parametrize("count", [30, 200, 6000])
@pytest.mark.parametrize("width", [1, 2, 5])
def test_potentials_match_the_definition(count, width):
    rng = np.random.default_rng(count + width)
    for Z in (rng.normal(size=(count, width)), rng.lognormal(size=(count, width))):
        points = qt.leverage_points(Z)
        flagged, potential = oracles.idrgp(Z, points.distance)
        assert_array_equal(points.flagged, flagged)
        assert_allclose(points.potential, potential)
        assert_allclose(points.hadi_potential, oracles.potentials(Z, np.zeros(count, dtype=bool)))
        assert_allclose(points.hat_weights**2, 1 - points.hat)
        once = oracles.potentials(Z, points.distance > oracles.cut(points.distance))
        assert_array_equal(qt.leverage_points(Z, method="drgp").flagged, once > oracles.cut(once))


@pytest.mark.parametrize("width", [1, 3])
def test_flags_ignore_row_order_and_units(width):
    rng = np.random.default_rng(0)
    Z, order = rng.lognormal(size=(3000, width)).round(1), rng.permutation(3000)
    moved = Z[order] * [1e-9, 2.54, 1e9][:width] + [1e-6, -70, 0][:width]
    assert_array_equal(qt.leverage_points(moved).flagged, qt.leverage_points(Z).flagged[order])


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("size", [1e4, 1e12, -1e30])
def test_absurd_values_are_flagged(width, size):
    Z = np.random.default_rng(0).uniform(size=(200, width))
    Z[:20] = size
    assert flagged_rows(qt.leverage_points(Z))[:20] == list(range(1, 21))


def test_clean_covariates_are_flagged_too():
    z = np.random.default_rng(0).normal(size=20_000)
    assert qt.leverage_points(z).flagged.mean() == pytest.approx(0.13, abs=0.015)
    assert qt.leverage_points(np.exp(z)).flagged.mean() == pytest.approx(0.2, abs=0.025)


def test_only_raw_continuous_covariates_count(children):
    table = children.assign(boy=children.sex == "male", ward=children.index % 4, w=children.index % 3 + 1)
    formula, points = "weight ~ bs(height, df=5) + boy + C(ward)", qt.leverage_points(table.height)
    for name in ("idrgp", "idrgp-soft", "hat"):
        fit = qt.quantile_regression(formula, table, sample_weight="w", leverage=name)
        by_hand = qt.quantile_regression(formula, table, sample_weight=table.w * points.weighting(name))
        assert_array_equal(fit.leverage.flagged, points.flagged)
        assert_allclose(fit.coef, by_hand.coef)


def test_hard_weights_keep_the_level_and_the_slopes():
    rng, taus, slopes, below = np.random.default_rng(0), [0.1, 0.9], [], []
    for _ in range(60):
        x = rng.uniform(-1, 1, (100, 3))
        y = 2 + x @ [1, 0, 1.7] + rng.normal(0, 3**0.5, 100)
        x[:30] = rng.uniform(-30, 30, (30, 3))
        fit = qt.QuantileRegressor(taus, leverage="idrgp").fit(x, y)
        slopes.append(fit.coef_[:, 2])
        below.append((1 + np.sign((fit.predict(x[30:], ordered=False) - y[30:, None]).round(9))) / 2)
    assert_allclose(np.mean(slopes, axis=0), 1.7, atol=0.2)
    assert_allclose(np.mean(below, axis=(0, 1)), taus, atol=0.01)


@pytest.mark.parametrize(
    ("Z", "message"),
    [
        (np.c_[np.ones(20), np.arange(20)], r"column 1 \(index 0\) is 1 in more than half"),
        (np.c_[np.arange(20), 2 * np.arange(20)], "one line or plane"),
        (np.eye(4), "at least 11 rows"),
        (np.zeros((200, 51)), "at most 50"),
        ([1, 2, np.nan, 4, 5], "row 3"),
    ],
)
def test_unusable_covariates_get_a_sentence(Z, message):
    with pytest.raises(ValueError, match=message):
        qt.leverage_points(Z)


@pytest.mark.parametrize("tau", [0.2, 0.5])
def test_trimming_finds_the_least_trimmed_loss_in_any_row_order(stars, tau):
    X, y = np.column_stack([np.ones(47), stars.log_te]), stars.log_light.to_numpy()
    fit = qt.regression.fit_trimmed(X, y, tau)
    assert fit.objective == pytest.approx(oracles.least_trimmed_loss(X, y, tau, 36))
    assert fit.objective == pytest.approx(oracles.check_loss(y - X @ fit.raw_coef, tau)[fit.kept].sum())
    assert_array_equal(qt.regression.fit_trimmed(X[::-1], y[::-1], tau).coef, fit.coef)
    assert_array_equal(qt.regression.fit_trimmed(X, y, tau, keep=1).coef, qt.fit_quantile(X, y, tau).coef)


def test_the_trimmed_intercept_is_corrected():
    x, error = np.random.default_rng(0).normal(size=(2, 3000))
    X, y = np.column_stack([np.ones(3000), x]), x + error
    fit = qt.regression.fit_trimmed(X, y, 0.1)
    assert np.mean(y < X @ fit.raw_coef) == pytest.approx(0.25, abs=0.04)
    assert np.mean(y < X @ fit.coef) == pytest.approx(0.1, abs=0.005)


@pytest.mark.parametrize(
    ("column", "term"),
    [
        ("x**2", "I(x**2)"),
        ("floor(10 * x**2) / 10", "I(x**2)"),
        ("(x + 2000)**2", "I(x**2)"),
        ("log(x)", "log(x)"),
        ("x * z", "x:z"),
    ],
)
def test_a_column_computed_from_others_is_treated_as_its_term_would_be(column, term):
    x, z, y = np.random.default_rng(0).gamma(4, 3, size=(3, 1084))
    table = pd.DataFrame({"x": x, "z": z, "y": y}).eval(f"made = {column}")
    made, typed = (
        qt.quantile_regression(f"y ~ {t} + x + z", table, leverage="idrgp") for t in ("made", term)
    )
    assert made.rows.tolist() == typed.rows.tolist()
    assert "Leverage ignores 'made', which follows from " in made.summary().notes[1]

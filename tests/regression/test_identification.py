"""Beside effects, a result covers, or is NaN with its cause named."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import quantour as qt
from tests.regression.conftest import make_panel

pytestmark = pytest.mark.filterwarnings("error")


def switching(switchers, seed=0):
    i, t = np.divmod(np.arange(400), 4)
    noise = np.random.default_rng(seed).normal(size=(2, 400))
    return {"i": i, "d": 1.0 * np.where(i < switchers, t >= 2, i % 2), "x": noise[0], "y": noise[1]}


def differences(units, periods, seed=0):
    errors = np.random.default_rng(seed).normal(size=(units, periods))
    for t in range(1, periods):
        errors[:, t] = 0.8 * errors[:, t - 1] + 0.6 * errors[:, t]
    i, t = np.divmod(np.arange(errors.size), periods)
    return {"i": i, "t": t, "d": 1.0 * ((i < units // 2) & (t >= periods // 2)), "y": errors.ravel()}


def coverage(formula, tables):
    limits = [qt.quantile_regression(formula, table).conf_int() for table in tables]
    return np.mean([lower["d"] < 0 < upper["d"] for lower, upper in limits])


@pytest.mark.parametrize("options", [{}, {"n_boot": 5}, {"cluster": "i"}, {"method": "adaptive"}])
@pytest.mark.parametrize("effect", ["| i", "+ C(i)"])
def test_a_treatment_that_two_people_switch_is_named(effect, options):
    fit = qt.quantile_regression(f"y ~ d + x {effect}", switching(2))
    with pytest.warns(UserWarning, match="no standard error for d: net of the effects"):
        assert fit.std_errors(**options)[["d", "x"]].isna().tolist() == [True, False]
    with pytest.warns(UserWarning, match="for d, net of the effects"):
        assert np.isnan(fit.test_terms("d", **options).p_value)


@pytest.mark.parametrize("switchers", [5, 15])
def test_a_few_more_switchers_are_covered(switchers):
    assert coverage("y ~ d | i", (switching(switchers, seed) for seed in range(80))) >= 0.93


@pytest.mark.parametrize(("units", "periods"), [(29, 20), (12, 35)])
def test_few_units_are_clustered_by_however_many_periods_there_are(units, periods):
    assert coverage("y ~ d | t + i", (differences(units, periods, seed) for seed in range(60))) >= 0.9


def test_default_clustering_never_shrinks_an_error():
    for seed in range(8):
        fit = qt.quantile_regression("y ~ x + z + C(person)", make_panel(30, 9, seed))
        errors = fit.std_errors()[["x", "z"]]
        assert (errors >= fit.std_errors("adaptive")[["x", "z"]] * (1 - 1e-9)).all()
        assert_allclose(np.diag(fit.covariance(terms=["x", "z"])), errors**2)


def test_a_rare_category_is_named_when_slopes_cannot_be_compared():
    table = pd.DataFrame(switching(0)).assign(g=np.where(np.arange(400) < 7, "z", "a"))
    fit = qt.quantile_regression("y ~ x + g", table, [0.25, 0.75])
    with pytest.raises(ValueError, match=r"g\[T.z\] rest on too few rows.*12 rows"):
        fit.test_equal_slopes(terms=["x", "g"])
    assert fit.test_equal_slopes(terms="x").df[0] == 1


@pytest.mark.parametrize("effects", ["person + town", "town + person"])
def test_nested_effects_give_no_arbitrary_result(effects):
    panel = make_panel(years=7).eval("town = person // 20")
    fit = qt.quantile_regression(f"y ~ x | {effects}", panel)
    rows = {"x": 0, "person": 1, "town": [0, 1]}
    with pytest.warns(UserWarning, match="1 of 2 rows get no result.* overlap"):
        found = fit.predict(rows)
    assert_allclose(found, [qt.quantile_regression("y ~ x | person", panel).predict(rows)[0], np.nan])
    with pytest.warns(UserWarning, match="overlap"):
        assert np.isnan(fit.predict_interval(rows).lower).tolist() == [False, True]
    with pytest.warns(UserWarning, match="overlap"):
        assert np.isnan(qt.quantile_lasso(fit.formula, panel, alpha=0.01).predict(rows)[1])
    with pytest.warns(UserWarning, match="2 of 2 contrasts"):
        assert fit.average_effects("town").effect.isna().all()
    with pytest.warns(UserWarning, match="overlap"):
        assert np.isnan(fit.marginal_effects("town")[1]).all()
    with pytest.warns(UserWarning, match="arbitrary"):
        assert len(fit.effects["town"]) == 3


def test_only_connected_firms_are_compared():
    x, y = np.random.default_rng(0).normal(size=(2, 40))
    table = {"worker": np.repeat(list("abcd"), 10), "firm": list("AB" * 10 + "CD" * 10), "x": x, "y": y}
    with pytest.warns(UserWarning, match="2 of 3 contrasts"):
        found = qt.quantile_regression("y ~ x | worker + firm", table).average_effects("firm")
    assert found.effect.isna().tolist() == [False, True, True]


@pytest.mark.filterwarnings("ignore:There is no standard error")
def test_few_units_before_the_bar_are_clustered_by_when_their_errors_persist():
    assert coverage("y ~ d + C(i) + C(t)", (differences(24, 20, seed) for seed in range(40))) >= 0.9

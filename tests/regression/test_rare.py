"""An error that rests on few rows covers, or is NaN with its term named."""

import numpy as np
import pandas as pd
import pytest

import quantour as qt

pytestmark = pytest.mark.filterwarnings("error")


def wards(rare, name="z", rows=1000, seed=0):
    rng = np.random.default_rng(seed)
    ward = np.where(np.arange(rows) < rare, name, rng.choice(["m", "n"], rows))
    return pd.DataFrame({"ward": ward, "x": rng.normal(size=rows), "y": rng.normal(size=rows)})


def lacking(fit, **options):
    with pytest.warns(UserWarning, match="no standard error") as said:
        errors = fit.std_errors(**options)
    assert len(said) == 1
    return errors.index[errors.isna()].tolist()


@pytest.mark.parametrize("options", [{}, {"n_boot": 20}, {"cluster": np.arange(1000) % 50}])
@pytest.mark.parametrize(("rare", "tau"), [(1, 0.5), (3, 0.5), (20, 0.95)])
def test_a_rare_category_is_named_and_the_rest_stand(rare, tau, options):
    fit = qt.quantile_regression("y ~ x + ward", wards(rare), tau)
    assert lacking(fit, **options) == ["ward[T.z]"]
    assert "ward[T.z]" in fit.summary(**options).notes[-1]


def test_quantregs_methods_keep_their_numbers_and_name_the_term():
    summary = qt.quantile_regression("y ~ x + ward", wards(3)).summary("ker")
    assert summary.to_frame().std_error.notna().all()
    assert "Do not trust the error of ward[T.z]" in summary.notes[-1]


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("x + ward", ["Intercept", "ward[T.m]", "ward[T.n]"]),
        ("x + C(ward, Treatment('m'))", ["C(ward, Treatment('m'))[T.a]"]),
        ("0 + x + ward", ["ward[a]"]),
        ("x * ward", ["Intercept", "x", "ward[T.m]", "ward[T.n]", "x:ward[T.m]", "x:ward[T.n]"]),
        ("x + common", ["Intercept", "common"]),
        ("x + I(x * (1 - common))", ["I(x * (1 - common))"]),
    ],
)
def test_the_rare_rows_are_found_in_any_coding(terms, expected):
    table = wards(3, "a").assign(common=lambda table: (table.ward != "a") * 1.0)
    assert lacking(qt.quantile_regression(f"y ~ {terms}", table)) == expected


def test_a_rare_baseline_spoils_only_its_own_predictions_and_the_joint_test():
    fit = qt.quantile_regression("y ~ x + ward", wards(10, "a"), [0.9, 0.5])
    with pytest.warns(UserWarning, match="1 of 2 rows lack limits.* 30 rows at tau = 0.9"):
        lower, _ = fit.predict_interval({"x": 0, "ward": ["a", "m"]})
    assert np.isnan(lower).tolist() == [[True, False], [False, False]]
    with pytest.warns(UserWarning, match="No test that ward has no effect at tau = 0.9"):
        assert np.isnan(fit.test_terms("ward").p_value).tolist() == [True, False]


def test_twenty_rows_have_no_errors_at_an_extreme_level():
    fit = qt.quantile_regression("y ~ x", wards(0, rows=20), [0.5, 0.95])
    with pytest.warns(UserWarning, match="tau = 0.95, because 20 rows leave too few.* Use 60 rows"):
        assert fit.std_errors().isna().all(axis=1).tolist() == [False, True]


@pytest.mark.parametrize(("rare", "tau"), [(6, 0.5), (30, 0.9)])
def test_the_smallest_category_that_gets_an_error_is_covered(rare, tau):
    fits = (qt.quantile_regression("y ~ ward", wards(rare, rows=300, seed=seed), tau) for seed in range(300))
    limits = np.array([[limit["ward[T.z]"] for limit in fit.conf_int()] for fit in fits])
    assert 0.93 <= np.mean((limits[:, 0] < 0) & (limits[:, 1] > 0)) <= 0.99

"""The short cuts that large samples take, and the limits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import quantour as qt
from quantour.quantiles import multivariate_qq, multivariate_quantile, oja_median, spatial_ranks
from quantour.quantiles.losses import raise_to


@pytest.mark.parametrize("exponent", [-0.99, 0, 0.01, 1 / 3, 0.5, 1, 1.5, 2, 3, 100])
def test_powers_match_numpy(exponent):
    values = np.r_[np.geomspace(1e-300, 1, 5000), np.linspace(0.5, 900, 5000)]
    powers = values.copy()
    raise_to(powers, float(exponent), len(powers))
    assert_allclose(powers, values**exponent, rtol=5e-13, atol=1e-300)


@pytest.mark.parametrize("r", [1.5, 2, 3])
def test_a_large_regression_balances_even_with_a_rare_category(r):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(20_000), rng.normal(size=20_000), np.isin(np.arange(20_000), range(1, 10))])
    Y = rng.lognormal(size=(20_000, 2)) + X[:, [1]]
    for design in (X[:, :2], X):
        residuals = Y - multivariate_quantile(Y, 0.8, [1, 0], X=design, r=r).predict(design)
        lengths = np.linalg.norm(residuals, r, axis=1, keepdims=True)
        scores = np.sign(residuals) * abs(residuals / lengths.clip(1e-300)) ** (r - 1) + [0.6, 0]
        on_fit = np.count_nonzero(lengths < 1e-7)
        assert abs(design.T @ scores).max() < 1e-3 + 5 * on_fit


@pytest.mark.parametrize("d", [2, 30])
def test_the_quick_kernels_agree_with_the_general_one(d):
    rng = np.random.default_rng(0)
    data, direction, weights = rng.lognormal(size=(500, d)), rng.normal(size=d), rng.random(500)
    quick, general = (
        multivariate_quantile(data, 0.8, direction, X=X, sample_weight=weights).estimate.ravel()
        for X in (None, np.ones(500))
    )
    assert_allclose(quick, general, atol=1e-7)


@pytest.mark.parametrize("digits", [0, 1, 12])
def test_chakraborty_stays_equivariant_on_large_samples(digits):
    rng = np.random.default_rng(digits)
    X = np.column_stack([np.ones(20_000), rng.integers(0, 60, 20_000)])
    Y = (rng.lognormal(0, 0.5, (20_000, 2)) @ [[3, 1], [2, 2]] + X[:, [1]]).round(digits)
    A, G, order = np.array([[1e3, 5e2], [0.1, -2]]), rng.normal(size=(2, 2)), rng.permutation(20_000)
    fit = multivariate_quantile(Y, 0.8, [1, 2], method="chakraborty", X=X)
    moved = multivariate_quantile(Y[order], 0.8, [1, 2], method="chakraborty", X=X[order])
    assert_allclose(moved.estimate, fit.estimate, rtol=1e-6)
    if digits == 12:
        moved = multivariate_quantile(Y @ A.T + X @ G.T, 0.8, A @ [1, 2], method="chakraborty", X=X)
        assert_allclose(moved.estimate, A @ fit.estimate + G, rtol=1e-6)
        residuals = Y - X @ np.linalg.solve(X[fit.rows[:2]], Y[fit.rows[:2]])
        assert np.linalg.cond(np.cov((residuals @ np.linalg.inv(residuals[fit.rows[2:]])).T)) < 2


@pytest.mark.parametrize("seed", range(6))
def test_chakraborty_finds_rows_when_most_are_tied(seed):
    rng = np.random.default_rng(seed)
    X, Y = np.column_stack([np.ones(20_000), rng.integers(0, 5, 20_000)]), rng.normal(size=(20_000, 2))
    Y[:13_333] = 0
    assert_allclose(multivariate_quantile(Y, method="chakraborty", X=X).estimate, 0, atol=1e-7)


def test_high_order_ranks_do_not_overflow():
    data = np.random.default_rng(0).normal(size=(50, 2))
    assert_allclose(spatial_ranks(data, [1e6, 0], r=100), [[1, 0]], atol=1e-12)


def test_frames_are_compared_by_column_name():
    data = pd.DataFrame(np.random.default_rng(0).normal([80, 10], 1, (40, 2)), columns=["height", "weight"])
    swapped = data[["weight", "height"]]
    assert_allclose(spatial_ranks(data, swapped), spatial_ranks(data))
    assert_allclose(multivariate_qq(data, swapped).reference, data)


@pytest.mark.parametrize("digits", [1, 12])
def test_the_deepest_point_of_a_large_sample_is_exact(digits):
    data = np.random.default_rng(0).lognormal(size=(3000, 2)).round(digits)
    deepest = qt.depth_quantile(data)
    assert deepest.exact
    assert deepest.depth == pytest.approx(qt.halfspace_depth(data, qt.tukey_median(data))[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rng: oja_median(rng.random((26, 8))), "21 rows of 8 columns; got 26"),
        (lambda rng: multivariate_quantile(rng.random((1300, 1200)), method="chakraborty"), "1,000 unknowns"),
    ],
)
def test_limits_are_refused_before_any_work(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.random.default_rng(0))

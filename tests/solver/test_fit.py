import itertools

import numpy as np
import pandas as pd
import pytest

import quantour as qt
from quantour.solver import DependentColumnsError
from quantour.solver.problem import Problem
from tests.datasets import load
from tests.solver.oracle import (
    DESIGNS,
    RESPONSES,
    assert_certified,
    check_loss,
    highs_objective,
    make_design,
    make_response,
)

KINDS = list(enumerate(itertools.product(DESIGNS, RESPONSES)))


@pytest.fixture
def engel():
    rows = load("engel.csv")
    return np.column_stack([np.ones(len(rows)), rows.income]), rows.foodexp.to_numpy()


def problem_of(seed, kinds, n):
    rng = np.random.default_rng([seed, n])
    X = make_design(kinds[0], n, rng)
    weight = np.ones(n) if seed % 2 else rng.integers(1, 5, n) / 3
    return X, make_response(kinds[1], X, rng), weight, rng


@pytest.mark.parametrize(("seed", "kinds"), KINDS)
def test_objective_matches_a_general_solver_at_any_scale(seed, kinds):
    X, y, weight, rng = problem_of(seed, kinds, [60, 250, 700][seed % 3])
    taus = [0.001, 0.25, 0.5, 0.9]
    best = np.array([highs_objective(X, y, tau, weight) for tau in taus])
    for y_scale, x_scale in [(1, 1), (1e-8, 10.0 ** rng.choice([-9, 9], X.shape[1]))]:
        fit = qt.fit_quantile(X * x_scale, y * y_scale, taus, sample_weight=weight)
        np.testing.assert_allclose(fit.objective / y_scale, best, rtol=1e-9, atol=1e-15 * np.abs(y).sum())
        losses = [
            check_loss(y - X @ (b * x_scale / y_scale), t, weight)
            for b, t in zip(fit.coef, taus, strict=True)
        ]
        np.testing.assert_allclose(losses, best, rtol=1e-9, atol=1e-14 * np.abs(y).sum())


@pytest.mark.parametrize(("seed", "kinds"), KINDS)
def test_large_fits_are_certified_and_ignore_row_order(seed, kinds):
    X, y, weight, rng = problem_of(seed, kinds, 30_000)
    tau = [0.001, 0.1, 0.5, 0.75, 0.999][seed % 5]
    fit = qt.fit_quantile(X, y, tau, sample_weight=weight)
    assert_certified(X, y, tau, weight, fit.coef, fit.dual)
    order = rng.permutation(len(y))
    shuffled = qt.fit_quantile(X[order], y[order], tau, sample_weight=weight[order])
    np.testing.assert_allclose(X @ shuffled.coef, X @ fit.coef, atol=1e-8 * np.abs(y).max())


@pytest.mark.parametrize(("seed", "kinds"), KINDS[::3])
def test_a_sweep_of_levels_equals_separate_fits(seed, kinds):
    X, y, weight, rng = problem_of(seed, kinds, 3000)
    taus = rng.permutation(np.arange(1, 40) / 40)
    fit = qt.fit_quantile(X, y, taus, sample_weight=weight)
    for tau, coef, dual, basis in zip(taus, fit.coef, fit.dual, fit.basis, strict=True):
        assert_certified(X, y, tau, weight, coef, dual)
        np.testing.assert_allclose(X[basis] @ coef, y[basis], atol=1e-9 * np.abs(y).max())
    alone = qt.fit_quantile(X, y, taus[5], sample_weight=weight)
    np.testing.assert_allclose(X @ fit.coef[5], X @ alone.coef, atol=1e-8 * np.abs(y).max())


@pytest.mark.parametrize(("seed", "kinds"), [kind for kind in KINDS if kind[1][0] != "no intercept"][::2])
def test_sign_counts_stretched_residuals_and_the_centroid(seed, kinds):
    """Theorems 2.2, 2.4 and 2.5 of Koenker (2005)."""
    X, y, _, rng = problem_of(seed, kinds, 200)
    taus = np.arange(1, 20) / 20
    fit = qt.fit_quantile(X, y, taus)
    rounding = 1e-9 * np.abs(y).max()
    residuals = y - fit.coef @ X.T
    assert np.all((residuals < -rounding).sum(axis=1) <= 200 * taus + 1e-9)
    assert np.all((residuals <= rounding).sum(axis=1) >= 200 * taus - 1e-9)
    assert np.all(np.diff(fit.coef @ X.mean(axis=0)) >= -rounding)
    stretched = X @ fit.coef[6] + rng.uniform(0.1, 10, 200) * residuals[6]
    again = qt.fit_quantile(X, stretched, taus[6])
    np.testing.assert_allclose(X @ again.coef, X @ fit.coef[6], atol=100 * rounding)


@pytest.mark.parametrize("n", [1, 2, 4, 100, 5000])
def test_an_intercept_alone_gives_the_inf_quantile(n):
    y = np.random.default_rng(n).permutation(n) + 1.0
    percents = np.arange(1, 100)
    fit = qt.fit_quantile(np.ones(n), y, percents / 100)
    assert fit.coef[:, 0].tolist() == (-(-percents * n // 100)).tolist()


def test_ties_give_one_median_and_no_warning(recwarn):
    assert qt.fit_quantile(np.ones(4), [4, 1, 3, 2], 0.5).coef.tolist() == [2]
    assert qt.fit_quantile(np.ones(5), [1, 2, 2, 2, 3], 0.5).coef.tolist() == [2]
    assert not recwarn


def test_a_tie_that_the_level_cannot_break_goes_to_the_least_coefficient():
    for order in itertools.permutations(range(4)):
        x, y = np.array([[1.0, 1, -1, -1], [1, 2, -1, -2]])[:, order]
        assert qt.fit_quantile(x, y, 0.5).coef.tolist() == [1]


@pytest.mark.parametrize("offset", [1e6, 1e9])
def test_a_large_offset_or_a_wild_outlier_leaves_the_slopes_alone(offset):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(20_000), rng.normal(size=(20_000, 3))])
    y = np.round(rng.normal(size=20_000) * 1024) / 1024
    plain = qt.fit_quantile(X, y, 0.3)
    assert qt.fit_quantile(X, y + offset, 0.3).coef[1:] == pytest.approx(plain.coef[1:], abs=1e-5)
    y[np.argmax(y)] = offset**4
    assert qt.fit_quantile(X, y, 0.3).coef == pytest.approx(plain.coef, abs=1e-12)


def test_engel_splits_as_the_level_promises_in_any_unit(engel):
    X, y = engel
    fit = qt.fit_quantile(X, y, 0.9)
    assert fit.coef == pytest.approx([67.350872, 0.6862995], rel=1e-7)
    residual = np.round(y - X @ fit.coef, 9)
    assert [(residual < 0).sum(), (residual == 0).sum(), (residual > 0).sum()] == [211, 2, 22]
    for scale in (1e-6, 1e-9, 1e200, 1e-200):
        assert qt.fit_quantile(X, y * scale, 0.9).coef / scale == pytest.approx(fit.coef, rel=1e-12)
        assert qt.fit_quantile(X * scale, y, 0.9).coef * scale == pytest.approx(fit.coef, rel=1e-12)


def test_weights_are_relative_repeats(engel):
    X, y = engel
    weight = np.arange(len(y)) % 3 + 1
    for scale in (1, 1e-12, 1e12):
        fit = qt.fit_quantile(X, y, 0.9, sample_weight=weight * scale)
        assert fit.coef == pytest.approx([60.286397, 0.6967726], rel=1e-7)
    repeats = np.repeat(np.arange(len(y)), weight - 1)
    fit = qt.fit_quantile(X, y, 0.9, sample_weight=weight - 1)
    assert fit.coef == pytest.approx(qt.fit_quantile(X[repeats], y[repeats], 0.9).coef)
    assert_certified(X, y, 0.9, weight - 1, fit.coef, fit.dual)
    with pytest.raises(ValueError, match=r"negative; got -1 in row 1"):
        qt.fit_quantile(X, y, 0.9, sample_weight=weight - 2)


def test_weights_and_levels_beyond_double_precision_are_refused():
    rng = np.random.default_rng(28)
    X, y = np.vander(rng.integers(1990, 2021, 200) * 1.0, 3, increasing=True), rng.normal(size=200)
    with pytest.raises(ValueError, match="weights"):
        qt.fit_quantile(X, y, 0.01, sample_weight=np.r_[1e12, np.ones(199)])
    with pytest.raises(ValueError, match="at least 1e-08"):
        qt.fit_quantile(X, y, 1e-16)
    local = np.exp(-(((X[:, 1] - 2000) / 2) ** 2))  # down to 1e-44, which is harmless
    fit = qt.fit_quantile(X, y, 0.3, sample_weight=local)
    assert fit.objective == pytest.approx(highs_objective(X, y, 0.3, local), rel=1e-8)


def test_raw_levels_are_not_rearranged(engel):
    fit = qt.fit_quantile(*engel, [0.1, 0.25, 0.5, 0.75, 0.9])
    assert fit.coef @ [1, 100] == pytest.approx([150.3, 142.9, 137.5, 126.8, 136.0], abs=0.05)


def test_three_million_rows_need_only_linear_memory():
    import tracemalloc

    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(3_000_000), rng.random(3_000_000)])
    y = X[:, 1] + rng.normal(size=len(X))
    qt.fit_quantile(X[:9999], y[:9999], 0.5)
    tracemalloc.start()
    fit = qt.fit_quantile(X, y, 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.coef == pytest.approx([0, 1], abs=0.01)
    assert peak < 3 * (X.nbytes + y.nbytes)


def test_reweighting_equals_a_fresh_problem_and_notices_a_lost_column():
    X, y, _, rng = problem_of(1, ("groups", "rounded"), 4000)
    problem = Problem(X, y[:, None], np.ones(4000), many_fits=True)
    taus, weight = np.array([0.3]), rng.poisson(1, 4000) + (np.arange(4000) < 10)
    fresh = qt.fit_quantile(X, y, taus, sample_weight=weight).coef
    assert problem.reweighted(weight).solve(taus).coef == pytest.approx(fresh)
    assert problem.reweighted(weight).solve(taus, guess=problem.solve(taus).coef).coef == pytest.approx(fresh)
    with pytest.raises(DependentColumnsError):
        problem.reweighted(1 - X[:, 1]).solve(taus)


def test_dependent_columns_are_named():
    boy = np.arange(20) % 2
    X = pd.DataFrame({"age": np.arange(20), "intercept": 1, "boy": boy, "girl": 1 - boy})
    with pytest.raises(ValueError, match="'girl' is a linear combination of 'intercept', 'boy'"):
        qt.fit_quantile(X, np.arange(20), 0.5)
    with pytest.raises(ValueError, match=r"column 2 \(index 1\) is zero"):
        qt.fit_quantile([[1, 0], [2, 0], [3, 0]], [1, 2, 3], 0.5)
    with pytest.raises(ValueError, match="at least 2 rows"):
        qt.fit_quantile([[1, 2]], [1], 0.5)


@pytest.mark.parametrize("tau", [0, 1, 95, -0.1, np.nan])
def test_levels_outside_the_range_are_refused(engel, tau):
    with pytest.raises(ValueError, match="strictly between 0 and 1" + (".*0.95" if tau == 95 else "")):
        qt.fit_quantile(*engel, tau)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("n", [10, 50_000])
def test_gaps_are_refused_by_row(bad, n):
    X = np.random.default_rng(0).random((n, 2))
    X[4, 1] = bad
    with pytest.raises(ValueError, match=r"X has NaN or infinity in 1 of .* row 5 \(index 4\)"):
        qt.fit_quantile(X, X[:, 0], 0.5)
    with pytest.raises(ValueError, match=r"y has NaN .* row 5"):
        qt.fit_quantile(X[:, 0], X[:, 1], 0.5)


def test_a_gap_in_a_nullable_column_is_refused_by_row():
    X = pd.DataFrame({"a": [1, 2, None, 4], "b": 1}).convert_dtypes()
    with pytest.raises(ValueError, match="row 3 "):
        qt.fit_quantile(X, [1, 2, 3, 4], 0.5)

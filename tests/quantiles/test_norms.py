import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import special_ortho_group

import quantour as qt
from quantour.quantiles import (
    multivariate_qq,
    multivariate_quantile,
    quantile_contour,
    spatial_median,
    spatial_ranks,
)

EVERY_NORM = [
    ("geometric", {}),
    ("geometric", {"r": 1}),
    ("geometric", {"r": 1.3}),
    ("geometric", {"r": 5}),
    ("abdous-theodorescu", {}),
    ("abdous-theodorescu", {"r": 3}),
    ("m-quantile", {"c": 0.8}),
    ("revised-m-quantile", {}),
    ("revised-m-quantile", {"c": 0.8}),
]


def cloud(seed, n=40, d=2):
    rng = np.random.default_rng(seed)
    return rng.lognormal(0, 0.6, (n, d)) @ rng.normal(size=(d, d)), rng.normal(size=d), rng


def estimate(*arguments, **options):
    return multivariate_quantile(*arguments, **options).estimate


def printed_loss(residuals, tau, direction, method, r=2, c=0):
    """Equations 2.3, 2.5 and 2.7 of Kong (2009)."""
    if method == "abdous-theodorescu":
        skew = (2 * tau - 1) * direction / abs(direction).max()
        return np.linalg.norm(abs(residuals) + skew * residuals, r, axis=1).sum()
    index = (2 * tau - 1) * direction / np.linalg.norm(direction, r / (r - 1) if r > 1 else np.inf)
    lengths = np.linalg.norm(residuals, r, axis=1)
    if c == 0:
        return (lengths + residuals @ index).sum()
    return (1 + residuals @ index / lengths) @ np.where(lengths < c, lengths**2 / (2 * c), lengths - c / 2)


@pytest.mark.parametrize(("method", "options"), EVERY_NORM[:7])
@pytest.mark.parametrize("seed", range(6))
def test_no_nearby_fit_has_a_smaller_printed_loss(method, options, seed):
    Y, direction, rng = cloud(seed, 12)
    Y = Y.round() if seed % 2 else Y
    X = np.column_stack([np.ones(12), rng.normal(size=12)])[:, : 1 + seed // 3]
    coef = estimate(Y, 0.75, direction, method=method, X=X, **options)

    def loss(flat):
        return printed_loss(Y - X @ flat.reshape(coef.shape).T + 1e-150, 0.75, direction, method, **options)

    polished = minimize(loss, coef.ravel(), method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-10})
    assert loss(coef) <= polished.fun + 1e-8


def test_geometric_quantiles_are_optimal_on_and_off_the_data():
    on_data = 0
    for seed in range(150):
        data, direction, rng = cloud(seed, 7, 2 + seed % 2)
        data, tau = data.round(seed % 3), rng.uniform(0.05, 0.95)
        point = estimate(data, tau, direction)
        coincide = (data == point).all(axis=1)
        pulls = (data - point)[~coincide]
        index = (2 * tau - 1) * direction / np.linalg.norm(direction)
        force = (pulls / np.linalg.norm(pulls, axis=1, keepdims=True)).sum(axis=0) + 7 * index
        assert np.linalg.norm(force) <= coincide.sum() + 1e-7
        on_data += coincide.any()
    assert 15 < on_data < 135


@pytest.mark.parametrize("c", [0.05, 0.8])
@pytest.mark.parametrize("seed", range(5))
def test_revised_m_regression_is_its_own_weighted_least_squares_fit(c, seed):
    Y, s, rng = cloud(seed, 100)
    X, s = np.column_stack([np.ones(100), rng.normal(size=100)]), s / np.linalg.norm(s)
    fit = multivariate_quantile(Y, 0.1, s, method="revised-m-quantile", X=X, c=c)
    residuals = Y - fit.predict(X)
    lengths = np.linalg.norm(residuals, axis=1)
    weights = (1 - (1 - 2 * 0.1) * residuals @ s / lengths) / np.maximum(lengths, c)
    np.testing.assert_allclose(X.T * weights @ residuals, 0, atol=1e-6)


def test_revised_m_quantiles_balance_or_rest_on_a_data_point():
    for seed in range(40):
        data, s, _ = cloud(seed, 15)
        s /= np.linalg.norm(s)
        point = estimate(data, 0.2, s, method="revised-m-quantile")
        pulls = (data - point)[(data != point).any(axis=1)]
        pulls /= np.linalg.norm(pulls, axis=1, keepdims=True)
        force = (1 - 0.6 * pulls @ s) @ pulls
        assert (
            np.linalg.norm(force) <= (15 - len(pulls)) * (1 + 0.6 * force @ s / np.linalg.norm(force)) + 1e-6
        )


def test_only_the_revised_m_quantiles_stay_in_the_cigar():
    rng, shares = np.random.default_rng(0), []
    for _ in range(5):
        cigar = np.column_stack([np.linspace(-1, 1, 200), rng.normal(0, 0.1, 200)])
        hull = qt.geometry.convex_hull(cigar)
        contours = [
            quantile_contour(cigar, 0.1, method=name) for name in ("m-quantile", "revised-m-quantile")
        ]
        shares.append([hull.contains(contour.vertices).mean() for contour in contours])
    assert np.mean(shares, axis=0).tolist() == [pytest.approx(0.38, abs=0.1), 1]


@pytest.mark.parametrize("method", ["geometric", "abdous-theodorescu", "m-quantile", "revised-m-quantile"])
def test_one_column_gives_the_ordinary_quantile(method):
    values = np.random.default_rng(0).normal(size=40)
    assert estimate(values, 0.25, method=method) == np.quantile(values, 0.25, method="inverted_cdf")


def test_special_cases():
    data, _, _ = cloud(0, 41)
    marginal = np.quantile(data, 0.3, axis=0, method="inverted_cdf")
    np.testing.assert_array_equal(estimate(data, 0.3, method="abdous-theodorescu", r=1), marginal)
    for method in ("abdous-theodorescu", "m-quantile", "revised-m-quantile"):
        assert estimate(data, method=method) == pytest.approx(spatial_median(data))
    assert estimate(data, method="revised-m-quantile", c=np.inf) == pytest.approx(data.mean(axis=0))
    assert list(spatial_median([[1, 2]] * 4)) == [1, 2]
    assert list(spatial_median([[0, 0], [1, 1], [5, 5]])) == [1, 1]


@pytest.mark.parametrize(("n", "d"), [(300_000, 2), (500, 60)])
def test_large_spatial_medians_balance_whatever_the_threads(n, d):
    data = np.random.default_rng(0).lognormal(size=(n, d))
    median = spatial_median(data)
    assert np.linalg.norm(spatial_ranks(data, median)) < 1e-9
    with qt.use_threads(1):
        np.testing.assert_array_equal(spatial_median(data), median)


@pytest.mark.parametrize(("method", "options"), EVERY_NORM)
def test_shifts_common_scales_order_and_weights(method, options):
    data, direction, rng = cloud(1, 41)
    weights, scaled = (
        rng.integers(0, 4, 41),
        {name: value * (1e-6 if name == "c" else 1) for name, value in options.items()},
    )
    point = estimate(data, 0.8, direction, method=method, sample_weight=weights, **options)
    moved = estimate(
        1e-6 * (data.repeat(weights, axis=0)[::-1] + 50), 0.8, direction, method=method, **scaled
    )
    assert 1e6 * moved - 50 == pytest.approx(point, abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_rotation_equivariance_holds_where_it_should(seed):
    data, direction, _ = cloud(seed, 60, 3)
    turn = special_ortho_group.rvs(3, random_state=seed)

    def gap(tau, **options):
        return abs(
            estimate(data @ turn.T, tau, turn @ direction, **options)
            - turn @ estimate(data, tau, direction, **options)
        ).max()

    for options in ({}, {"method": "m-quantile", "c": 0.5}, {"method": "revised-m-quantile", "c": 0.5}):
        assert gap(0.8, **options) < 1e-7
    assert gap(0.5, method="abdous-theodorescu") < 1e-7
    assert min(gap(0.8, method="abdous-theodorescu"), gap(0.5, method="abdous-theodorescu", r=3)) > 1e-4


@pytest.mark.parametrize("r", [1, 1.5, 2, 4])
@pytest.mark.parametrize("seed", range(4))
def test_chakraborty_follows_its_formula_and_is_affine_equivariant(r, seed):
    data, u, rng = cloud(seed, 50, 2 + seed % 2)
    found = multivariate_quantile(data, 0.83, u, method="chakraborty", r=r)
    M = np.linalg.inv((data[found.rows[1:]] - data[found.rows[0]]).T)
    others = np.delete(data, found.rows, axis=0)
    assert M @ found.estimate == pytest.approx(estimate(others @ M.T, 0.83, M @ u, r=r), abs=1e-6)
    A, b, order = (
        rng.normal(size=M.shape) * 10.0 ** np.arange(len(M))[:, None],
        rng.normal(size=len(M)),
        rng.permutation(50),
    )
    moved = multivariate_quantile(data[order] @ A.T + b, 0.83, A @ u, method="chakraborty", r=r)
    assert list(order[moved.rows]) == list(found.rows)
    assert moved.estimate == pytest.approx(A @ found.estimate + b, rel=1e-6)
    ranks = spatial_ranks(data, data[:5] + 0.1, method="chakraborty", r=r)
    np.testing.assert_allclose(
        spatial_ranks(data @ A.T, (data[:5] + 0.1) @ A.T, method="chakraborty", r=r), ranks, atol=1e-8
    )


@pytest.mark.parametrize("seed", range(5))
def test_chakraborty_regression_is_equivariant(seed):
    Y, u, rng = cloud(seed, 80)
    X = np.column_stack([np.ones(80), rng.normal(size=(80, 2))])
    A, G = rng.normal(size=(2, 2)), rng.normal(size=(2, 3))
    B = estimate(Y, 0.7, u, method="chakraborty", X=X)
    np.testing.assert_allclose(
        estimate(Y @ A.T + X @ G.T, 0.7, A @ u, method="chakraborty", X=X), A @ B + G, atol=1e-7
    )
    location = estimate(Y, 0.7, u, method="chakraborty")
    assert estimate(Y, 0.7, u, method="chakraborty", X=X[:, :1])[:, 0] == pytest.approx(location)


def test_chakraborty_rows_make_round_coordinates_and_ignore_order_under_ties():
    data = np.random.default_rng(0).multivariate_normal([0, 0], [[9, 5.5], [5.5, 4]], 2000).round(1)
    rows = multivariate_quantile(data, method="chakraborty").rows
    assert np.linalg.cond(np.cov((data @ np.linalg.inv(data[rows[1:]] - data[rows[0]])).T)) < 1.5
    grid = np.indices((5, 5)).reshape(2, -1).T.repeat(300, axis=0)
    points = [estimate(order, 0.8, [1, 2], method="chakraborty") for order in (grid, grid[::-1])]
    assert points[0] == pytest.approx(points[1])


@pytest.mark.parametrize("r", [1.5, 2, 3])
def test_ranks_invert_quantiles(r):
    data, direction, _ = cloud(3, 2000)
    index = 0.6 * direction / np.linalg.norm(direction, r / (r - 1))
    assert spatial_ranks(data, estimate(data, 0.8, direction, r=r), r=r)[0] == pytest.approx(index)


def test_l1_ranks_are_marginal():
    data = cloud(0, 9)[0]
    np.testing.assert_allclose(spatial_ranks(data, r=1), (2 * data.argsort(0).argsort(0) - 8) / 9, atol=1e-12)


@pytest.mark.parametrize("method", ["geometric", "chakraborty"])
def test_qq_recovers_a_shift_and_a_scale(method):
    data = cloud(0, 60)[0]
    qq = multivariate_qq(data, 3 * data + 1, method=method)
    assert np.median(abs(qq.reference - (3 * data + 1))) < (1e-9 if method == "geometric" else 0.1)
    assert len(qq.plot().axes) == 2


@pytest.mark.parametrize("method", ["geometric", "chakraborty", "abdous-theodorescu", "revised-m-quantile"])
def test_a_warm_contour_equals_cold_solves(method):
    Y, _, rng = cloud(2, 150)
    X = np.column_stack([np.ones(150), rng.normal(size=150)])
    for covariates in ({}, {"X": X, "at": [1, 0.5]}):
        contour = quantile_contour(Y, 0.8, method=method, n_directions=60, **covariates)
        for vertex, direction in zip(contour.vertices[::7], contour.directions[::7], strict=True):
            cold = multivariate_quantile(Y, 0.8, direction, method=method, X=covariates.get("X"))
            assert vertex == pytest.approx(
                cold.predict([1, 0.5])[0] if covariates else cold.estimate, abs=1e-6
            )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "geometrical"}, "Did you mean 'geometric'"),
        ({"c": 1}, "no option 'c'"),
        ({"r": 0.5}, "r must be"),
        ({"tau": 0.7}, "needs a direction"),
        ({"method": "oja", "X": np.ones(40)}, "no regression"),
        ({"X": np.ones((40, 2))}, "column 2 .index 1. is a linear combination"),
        ({"X": np.ones(39)}, "40 rows"),
        ({"method": "chakraborty", "rows": [1, 1, 2]}, "3 different"),
        ({"method": "koltchinskii"}, "convex function"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        multivariate_quantile(cloud(0)[0], **options)

from fractions import Fraction

import numpy as np
import pytest

import quantour as qt
from quantour.quantiles import deepest, quantile_depth, regression_depth, tangent_depth
from tests.datasets import load
from tests.quantiles import oracles

FORMS = ["8.2", "8.3", "8.4", "8.11"]


def with_intercept(x):
    return np.column_stack([np.ones(len(x)), x])


def small_case(seed, most):
    """Whole numbers, from heavily tied to nearly general, with a level and a direction."""
    rng = np.random.default_rng(seed)
    reach, p = rng.choice([1, 2, 9]), Fraction(int(rng.choice([1, 2, 3, 5, 7, 9])), 10)
    return (
        rng.integers(-reach, reach + 1, (rng.integers(3, most + 1), 3)),
        p,
        [[1, 0], [1, 2], [0, -1]][rng.integers(3)],
    )


@pytest.mark.parametrize("seed", range(60))
def test_depths_follow_their_definitions(seed):
    table, p, w = small_case(seed, 25)
    form, X, y = FORMS[seed % 4], table[:, :2], table[:, 2]
    if form == "8.11":
        X[:, 0], w = 1, [1, 0]
    else:
        expected = oracles.quantile_depth(X.tolist(), p, w, form)
        assert quantile_depth((0.1 * X + 7) - 7, float(p), w, form=form) == pytest.approx(expected)
    expected = oracles.regression_depth(X.tolist(), y.tolist(), (0, 1), p, w, form)
    assert regression_depth(0.1 * X, 0.3 * y, [0, 3], float(p), direction=w, form=form) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("d", [1, 2, 3])
def test_tangent_depth_of_a_location_is_halfspace_depth(d):
    data = np.random.default_rng(d).integers(-4, 5, (60, d)).astype(float)
    assert [tangent_depth(point - data) for point in data[:12]] == pytest.approx(
        qt.halfspace_depth(data)[:12]
    )


def test_planes_give_a_close_upper_bound_and_are_required_beyond_three():
    gradients = np.random.default_rng(0).normal(0.3, 1, (300, 4))
    exact = tangent_depth(gradients[:, :3])
    assert exact <= tangent_depth(gradients[:, :3], n_planes=100) <= exact + 0.01
    with pytest.raises(ValueError, match="n_planes"):
        tangent_depth(gradients)


@pytest.mark.parametrize(
    ("p", "up", "depth", "down"), [(0.25, 2, 0.5, 4), (0.3, 2, 0.48, 4), (0.35, 3, 0.48, 3)]
)
def test_one_to_five(p, up, depth, down):
    found = qt.depth_quantile([1, 2, 3, 4, 5], p, 1)
    assert (found.estimate[0], found.depth, found.exact) == (up, pytest.approx(depth), True)
    assert qt.depth_quantile([1, 2, 3, 4, 5], p, -1).estimate[0] == down


@pytest.mark.parametrize(("p", "slope"), [(0.1, -0.8), (0.25, -0.8), (0.5, 0), (0.75, 0.8), (0.9, 0.8)])
def test_ten_points_without_an_intercept(p, slope):
    x, y = np.repeat([-1, 1], 5), np.tile([-1.6, -0.8, 0, 0.8, 1.6], 2)
    assert qt.regression_depth_quantile(x, y, p).estimate == pytest.approx([slope])
    assert qt.fit_quantile(x, y, p).coef == pytest.approx([0])


def test_a_slope_through_the_origin_is_within_two_ranks_of_the_quantile():
    rng, gaps = np.random.default_rng(0), []
    for n in rng.integers(5, 40, 200):
        (x, y), p = rng.normal(size=(2, n)), rng.uniform(0.05, 0.95)
        found = qt.regression_depth_quantile(x, y, p)
        gaps.append(abs(np.sum(y / x <= found.estimate) - n * p))
    assert 1 < max(gaps) <= 2


@pytest.mark.parametrize("seed", range(24))
def test_the_deepest_point_equals_brute_force(seed):
    table, p, w = small_case(seed, 5)
    points, form = table[:, [0, 1 if seed % 8 else 0]], FORMS[seed % 3]
    typed = 0.1 * points + 7
    found = qt.depth_quantile(typed, float(p), w, form=form)
    assert found.exact
    assert found.depth == pytest.approx(oracles.greatest_location_depth(points.tolist(), p, w, form))
    assert quantile_depth(found.estimate - typed, float(p), w, form=form) == pytest.approx(found.depth)


@pytest.mark.parametrize("seed", range(32))
def test_the_deepest_line_equals_brute_force(seed):
    table, p, w = small_case(seed, 6)
    X, y, form = table[:, :2], table[:, 2], FORMS[seed % 4]
    X[:2] = [[1, 0], [1, 1]]
    if seed % 8 > 2:
        X[:, 0], w = 1, [1, 0]
    found = qt.regression_depth_quantile(0.1 * X, 0.7 * y, float(p), direction=w, form=form)
    assert found.exact
    assert found.depth == pytest.approx(oracles.greatest_regression_depth(X.tolist(), y.tolist(), p, w, form))


@pytest.mark.parametrize("seed", range(15))
def test_location_is_affine_equivariant_antipodal_and_blind_to_order(seed):
    rng = np.random.default_rng(seed)
    data, p, w = (
        rng.lognormal(size=(rng.integers(5, 60), 2)),
        rng.choice([0.1, 0.25, 0.5]),
        rng.normal(size=2),
    )
    A, b = rng.normal(size=(2, 2)) * [[1e-4], [1e3]], rng.normal(size=2)
    point = qt.depth_quantile(data, p, w).estimate
    assert qt.depth_quantile(data[::-1], 1 - p, -w).estimate == pytest.approx(point)
    moved = qt.depth_quantile(data @ A.T + b, p, np.linalg.solve(A.T, w)).estimate
    assert np.linalg.solve(A, moved - b) == pytest.approx(point)


@pytest.mark.parametrize("seed", range(15))
def test_regression_is_equivariant_antipodal_and_blind_to_order(seed):
    rng = np.random.default_rng(seed)
    n, p, w = rng.integers(5, 60), rng.choice([0.1, 0.25, 0.5]), np.array([1, 0])
    X, y = with_intercept(rng.normal(size=n)), rng.normal(size=n)
    A, shift = rng.normal(size=(2, 2)), rng.normal(size=2)
    coef = qt.regression_depth_quantile(X, y, p).estimate
    assert qt.regression_depth_quantile(X[::-1], y[::-1], 1 - p, direction=-w).estimate == pytest.approx(coef)
    assert qt.regression_depth_quantile(X, 1e6 * (y + X @ shift), p).estimate == pytest.approx(
        1e6 * (coef + shift)
    )
    moved = qt.regression_depth_quantile(X @ A.T, y, p, direction=np.linalg.solve(A.T, w)).estimate
    assert A.T @ moved == pytest.approx(coef)


def test_ties_go_to_the_mean_and_the_median_ignores_the_direction():
    assert qt.depth_quantile([1, 2, 3, 4]).estimate == [2.5]
    data = np.random.default_rng(0).normal(size=(200, 2))
    for direction in (None, [1, 3]):
        assert qt.depth_quantile(data, 0.5, direction).estimate == pytest.approx(qt.tukey_median(data))


def test_counting_zero_residuals_by_side_often_changes_the_fit():
    changed = 0
    for x, y in np.random.default_rng(0).normal(size=(20, 2, 15)):
        fits = [
            qt.regression_depth_quantile(with_intercept(x), y, 0.2, form=form) for form in ("8.2", "8.11")
        ]
        changed += not np.allclose(fits[0].estimate, fits[1].estimate)
    assert changed >= 5


@pytest.mark.parametrize(("p", "k"), [(0.05, -1.499), (0.1, -1.154), (0.25, -0.597), (0.4, -0.223)])
def test_the_bivariate_normal(p, k):
    mean, covariance, w = np.array([3, -1]), np.array([[2, 0.9], [0.9, 1]]), np.array([1, -0.5])
    data = np.random.default_rng(0).multivariate_normal(mean, covariance, 50_000)
    found = qt.depth_quantile(data, p, w)
    assert not found.exact
    assert found.estimate == pytest.approx(mean + k * covariance @ w / np.sqrt(w @ covariance @ w), abs=0.04)


@pytest.mark.parametrize("seed", range(6))
def test_the_search_comes_within_two_rows_of_the_exact_depth(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    data, p = rng.lognormal(size=(200, 2)).round(seed // 2), [0.5, 0.15][seed % 2]

    def both():
        return qt.depth_quantile(data, p, [1, 0]), qt.regression_depth_quantile(
            with_intercept(data[:, 0]), data[:, 1], p
        )

    exact = both()
    monkeypatch.setattr(deepest, "MOST_EXACT_POINTS", 0)
    monkeypatch.setattr(deepest, "MOST_EXACT_ROWS", 0)
    # The median in the plane is exact at any size.
    for best, found, certain in zip(exact, both(), (p == 0.5, False), strict=True):
        assert (best.exact, found.exact) == (True, certain)
        assert best.depth - 2 / 200 - 1e-9 <= found.depth <= best.depth + 1e-9


def test_the_search_is_seeded_and_blind_to_order_and_units():
    rng = np.random.default_rng(0)
    X = with_intercept(rng.normal(size=(400, 2)))
    y = X @ [1, 2, 3] + rng.normal(size=400)
    found = qt.regression_depth_quantile(X, y, 0.25)
    assert not found.exact
    assert (
        found.depth
        == regression_depth(X, y, found.estimate, 0.25)
        >= regression_depth(X, y, [0.326, 2, 3], 0.25)
    )
    again = qt.regression_depth_quantile(X[::-1] * [1, 1000, 0.01], 7 * y[::-1], 0.25)
    assert again.estimate * [1, 1000, 0.01] / 7 == pytest.approx(found.estimate)
    point = qt.depth_quantile(np.column_stack([X[:, 1:], y]), 0.2, [0, 1, 0]).estimate
    assert qt.depth_quantile(
        np.column_stack([X[:, 1:], 1e5 * y])[::-1], 0.2, [0, 1, 0]
    ).estimate == pytest.approx(point * [1, 1, 1e5])


@pytest.mark.parametrize("n", [200, 5000])
def test_the_deepest_line_resists_a_fifth_of_bad_leverage_points(n):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    y = 1 + 2 * x + 0.3 * rng.normal(size=n)
    x[: n // 5], y[: n // 5] = rng.normal(30, 1, n // 5), rng.normal(-30, 1, n // 5)
    assert qt.fit_quantile(with_intercept(x), y, 0.5).coef[1] < 0
    assert qt.regression_depth_quantile(with_intercept(x), y).estimate == pytest.approx([1, 2], abs=0.35)


def test_the_giant_stars_do_not_turn_the_line():
    stars = load("stars_cyg.csv")
    assert qt.regression_depth_quantile(with_intercept(stars.log_te), stars.log_light).estimate[1] > 1.5


def test_distant_outliers_count_no_more_than_near_ones():
    data = np.random.default_rng(0).normal(size=(40, 2))
    depths = []
    for distance in (1e4, 1e9):
        data[0] = [distance, 0.3 * distance]
        depths.append(
            [
                qt.depth_quantile(data, 0.3, [1, 1]).depth,
                qt.regression_depth_quantile(with_intercept(data[:, 0]), data[:, 1]).depth,
            ]
        )
    assert depths[0] == pytest.approx(depths[1])


def test_a_heavy_tie_a_single_point_and_a_perfect_fit():
    data = np.random.default_rng(0).normal(size=(5000, 2))
    data[:3000] = [0.3, 0.7]
    assert list(qt.depth_quantile(data, 0.4, [1, 1]).estimate) == [0.3, 0.7]
    assert qt.depth_quantile([[1, 2]] * 3).depth == 1
    for rows in (slice(None), slice(-20, None)):
        x = np.arange(5000)[rows] / 10
        found = qt.regression_depth_quantile(with_intercept(x), 0.3 + 0.7 * x, 0.2)
        assert (found.estimate, found.depth) == (pytest.approx([0.3, 0.7]), pytest.approx(1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: qt.depth_quantile(np.eye(2), 0.2), "needs a direction"),
        (lambda: qt.depth_quantile(np.eye(2), 0.2, [0, 0]), "not all zero"),
        (lambda: qt.depth_quantile(np.eye(2), 20, [0, 1]), "pass 0.2"),
        (lambda: qt.depth_quantile(np.eye(2), form="8.11"), "form"),
        (lambda: qt.depth_quantile(np.eye(11)), "at most 10"),
        (lambda: qt.regression_depth_quantile(np.ones((4, 2)), range(4)), "linear combination of column 1"),
        (lambda: regression_depth([1, 2], [1, 2], [0, 1]), "intercept"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("n", [30, 3000])
def test_timestamps_fit_like_small_numbers(n):
    x, y = np.random.default_rng(0).integers(0, 10_000, (2, n))
    near = qt.regression_depth_quantile(with_intercept(x), y, 0.3)
    far = qt.regression_depth_quantile(with_intercept(x + 1.7e9), y + 1e9, 0.3)
    assert (far.depth, far.estimate[1]) == pytest.approx((near.depth, near.estimate[1]))


@pytest.mark.parametrize("tau", [0.3, 0.5])
def test_rows_nearly_all_on_a_line_have_a_depth_quantile(tau):
    points = np.r_[np.arange(498)[:, None] * [1, 2], np.eye(2)]
    found = qt.depth_quantile(points, tau, [1, 1])
    assert found.estimate == pytest.approx(np.quantile(points, tau, axis=0), abs=6)

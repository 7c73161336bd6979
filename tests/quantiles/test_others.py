from itertools import combinations
from math import factorial

import numpy as np
import pytest
from scipy.spatial import ConvexHull

import quantour as qt
from quantour.quantiles import (
    central_volumes,
    directional_regression_quantile,
    directional_regression_region,
    multivariate_quantile,
    oja_median,
    quantile_contour,
    spatial_median,
)
from quantour.quantiles.interface import METHODS

CLOUD = np.random.default_rng(0).lognormal(0, 0.5, (41, 2))


def distance(point, data):
    return np.linalg.norm(data - point, axis=1)


def simplices(data, direction):
    """Signed volumes as the affine function ``planes @ (1, point)``, from determinants."""
    d = data.shape[1]
    ordered = np.column_stack([np.ones(len(data)), data[np.argsort(data @ direction)]])
    planes = [[np.linalg.det([*rows, last]) for last in np.eye(d + 1)] for rows in combinations(ordered, d)]
    return np.array(planes) / factorial(d)


def corners(planes):
    """Every point, as (1, point), at which d of the volumes vanish."""
    systems = np.array(list(combinations(planes, planes.shape[1] - 1)))
    systems = systems[abs(np.linalg.det(systems[:, :, 1:])) > 1e-9]
    points = np.linalg.solve(systems[:, :, 1:], -systems[:, :, :1])[:, :, 0]
    return np.column_stack([np.ones(len(points)), points])


@pytest.mark.parametrize(("n", "d"), [(9, 2), (7, 3), (6, 4), (9, 1)])
@pytest.mark.parametrize("tau", [0.5, 0.85])
def test_oja_quantiles_equal_brute_force(n, d, tau):
    rng = np.random.default_rng(n)
    data, direction = rng.normal(size=(n, d)), rng.normal(size=d)
    planes = simplices(data, direction)

    def loss(points):
        volumes = points @ planes.T
        return (volumes * (tau - (volumes < 0))).sum(axis=-1)

    point = multivariate_quantile(data, tau, direction, method="oja").estimate
    assert loss(np.append(1, point)) == pytest.approx(loss(corners(planes)).min())


@pytest.mark.parametrize("seed", range(6))
def test_oja_is_affine_equivariant(seed):
    rng = np.random.default_rng(seed)
    A, b, direction = rng.normal(size=(2, 2)), rng.normal(size=2), rng.normal(size=2)
    point = multivariate_quantile(CLOUD, 0.8, direction, method="oja").estimate
    tau = 0.8 if np.linalg.det(A) > 0 else 0.2  # a reflection reverses every sign
    moved = multivariate_quantile(CLOUD[::-1] @ A.T + b, tau, np.linalg.solve(A.T, direction), method="oja")
    assert moved.estimate == pytest.approx(A @ point + b)
    for exponent in (0.5, 1, 1.5):
        median = oja_median(CLOUD[:14], exponent=exponent).estimate
        assert oja_median(CLOUD[:14] @ A.T + b, exponent=exponent).estimate == pytest.approx(
            A @ median + b, abs=1e-6
        )


def test_the_oja_exponent():
    assert oja_median(CLOUD).estimate == pytest.approx(multivariate_quantile(CLOUD, method="oja").estimate)
    assert oja_median(CLOUD, exponent=2).estimate == pytest.approx(CLOUD.mean(axis=0))
    planes = simplices(CLOUD[:10], np.ones(2))
    volumes = planes @ np.append(1, oja_median(CLOUD[:10], exponent=3).estimate)
    np.testing.assert_allclose((volumes * abs(volumes)) @ planes[:, 1:], 0, atol=1e-7)
    best = corners(planes)[np.sqrt(abs(corners(planes) @ planes.T)).sum(axis=1).argmin()]
    found = oja_median(CLOUD[:10], exponent=0.5)
    assert (found.estimate, found.exact) == (pytest.approx(best[1:]), True)
    assert not oja_median(np.vstack([CLOUD, CLOUD[:9] + 0.1]), exponent=0.5).exact


def test_oja_refuses_what_it_cannot_do():
    large = np.random.default_rng(0).normal(size=(2001, 2))
    for call, message in [
        (lambda: oja_median(large), "2,000,000 simplices"),
        (lambda: quantile_contour(large[:1200], 0.8, method="oja"), "n_directions"),
        (lambda: oja_median(CLOUD[:, [0, 0]]), "flat"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("n", [5, 8, 41])
@pytest.mark.parametrize("tau", [0.5, 0.7, 0.9])
def test_koltchinskii_generalises_the_geometric_quantile(n, tau):
    found = multivariate_quantile(CLOUD[:n], tau, [1, 2], method="koltchinskii", function=distance)
    assert found.estimate == pytest.approx(multivariate_quantile(CLOUD[:n], tau, [1, 2]).estimate, abs=1e-5)


def test_koltchinskii_with_other_functions():
    def find(function):
        return multivariate_quantile(CLOUD, 0.8, [1, 0], method="koltchinskii", function=function).estimate

    assert find(lambda point, data: distance(point, data) ** 2 / 2) == pytest.approx(
        CLOUD.mean(axis=0) + np.array([0.6, 0])
    )
    marginal = [
        np.quantile(column, tau, method="inverted_cdf")
        for column, tau in zip(CLOUD.T, (0.8, 0.5), strict=True)
    ]
    assert find(lambda point, data: abs(data - point).sum(axis=1)) == pytest.approx(marginal, abs=1e-6)
    with pytest.raises(ValueError, match="no quantile"):
        find(lambda point, data: distance(point, data) / 2)
    with pytest.raises(ValueError, match="one per row"):
        find(lambda point, data: point)


def test_a_directional_quantile_is_the_regression_in_turned_coordinates():
    along, across = np.array([0.6, 0.8]), np.array([-0.8, 0.6])
    gamma, beta = qt.fit_quantile(np.column_stack([np.ones(41), CLOUD @ across]), CLOUD @ along, 0.2).coef
    line = directional_regression_quantile(CLOUD, 0.2, [3, 4])
    assert (line.normal, line.offset) == (pytest.approx(along - beta * across), pytest.approx(gamma))


@pytest.mark.parametrize("seed", range(6))
def test_directional_quantiles_enclose_the_depth_region(seed):
    data = np.random.default_rng(seed).lognormal(size=(57, 2)).round(1 + seed) * [1, 1000]
    p = [0.05, 0.13, 0.3][seed % 3]
    region, depth_region = directional_regression_region(data, p, n_directions=None), qt.envelope(data, p)
    assert region.exact
    assert region.volume == pytest.approx(depth_region.volume)
    np.testing.assert_array_equal(region.contains(data), qt.halfspace_depth(data) >= p)
    coarse = directional_regression_region(data, p, n_directions=24)
    assert not coarse.exact
    assert coarse.contains(depth_region.vertices).all()


def test_a_directional_region_in_space_holds_the_deep_points():
    data = np.random.default_rng(0).normal(size=(101, 3))
    inside, depth = directional_regression_region(data, 0.1).contains(data), qt.halfspace_depth(data)
    assert inside[depth >= 0.1].all()
    assert not inside[depth < 0.07].any()


def test_the_scale_curve_takes_any_depth():
    nearness = -distance(spatial_median(CLOUD), CLOUD)
    hulls = [ConvexHull(CLOUD[np.argsort(-nearness)[:count]]).volume for count in (41, 11, 21)]
    assert central_volumes(CLOUD, nearness, [1, 0.25, 0.5]) == pytest.approx(hulls)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_draws_a_point_and_a_contour_round_its_median(method):
    options = {"method": method} | ({"function": distance} if method == "koltchinskii" else {})
    median, contour = (
        multivariate_quantile(CLOUD, **options),
        quantile_contour(CLOUD, 0.8, n_directions=12, **options),
    )
    assert qt.geometry.convex_hull(contour.vertices).contains(median.estimate)
    _, point, curve = contour.plot(median.plot()).lines
    np.testing.assert_array_equal(point.get_xydata()[0], median.estimate)
    np.testing.assert_array_equal(curve.get_xydata()[:-1], contour.vertices)


def test_lines_are_drawn_over_their_data():
    fit = qt.regression_depth_quantile(np.column_stack([np.ones(41), CLOUD[:, 0]]), CLOUD[:, 1])
    x, y = fit.plot().lines[1].get_data()
    assert y == pytest.approx(fit.estimate[0] + fit.estimate[1] * x)
    line = directional_regression_quantile(CLOUD, 0.2, [0, 1])
    assert line.plot().lines[1].get_slope() == pytest.approx(-line.normal[0])

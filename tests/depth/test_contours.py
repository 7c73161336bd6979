import matplotlib.pyplot as plt
import numpy as np
import pytest
import shapely
from scipy import stats

import quantour as qt
from quantour.geometry import convex_hull, hausdorff_distance, intersect_halfspaces, unit_directions
from quantour.plots.depth import plot_depths

CLOUD = np.random.default_rng(0).gamma(2, size=(400, 2)) @ [[1, 0.6], [0, 1]]


def test_directional_quantiles_are_weighted_order_statistics():
    rng = np.random.default_rng(1)
    points, weights = rng.standard_cauchy((3000, 3)).round(1), rng.random(3000)
    levels = [1e-5, 0.3, 0.9]
    found = qt.depth.directional_quantiles(points, levels, [[3, 4, 0], [0, 0, -2]], sample_weight=weights)
    heights = points @ [[0.6, 0], [0.8, 0], [0, -1]]
    expected = np.quantile(heights, levels, axis=0, weights=weights, method="inverted_cdf")
    np.testing.assert_allclose([lines.values for lines in found], expected)


def test_active_lines_alone_give_the_envelope():
    lines = qt.depth.directional_quantiles(CLOUD, 0.1, n_directions=100)
    active = lines.active
    assert len(lines.envelope().vertices) <= active.sum() < 100
    assert (
        hausdorff_distance(
            intersect_halfspaces(lines.directions[active], lines.values[active]), lines.envelope()
        )
        < 1e-12
    )


def test_a_biplot_crosses_itself_only_about_a_shallow_origin():
    deep, shallow = (qt.depth.quantile_biplot(CLOUD, 0.1, origin=origin) for origin in (None, (0, 0)))
    assert (deep.origin == qt.tukey_median(CLOUD)).all()
    assert shapely.LinearRing(deep.curve).is_simple
    assert not shapely.LinearRing(shallow.curve).is_simple
    assert shallow.curve[0] == pytest.approx([np.sort(CLOUD[:, 0])[39], 0])


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_normal_contours_under_both_indexings(dimension):
    points = np.random.default_rng(2).normal(size=(20_000, dimension)) @ np.triu(
        np.ones((dimension, dimension))
    )
    assert qt.depth.normal_contour(points, coverage=0.8).contains(points).mean() == pytest.approx(
        0.8, abs=0.01
    )
    contour = qt.depth.normal_contour(points, 0.1)
    assert contour.vertices[:, 0].min() == pytest.approx(
        stats.norm(points[:, 0].mean(), points[:, 0].std()).ppf(0.1)
    )
    assert contour.volume == pytest.approx(convex_hull(contour.vertices).volume, rel=0.02)
    with pytest.raises(ValueError, match=f"column {dimension + 1} is constant"):
        qt.depth.normal_contour(np.c_[points, points[:, 0]], 0.1)


@pytest.mark.parametrize("n_directions", [None, 12])
def test_tangents_hold_the_mass_that_the_retrieval_theorem_allows(n_directions):
    region = qt.envelope(CLOUD, 0.1, n_directions=n_directions)
    edges = (np.roll(region.vertices, -1, axis=0) - region.vertices)[:, ::-1] * [-1, 1]
    for index, direction in enumerate(np.r_[edges, np.random.default_rng(3).normal(size=(40, 2))]):
        tangent = qt.depth.retrieve_quantile(region, direction, p=0.1, line_mass=2 / 400)
        heights = CLOUD @ tangent.direction
        assert tangent.unique == (index < len(edges))
        assert tangent.mass_bounds[0] <= (heights <= tangent.value + 1e-9).mean() <= tangent.mass_bounds[1]
        if tangent.unique:
            assert tangent.value == pytest.approx(np.sort(heights)[39])


def test_hausdorff_distance_agrees_with_shapely_in_the_plane_and_when_lifted():
    rng = np.random.default_rng(4)
    for _ in range(100):
        sets = [rng.integers(-4, 5, (rng.integers(1, 8), 2)) for _ in range(2)]
        hulls = [shapely.MultiPoint(points).convex_hull for points in sets]
        expected = max(shapely.distance(shapely.points(sets[i]), hulls[1 - i]).max() for i in range(2))
        assert hausdorff_distance(*map(convex_hull, sets)) == pytest.approx(expected)
        lifted = [convex_hull(points @ [[1, 0, 0], [0, 0.6, 0.8]]) for points in sets]
        assert hausdorff_distance(*lifted) == pytest.approx(expected)
    empty = intersect_halfspaces(unit_directions(4), np.ones(4))
    assert (hausdorff_distance(empty, empty), hausdorff_distance(empty, convex_hull(CLOUD))) == (0, np.inf)


def test_quantile_errors_bound_the_distance_between_envelopes():
    """Kong's Theorem 5.4.2."""

    def sharpness(region):
        edges = (np.roll(region.vertices, -1, axis=0) - region.vertices) @ [1, 1j]
        return 1 / np.cos(np.angle(np.roll(edges, -1) / edges).max() / 2)

    lines = qt.depth.directional_quantiles(CLOUD, 0.1, n_directions=60)
    for errors in np.random.default_rng(5).uniform(-0.05, 0.05, (20, 60)):
        regions = lines.envelope(), intersect_halfspaces(lines.directions, lines.values + errors)
        assert hausdorff_distance(*regions) <= max(map(sharpness, regions)) * np.abs(errors).max()


def test_the_scale_curve_of_a_normal_cloud():
    curve = qt.depth.scale_curve(2 * np.random.default_rng(6).normal(size=(4000, 2)), [0.25, 0.5, 0.9])
    np.testing.assert_allclose(curve.volume, -8 * np.pi * np.log1p(-curve.coverage), rtol=0.07)
    np.testing.assert_allclose(curve.p, stats.norm.sf(np.sqrt(-2 * np.log1p(-curve.coverage))), rtol=0.12)
    assert curve.exact


def test_every_result_draws_on_the_callers_axes():
    region = qt.envelope(CLOUD, 0.1)
    results = [
        region,
        qt.depth.directional_quantiles(CLOUD, 0.1, n_directions=8),
        qt.depth.quantile_biplot(CLOUD, 0.1),
        qt.depth.retrieve_quantile(region, [1, 0], p=0.1),
        qt.depth.scale_curve(CLOUD),
        qt.DepthOutlierDetector().fit(CLOUD),
    ]
    for result in results:
        _, ax = plt.subplots()
        assert result.plot(ax, color="red") is ax
        assert ax.lines[0].get_color() == "red"
    assert len(plot_depths(CLOUD, qt.halfspace_depth(CLOUD), ax).collections[0].get_array()) == 400


def test_quantile_lines_leave_the_view_alone():
    _, ax = plt.subplots()
    ax.plot(*CLOUD.T + 1000)
    view = ax.axis()
    qt.depth.directional_quantiles(CLOUD + 1000, 0.001, n_directions=8).plot(ax)
    assert (ax.axis(), len(ax.lines)) == (view, 9)

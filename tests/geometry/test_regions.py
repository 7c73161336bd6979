import pickle

import numpy as np
import pytest
import shapely
from scipy import spatial

from quantour.geometry import convex_hull, intersect_halfspaces, unit_directions
from quantour.geometry.directions import whiten


def test_hulls_of_small_grids_agree_with_shapely_on_the_boundary_too():
    rng = np.random.default_rng(0)
    queries = np.array(list(np.ndindex(11, 11))) / 2 - 0.5
    for _ in range(150):
        points = rng.integers(0, 5, (rng.integers(1, 9), 2))
        expected = shapely.MultiPoint(points).convex_hull
        region = convex_hull(points * 0.1)
        assert region.exact
        assert (region.contains(queries * 0.1) == shapely.intersects_xy(expected, queries)).all()
        assert region.volume == pytest.approx(expected.area / 100)
        assert shapely.geometry.shape(convex_hull(points)).equals(expected)


@pytest.mark.parametrize("dimension", [1, 3, 4])
def test_hulls_in_other_dimensions_may_be_flat(dimension):
    rng = np.random.default_rng(dimension)
    for rank in range(dimension + 1):
        points = rng.normal(size=(40, rank)) @ rng.normal(size=(rank, dimension)) + 5
        region = convex_hull(points)
        assert region.contains(points).all()
        assert not region.contains(points.max(axis=0) + 1e-3).any()
        assert (region.volume > 0) == (rank == dimension)
    assert region.volume == pytest.approx(spatial.ConvexHull(points).volume if rank > 1 else np.ptp(points))


def test_regions_print_pickle_and_draw():
    square = convex_hull([[0, 0], [2, 0], [2, 2], [0, 2], [1, 1]])
    assert repr(pickle.loads(pickle.dumps(square))) == "Region(4 vertices, area=4, exact=True)"
    assert square.plot(fill=True).lines[0].get_xydata().tolist() == [[0, 0], [2, 0], [2, 2], [0, 2], [0, 0]]
    empty = intersect_halfspaces(unit_directions(4), np.ones(4))
    assert shapely.geometry.shape(empty).is_empty
    assert len(empty.plot().lines[0].get_xydata()) == 0
    assert convex_hull(unit_directions(20, 3)).plot().name == "3d"
    assert not hasattr(convex_hull([1, 2]), "__geo_interface__")


def test_directions_in_the_plane_are_even_and_exact_on_the_axes():
    directions = unit_directions(120)
    assert directions[::30].tolist() == [[1, 0], [0, 1], [-1, 0], [0, -1]]
    np.testing.assert_allclose(directions @ [1, 1j], np.exp(2j * np.pi * np.arange(120) / 120), atol=1e-14)


@pytest.mark.parametrize(("dimension", "widest_gap"), [(3, 0.17), (4, 0.45), (6, 0.85)])
def test_directions_above_the_plane_leave_no_wide_gap(dimension, widest_gap):
    directions = unit_directions(400, dimension)
    np.testing.assert_allclose(np.linalg.norm(directions, axis=1), np.ones(400))
    probes = np.random.default_rng(0).normal(size=(2000, dimension))
    cosines = (probes @ directions.T).max(axis=1) / np.linalg.norm(probes, axis=1)
    assert np.arccos(cosines.min()) < widest_gap


def test_whitening_is_the_weighted_cholesky_factor():
    rng = np.random.default_rng(3)
    points, weights = rng.normal(size=(50, 3)) @ rng.normal(size=(3, 3)), rng.integers(0, 4, 50)
    units = np.array([1e-9, 1e9, 1])
    whitening = whiten(points * units, weights)
    expected = np.linalg.cholesky(np.cov(points.T, fweights=weights, bias=True))
    np.testing.assert_allclose(whitening.factor / units[:, None], expected)
    np.testing.assert_allclose(whitening.restore(whitening.apply(points * units)), points * units)
    assert whitening.flat == ()


def test_whitening_names_flat_columns():
    x, y = np.random.default_rng(4).normal(size=(2, 30))
    points = np.c_[np.full(30, 0.1), x + 1e9, 2.54 * x, y]
    assert whiten(points).flat == (0, 2)
    assert np.abs(whiten(points).apply(points)[:, [0, 2]]).max() < 1e-6


def test_robust_whitening_ignores_an_outlier():
    points = np.r_[np.random.default_rng(5).normal(size=(500, 2)), [[1e7, 1e7]]]
    np.testing.assert_allclose(whiten(points, robust=True).factor, np.eye(2), atol=0.15)


@pytest.mark.parametrize("shape", [(5000, 8), (1000, 10), (100, 20)])
def test_a_hull_with_too_many_facets_is_refused(shape):
    with pytest.raises(ValueError, match=r"limited to [\d,]+ facets"):
        convex_hull(np.random.default_rng(0).normal(size=shape))


def test_many_points_with_few_facets_are_not_refused():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(50_000, 4))
    assert convex_hull(points).volume == pytest.approx(spatial.ConvexHull(points).volume)
    assert convex_hull(points[:2000, :3] @ rng.normal(size=(3, 12))).volume == 0

import numpy as np
import pytest
from scipy import optimize, spatial

from quantour.geometry import intersect_halfspaces, unit_directions


def scipy_corners(normals, offsets):
    lengths = np.linalg.norm(normals, axis=1)
    cost = np.r_[np.zeros(normals.shape[1]), -1]
    ball = optimize.linprog(cost, np.c_[-normals, lengths], -offsets, bounds=(None, None)).x
    if ball[-1] < 0:
        return None
    return spatial.HalfspaceIntersection(np.c_[-normals, offsets], ball[:-1]).intersections


def farthest_apart(first, second):
    distances = spatial.distance.cdist(first, second)
    return max(distances.min(axis=0).max(), distances.min(axis=1).max())


@pytest.mark.parametrize("dimension", [2, 3, 4])
@pytest.mark.parametrize("unit", [1, 1e9])
def test_agrees_with_scipy_in_any_order_length_and_unit(dimension, unit):
    rng = np.random.default_rng(dimension)
    units = np.r_[1 / unit, unit, np.ones(dimension - 2)]
    empties = 0
    for _ in range(80 if dimension == 2 else 12):
        count = rng.integers(2 * dimension, 50)
        normals = rng.permutation(np.r_[unit_directions(count, dimension), rng.normal(size=(5, dimension))])
        offsets = normals @ rng.normal(size=dimension) + rng.normal(-1, rng.choice([0.1, 1.5]), len(normals))
        expected = scipy_corners(normals, offsets)
        lengths = 10 ** rng.uniform(-6, 6, len(normals))
        region = intersect_halfspaces(normals * lengths[:, None] / units, offsets * lengths)
        assert not region.exact
        assert region.is_empty == (expected is None)
        points = rng.normal(size=(200, dimension))
        assert (region.contains(points * units) == (points @ normals.T >= offsets).all(axis=1)).all()
        if expected is None:
            empties += 1
            assert region.volume == 0
            assert region.vertices.shape == (0, dimension)
        else:
            assert farthest_apart(region.vertices / units, expected) < 1e-8
            assert region.volume == pytest.approx(spatial.ConvexHull(expected).volume)
            assert region.contains(region.vertices).all()
    assert empties


@pytest.mark.parametrize("dimension", [1, 2, 3, 4])
@pytest.mark.parametrize("shift", [0, 0.7, 1e9])
def test_boxes_may_be_flat_down_to_a_point(dimension, shift):
    normals = unit_directions(24, dimension)
    for rank in range(dimension + 1):
        corners = np.array([np.r_[c, np.zeros(dimension - rank)] for c in np.ndindex((2,) * rank)]) + shift
        region = intersect_halfspaces(normals, (corners @ normals.T).min(axis=0))
        assert farthest_apart(region.vertices, corners) < 1e-9 + 1e-13 * shift
        assert region.volume == pytest.approx(float(rank == dimension), abs=1e-4)
        assert region.contains(corners).all()
        assert not region.contains(corners[0] - 0.001).any()
        if dimension <= 2:
            assert len(region.vertices) == len(corners)


def test_repeated_and_far_halfplanes_change_nothing():
    normals = [[1, 0], [2, 0], [0, 1], [0, 3], [-1, -1], [-3, -3], [1, 1], [-1, 0]]
    region = intersect_halfspaces(normals, [0, -1, 0, 0, -1, -3, 0, -1e30])
    np.testing.assert_allclose(region.vertices, [[0, 0], [1, 0], [0, 1]], atol=1e-15)


@pytest.mark.parametrize(
    "normals",
    [
        [[1, 0], [0, 1]],
        [[1, 0], [0, 1], [-1, 0]],
        [[1, 0], [1, 0.1], [1, 0.2]],
        np.r_[np.eye(3), [[1, 1, 1]]],
    ],
)
def test_an_open_set_is_refused(normals):
    with pytest.raises(ValueError, match="no bounded region"):
        intersect_halfspaces(normals, -np.ones(len(normals)))


def test_many_dimensions_answer_contains_and_refuse_vertices():
    region = intersect_halfspaces(unit_directions(500, 9), -np.ones(500))
    assert region.contains([np.zeros(9), np.ones(9)]).tolist() == [True, False]
    assert repr(region) == "Region(9 dimensions, exact=False)"
    with pytest.raises(ValueError, match="fewer directions"):
        _ = region.volume

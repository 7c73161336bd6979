from fractions import Fraction

import numpy as np
import pytest

from quantour.geometry.lattice import find_lattice, merge_duplicates
from quantour.geometry.predicates import cross, orientation, orientation_3d

rational = np.vectorize(Fraction, otypes=[object])


def test_nearly_collinear_points_get_the_rational_sign():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        a, b = rng.normal(size=(2, 2)) * 10.0 ** rng.integers(-3, 4, (2, 1))
        c = a + rng.choice([0, 1, 0.5, rng.normal()]) * (b - a)
        u, v = rational(b) - rational(a), rational(c) - rational(a)
        expected = u[0] * v[1] - u[1] * v[0]
        assert orientation(*a, *b, *c) == np.sign(expected)
        assert cross(*a, *b, *a, *c) == pytest.approx(float(expected), rel=4e-15, abs=0)


def test_nearly_coplanar_points_get_the_rational_sign():
    rng = np.random.default_rng(1)
    for _ in range(500):
        a, b, c = rng.normal(size=(3, 3)).round(rng.choice([0, 1, 16]))
        d = a + rng.integers(3) * (b - a) + rng.integers(3) * (c - a)
        u, v, w = rational([b, c, d]) - rational(a)
        expected = sum(u[i] * (v[i - 2] * w[i - 1] - v[i - 1] * w[i - 2]) for i in range(3))
        assert orientation_3d(a, b, c, d) == np.sign(expected)


@pytest.mark.parametrize("scale", [0.1, 0.1 / 2.54, 1e-10, 1e8, np.pi, 1e-150])
@pytest.mark.parametrize("shift", [0, -800, 1e10])
@pytest.mark.parametrize("count", [4, 30, 3000])
def test_rounded_values_become_whole_numbers_in_any_unit(scale, shift, count):
    steps = np.random.default_rng(count).integers(450, 1200 if count > 4 else 470, (count, 1))
    values = (steps + shift) * scale
    lattice = find_lattice(values)
    snapped = lattice.snap(values)
    assert (snapped == np.rint(snapped)).all()
    assert (
        rational(snapped - snapped.min()) * np.ptp(steps) == (steps - steps.min()) * int(np.ptp(snapped))
    ).all()
    np.testing.assert_allclose(lattice.restore(snapped), values, rtol=0, atol=2e-15 * np.abs(values).max())


def test_new_points_snap_between_the_steps_too():
    lattice = find_lattice(np.array([[0.1], [0.2], [0.4]]))
    low, middle, high = lattice.snap(np.array([[0.1], [0.15], [0.1 + 0.1]]))[:, 0]
    assert 2 * middle == low + high


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).normal(size=50),
        np.random.default_rng(0).normal(size=50) + 1e9,
        [1.0, 2.0, 3.0, 1e18],
        [1000.1, 1000.2, 1e15],
        1.7e15 + np.array([0, 1, 2, 1000]),
    ],
)
def test_other_columns_keep_every_bit(values):
    values = np.reshape(values, (-1, 1))
    lattice = find_lattice(values)
    assert lattice.tolerances[0] == 0
    assert (lattice.restore(lattice.snap(values)) == values).all()


@pytest.mark.parametrize("decimals", [0, 1, 12])
def test_duplicates_merge_into_weights(decimals):
    points = np.random.default_rng(2).normal(size=(300, 3)).round(decimals)
    distinct, weights, places = merge_duplicates(points, np.full(300, 2))
    expected, counts = np.unique(points, axis=0, return_counts=True)
    assert (distinct == expected).all()
    assert (weights == 2 * counts).all()
    assert (distinct[places] == points).all()


@pytest.mark.parametrize("values", [3, 400, 100_000])
@pytest.mark.parametrize("unit", [1.0, 2.0**30, 0.37])
def test_merging_duplicates_equals_numpys_unique(values, unit):
    rng = np.random.default_rng(values)
    points = (rng.integers(-values, values, (2000, 3)) * unit)[np.r_[:2000, :5]]
    points[100:105, :2] = points[105:110, :2]
    distinct, counts, places = merge_duplicates(points, np.ones(len(points), np.int64))
    expected = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    assert [distinct.tolist(), places.tolist(), counts.tolist()] == [part.tolist() for part in expected]

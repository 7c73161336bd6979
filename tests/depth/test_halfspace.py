import numpy as np
import pytest

import quantour as qt
from tests.datasets import nepal
from tests.depth.oracles import UNITS, as_rationals, as_tuples, depth_mass, small_grids


@pytest.mark.parametrize(("dimension", "cases", "most_rows"), [(1, 30, 14), (2, 112, 14), (3, 40, 10)])
def test_depth_equals_the_oracle_in_every_unit(dimension, cases, most_rows):
    rng = np.random.default_rng(0)
    for points, weights in small_grids(dimension, cases, dimension, most_rows):
        doubled = np.r_[2 * points, points[rng.integers(len(points), size=(4, 2))].sum(axis=1)]
        masses = [depth_mass(as_tuples(2 * points), weights.tolist(), query) for query in as_tuples(doubled)]
        expected = np.array(masses) / weights.sum()
        for name, unit in UNITS.items():
            found = qt.halfspace_depth(unit(points), unit(doubled / 2), sample_weight=weights)
            assert found.tolist() == expected.tolist(), (name, points, weights)
        own = qt.halfspace_depth(points, sample_weight=weights * 0.1)
        np.testing.assert_allclose(own, expected[: len(points)], rtol=1e-14)


@pytest.mark.parametrize(("dimension", "rows"), [(2, 40), (3, 11)])
@pytest.mark.parametrize("kind", ["normal", "cauchy", "sliver"])
def test_depth_is_exact_for_floats_off_any_lattice(dimension, rows, kind):
    rng = np.random.default_rng(1)
    points = (
        rng.standard_cauchy((rows, dimension)) ** 5
        if kind == "cauchy"
        else rng.normal(size=(rows, dimension))
    )
    if kind == "sliver":
        points[:, -1] = 2.54 * points[:, 0] + 1
    exact = as_rationals(points)
    expected = [depth_mass(exact, [1] * rows, query) / rows for query in exact[:6]]
    assert qt.halfspace_depth(points)[:6].tolist() == expected


def test_depth_in_space_of_many_points_on_a_plane_is_their_depth_in_it():
    plane = np.random.default_rng(2).integers(-40, 40, (700, 2))
    solid = plane @ [[1, 2, -1], [3, -1, 2]]
    assert (qt.halfspace_depth(solid, solid[:8]) == qt.halfspace_depth(plane, plane[:8])).all()


@pytest.mark.parametrize(("dimension", "rows"), [(2, 2000), (3, 150)])
def test_leaving_out_deeper_points_changes_no_depth(dimension, rows):
    rng = np.random.default_rng(8)
    points, weights = rng.standard_t(2, (rows, dimension)).round(2), rng.lognormal(0, 2, rows)
    together = qt.halfspace_depth(points, sample_weight=weights)
    assert (together[::3] == qt.halfspace_depth(points, points[::3], sample_weight=weights)).all()


def test_nepal_counts():
    children = nepal()[["height_cm", "weight_kg"]]
    counts = np.rint(qt.halfspace_depth(children) * len(children))
    assert (counts[3109], counts[4237], counts.max(), (counts == 1).sum()) == (6, 1, 1991, 9)
    assert (counts.min(), counts.sum()) == (1, 2_616_389)
    logs = np.log(children.to_numpy())
    assert (qt.halfspace_depth(logs, logs[[3109, 4237]]) * len(logs)).round().tolist() == [2, 1]
    for converted in (children * 1e-9, children + 1e9, children / [2.54, 0.45359237]):
        assert (np.rint(qt.halfspace_depth(converted) * len(children)) == counts).all()


@pytest.mark.parametrize("step", [1, 0.1])
def test_the_three_by_three_grid(step):
    grid = np.array(list(np.ndindex(3, 3))) * step
    assert (qt.halfspace_depth(grid) * 9).tolist() == [1, 2, 1, 2, 5, 2, 1, 2, 1]


def test_order_and_threads_change_nothing():
    rng = np.random.default_rng(3)
    points, weights, order = rng.normal(size=(2500, 2)), rng.random(2500), rng.permutation(2500)
    with qt.use_threads(1):
        depths = qt.halfspace_depth(points, sample_weight=weights)
    with qt.use_threads(3):
        assert (qt.halfspace_depth(points[order], sample_weight=weights[order]) == depths[order]).all()


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_directions_give_an_upper_bound_even_with_ties(dimension):
    for points, weights in small_grids(4, 40, dimension, 40):
        exact = qt.halfspace_depth(points * 0.1, sample_weight=weights)
        assert (qt.halfspace_depth(points * 0.1, sample_weight=weights, n_directions=24) >= exact).all()


def test_refining_tightens_the_bound():
    points = np.random.default_rng(5).exponential(size=(400, 3)) @ np.triu(np.ones((3, 3)))
    exact = qt.halfspace_depth(points, points[:60])
    plain, refined = (
        qt.halfspace_depth(points, points[:60], n_directions=100, refine=r) for r in (False, True)
    )
    assert (exact <= refined).all()
    assert (refined <= plain).all()
    assert (refined - exact).mean() < min(0.003, (plain - exact).mean() / 3)


def test_bad_input_and_endless_work_are_refused():
    with pytest.raises(ValueError, match=r"row 2 \(index 1\)"):
        qt.halfspace_depth(np.eye(2), [[0, 0], [np.nan, 0]])
    with pytest.raises(ValueError, match="n_directions"):
        qt.halfspace_depth(np.eye(6))
    many = np.random.default_rng(6).normal(size=(100_000, 3))
    with pytest.raises(ValueError, match=r"too long.*n_directions"):
        qt.halfspace_depth(many)
    with pytest.raises(ValueError, match="refine=False"):
        qt.halfspace_depth(np.c_[many, many, many, many], n_directions=100, refine=True)


def test_points_with_their_columns_swapped_are_refused():
    children = nepal()[["height_cm", "weight_kg"]]
    with pytest.raises(ValueError, match="in the order of data"):
        qt.halfspace_depth(children, children[["weight_kg", "height_cm"]])

import numpy as np
import pytest
from scipy import stats

import quantour as qt
from quantour.depth import walk
from quantour.geometry import hausdorff_distance
from quantour.plots.regions import plot_regions
from tests.datasets import nepal
from tests.depth.oracles import UNITS, as_rationals, as_tuples, awkward_samples, region_corners, small_grids


def test_regions_equal_the_oracle_in_every_unit():
    rng, corner_counts = np.random.default_rng(0), set()
    for points, weights in small_grids(0, 140):
        total = weights.sum()
        mass = rng.integers(1, (total + 1) // 2 + 1)
        p = min(mass / total, 0.5)
        corners = region_corners(as_tuples(points[weights > 0]), weights[weights > 0].tolist(), mass)
        expected = np.array(corners, dtype=float).reshape(-1, 2)
        corner_counts.add(min(len(corners), 3))
        queries = np.r_[points, points[rng.integers(len(points), size=(12, 2))].mean(axis=1)]
        deep = qt.halfspace_depth(points, queries, sample_weight=weights) >= p
        for name, unit in UNITS.items():
            region = qt.envelope(unit(points), p, sample_weight=weights)
            assert region.exact
            assert region.is_empty == (not corners)
            assert region.vertices.shape == expected.shape, (name, points, weights, mass)
            atol = 1e-13 * np.abs(unit(np.ones(2) * 12)).min()
            np.testing.assert_allclose(region.vertices, unit(expected), rtol=1e-13, atol=atol)
            assert (region.contains(unit(queries)) == deep).all()
    assert corner_counts == {0, 1, 2, 3}


@pytest.mark.parametrize("kind", ["normal", "cauchy", "sliver"])
def test_regions_are_exact_for_floats_off_any_lattice(kind):
    points = awkward_samples(13)[kind]
    for mass in (1, 3, 5):
        corners = region_corners(as_rationals(points), [1] * 13, mass)
        vertices = qt.envelope(points, mass / 13).vertices
        assert len(vertices) == len(corners)
        np.testing.assert_allclose(
            np.sort(vertices, axis=0), np.sort(np.array(corners, float), axis=0), atol=1e-12
        )


def test_a_pruned_search_finds_every_corner():
    points = np.random.default_rng(1).integers(0, 25, (90, 2))
    for mass in (4, 30):
        expected = np.array(region_corners(as_tuples(points), [1] * 90, mass), dtype=float)
        np.testing.assert_allclose(qt.envelope(points, mass / 90).vertices, expected)


@pytest.mark.parametrize("kind", list(awkward_samples(1)))
@pytest.mark.parametrize("weighted", [False, True])
def test_regions_coverages_and_the_median_agree_with_depth(kind, weighted):
    rows = 300 if kind == "sliver" else 1600 if kind == "mostly a line" else 3300
    points = awkward_samples(rows)[kind]
    weights = np.random.default_rng(2).exponential(size=rows) if weighted else np.ones(rows)
    depths = qt.halfspace_depth(points, sample_weight=weights)
    levels = np.minimum(np.quantile(depths, [0, 0.05, 0.5, 0.95, 1], method="lower"), 0.5)
    for p, region in zip(levels, qt.envelope(points, levels, sample_weight=weights), strict=True):
        assert (region.contains(points) == (depths >= p * (1 - 1e-12))).all()
    for coverage in (0.03, 0.5, 0.97):
        least = -np.quantile(-depths, coverage, weights=weights, method="inverted_cdf")
        region = qt.envelope(points, coverage=coverage, sample_weight=weights)
        assert (region.contains(points) == (depths >= least)).all()
    if kind not in ("sliver", "mostly a line"):  # there, rounding the median moves it off the line
        median = qt.tukey_median(points, sample_weight=weights)
        (deepest,) = qt.halfspace_depth(points, median, sample_weight=weights)
        assert deepest >= depths.max()
        assert deepest >= 0.5 or qt.envelope(points, deepest + 1e-9, sample_weight=weights).is_empty


def test_rows_that_floats_cannot_tell_apart_are_refused_rather_than_ground_through():
    points = np.exp(20 * np.random.default_rng(11).normal(size=(60_000, 2)))
    with pytest.raises(ValueError, match="Take logarithms"):
        qt.envelope(points, 0.1)


def test_nepal_rows_are_inside_exactly_when_deep_enough():
    children = nepal()[["height_cm", "weight_kg"]]
    counts = np.rint(qt.halfspace_depth(children) * len(children))
    for count in (1, 2, 6, 7, 43, 430, 1991, 1992):
        assert (qt.envelope(children, count / len(children)).contains(children) == (counts >= count)).all()


def test_edges_have_two_points_on_them_and_one_fewer_than_k_beyond():
    points = np.random.default_rng(3).normal(size=(100, 2))
    vertices = qt.envelope(points, 0.07).vertices  # in floats 100 * 0.07 exceeds 7
    for start, end in zip(vertices, np.roll(vertices, -1, axis=0), strict=True):
        heights = (points - start) @ ((end - start)[::-1] * [-1, 1]) / np.linalg.norm(end - start)
        assert ((heights < -1e-9).sum(), (np.abs(heights) < 1e-9).sum()) == (6, 2)


def test_envelopes_are_nested_equivariant_and_free_of_order_and_threads():
    rng = np.random.default_rng(4)
    points, matrix = rng.exponential(size=(90_000, 2)), np.array([[2, 1], [-0.5, 3]])
    with qt.use_threads(1):
        outer, inner = qt.envelope(points, [0.05, 1 / 3])
    assert not inner.is_empty
    assert outer.contains(inner.vertices).all()
    with qt.use_threads(3):
        assert (qt.envelope(rng.permutation(points), 1 / 3).vertices == inner.vertices).all()
    moved = qt.geometry.convex_hull(outer.vertices @ matrix + 7)
    assert hausdorff_distance(qt.envelope(points @ matrix + 7, 0.05), moved) < 1e-10


def test_normal_data_give_the_fitted_ellipse():
    points = np.random.default_rng(5).normal(size=(100_000, 2)) @ [[1, 0.5], [0, 0.7]]
    assert hausdorff_distance(qt.envelope(points, 0.1), qt.depth.normal_contour(points, 0.1)) < 0.02
    assert (
        hausdorff_distance(qt.envelope(points, coverage=0.9), qt.depth.normal_contour(points, coverage=0.9))
        < 0.04
    )


def test_on_a_line_the_envelope_is_an_interval():
    assert qt.envelope(np.arange(1, 11) / 10, 0.2).vertices.tolist() == [[0.2], [0.9]]
    assert qt.envelope([1, 2, 3], 0.5).vertices.tolist() == [[2]]
    assert qt.envelope(np.arange(10), coverage=0.4).contains(np.arange(10)).sum() == 4


def test_finite_directions_close_in_from_outside_and_never_cross():
    points = np.random.default_rng(6).lognormal(size=(500, 2)) * [1e-9, 1e9]
    exact = qt.envelope(points, 0.1)
    rough, fine = (qt.envelope(points, 0.1, n_directions=count) for count in (20, 1000))
    assert not fine.exact
    assert rough.contains(fine.vertices).all()
    assert fine.contains(exact.vertices).all()
    assert fine.volume == pytest.approx(exact.volume, rel=0.003)
    edges = (np.roll(fine.vertices, -1, axis=0) - fine.vertices) / [1e-9, 1e9] @ [1, 1j]
    turns = np.angle(np.roll(edges, -1) / edges)
    assert turns.min() > 0
    assert turns.sum() == pytest.approx(2 * np.pi)


@pytest.mark.parametrize("dimension", [2, 3])
def test_finite_directions_keep_every_deep_row_of_flat_or_tied_data(dimension):
    for points, weights in small_grids(7, 56 if dimension == 2 else 12, dimension):
        for unit in (UNITS["inches"], UNITS["mixed"], UNITS["offset"]):
            deep = qt.halfspace_depth(points, sample_weight=weights) >= 0.25
            region = qt.envelope(unit(points), 0.25, sample_weight=weights, n_directions=24)
            assert region.contains(unit(points))[deep].all(), points
            assert len(region.vertices)


@pytest.mark.parametrize("dimension", [3, 4])
def test_above_the_plane_the_envelope_is_an_approximate_polytope(dimension):
    points = np.random.default_rng(8).normal(size=(20_000, dimension))
    region = qt.envelope(points, 0.1)
    assert not region.exact
    assert region.volume == pytest.approx(qt.depth.normal_contour(points, 0.1).volume, rel=0.12)
    assert qt.envelope(points[:2000], coverage=0.6).contains(points[:2000]).mean() == pytest.approx(
        0.605, abs=0.0051
    )


@pytest.mark.parametrize("kind", range(1, 10))
def test_hyndman_fan_types_match_numpy(kind):
    names = "inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen weibull"
    name = f"{names} linear median_unbiased normal_unbiased".split()[kind - 1]
    rng = np.random.default_rng(9)
    points, weights = rng.normal(size=(40, 2)), rng.integers(0, 3, 40)
    lines = qt.depth.directional_quantiles(points, 0.125, n_directions=16, method=kind, sample_weight=weights)
    repeated = np.repeat(points, weights, axis=0)
    np.testing.assert_allclose(
        lines.values, np.quantile(repeated @ lines.directions.T, 0.125, axis=0, method=name)
    )
    region = qt.envelope(repeated, 0.125, n_directions=16, method=name)
    assert hausdorff_distance(region, lines.envelope()) < 1e-12


def test_any_estimator_plugs_in():
    points = np.random.default_rng(10).normal(size=(300, 2)) @ [[1, 2], [0, 1]]

    def normal_quantile(values, p):
        return values.mean() + values.std() * stats.norm.ppf(p)

    region = qt.envelope(points, 0.1, n_directions=200, method=normal_quantile)
    assert hausdorff_distance(region, qt.depth.normal_contour(points, 0.1)) < 1e-3
    assert (
        qt.envelope(points, coverage=0.8, n_directions=24, method=normal_quantile).contains(points).sum()
        == 240
    )
    with pytest.raises(ValueError, match="one finite number"):
        qt.envelope(points, 0.1, n_directions=8, method=lambda values, p: np.nan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "neither"),
        ({"p": 0.1, "coverage": 0.9}, "both"),
        ({"p": 0.9}, "pass coverage"),
        ({"coverage": 95}, "pass 0.95"),
        ({"p": 0.1, "method": 7}, "pass n_directions"),
        ({"p": 0.1, "method": "lineer", "n_directions": 8}, "linear"),
        ({"p": 0.1, "method": 7, "n_directions": 8, "sample_weight": [0.5, 1]}, "whole counts"),
        ({"p": 0.1, "n_directions": 2}, "n_directions must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        qt.envelope(np.eye(2), **options)


def test_finite_directions_reach_the_coverage_in_tight_clusters():
    points = 1e-8 * np.random.default_rng(1).normal(size=(2000, 2))
    points[1000:] += [1, 3]
    for coverage in (0.2, 0.5, 0.9):
        enclosed = qt.envelope(points, coverage=coverage, n_directions=60).contains(points).mean()
        assert coverage <= enclosed < coverage + 0.02


@pytest.mark.parametrize("factor", [1e300, -1e150, 1e-200])
def test_values_too_far_apart_for_exact_arithmetic_are_refused(factor):
    points = np.random.default_rng(0).random((2001, 2))
    points[:5, 1] *= factor
    for call in (
        qt.halfspace_depth,
        qt.bagplot,
        qt.geometry.convex_hull,
        lambda rows: qt.envelope(rows, 0.1),
    ):
        with pytest.raises(ValueError, match=r"column 2 has both .* take logarithms"):
            call(points)


def test_a_legend_says_which_contours_are_empty():
    ax = plot_regions(qt.envelope([(0, 0), (1, 0), (0, 1)], [0.3, 0.5]), labels=["outer", "inner"])
    assert ax.get_legend_handles_labels()[1] == ["outer", "inner (empty)"]


def test_a_table_on_its_side_is_refused():
    wide = np.random.default_rng(0).normal(size=(2, 100_000))
    with pytest.raises(ValueError, match="transpose"):
        qt.halfspace_depth(wide, n_directions=100)
    with pytest.raises(ValueError, match="transpose"):
        qt.geometry.convex_hull(wide)
    with pytest.raises(ValueError, match="transpose"):
        qt.envelope(wide[:, :300], 0.1)


def test_other_quantiles_take_the_default_directions_above_the_plane():
    points = np.random.default_rng(0).normal(size=(200, 3))
    assert (
        qt.envelope(points, 0.1, method=7).volume
        == qt.envelope(points, 0.1, method=7, n_directions=400).volume
    )


def test_a_walk_that_pauses_at_every_line_finds_the_same_region(monkeypatch):
    samples = awkward_samples(150)
    expected = {name: qt.envelope(points, 0.15).vertices for name, points in samples.items()}
    monkeypatch.setattr(walk, "_STEPS_PER_CALL", 0)
    for name, points in samples.items():
        np.testing.assert_allclose(
            qt.envelope(points, 0.15).vertices, expected[name], rtol=1e-9, err_msg=name
        )

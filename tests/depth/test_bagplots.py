import warnings

import matplotlib.pyplot as plt
import numpy as np
import pytest
import shapely

import quantour as qt
from tests.datasets import nepal
from tests.depth.oracles import UNITS, as_tuples, region_corners, small_grids


def test_the_median_is_the_centroid_of_the_oracles_deepest_region():
    for points, weights in small_grids(1, 56):
        rows, masses = as_tuples(points), weights.tolist()
        regions = (region_corners(rows, masses, mass) for mass in range(sum(masses), 0, -1))
        corners = np.array(next(filter(None, regions)), dtype=float)
        expected = np.array(shapely.MultiPoint(corners).convex_hull.centroid.coords[0])
        for name in ("whole", "inches", "mixed"):
            found = qt.tukey_median(UNITS[name](points), sample_weight=weights)
            assert np.abs((found - UNITS[name](expected)) / UNITS[name](np.ones(2))).max() < 1e-12


def test_the_median_on_a_line_is_the_usual_one():
    assert qt.tukey_median([1, 2, 3, 10]).tolist() == [2.5]
    assert qt.tukey_median([1, 2, 10]).tolist() == [2]
    with pytest.raises(ValueError, match="one or two dimensions"):
        qt.tukey_median(np.eye(3))


def test_the_bag_is_interpolated_between_two_depth_regions():
    grid = np.array(list(np.ndindex(3, 3))) - 1
    # The diamond holds 5 rows, and the next region only the centre.
    inner, outer = qt.envelope(grid, [3 / 9, 2 / 9])
    share = (4.5 - 1) / (5 - 1)
    bagplot = qt.bagplot(grid)
    assert bagplot.bag.vertices.max() == pytest.approx(share + (1 - share) * inner.vertices.max())
    assert outer.contains(bagplot.bag.vertices).all()
    assert bagplot.bag.contains(inner.vertices).all()
    np.testing.assert_allclose(bagplot.fence.vertices, 3 * bagplot.bag.vertices, atol=1e-12)


def test_a_normal_cloud_has_half_its_rows_in_the_bag_and_few_outside_the_fence():
    points = np.random.default_rng(0).normal(size=(50_000, 2))
    bagplot = qt.bagplot(points)
    assert abs(bagplot.bag.contains(points).sum() - 25_000) <= 5
    assert bagplot.flagged.mean() == pytest.approx(2.0**-9, rel=0.3)
    assert (bagplot.loop.contains(points) == ~bagplot.flagged).all()
    assert (bagplot.fence.contains(points) == ~bagplot.flagged).all()


def test_flags_on_small_grids_do_not_depend_on_units_or_on_repeating_rows():
    flagged = 0
    for points, weights in small_grids(2, 70, most_rows=35):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            plain = qt.bagplot(np.repeat(points, weights, axis=0))
            for name in ("inches", "mixed", "decimal offset"):
                bagplot = qt.bagplot(UNITS[name](points), sample_weight=weights)
                assert (np.repeat(bagplot.flagged, weights) == plain.flagged).all(), (name, points)
                assert bagplot.note == plain.note
        assert plain.bag.contains(plain.center).all()
        flagged += plain.flagged.sum()
    assert flagged


def test_nepal_outliers_do_not_depend_on_row_order():
    children = nepal()[["height_cm", "weight_kg"]].to_numpy()
    bagplot = qt.bagplot(children)
    assert 0 < bagplot.flagged.sum() < 40
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(len(children))
        assert (qt.bagplot(children[order]).flagged == bagplot.flagged[order]).all()


def test_one_bagplot_per_sex_on_the_callers_axes():
    _, ax = plt.subplots()
    for (sex, children), color in zip(nepal().groupby("sex"), ["red", "blue"], strict=True):
        assert qt.bagplot(children[["height_cm", "weight_kg"]]).plot(ax, color=color, label=sex) is ax
    assert ax.get_legend_handles_labels()[1] == ["female", "male"]
    assert (len(ax.patches), ax.get_xlabel(), len(plt.get_fignums())) == (4, "height_cm", 1)


def test_stretching_a_column_changes_no_flag():
    points = np.random.default_rng(1).standard_t(3, (400, 2))
    flagged = qt.bagplot(points).flagged
    assert flagged.any()
    assert (qt.bagplot(points * [1, 1e6]).flagged == flagged).all()


def test_a_tied_majority_is_the_centre_and_flags_nothing():
    points = np.r_[np.zeros((60, 2)), np.random.default_rng(2).normal(size=(40, 2))]
    with pytest.warns(UserWarning, match="no area"):
        bagplot = qt.bagplot(points)
    assert bagplot.center.tolist() == [0, 0]
    assert repr(bagplot) == "Bagplot(center=(0, 0), 0 of 100 rows flagged)"
    assert "no area" in bagplot.note


def test_a_gap_is_refused_by_row():
    with pytest.raises(ValueError, match=r"row 3 \(index 2\)"):
        qt.bagplot([[0, 0], [1, 2], [np.nan, 1]])


@pytest.mark.parametrize("spread", [15, 25])
def test_the_bag_holds_half_of_very_skewed_data(spread):
    points = np.exp(spread * np.random.default_rng(0).normal(size=(1500, 2)))
    assert qt.bagplot(points).bag.contains(points).mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("factor", ["3", 0.5, [3], np.nan])
def test_the_factor_is_one_number(factor):
    with pytest.raises(ValueError, match="factor must be a number"):
        qt.bagplot(np.eye(2), factor=factor)

import warnings
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

import quantour as qt
from quantour.geometry import hausdorff_distance
from tests.datasets import load

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_the_level_of_a_known_pareto_tail():
    assert qt.depth.ParetoTail(0, 1, 0.25, 0.1).level(0.001) == pytest.approx(8.649, abs=5e-4)
    assert qt.depth.ParetoTail(0, 1, 0.0, 0.1).level([0.1, 0.001]) == pytest.approx([0, np.log(100)])


@pytest.mark.parametrize("shape", [-0.4, 0, 0.25, 1.5])
def test_fits_are_at_least_as_likely_as_scipys(shape):
    values = stats.genpareto(shape).rvs(3000, random_state=0)
    tail = qt.depth.fit_pareto_tail(values)
    excesses = values[values > tail.threshold] - tail.threshold
    theirs = stats.genpareto.fit(excesses, floc=0)
    assert tail.shape == pytest.approx(theirs[0], abs=1e-3)
    assert (
        stats.genpareto.nnlf((tail.shape, 0, tail.scale), excesses)
        <= stats.genpareto.nnlf(theirs, excesses) + 1e-8
    )

    fit, maxima = qt.depth.fit_block_maxima(values, block_size=20), values.reshape(-1, 20).max(axis=1)
    ours = (-fit.shape, fit.location, fit.scale)  # SciPy's shape has the opposite sign
    assert (
        stats.genextreme.nnlf(ours, maxima)
        <= stats.genextreme.nnlf(stats.genextreme.fit(maxima, *ours[:1]), maxima) + 1e-8
    )
    assert fit.shape == pytest.approx(shape, abs=0.25)
    assert fit.level(1e-3) == pytest.approx(stats.genextreme.ppf(0.999**20, *ours))


def test_claims_have_the_same_heavy_tail_in_any_currency_unit():
    claims = load("lossalae.csv")[["loss", "alae"]]
    for fit in (qt.depth.fit_pareto_tail, qt.depth.fit_block_maxima):
        assert fit(claims["alae"]).shape > 0.2
        assert fit(claims["loss"]).shape == pytest.approx(fit(claims["loss"] / 1000).shape, abs=1e-5)
    dollars, thousands = qt.extreme_envelope(claims, 0.001), qt.extreme_envelope(claims / 1000, 0.001)
    assert hausdorff_distance(qt.geometry.convex_hull(dollars.vertices / 1000), thousands) < 0.1
    assert 0.98 < dollars.contains(claims).mean() < 1


@pytest.mark.parametrize("method", ["threshold", "blocks"])
def test_sea_state_contours_are_nested_and_convex(method):
    sea = load("wavesurge.csv")
    regions = qt.extreme_envelope(
        sea, [1e-4, 1e-3, 0.01, 0.2 if method == "threshold" else 0.03], method=method
    )
    for outer, inner in pairwise(regions):
        assert outer.contains(inner.vertices).all()
        assert not outer.exact
        assert outer.volume == pytest.approx(qt.geometry.convex_hull(outer.vertices).volume)
    assert regions[2].volume == pytest.approx(qt.envelope(sea, 0.01).volume, rel=0.2)


@pytest.mark.parametrize("method", ["threshold", "blocks"])
def test_a_normal_cloud_gives_the_true_circle(method):
    points = np.random.default_rng(1).normal(size=(40_000, 2))
    region = qt.extreme_envelope(points, 1e-4, method=method, n_directions=40)
    np.testing.assert_allclose(np.hypot(*region.vertices.T), stats.norm.isf(1e-4), rtol=0.06)


def test_each_line_is_the_univariate_level_for_its_return_period():
    values = np.random.default_rng(2).gumbel(size=3650)
    by_threshold = qt.extreme_envelope(values, return_period=50, rows_per_period=73)
    assert by_threshold.vertices.max() == pytest.approx(qt.depth.fit_pareto_tail(values).level(1 / 3650))
    fit = qt.depth.fit_block_maxima(values, block_size=73)
    by_blocks = qt.extreme_envelope(values, return_period=50, method="blocks", block_size=73)
    assert by_blocks.vertices.max() == pytest.approx(
        stats.genextreme.isf(0.02, -fit.shape, fit.location, fit.scale)
    )


def test_order_and_a_floor_of_zeros_do_no_harm():
    rng = np.random.default_rng(3)
    points = np.maximum(rng.normal(size=(2000, 2)), 0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        region, shuffled = (qt.extreme_envelope(rows, 1e-3) for rows in (points, rng.permutation(points)))
    assert hausdorff_distance(region, shuffled) < 1e-5
    assert region.vertices.min() > -0.01
    assert region.contains(points).mean() > 0.99


def test_it_says_when_the_sample_cannot_support_a_level():
    points = np.random.default_rng(4).normal(size=(500, 2))
    with pytest.warns(UserWarning, match="500 rows cannot support p = 1e-06"):
        qt.extreme_envelope(points, 1e-6)
    with pytest.warns(UserWarning, match="does not fit"):
        qt.extreme_envelope(
            np.r_[points, np.random.default_rng(5).normal(30, 1, (30, 2))], 0.01, tail_share=0.9
        )
    with pytest.raises(ValueError, match="at least 10 values"):
        qt.extreme_envelope(points[:50], 0.01)
    with pytest.raises(ValueError, match="say nothing about p above"):
        qt.extreme_envelope(points, 0.4, method="blocks")
    with pytest.raises(ValueError, match="at least 10 blocks"):
        qt.extreme_envelope(points, 0.01, method="blocks", block_size=100)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"p": 0.01, "return_period": 9},
        {"return_period": -1},
        {"return_period": 1},
        {"p": 0.01, "block_size": 5},
    ],
)
def test_muddled_options_are_refused(options):
    with pytest.raises(ValueError, match="got"):
        qt.extreme_envelope(np.arange(200), **options)

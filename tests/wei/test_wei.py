import numpy as np
import pandas as pd
import pytest
import shapely

import quantour as qt
from quantour.charts.wei import fit_wei, wei_contour
from tests import models

RNG = np.random.default_rng
SHAPES = {
    "normal": lambda rng, n: rng.normal(size=(n, 2)),
    "correlated": lambda rng, n: rng.normal(size=(n, 2)) @ [[1, 50], [0, 5]],
    "skewed": lambda rng, n: rng.lognormal(0, 0.6, (n, 2)),
    "S2": lambda rng, n: models.simulate("S2", np.ones(n), rng),
}


def mismatch(estimate, truth):
    first, second = shapely.Polygon(estimate.vertices), shapely.Polygon(truth.vertices)
    return first.symmetric_difference(second).area / second.area


@pytest.mark.parametrize("shape", SHAPES)
def test_fresh_coverage_is_within_two_points(shape):
    rng = RNG(0)
    fresh, coverages = SHAPES[shape](rng, 30_000), [0.9, 0.5, 0.75, 0.95]
    fits = [wei_contour(SHAPES[shape](rng, 4000), coverages) for _ in range(10)]
    errors = np.array([[contour.contains(fresh).mean() for contour in fit] for fit in fits]) - coverages
    assert np.mean(abs(errors) < 0.02) >= 0.95  # sampling error alone is 0.008 at a coverage of 0.5
    assert abs(errors.mean(axis=0)).max() < 0.01


@pytest.mark.parametrize(("coverage", "radius"), [(0.5, 1.177), (0.9, 2.146)])
def test_the_normal_radius(coverage, radius):
    contour = wei_contour(RNG(0).normal(size=(40_000, 2)), coverage)
    assert np.hypot(*contour.vertices.T).mean() == pytest.approx(radius, abs=0.015)
    assert contour.volume == pytest.approx(shapely.Polygon(contour.vertices).area, rel=1e-3)
    assert not contour.crosses_itself


def test_self_crossing_on_skewed_data_is_reported():
    rng = RNG(0)
    x = rng.normal(size=4000)
    small, large = wei_contour(np.column_stack([x, x**2 + 0.3 * rng.normal(size=4000)]), [0.1, 0.95])
    assert small.crosses_itself
    assert not shapely.LinearRing(small.vertices).is_simple
    assert not small.contains(small.center)
    assert (
        shapely.Polygon(large.vertices).buffer(0).area
        < 0.99 * shapely.MultiPoint(large.vertices).convex_hull.area
    )


def test_units_and_order_do_not_matter():
    data = SHAPES["skewed"](RNG(1), 1001)
    moved = wei_contour(data[::-1] * [1e-6, 1e3] + [0, 5], 0.8)
    np.testing.assert_allclose(
        (moved.vertices - [0, 5]) / [1e-6, 1e3], wei_contour(data, 0.8).vertices, atol=1e-8
    )


def test_rounded_data_and_a_heavy_tie_at_the_centre():
    data = RNG(0).normal(0, 5, (4000, 2)).round()
    assert wei_contour(data, 0.8).contains(data).mean() == pytest.approx(0.8, abs=0.02)
    data[:2400] = 0
    point, ring = wei_contour(data, [0.5, 0.9])
    assert point.volume == pytest.approx(0, abs=1e-12)
    assert ring.contains(data).mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("name", ["S1", "S2"])
def test_the_two_stage_model_recovers_contours_and_envelopes(name):
    rng = RNG(0)
    t = rng.uniform(0, 3, 5000)
    model, contours, envelopes = fit_wei(t, models.simulate(name, t, rng), knots=models.KNOTS), [], []
    for age in (0.5, 1, 2):
        truth, coverages, masses = (
            models.simulate(name, np.full(40_000, age), rng),
            [0.5, 0.75, 0.95],
            [0.01, 0.05, 0.1],
        )
        contours += map(mismatch, model.contour(age, coverages), wei_contour(truth, coverages))
        envelopes += map(mismatch, model.envelope(age, masses), qt.envelope(truth, masses))
    assert np.mean(envelopes) < 0.12
    assert np.mean(contours) < 0.15  # these also carry the error of their centre


@pytest.fixture(scope="module")
def with_parents():
    rng = RNG(0)
    age, parents = rng.uniform(0, 3, 3000), rng.normal(170, 5, 3000)
    measures = models.simulate("S1", age, rng) + np.outer(parents - 170, [0.1, 0.3])
    return fit_wei(age, pd.DataFrame(measures, columns=["$h$", "w"]), covariates=parents)


def test_covariates_shift_the_sample(with_parents):
    short, tall = (with_parents.simulate(2, covariates=height) for height in (164, 174))
    assert (tall - short).mean(axis=0) == pytest.approx([1, 3], abs=0.2)
    assert np.cov(tall.T).ravel() == pytest.approx([1, 1.4, 1.4, 2.96], rel=0.15)
    np.testing.assert_array_equal(with_parents.simulate(2, covariates=[164]), short)


def test_both_kinds_are_drawn_side_by_side(with_parents):
    left, right = with_parents.plot([2], coverage=0.5, p=0.1, covariates=170).axes
    np.testing.assert_array_equal(
        left.lines[1].get_xydata()[:-1], with_parents.contour(2, 0.5, covariates=170).vertices
    )
    np.testing.assert_array_equal(
        right.lines[1].get_xydata()[:-1], with_parents.envelope(2, 0.1, covariates=170).vertices
    )
    assert left.get_xlabel() == r"\$h\$"


def test_bad_input(with_parents):
    data = RNG(0).normal(size=(200, 2))
    for call, message in [
        (lambda: with_parents.simulate(3.5, covariates=170), "age must be within"),
        (lambda: with_parents.simulate(2, covariates=1.7), "Covariate 1 must be within"),
        (lambda: with_parents.simulate(2), "1 covariates"),
        (lambda: wei_contour(np.zeros((1_000_001, 2)), 0.5), "at most 1,000,000"),
        (lambda: wei_contour(data, 0.999), "at most 0.995"),
        (lambda: wei_contour(data[:, [0, 0]], 0.5), "one line"),
        (lambda: fit_wei(range(50), data[:50]), "at least 80 rows"),
        (lambda: fit_wei(range(200), data, knots=[500]), "strictly between"),
        (lambda: fit_wei(range(200), data, covariates=np.ones(200)), "constant"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()

import numpy as np
import pytest
from shapely.geometry import shape

import quantour as qt
from quantour.formulas.splines import spline_basis
from quantour.geometry import intersect_halfspaces
from quantour.geometry.directions import whiten
from tests.datasets import load
from tests.models import KNOTS, simulate
from tests.solver.oracle import check_loss, highs_objective, spline_design


@pytest.fixture
def children():
    rows = load("nhanes_2017_2018_children.csv").dropna(subset="height_cm")
    return spline_design(rows.age_years.to_numpy(float), 9), rows[["height_cm", "weight_kg"]].to_numpy()


def test_every_warm_fit_is_the_plain_fit(children):
    X, Y = children
    weight = np.arange(len(X)) % 3
    fit = qt.fit_envelopes(X, Y, [0.25, 0.01], n_directions=100, sample_weight=weight)
    assert fit.coef.shape == (2, 100, 9)
    assert np.linalg.norm(fit.directions, axis=1) == pytest.approx(1)
    for p, coefs in zip(fit.p, fit.coef, strict=True):
        for direction, coef in zip(fit.directions, coefs, strict=True):
            assert coef == pytest.approx(qt.fit_quantile(X, Y @ direction, p, sample_weight=weight).coef)
    y = Y @ fit.directions[25]
    best = highs_objective(X, y, 0.25, weight)
    assert check_loss(y - X @ fit.coef[0, 25], 0.25, weight) == pytest.approx(best, rel=1e-9)


def test_threads_order_and_units_change_nothing(children):
    X, Y = children
    with qt.use_threads(1):
        fit = qt.fit_envelopes(X, Y, [0.05, 0.1])
    with qt.use_threads(3):
        assert np.array_equal(qt.fit_envelopes(X, Y, [0.05, 0.1]).coef, fit.coef)
    order, units = np.random.default_rng(0).permutation(len(X)), np.array([1e-9, 1e9])
    other = qt.fit_envelopes(X[order], Y[order] * units, [0.05, 0.1])
    assert other.at(X[0], 0.05).volume == pytest.approx(fit.at(X[0], 0.05).volume, rel=1e-9)


def test_envelopes_nest_where_the_fits_cross(children):
    X, Y = children
    fit = qt.fit_envelopes(X[:150], Y[:150], [0.1, 0.05, 0.08], n_directions=60)
    for x in X[:20]:
        outer, middle, inner = (fit.at(x, p) for p in (0.05, 0.08, 0.1))
        assert outer.contains(middle.vertices).all()
        assert middle.contains(inner.vertices).all()
    with pytest.raises(ValueError, match="one of the fitted"):
        fit.at(X[0], 0.2)


def test_three_normal_responses_give_nearly_a_ball():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(20_000), rng.random(20_000)])
    Y = rng.normal(size=(20_000, 3)) + X[:, 1:]
    fit = qt.fit_envelopes(X, Y, 0.1, n_directions=300)
    assert fit.coef[0, 77] == pytest.approx(qt.fit_quantile(X, Y @ fit.directions[77], 0.1).coef)
    assert fit.at([1, 0.5], 0.1).volume == pytest.approx(4 / 3 * np.pi * 1.2816**3, rel=0.05)


@pytest.mark.parametrize("model", ["S1", "S2"])
def test_the_thesis_models_are_recovered(model):
    rng, masses, errors = np.random.default_rng(1), [0.01, 0.05, 0.1], []
    truths = {}
    for time in (0.5, 1.0, 2.0):
        population = simulate(model, np.full(100_000, time), rng)
        normals = whiten(population).directions(120)
        offsets = np.array([np.quantile(population @ normal, masses) for normal in normals]).T
        truths |= {
            (time, p): shape(intersect_halfspaces(normals, q)) for p, q in zip(masses, offsets, strict=True)
        }
    for _ in range(5):
        t = rng.uniform(0, 3, 5000)
        fit = qt.fit_envelopes(spline_basis(t, KNOTS, 0, 3), simulate(model, t, rng), masses)
        for (time, p), truth in truths.items():
            estimate = shape(fit.at(spline_basis(time, KNOTS, 0, 3), p))
            errors.append(estimate.symmetric_difference(truth).area / truth.area)
    print(f"{model}: {np.mean(errors):.3f}")
    assert np.mean(errors) <= 0.12

"""Lines, categories, ties in many columns, and clusters of outliers."""

import threading
from _thread import interrupt_main

import numpy as np
import pytest

import quantour as qt
from quantour.base.background import interruptibly
from quantour.peeling import planar, spatial
from tests.datasets import load


def from_both_ends(values):
    ranks = np.argsort(np.argsort(values))
    return np.minimum(ranks, len(values) - 1 - ranks) + 1


def spy(monkeypatch, module, name):
    calls, original = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(arguments) or original(*arguments))
    return calls


@pytest.mark.parametrize("stop", [{}, {"max_layers": 100_000}, {"max_depth": 0.8}])
def test_a_yes_no_column_is_handed_to_the_tree(stop, monkeypatch):
    rng, calls = np.random.default_rng(0), spy(monkeypatch, planar, "peel_by_bridges")
    values, yes = rng.normal(size=500_000), rng.random(500_000) < 0.5
    expected = np.empty(len(values), int)
    expected[yes], expected[~yes] = from_both_ends(values[yes]), from_both_ends(values[~yes])
    peeling = qt.peel_hulls(np.c_[values, yes], **stop)
    assert peeling.n_layers == (100_000 if stop else expected.max())
    assert (peeling.layer == np.minimum(expected, peeling.n_layers + 1)).all()
    assert len(calls[-1][0]) > 100_000


@pytest.mark.parametrize("draw", ["random", "standard_normal"])
def test_a_line_in_space_is_peeled_as_a_line(draw, monkeypatch):
    steps, rounds = (
        getattr(np.random.default_rng(0), draw)(10_000),
        spy(monkeypatch, spatial, "_next_corners"),
    )
    points = np.vstack([np.outer(steps, [1, 2, 4]), np.eye(3)])
    assert qt.peel_hulls(points).layer.tolist() == [*from_both_ends(steps), 1, 1, 1]
    assert len(rounds) == 1
    assert qt.peel_hulls(points, max_depth=0.5).layer_depths[-1] == pytest.approx(0.5, abs=2e-4)


def test_two_yes_no_columns_make_four_lines():
    rng = np.random.default_rng(0)
    values, line = rng.normal(size=6000), rng.integers(0, 4, 6000)
    layer = qt.peel_hulls(np.c_[values, line // 2, line % 2]).layer
    for number in range(4):
        assert layer[line == number].tolist() == from_both_ends(values[line == number]).tolist()


def test_a_step_that_cannot_be_cut_up_yields_to_ctrl_c():
    released = threading.Event()
    with pytest.raises(KeyboardInterrupt):
        interruptibly(lambda: (threading.Timer(0.05, interrupt_main).start(), released.wait(20)), True)
    released.set()
    with pytest.raises(ZeroDivisionError):
        interruptibly(lambda: 1 / 0, True)


@pytest.mark.parametrize("distinct", [False, True])
def test_regions_agree_with_the_layers_of_ties_in_six_columns(distinct):
    points = load("tied_6d.csv").to_numpy()
    points = np.unique(points, axis=0) if distinct else points
    peeling = qt.peel_hulls(points)
    for layer in range(1, peeling.n_layers + 1):
        assert peeling.region(layer=layer).contains(points).tolist() == (peeling.layer >= layer).tolist()
    assert qt.geometry.convex_hull(peeling.corners(1)).contains(points).all()


def test_a_flat_hull_far_from_the_origin_holds_only_its_own_points():
    points = np.indices((5, 5, 5)).reshape(3, -1).T + 1.7e9
    peeling = qt.peel_hulls(points)
    for layer in range(1, peeling.n_layers + 1):
        assert peeling.region(layer=layer).contains(points).tolist() == (peeling.layer >= layer).tolist()
    assert qt.geometry.convex_hull(points[62:63]).contains(points).sum() == 1
    assert qt.geometry.convex_hull(points[:25]).contains(points).sum() == 25
    assert np.count_nonzero(qt.peel_hulls(points[:25]).layer_of(points)) == 25


def test_the_balloon_says_that_hbk_masks_itself():
    with pytest.warns(UserWarning, match="14 rows lie far from the rest, and the rule misses 13"):
        found = qt.peel_hulls(load("hbk.csv").iloc[:, :3]).balloon_outliers()
    assert np.flatnonzero(found.flagged | found.masked).tolist() == list(range(14))


@pytest.mark.filterwarnings("ignore:.*Nothing is flagged")
@pytest.mark.parametrize(
    ("dimension", "rule"),
    [(2, "level"), (2, "distortion"), (2, "balloon"), (3, "balloon"), (5, "balloon"), (8, "balloon")],
)
def test_a_shifted_cluster_is_flagged_or_reported(dimension, rule, recwarn):
    points = np.random.default_rng(dimension).normal(size=(1000, dimension))
    points[:50] += 20
    found = getattr(qt.peel_hulls(points), f"{rule}_outliers")()
    assert (found.flagged | found.masked)[:50].all()
    assert not found.masked[50:].any()
    assert any("masks itself" in str(warning.message) for warning in recwarn) == found.masked.any()


@pytest.mark.parametrize("kind", ["normal", "lognormal", "standard_cauchy", "poisson"])
@pytest.mark.parametrize("dimension", [2, 4])
def test_one_cloud_masks_nothing(kind, dimension):
    points = getattr(np.random.default_rng(0), kind)(size=(3000, dimension))
    assert not qt.peel_hulls(points).balloon_outliers().masked.any()


@pytest.mark.parametrize("step", [3, 6])
def test_heights_in_inches_are_flagged_or_reported(step):
    points = load("nhanes_2011_2018_children.csv")[["height_cm", "weight_kg"]].dropna().to_numpy(copy=True)
    inches = np.arange(len(points)) % step == 0
    points[inches, 0] /= 2.54
    with pytest.warns(UserWarning, match="masks itself"):
        found = qt.peel_hulls(points).balloon_outliers()
    assert (found.flagged | found.masked)[inches].all()
    assert not found.masked[~inches].any()


@pytest.mark.parametrize("name", ["nhanes_2011_2018_children.csv", "berkeley_growth.csv"])
def test_nor_are_clean_heights_or_the_gaps_between_visits(name):
    table = load(name).filter(regex="^(age_|height_cm|weight_kg)").dropna()
    assert not qt.peel_hulls(table).balloon_outliers().masked.any()

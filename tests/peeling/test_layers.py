import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.spatial import ConvexHull

import quantour as qt
from quantour.peeling import spatial
from quantour.peeling.bridges import peel_by_bridges
from quantour.peeling.layers import Layers
from tests.datasets import load, nepal
from tests.peeling.oracles import exact_planar_layers, linear_program_layers, qhull_layers


def grid(side, dimension):
    return np.array(list(itertools.product(range(side), repeat=dimension)))


def layers(points, **options):
    return qt.peel_hulls(points, **options).layer.tolist()


def unspread_layers(points):
    found, places = Layers.of(np.asarray(points, float), spread=False)
    return found.layer[places].tolist()


PLANAR = {
    "normal": lambda rng, n: rng.normal(size=(n, 2)),
    "heavy tails": lambda rng, n: rng.standard_cauchy((n, 2)) ** 3,
    "many duplicates": lambda rng, n: rng.integers(0, 5, (n, 2)),
    "many collinear": lambda rng, n: rng.integers(0, 25, (n, 2)),
    "zero-inflated": lambda rng, n: rng.normal(size=(n, 2)).clip(0),
    "two lines": lambda rng, n: np.c_[rng.integers(0, 2, n), rng.integers(0, n, n)],
    "collinear up to rounding": lambda rng, n: rng.random((n, 1)) * [0.1, 0.7],
    "parabola": lambda rng, n: rng.integers(-n, n, (n, 1)) ** [1, 2],
    "far clusters": lambda rng, n: rng.normal(size=(n, 2)) + 1e9 * rng.integers(0, 2, (n, 1)) * rng.random(),
}


@pytest.mark.parametrize("kind", PLANAR)
@pytest.mark.parametrize("n", [1, 2, 3, 12, 40, 330])
def test_planar_layers_equal_the_exact_oracle(kind, n):
    points = PLANAR[kind](np.random.default_rng(n), n)
    if kind == "far clusters":
        points = np.rint(points * 8)
    expected = exact_planar_layers(points).tolist()
    assert unspread_layers(points) == expected
    found, places = Layers.of(np.asarray(points, float), spread=False)
    by_tree = peel_by_bridges(found.points, found.counts, n, float(n))
    assert by_tree[places].tolist() == expected


@pytest.mark.parametrize(("dimension", "n"), [(2, 6000), (3, 5000), (4, 2500), (5, 700)])
@pytest.mark.parametrize("kind", ["normal", "uniform", "exponential", "standard_cauchy"])
def test_layers_equal_a_qhull_loop(dimension, n, kind):
    points = getattr(np.random.default_rng(1), kind)(size=(n, dimension))
    assert layers(points) == qhull_layers(points).tolist()


@pytest.mark.parametrize(
    ("dimension", "side", "n"), [(3, 3, 40), (3, 6, 110), (4, 3, 90), (5, 2, 30), (5, 3, 80)]
)
def test_tied_layers_in_space_equal_linear_programs(dimension, side, n):
    points = np.random.default_rng(n).integers(0, side, (n, dimension))
    assert unspread_layers(points) == linear_program_layers(points).tolist()


def test_long_edges_of_zero_inflated_data_peel_alike_in_any_coordinates():
    rng = np.random.default_rng(0)
    points = (rng.normal(size=(8000, 3)) + rng.normal(size=(8000, 1))).clip(0)
    assert layers(points) == layers(points[:, ::-1] * [0.3, -7, 1])


def test_undecided_points_are_settled_by_the_careful_test(monkeypatch):
    points = np.random.default_rng(0).integers(0, 6, (150, 3))
    expected = layers(points)
    monkeypatch.setattr(spatial, "settle", lambda queries, *_: np.full(len(queries), spatial.UNDECIDED))
    assert layers(points) == expected


@pytest.mark.parametrize("dimension", [2, 3, 4])
@pytest.mark.parametrize("tied", [True, False])
def test_layers_ignore_order_units_threads_and_exact_affine_maps(dimension, tied):
    rng = np.random.default_rng(dimension)
    points = np.rint(rng.normal(size=(2000, dimension)) * (4 if tied else 1e5))
    expected, order = np.array(layers(points)), rng.permutation(len(points))
    assert layers(points[order]) == expected[order].tolist()
    for scales in ([0.1, 1 / 2.54, 1e-9, 1e9], [1e-150, 1e150, 1, 1]):
        assert layers(points * scales[:dimension]) == expected.tolist()
    assert layers(points / 10 + 1000) == expected.tolist()
    shear = np.triu(rng.integers(-300, 300, (dimension, dimension)), 1) + np.eye(dimension)
    assert unspread_layers((points @ shear)[:, ::-1] - 77) == unspread_layers(points)
    assert layers(5 - points[:, ::-1]) == expected.tolist()
    with qt.use_threads(3):
        assert layers(points) == expected.tolist()


@pytest.mark.parametrize("scale", [1, 0.1])
def test_small_grids(scale):
    peeling = qt.peel_hulls(grid(3, 2) * scale)
    assert np.bincount(peeling.layer).tolist() == [0, 4, 4, 1]
    assert peeling.layer_depths.tolist() == [4 / 9, 8 / 9, 1]
    np.testing.assert_allclose(peeling.layer_volumes, np.array([4, 2, 0]) * scale**2)
    np.testing.assert_allclose(peeling.median, [scale, scale])
    cube = qt.peel_hulls(grid(3, 3) * scale)
    assert np.bincount(cube.layer).tolist() == [0, 8, 12, 6, 1]
    np.testing.assert_allclose(cube.layer_volumes, np.array([8, 20 / 3, 4 / 3, 0]) * scale**3)


@pytest.mark.parametrize("dimension", [1, 2, 3, 5])
def test_flat_and_tiny_sets(dimension, capfd):
    line = qt.peel_hulls(np.outer([0, 1, 2, 3], np.ones(dimension)))
    assert (line.layer.tolist(), line.median.tolist()) == ([1, 2, 2, 1], [1.5] * dimension)
    assert len(line.region(depth=0).vertices) == 2
    assert line.volume(0) == (3 if dimension == 1 else 0)
    assert line.depth_of(np.outer([-1, 0.5, 1.5], np.ones(dimension))).tolist() == [0, 0.5, 1]
    point = qt.peel_hulls(np.full((3, dimension), 7.0))
    assert (point.layer.tolist(), point.region(coverage=1).vertices.tolist()) == (
        [1, 1, 1],
        [[7] * dimension],
    )
    assert "hull" not in "".join(capfd.readouterr()).lower()


@pytest.mark.parametrize("span", [2, 3])
def test_flat_data_peel_in_their_span(span):
    rng = np.random.default_rng(span)
    points = rng.normal(size=(800, span))
    embedded = np.c_[np.full(800, 3.0), points, points @ rng.normal(size=span)]
    peeling = qt.peel_hulls(embedded)
    assert peeling.layer.tolist() == qhull_layers(points).tolist()
    assert peeling.depth_of([peeling.median, peeling.median + np.eye(span + 2)[-1] * 0.01]).tolist() == [1, 0]


def test_a_flat_rest_goes_on_in_its_span():
    inner = np.random.default_rng(0).random((400, 2))
    points = np.vstack([grid(2, 3) * 20 - 10, np.c_[inner, inner[:, 0]]])
    assert layers(points)[8:] == (qhull_layers(inner) + 1).tolist()


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("far", [-9999.0, 1e12])
def test_a_sentinel_value_is_one_more_corner(dimension, far):
    points = np.random.default_rng(0).normal(size=(500, dimension))
    moved = [layers(np.vstack([points, np.full(dimension, value)])) for value in (far, np.sign(far) * 5000)]
    assert moved[0] == moved[1]


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_new_points_take_the_depth_of_the_innermost_hull(dimension):
    rng = np.random.default_rng(0)
    points, queries = np.rint(rng.normal(size=(2, 400, dimension)) * 8) / 10
    queries[:200] += 0.05
    peeling = qt.peel_hulls(points)
    held = sum(peeling.region(layer=k).contains(queries) for k in range(1, peeling.n_layers + 1))
    assert peeling.layer_of(queries).tolist() == held.tolist()
    assert peeling.depth_of(points).tolist() == peeling.depth.tolist()
    assert peeling.depth_of(np.full(dimension, 1e300)).tolist() == [0]


@pytest.mark.parametrize("dimension", [2, 3])
def test_regions_and_volumes_follow_their_definitions(dimension):
    points = np.random.default_rng(0).normal(size=(1000, dimension))
    peeling = qt.peel_hulls(points)
    for share in (0.07, 0.5, peeling.layer_depths[3]):
        deep = peeling.depth >= share
        assert peeling.region(depth=share).contains(points).tolist() == deep.tolist()
        assert peeling.volume(share) == pytest.approx(ConvexHull(points[deep]).volume)
        inside = peeling.region(coverage=share).contains(points)
        assert inside.mean() >= share > (peeling.layer > peeling.layer[inside].min()).mean()


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("stop", [{"max_depth": 0.07}, {"max_layers": 3}])
def test_peeling_can_stop(dimension, stop):
    points = np.random.default_rng(0).normal(size=(3000, dimension))
    whole, part = qt.peel_hulls(points), qt.peel_hulls(points, **stop)
    assert part.n_layers == stop.get("max_layers", whole.layer_at(0.07))
    assert part.layer.tolist() == np.minimum(whole.layer, part.n_layers + 1).tolist()
    np.testing.assert_array_equal(part.depth, np.where(whole.layer > part.n_layers, np.nan, whole.depth))
    np.testing.assert_array_equal(part.depth_of(points), part.depth)
    np.testing.assert_allclose(part.layer_volumes, whole.layer_volumes[: part.n_layers])
    for ask in (lambda: part.median, lambda: part.region(depth=0.5), lambda: part.region(coverage=0.5)):
        with pytest.raises(ValueError, match="peeling stopped at depth"):
            ask()


def test_frames_and_pickling():
    columns = {"a": [0, 2, 0, 2, 1], "b": [0, 0, 2, 2, 1]}
    for frame in (pd.DataFrame(columns), pl.DataFrame(columns)):
        peeling = pickle.loads(pickle.dumps(qt.peel_hulls(frame)))
        assert (peeling.names, repr(peeling)) == (["a", "b"], "HullPeeling(5 rows, 2 layers)")


def test_children_peel_alike_in_inches_and_pounds():
    for columns, units in (
        (["height_cm", "weight_kg"], [2.54, 0.4536]),
        (["height_cm", "weight_kg", "age_months"], [2.54, 0.4536, 12]),
    ):
        children = nepal()[columns]
        assert layers(children / units) == layers(children)


def test_quasar_colours():
    magnitudes = load("sdss_quasars.csv.gz")[list("ugriz")].to_numpy()
    peeling = qt.peel_hulls(-np.diff(magnitudes[(magnitudes != 0).all(axis=1)]))
    assert peeling.n_rows == 77_292
    assert (peeling.n_layers, np.count_nonzero(peeling.layer == 72)) == (
        72,
        3,
    )  # 71 solid hulls, then a triangle
    np.testing.assert_allclose(peeling.median, [0.28, 0.14, 0.16, 0.05], atol=0.01)
    np.testing.assert_allclose(peeling.volume([0, 0.01, 0.05]), [165, 14.2, 3.9], rtol=0.02)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros((5, 11)), "limited to 10 columns"),
        (np.broadcast_to(np.float32(0), (10**10, 2)), "limited to 10,000,000 rows.*PeelingStream"),
        ([[0, 1], [np.nan, 2]], "row 2"),
        (np.zeros((0, 2)), "empty"),
    ],
    ids=["columns", "rows", "gap", "empty"],
)
def test_refusals(data, message):
    with pytest.raises(ValueError, match=message):
        qt.peel_hulls(data)


def test_a_hull_with_too_many_facets_is_refused_before_qhull_builds_it():
    rng = np.random.default_rng(0)
    angles = rng.random((3000, 1)) * 2 * np.pi * [1, 2]
    on_a_curve = qt.peel_hulls(np.c_[np.cos(angles), np.sin(angles)])
    with pytest.raises(ValueError, match="limited to 1,000,000 facets"):
        on_a_curve.volume(0)

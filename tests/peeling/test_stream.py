import numpy as np
import pytest

import quantour as qt
from quantour.peeling import PeelingStream, stream


def streamed(points, chunks=7):
    result = PeelingStream()
    for chunk in np.array_split(points, chunks):
        result.add(chunk)
    return result


@pytest.fixture
def short_runs(monkeypatch):
    """Send all but the smallest streams through the temporary file."""
    monkeypatch.setattr(stream, "_RUN_VALUES", 6000)


@pytest.mark.parametrize("sort", [False, True])
def test_a_million_rows_in_any_order(sort, short_runs):
    points = np.random.default_rng(0).normal(size=(1_000_000, 2))
    result = streamed(points[np.argsort(points[:, 0])] if sort else points).peel(depths=[0.1, 0.5])
    assert np.hypot(*result.median) < 0.015
    for depth in result.depths:
        region = result.region(depth=depth)
        assert region.contains(points).mean() == pytest.approx(1 - depth, abs=0.01)
        assert np.hypot(*region.vertices.mean(axis=0)) < 0.3
    assert not (result.exact or region.exact)


def test_every_row_is_used_once(short_runs):
    points = np.arange(20_002.0).reshape(-1, 2)
    rows = streamed(points)
    shares = np.vstack([rows._share(rows._run[: rows._filled], index, 7) for index in range(7)])
    assert np.sort(shares, axis=0).tolist() == points.tolist()


def test_chunks_threads_and_asking_early_change_nothing(short_runs):
    points = np.random.default_rng(0).exponential(size=(20_000, 2))
    expected = streamed(points, 1).peel(buffer=200)
    rows = streamed(points[:5000], 40)
    rows.peel()
    rows.add(points[:0])
    rows.add(points[5000:])
    with qt.use_threads(1):
        result = rows.peel(buffer=200)
    assert (result.n_rows, result.median.tolist()) == (20_000, expected.median.tolist())
    assert result.corners(0.5).tolist() == expected.corners(0.5).tolist()


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_one_buffer_is_exact(dimension):
    points = np.random.default_rng(0).normal(size=(900, dimension))
    result, whole = streamed(points).peel(), qt.peel_hulls(points)
    assert (result.exact, result.median.tolist()) == (True, whole.median.tolist())
    assert result.region(depth=0.25).volume == pytest.approx(whole.volume(0.25))


def test_skewed_rows_in_space_agree_with_exact_peeling():
    points = np.sort(np.random.default_rng(0).exponential(size=(30_000, 3)), axis=1)
    result, whole = streamed(points).peel(buffer=4000), qt.peel_hulls(points)
    np.testing.assert_allclose(result.median, whole.median, atol=0.05)
    assert result.region(depth=0.5).volume == pytest.approx(whole.volume(0.5), rel=0.15)


def test_a_point_mass_neither_empties_nor_fills_the_buffer():
    points = np.random.default_rng(0).normal(size=(20_000, 2))
    points[:15_000] = 0.25
    result = streamed(points).peel(buffer=300)
    np.testing.assert_allclose(result.median, qt.peel_hulls(points).median, atol=0.15)


def test_refusals():
    with pytest.raises(ValueError, match="no rows"):
        PeelingStream().peel()
    rows = streamed(np.eye(2), 1)
    for ask, message in [
        (lambda: rows.add(np.eye(3)), r"shape \(n, 2\)"),
        (lambda: rows.peel(keep=0.9), "keep must be"),
        (lambda: rows.peel().region(depth=0.3), "Ask for it in depths"),
    ]:
        with pytest.raises(ValueError, match=message):
            ask()

"""How much volume outer corners add to the hull beneath them, and how much normal data would."""

import numpy as np

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.threads import run_tasks, slices
from quantour.geometry.directions import whiten
from quantour.geometry.facets import check_facets
from quantour.geometry.lattice import merge_duplicates
from quantour.geometry.polytope import qhull
from quantour.peeling.layers import layer_numbers

SIMULATIONS = 199


def _added_shares(base: Floats, points: Floats) -> Floats:
    """The volume that each point alone adds to the hull of `base`, as a share of that hull's volume."""
    check_facets(base)
    whitening = whiten(base)
    hull = qhull("ConvexHull", whitening.apply(base))
    cones = np.abs(np.linalg.det(hull.points[hull.simplices]))  # from the centre to each facet
    gauges = (hull.equations[:, :-1] / -hull.equations[:, -1:]).T
    whitened = whitening.apply(points)
    parts = slices(len(points), 2**22 // len(cones) + 1)
    return np.concatenate([(whitened[part] @ gauges - 1).clip(0) @ cones for part in parts]) / cones.sum()


def shares_and_flags(
    points: Floats, layer: Ints, n_layers: int, cutoff: float, passive: int = 0
) -> tuple[Floats, Bools]:
    """Each point's share, NaN past the outer `n_layers`, and whether it exceeds the cut-off.

    Layers are judged from the inside out, each against the hull of the unflagged points beneath it, so
    that outliers cannot mask one another. The first `passive` points are judged, but are part of no hull.
    """
    shares = np.full(len(points), np.nan)
    active = np.arange(len(points)) >= passive
    beneath = active & (layer == n_layers + 1)
    for number in range(n_layers, 0, -1):
        members = layer == number
        shares[members] = _added_shares(points[beneath], points[members])
        beneath |= active & members & (shares <= cutoff)
    suspects = shares > cutoff
    if suspects.any():  # an ordinary point that an outlier shielded sticks out later, so peel without them
        rest = points[active & ~suspects]
        second = rest[layer_numbers(rest, np.ones(len(rest), np.int64), 2) == 2]
        if len(second) and not whiten(second).flat:
            shares[suspects] = _added_shares(second, points[suspects])
    return shares, shares > cutoff


def _normal_outskirts(rows: int, dimension: int, most: int, rng: np.random.Generator) -> Floats:
    """The outermost points of a standard normal sample, drawn without the others."""
    from scipy.special import chdtri

    count = min(rows, most)
    tails = rng.exponential(size=count).cumsum()
    tails /= tails[-1] + rng.gamma(rows + 1 - count)  # the least of `rows` uniform numbers
    directions = rng.normal(size=(count, dimension))
    return directions * np.sqrt(chdtri(dimension, tails) / (directions**2).sum(axis=1))[:, None]


def normal_cutoff(rows: int, dimension: int, alpha: float, rng: np.random.Generator) -> float:
    """The share that some outer corner of a normal sample exceeds with chance `alpha`."""

    def largest_share(generator: np.random.Generator) -> float:
        drawn = _normal_outskirts(rows, dimension, 25 * 3 ** (dimension - 1), generator)
        points, counts, _ = merge_duplicates(drawn, np.ones(len(drawn), np.int64))
        layer = layer_numbers(points, counts, 2)
        if np.count_nonzero(layer == 2) <= dimension:
            return np.inf
        return _added_shares(points[layer == 2], points[layer == 1]).max()

    largest = np.sort(run_tasks(largest_share, rng.spawn(SIMULATIONS), "Simulating"))
    return float(largest[-int(alpha * (SIMULATIONS + 1) + 1e-9)])

"""Foresee how many facets a hull has, so that Qhull never runs out of memory building them."""

import math
from bisect import bisect_right

import numpy as np

from quantour.base.arrays import Floats
from quantour.geometry.polytope import Hull

MOST_FACETS = 1_000_000  # in up to 10 dimensions; above that each facet is larger
_GROWTH = 9  # of the greatest possible count, from one trial to the next


def check_facets(points: Floats) -> None:
    """Refuse a hull that would have too many facets, before Qhull builds them."""
    count, dimension = points.shape
    budget = MOST_FACETS * 10 // max(dimension, 10)
    if dimension > 2 and _most_facets(count, dimension) > budget and not _fits(points, budget):
        raise ValueError(
            f"Regions and volumes are limited to {budget:,} facets, too few for the hull of {count:,} "
            f"points in {dimension} dimensions. Use fewer columns or rows; layers and depths need no facets."
        )


def _most_facets(count: int, dimension: int) -> int:
    """McMullen's (1970) upper bound."""
    low, high = (dimension - 1) // 2, dimension // 2
    return math.comb(max(count - low - 1, 0), high) + math.comb(max(count - high - 1, 0), low)


def _fits(points: Floats, budget: int) -> bool:
    """Build the hulls of growing samples, and stop as soon as the next would be too large."""
    count, dimension = points.shape
    sizes = [count]
    while (most := _most_facets(sizes[0], dimension)) > budget // _GROWTH**2:
        smaller = range(1, sizes[0])
        sizes.insert(0, bisect_right(smaller, most // _GROWTH, key=lambda n: _most_facets(n, dimension)))
    order = np.random.default_rng(0).permutation(count)
    facets = len(Hull.of(points[order[: sizes[0]]]).normals)
    for last, size, following in zip(sizes, sizes[1:], sizes[2:], strict=False):
        hull = Hull.of(points[order[:size]])
        before, facets = facets, len(hull.normals)
        possible = _most_facets(following, dimension) // _most_facets(size, dimension) + 1
        if facets * min(facets / before, possible) > budget:
            return False
        if 50 * facets > budget:  # later trials are slow, so look further ahead
            # Facets grow as a power of log(size), or at least as size does if every point is a corner.
            power = math.log(facets / before) / math.log(math.log(size, last))
            if facets * math.log(count, size) ** min(power, 2 * dimension) > 2 * budget:
                return False
            if len(hull.vertices) == size > 20 * dimension and facets * count > budget * size:
                return False
    return True

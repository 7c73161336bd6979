"""Hulls with their facets, which volumes and regions need above the plane, within a memory budget."""

import math

import numpy as np

from quantour.base.arrays import Floats
from quantour.geometry import Region, convex_hull
from quantour.geometry.polytope import Hull

MOST_FACETS = 1_000_000
# Typical data have about this many facets to a corner, by dimension.
_TYPICAL_FACETS = {3: 2, 4: 7, 5: 30, 6: 150, 7: 700, 8: 3000, 9: 10_000, 10: 25_000}


def _most_facets(corners: int, dimension: int) -> int:
    """McMullen's upper bound."""
    halves = dimension // 2, (dimension - 1) // 2
    return math.comb(max(corners - halves[1] - 1, 0), halves[0]) + math.comb(
        max(corners - halves[0] - 1, 0), halves[1]
    )


def _fits(corners: Floats) -> bool:
    count, dimension = corners.shape
    if dimension < 3 or _most_facets(count, dimension) <= MOST_FACETS:
        return True
    if count * _TYPICAL_FACETS[dimension] > MOST_FACETS:
        return False
    # Corners on a curve have far more facets than is typical, which shows in samples that triple in size.
    shuffled = np.random.default_rng(0).permutation(corners)
    steps = 2
    while _most_facets(count // 3 ** (steps - 1), dimension) > MOST_FACETS / 10:
        steps += 1
    facets = len(Hull.of(shuffled[: count // 3**steps + 1]).normals)
    for left in range(steps - 1, 0, -1):
        before, facets = facets, len(Hull.of(shuffled[: count // 3**left + 1]).normals)
        growth = min(facets / before, 3 ** (dimension // 2))
        if facets * growth > MOST_FACETS or facets * growth**left > 4 * MOST_FACETS:
            return False
    return True


def check_facets(corners: Floats) -> None:
    """Refuse a hull that would have too many facets, before Qhull builds them."""
    if not _fits(corners):
        raise ValueError(
            f"Regions and volumes are limited to {MOST_FACETS:,} facets, too few for {len(corners):,} "
            f"corners in {corners.shape[1]} dimensions. Use fewer columns; layers and depths need no facets."
        )


def guarded_hull(corners: Floats) -> Region:
    """`convex_hull`, if it fits the budget."""
    check_facets(corners)
    return convex_hull(corners)

"""Envelopes as flat outlines, one for each pair of measures."""

from itertools import combinations

import numpy as np

from quantour.base.arrays import Floats
from quantour.charts.chart import GrowthChart
from quantour.charts.regions import chart_region, shadow
from quantour.geometry import intersect_halfspaces


def measure_pairs(chart: GrowthChart) -> list[list[int]]:
    """The places of every two measures."""
    return [list(pair) for pair in combinations(range(len(chart.measures)), 2)]


def shadows(chart: GrowthChart, normals: Floats, offsets: Floats) -> list[Floats]:
    """The region seen along the other measures."""
    region = chart_region(chart.spec, normals, offsets)
    return [shadow(region, pair) for pair in measure_pairs(chart)]


def slices(chart: GrowthChart, normals: Floats, offsets: Floats, child: Floats) -> list[Floats]:
    """The region cut at a child's other measures. Unlike a shadow, it never covers a flagged child."""
    outlines = []
    for pair in measure_pairs(chart):
        others = chart.spec.transform(child).copy()
        others[pair] = 0
        within, remaining = normals[:, pair], offsets - normals @ others
        # A face that is parallel to the cut keeps all of it or none.
        crossing = (np.abs(within) > 1e-12 * np.abs(within).max(axis=0)).any(axis=1)
        if (remaining[~crossing] > 0).any():
            outlines.append(np.empty((0, 2)))
        else:
            cut = intersect_halfspaces(within[crossing], remaining[crossing])
            outlines.append(chart.spec.restore(cut.vertices))
    return outlines

"""Exact depth regions of one sample, and the searches over them for a coverage and for the greatest depth."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.depth.halfspace import least_masses, own_masses
from quantour.depth.sample import PointMasses
from quantour.depth.walk import depth_polygon
from quantour.depth.wedges import Wedges
from quantour.geometry import Region
from quantour.geometry.hulls import region_from_corners
from quantour.geometry.polygon import Polygon, fan_areas

_ROUGH_POINTS = 700
_WIDE_RANGE = 60  # in points; over a wider range of depths, an outline guides as well as an exact region
_DEPTHS_PER_REGION = 64  # finding this many points' depths costs about as much as one more probe


class Levels:
    """The regions of a sample on a line or in the plane, by their least depth as a mass.

    A search tells it where the answer probably lies, and regions in that range then share most of their work.
    A wrong guess costs time only.
    """

    def __init__(self, sample: PointMasses) -> None:
        self.sample = sample
        self._nested: list[Wedges] = []
        self._polygons: dict[int, Polygon] = {}
        self._mass_of_point = sample.total / len(sample.points)

    def region(self, mass: int) -> Region:
        """The points whose depth is at least `mass`."""
        if self.sample.dimension == 2:
            return Region(self.polygon(mass), exact=True)
        return region_from_corners(self.sample.points[self._interval(mass)], self.sample.lattice)

    def polygon(self, mass: int) -> Polygon:
        """`region` in the plane."""
        if mass not in self._polygons:
            self._polygons[mass] = depth_polygon(self._serving(mass, mass), mass)
        return self._polygons[mass]

    def expect(self, lowest: float, highest: float) -> Wedges:
        """Prepare for several regions in this range of masses."""
        lowest, highest = (min(max(mass, 1), self.sample.total) for mass in (int(lowest), math.ceil(highest)))
        wedges = self._serving(lowest, highest)
        if 0 < 3 * (highest - lowest) < wedges.highest - wedges.lowest:
            self._nested.append(wedges.narrowed(lowest, highest))
        return self._nested[-1]

    def _serving(self, lowest: int, highest: int) -> Wedges:
        while self._nested and not self._nested[-1].lowest <= lowest <= highest <= self._nested[-1].highest:
            self._nested.pop()
        if not self._nested:
            self._nested.append(Wedges.of(self.sample))
        return self._nested[-1]

    def _interval(self, mass: int) -> Ints:
        masses = self.sample.masses
        first = np.searchsorted(np.cumsum(masses), mass)
        last = len(masses) - 1 - np.searchsorted(np.cumsum(masses[::-1]), mass)
        return np.unique([first, last]) if first <= last else np.empty(0, np.int64)

    def _depths(self, centers: Floats) -> Ints:
        return least_masses(self.sample.points, self.sample.masses, centers)

    def enclosing(self, targets: list[int]) -> Iterable[int]:
        """For each target, the greatest depth whose region holds at least that mass of the sample.

        They are found one at a time, and each region is cheap to get before the next search starts.
        """
        sample = self.sample
        if sample.dimension == 1 or len(sample.points) <= 1500 * len(targets):
            return deepest_holding(own_masses(sample), sample.masses, targets)
        rough = sample.thinned(_ROUGH_POINTS)
        depths = least_masses(rough.points, rough.masses, rough.points)
        curve = (np.sort(np.repeat(depths, rough.masses))[::-1] - 0.5) / rough.total
        return (self._search(target, curve) for target in targets)

    def _search(self, target: int, curve: Floats) -> int:
        """Close in by the secant method, starting from `curve`, a rough list of depths from the deepest."""
        sample, total = self.sample, self.sample.total
        coverages = np.clip(target / total + np.array([-0.08, 0, 0.08]), 0, 1)
        deeper, share, shallower = np.interp(coverages, np.linspace(0, 1, len(curve)), curve)
        slope = max((deeper - shallower) / (coverages[2] - coverages[0]), 0.02)
        guess, doubt = share * total, total * math.sqrt(share / _ROUGH_POINTS)
        while doubt > _WIDE_RANGE * self._mass_of_point:
            wedges = self.expect(guess - doubt, guess + doubt)
            enclosed = int(sample.masses @ wedges.outline().holds(wedges.frame.points))
            guess, doubt = wedges.lowest + slope * (enclosed - target), doubt / 5
        holds, fails = 1, total + 1
        undecided, deep_mass = np.arange(len(sample.points)), 0
        probes = 0
        while len(undecided) > _DEPTHS_PER_REGION and fails - holds > 1:
            if probes >= 6 or not holds - doubt < guess < fails + doubt:
                guess, doubt = (holds + fails) / 2, (fails - holds) / 2
            mass = min(max(int(guess), holds + 1), fails - 1)
            self.expect(max(mass - doubt, holds), min(mass + doubt, fails))
            inside = self.polygon(mass).holds(sample.points.take(undecided, axis=0))
            enclosed = deep_mass + int(sample.masses[undecided] @ inside)
            if enclosed >= target:
                holds, undecided = mass, undecided[inside]
            else:
                fails, undecided, deep_mass = mass, undecided[~inside], enclosed
            step = slope * (enclosed - target)
            noise = math.sqrt(abs(step) * self._mass_of_point) + self._mass_of_point
            guess, doubt = mass + step + math.copysign(noise / 2, step), 0.3 * abs(step) + 4 * noise
            probes += 1
        if fails - holds == 1:
            return holds
        depths = self._depths(sample.points[undecided])
        return deepest_holding(depths, sample.masses[undecided], [target - deep_mass])[0]

    def median(self) -> Floats:
        """The centre of gravity of the deepest region, in lattice coordinates."""
        sample = self.sample
        if sample.dimension == 1:
            return sample.points[self._interval(int(self._depths(sample.points).max()))].mean(axis=0)
        holds = int(sample.masses.max())
        if len(sample.points) > 4 * _ROUGH_POINTS:
            rough = Levels(sample.thinned(_ROUGH_POINTS)).median()
            holds = max(holds, int(self._depths(rough[None])[0]))
        fails = min((sample.total + int(sample.masses.max())) // 2, sample.total) + 1
        stride, gain = 1, fails - holds
        while fails - holds > 1:
            mass = min(holds + stride, (holds + fails) // 2)
            wedges = self.expect(holds, min(mass + gain, fails))
            if gain > _WIDE_RANGE * self._mass_of_point and len(corners := wedges.outline().corners):
                reached = max(int(self._depths(wedges.frame.restore(centroid(corners))[None])[0]), holds)
                holds, gain = reached, min(reached - holds, gain) // 3 + int(16 * self._mass_of_point)
                continue
            polygon = self.polygon(mass)
            if polygon.is_empty:
                fails = mass
                continue
            # A region's centre is usually far deeper than its edge. If it is not, take longer strides.
            reached = max(int(self._depths(centroid(polygon.corners)[None])[0]), mass)
            stride = 1 if reached > mass else 2 * stride
            holds, gain = reached, (reached - mass) // 2 + int(4 * self._mass_of_point)
        return centroid(self.polygon(holds).corners)


def deepest_holding(depths: Ints | Floats, masses: Ints, targets: list[int]) -> list[Any]:
    """For each target, the greatest depth that points of at least that total mass reach."""
    order = np.argsort(-depths)
    return depths[order[np.searchsorted(np.cumsum(masses[order]), targets)]].tolist()


def centroid(corners: Floats) -> Floats:
    """The centre of gravity of a convex polygon, segment or point."""
    areas, offsets = fan_areas(corners), corners - corners[0]
    if not areas.any():
        return corners[0] + offsets.mean(axis=0)
    return corners[0] + areas @ (offsets[1:-1] + offsets[2:]) / (3 * areas.sum())

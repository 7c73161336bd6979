"""A chart's envelope in the user's units. It is convex in logs, so its edges are very slightly curved."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from quantour.base.arrays import Bools, Floats
from quantour.charts.joint.calibration import ON_BOUNDARY
from quantour.charts.joint.spec import ChartSpec
from quantour.geometry import Region, convex_hull, intersect_halfspaces
from quantour.geometry.polygon import fan_areas


@dataclass(frozen=True, eq=False)
class _RestoredShape:
    spec: ChartSpec
    normals: Floats
    offsets: Floats
    transformed: Region

    @property
    def dimension(self) -> int:
        return self.transformed.dimension

    @property
    def is_empty(self) -> bool:
        return self.transformed.is_empty

    @property
    def vertices(self) -> Floats:
        return self.spec.restore(self.transformed.vertices)

    @property
    def volume(self) -> float:
        if self.transformed.volume == 0:
            return 0.0
        if self.dimension == 2:
            return float(fan_areas(self.vertices).sum())
        return convex_hull(self.vertices).volume

    def contains(self, points: Floats) -> Bools:
        inside = (points.min(axis=1) > 0) | (not self.spec.log)
        transformed = self.spec.transform(np.where(inside[:, None], points, 1.0))
        for normal, offset in zip(self.normals, self.offsets, strict=True):
            inside &= transformed @ normal >= offset - ON_BOUNDARY / 4
        return inside


def chart_region(spec: ChartSpec, normals: Floats, offsets: Floats) -> Region:
    """The region where ``normals @ transformed measures >= offsets``."""
    return Region(_RestoredShape(spec, normals, offsets, intersect_halfspaces(normals, offsets)), exact=False)


def shadow(region: Region, places: Sequence[int]) -> Floats:
    """The corners of a region's shadow on two of its measures."""
    corners = region.vertices[:, list(places)]
    return corners if region.dimension == 2 or region.is_empty else convex_hull(corners).vertices

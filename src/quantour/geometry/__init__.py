"""Convex regions: how to build them, and how far apart two of them are."""

from quantour.geometry.directions import unit_directions
from quantour.geometry.distance import hausdorff_distance
from quantour.geometry.halfspaces import intersect_halfspaces
from quantour.geometry.hulls import convex_hull
from quantour.geometry.region import Region

__all__ = ["Region", "convex_hull", "hausdorff_distance", "intersect_halfspaces", "unit_directions"]

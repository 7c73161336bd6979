"""Convex regions, direction sets, and the exact arithmetic under them."""

from quantour.geometry.directions import Whitening, unit_directions, whiten
from quantour.geometry.distance import hausdorff_distance
from quantour.geometry.halfspaces import intersect_halfspaces
from quantour.geometry.hulls import convex_hull, hull_corners, region_from_corners
from quantour.geometry.lattice import Lattice, find_lattice, merge_duplicates
from quantour.geometry.predicates import cross_sign, orientation, orientation_3d
from quantour.geometry.region import Region

__all__ = [
    "Lattice",
    "Region",
    "Whitening",
    "convex_hull",
    "cross_sign",
    "find_lattice",
    "hausdorff_distance",
    "hull_corners",
    "intersect_halfspaces",
    "merge_duplicates",
    "orientation",
    "orientation_3d",
    "region_from_corners",
    "unit_directions",
    "whiten",
]

"""Convex hull peeling: layers, depth, the median, shape measures and outlier rules, after Lee."""

from quantour.peeling.hulls import HullDensity, Hulls
from quantour.peeling.outliers import Balloon, Distortion, Outliers
from quantour.peeling.peeling import HullPeeling, peel_hulls
from quantour.peeling.sequential import SequentialPeeling
from quantour.peeling.stream import PeelingStream

__all__ = [
    "Balloon",
    "Distortion",
    "HullDensity",
    "HullPeeling",
    "Hulls",
    "Outliers",
    "PeelingStream",
    "SequentialPeeling",
    "peel_hulls",
]

"""Data as the exact algorithms see them: snapped, distinct, sorted, and with whole-number masses."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from quantour.base.arrays import Floats, Ints
from quantour.base.checks import MOST_COLUMNS, as_points, as_weights, column_names
from quantour.base.weighted import mass_to_reach
from quantour.geometry.lattice import Lattice, find_lattice, merge_duplicates
from quantour.geometry.region import check_dimension


def whole_masses(weights: Floats) -> Ints:
    """Whole numbers in the proportions of the weights, so that their sums do not round or depend on order.

    Whole weights keep their ratios exactly. Others move by at most 2**-61 of the total.
    """
    if weights.min() == weights.max():
        return np.ones(len(weights), dtype=np.int64)
    scaled = np.ldexp(weights, -math.frexp(weights.max())[1])
    exponent = 61 - math.frexp(np.ceil(scaled * 2**20).sum() / 2**20)[1]
    masses = np.maximum(np.rint(np.ldexp(scaled, exponent)).astype(np.int64), weights > 0)
    return masses // np.gcd.reduce(masses)


def check_column_order(data: object, points: object, names: tuple[str, str] = ("data", "points")) -> None:
    """Refuse two frames that have the same columns in different orders."""
    ours, theirs = column_names(data), column_names(points)
    if ours != theirs and sorted(ours) == sorted(theirs):
        raise ValueError(
            f"{names[1]} needs its columns in the order of {names[0]}, {ours}; got {theirs}. Reorder them."
        )


@dataclass(frozen=True, eq=False)
class PointMasses:
    """Distinct points of positive mass, in lattice coordinates and lexicographic order."""

    lattice: Lattice
    points: Floats
    masses: Ints
    places: Ints  # where each of the caller's rows went; -1 if its weight is zero
    rows: Floats  # the caller's rows, unchanged

    @classmethod
    def of(cls, data: ArrayLike, sample_weight: ArrayLike | None = None) -> "PointMasses":
        rows = as_points(data)
        check_dimension(rows.shape[1], MOST_COLUMNS, "Depth and directional quantiles")
        masses = whole_masses(as_weights(sample_weight, len(rows)))
        kept = slice(None) if masses.all() else masses > 0
        lattice = find_lattice(rows[kept])
        places = np.full(len(rows), -1)
        points, masses, places[kept] = merge_duplicates(lattice.snap(rows[kept]), masses[kept])
        return cls(lattice, points, masses, places, rows)

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @cached_property
    def total(self) -> int:
        return int(self.masses.sum())

    def queries(self, points: ArrayLike | None) -> tuple[Floats, Ints]:
        """A caller's distinct points in lattice coordinates, and each one's place; by default, the rows."""
        if points is None and self.places.min() >= 0:
            return self.points, self.places
        if points is not None and np.shape(points) == (0, self.dimension):
            return self.points[:0], self.places[:0]
        rows = self.rows if points is None else as_points(points, "points", columns=self.dimension)
        distinct, _, places = merge_duplicates(self.lattice.snap(rows), np.ones(len(rows)))
        return distinct, places

    def mass_for(self, share: float) -> int:
        """The least whole mass that counts as `share` of the total."""
        return min(max(math.ceil(mass_to_reach(share, self.total)), 1), self.total)

    def thinned(self, count: int) -> "PointMasses":
        """About `count` evenly spread points, for first guesses that exact work then corrects."""
        shares = (np.arange(count) + 0.5) / count
        chosen, masses = np.unique(
            np.searchsorted(np.cumsum(self.masses), shares * self.total), return_counts=True
        )
        return PointMasses(self.lattice, self.points[chosen], masses, self.places[:0], self.rows[:0])

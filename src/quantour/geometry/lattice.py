"""Coordinates in which points that were collinear as typed are collinear as floats."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.background import LONG_ARRAY, interruptibly

_FEW_ULPS = 4 * np.finfo(np.float64).eps
# A lattice's step is cut this finely, so that new points such as 72.75 among tenths are whole numbers too.
_SUBDIVISIONS = (1, 2, 4, 20, 60, 300, 600, 4200, 21_000, 126_000, 1_260_000)
_WIDEST_RANGE = 1e90
_FAR_AWAY = 2.0**240  # a product of four coordinates still fits in a float


@dataclass(frozen=True, eq=False)
class Lattice:
    """The map ``(x - origins) * scales`` to the coordinates that exact predicates see.

    A column on a lattice becomes whole numbers, which span at most 2**26 unless the data are finer than
    that. Any other column is scaled by a power of two, which changes no bit, and has a tolerance of 0.
    """

    origins: Floats
    scales: Floats
    tolerances: Floats

    def snap(self, points: Floats) -> Floats:
        """Finite points of shape (n, d) in lattice coordinates; each value snaps on its own."""
        snapped = np.empty(points.shape)
        for column in range(len(self.scales)):
            snapped[:, column] = self.snap_column(points[:, column], column)
        return snapped

    def snap_column(self, values: Floats, column: int) -> Floats:
        """`snap` for values of one column."""
        with np.errstate(over="ignore"):
            values = (values - self.origins[column]) * self.scales[column]
        np.clip(values, -_FAR_AWAY, _FAR_AWAY, out=values)
        if tolerance := self.tolerances[column]:
            whole = np.rint(values)
            near = np.abs(values - whole) <= np.maximum(tolerance, _FEW_ULPS * np.abs(whole))
            values = np.where(near, whole, values)
        return values + 0.0  # no negative zero

    def restore(self, snapped: Floats) -> Floats:
        """Lattice coordinates in the data's units."""
        return snapped / self.scales + self.origins


def find_lattice(points: Floats) -> Lattice:
    """Find, for each column of finite points, a lattice a + h * integer within a few ulps of every value."""
    columns = []
    for number, column in enumerate(points.T, 1):
        values = np.unique(column)
        _check_range(values, number)
        columns.append(_column_lattice(values))
    return Lattice(*np.array(columns, dtype=np.float64).T)


def _check_range(values: Floats, number: int) -> None:
    """Refuse a column of sorted, distinct values whose products would underflow in the predicates."""
    place = np.searchsorted(values, 0.0)
    sizes = np.abs(np.r_[values[0], values[max(place - 1, 0) : place + 2], values[-1]])
    least, most = sizes[sizes > 0].min(initial=np.inf), sizes.max()
    if most / _WIDEST_RANGE > least:
        raise ValueError(
            f"Apart from zeros, the values in a column can differ in size by a factor of {_WIDEST_RANGE:g}; "
            f"column {number} has both {least:.3g} and {most:.3g}. Drop any codes for missing values, "
            "round the tiny values to zero, or take logarithms."
        )


def binary_scale(magnitude: float) -> float:
    """The power of two that brings `magnitude` near 1."""
    return math.ldexp(1.0, min(-math.frexp(magnitude)[1], 1000))


def _column_lattice(values: Floats) -> tuple[float, float, float]:
    """The origin, scale and tolerance for a column's sorted, distinct values."""
    magnitude = float(max(-values[0], values[-1]))
    tolerance = _FEW_ULPS * magnitude
    as_given = (0.0, binary_scale(magnitude) * 2.0**100, 0.0)  # room below for the widest range
    if not 1e-200 < magnitude < 1e200:
        return 0.0, min(as_given[1], 2.0**1000), 0.0
    gaps = np.diff(values)
    apart = gaps > 2 * tolerance
    # Beside one huge value, ordinary ones differ by only "a few ulps"; they must stay distinct.
    if (gaps[~apart] > 1e-9 * np.abs(values[1:][~apart])).any():
        return as_given
    if 2**46 < magnitude < 2**53 and (values == np.rint(values)).all():
        return as_given
    sites = 1 + int(apart.sum())
    origin, scale = 0.0, _decimal_scale(values, sites, tolerance)
    if scale is None:
        origin, scale = values[0], _general_scale(values, sites, tolerance)
    if scale is None:
        return as_given
    finest = min(2**26 / max((values[-1] - values[0]) * scale, 1), 1 / (32 * tolerance * scale))
    scale *= max(parts for parts in _SUBDIVISIONS if parts <= max(finest, 1))
    return origin, scale, 1.5 * tolerance * scale


def _misses(steps: Floats, tolerance: float | Floats) -> np.ndarray:
    return np.abs(steps - np.rint(steps)) > tolerance


def _decimal_scale(values: Floats, sites: int, tolerance: float) -> float | None:
    """The least power of ten that makes the values whole, if chance does not explain it."""
    first = max(0, math.floor(-math.log10(tolerance / _FEW_ULPS)))
    scales = 10.0 ** np.arange(first, math.floor(-math.log10(8 * tolerance)) + 1)[:, None]
    some = values[:: len(values) // 16 + 1]
    for scale in scales[~_misses(some * scales, tolerance * scales).any(axis=1), 0]:
        if not _misses(values * scale, tolerance * scale).any():
            return scale if sites * math.log(2 * tolerance * scale) < math.log(1e-6) else None
    return None


def _general_scale(values: Floats, sites: int, tolerance: float) -> float | None:
    """Steps per unit, from the common denominator of the values' places within their range."""
    span = values[-1] - values[0]
    if span < 64 * tolerance:
        return None
    places, error = (values - values[0]) / span, tolerance / span
    steps = 1
    for checked in (places[:: len(places) // 16 + 1], places):
        while (missed := _misses(checked * steps, error * steps)).any():
            place = checked[missed.argmax()] * steps % 1
            parts = Fraction(place).limit_denominator(int((error * steps) ** -0.5)).denominator
            steps *= parts
            if parts == 1 or 8 * error * steps > 1:
                return None
    by_chance = math.log(steps) + (sites - 2) * math.log(2 * error * steps)
    return steps / span if sites == 2 or by_chance < math.log(1e-3) else None


def merge_duplicates(points: Floats, weights: np.ndarray) -> tuple[Floats, np.ndarray, Ints]:
    """The distinct rows in lexicographic order, the total weight of each, and each row's place among them."""
    keys = _packed_whole_numbers(points) or list(points.T)
    codes, order = _dense_ranks(keys[0])
    for number, key in enumerate(keys[1:], 1):
        if (tied := len(points) - 1 - codes[order[-1]]) < len(points) // 50 + 1:
            if tied:
                _break_ties(codes, order, keys[number:])
            break
        codes, order = _dense_ranks(codes * len(points) + _dense_ranks(key)[0])
    if codes[order[-1]] == len(points) - 1:
        return points.take(order, axis=0), weights[order], codes
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    return points.take(order[starts], axis=0), np.add.reduceat(weights[order], starts), codes


def _packed_whole_numbers(points: Floats) -> list[np.ndarray]:
    """Columns of whole numbers as fewer keys that sort the same way; none for other columns."""
    if (points[:16] != np.rint(points[:16])).any() or np.abs(points[:16]).max() > 2**52:
        return []
    keys: list[np.ndarray] = []
    room = 0
    for column in points.T:
        least, most = column.min(), column.max()
        if max(-least, most) > 2**52 or (column != np.rint(column)).any():
            return []
        whole, size = (column - least).astype(np.int64), int(most - least) + 1
        if size <= room:
            keys[-1], room = keys[-1] * size + whole, room // size
        else:
            keys, room = [*keys, whole], 2**62 // size
    return keys


def _break_ties(codes: Ints, order: Ints, keys: list[np.ndarray]) -> None:
    """Refine `_dense_ranks` by later keys, in place, sorting only the few rows that tie."""
    rises = np.r_[False, np.diff(codes[order]) > 0]
    places = np.flatnonzero(~rises[1:])
    places = np.union1d(places, places + 1)
    rows = order[places]
    columns = np.array([key[rows] for key in keys[::-1]])
    within = np.lexsort([*columns, codes[rows]])
    order[places] = rows[within]
    rises[places[1:]] |= (columns[:, within[1:]] != columns[:, within[:-1]]).any(axis=0)
    codes[order] = np.cumsum(rises)


def _dense_ranks(values: np.ndarray) -> tuple[Ints, Ints]:
    """Each value's rank among the distinct values, and an order that sorts them."""
    values = np.ascontiguousarray(values)
    order = interruptibly(lambda: np.argsort(values), len(values) > LONG_ARRAY)
    ordered = values[order]
    ranks = np.zeros(len(values), dtype=np.int64)
    ranks[order[1:]] = np.cumsum(ordered[1:] != ordered[:-1])
    return ranks, order

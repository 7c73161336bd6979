"""Determinants of the vectors from a centre to points, with exact signs, in up to five dimensions.

A basis lists one member for each dimension: a row of the points, or ``~axis`` for the unit vector on an axis.
Columns must be scaled to about `MAGNITUDE`, so that no product overflows or underflows.
"""

# Kernels cast to NumPy's integers to fix a compiled type.
# mypy: disable-error-code="arg-type, assignment, return-value"

from typing import NamedTuple

import numpy as np

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.compiled import kernel
from quantour.geometry.predicates import add_product, cross, rounded, two_sum

MOST_DIMENSIONS = 5
MAGNITUDE = 2.0**190
RELATIVE_ERROR = 2.0**-33
_MOST_CANCELLATION = 2.0**14  # floats err by under 2**-47 of the sum of the terms' sizes


class Minors(NamedTuple):
    """Room for the minor on each set of columns, whose bits are its index."""

    values: Floats
    sizes: Floats  # the same sums with every term positive
    expansions: Floats
    lengths: Ints

    @classmethod
    def empty(cls) -> "Minors":
        sets = 2**MOST_DIMENSIONS
        # The floats of an expansion share no bit, and there are only 2,098 places for bits.
        return cls(np.empty(sets), np.empty(sets), np.empty((sets, 2100)), np.empty(sets, np.int64))


@kernel
def _entry(points: Floats, center: Floats, member: int, axis: int) -> tuple[float, float]:
    if member < 0:
        return (1.0 if ~member == axis else 0.0), 0.0
    return two_sum(points[member, axis], -center[axis])


@kernel
def _expand(points: Floats, center: Floats, member: int, columns: int, minors: Minors) -> None:
    """One exact minor, by Laplace's expansion along `member`, from the minors on one column fewer."""
    length, sign = np.int64(0), 1.0
    for axis in range(len(center)):
        if columns >> axis & 1:
            others = columns ^ (1 << axis)
            for part in _entry(points, center, member, axis):
                for term in range(minors.lengths[others] * (part != 0)):
                    factor = minors.expansions[others, term]
                    length = add_product(minors.expansions[columns], length, sign * part, factor)
            sign = -sign
    minors.lengths[columns] = length


@kernel
def _last_member(columns: int, skipped: int) -> int:
    """The place in the basis of the last member in the minor on `columns`."""
    place = -1
    for axis in range(MOST_DIMENSIONS):
        place += columns >> axis & 1
    return place + (place >= skipped)


@kernel
def heights_over(
    points: Floats, center: Floats, basis: Ints, skipped: int, minors: Minors, heights: Floats
) -> None:
    """Each point's height over the hyperplane through the centre and all of `basis` but one member.

    Heights share an arbitrary factor, and are right to within `RELATIVE_ERROR`, so zeros are exact.
    """
    values, sizes, every = minors.values, minors.sizes, (1 << len(center)) - 1
    values[0] = sizes[0] = 1.0
    for columns in range(1, every):
        member, value, size, sign = basis[_last_member(columns, skipped)], 0.0, 0.0, 1.0
        for axis in range(len(center)):
            if columns >> axis & 1:
                entry, others = _entry(points, center, member, axis)[0], columns ^ (1 << axis)
                value, size, sign = (
                    value + sign * entry * values[others],
                    size + abs(entry) * sizes[others],
                    -sign,
                )
        values[columns], sizes[columns] = value, size
    expanded = False
    for row in range(len(points)):
        value, size, sign = 0.0, 0.0, 1.0
        for axis in range(len(center)):
            entry, others = points[row, axis] - center[axis], every ^ (1 << axis)
            value, size, sign = (
                value + sign * entry * values[others],
                size + abs(entry) * sizes[others],
                -sign,
            )
        heights[row] = value
        if abs(value) * _MOST_CANCELLATION >= size:
            continue
        heights[row], spanning = 0.0, False
        for place in range(len(basis)):
            spanning |= basis[place] == row and place != skipped
        if spanning:
            continue
        if not expanded:
            minors.expansions[0, 0], minors.lengths[0], expanded = 1.0, 1, True
            for columns in range(1, every):
                _expand(points, center, basis[_last_member(columns, skipped)], columns, minors)
        _expand(points, center, row, every, minors)
        heights[row] = rounded(minors.expansions[every], minors.lengths[every])


@kernel
def find_basis(points: Floats, center: Floats, minors: Minors) -> Ints:
    """A basis with as many rows as the vectors' rank, chosen as in elimination with pivoting.

    The axes that remain are those of columns which follow from the others.
    """
    basis, heights = np.empty(len(center), np.int64), np.empty(len(points))
    for axis in range(len(center)):
        basis[axis] = ~axis
    for place in range(len(center)):
        heights_over(points, center, basis, place, minors, heights)
        steepest = 0.0
        for row in range(len(points)):
            length = 0.0
            for axis in range(len(center)):
                length += abs(points[row, axis] - center[axis])
            if abs(heights[row]) > steepest * length:
                steepest, basis[place] = abs(heights[row]) / length, row
    return basis


@kernel
def lighter_sides(
    points: Floats, masses: Ints, center: Floats, planes: Ints, minors: Minors
) -> tuple[Ints, Bools, Ints]:
    """For the hyperplane through the centre and each set of rows: the lesser mass strictly to one side, which
    rows lie on it, and how many. If the set spans too little, all do.
    """
    lighter, counts = np.empty(len(planes), np.int64), np.empty(len(planes), np.int64)
    on_plane, heights = np.empty((len(planes), len(points)), np.bool_), np.empty(len(points))
    for plane in range(len(planes)):
        heights_over(points, center, planes[plane], len(center) - 1, minors, heights)
        below = above = count = 0
        for row in range(len(points)):
            below += masses[row] * (heights[row] < 0)
            above += masses[row] * (heights[row] > 0)
            on_plane[plane, row] = heights[row] == 0
            count += heights[row] == 0
        lighter[plane], counts[plane] = min(below, above), count
    return lighter, on_plane, counts


@kernel
def merge_rays(points: Floats, masses: Ints, center: Floats, axes: Ints, pairs: Ints) -> int:
    """Of each pair of rows on one line through the centre, leave the net mass on one and none on the other.

    `axes` gives a non-zero coordinate of each vector. A pair's survivor becomes the first of the next pair in
    a chain. Returns the mass cancelled, since of two opposite vectors every halfspace holds one.
    """
    cancelled, survivor = 0, -1
    for pair in range(len(pairs)):
        chained = pair > 0 and pairs[pair, 0] == pairs[pair - 1, 1]
        a, b = survivor if chained else pairs[pair, 0], pairs[pair, 1]
        x, parallel, survivor = axes[a], True, b
        for y in range(len(center)):
            u, v = center[x], center[y]
            parallel &= cross(u, v, points[a, x], points[a, y], u, v, points[b, x], points[b, y]) == 0
        if parallel:
            survivor, other = (a, b) if masses[a] > masses[b] else (b, a)
            opposite = (points[a, x] > center[x]) != (points[b, x] > center[x])
            cancelled += masses[other] * opposite
            masses[survivor] += -masses[other] if opposite else masses[other]
            masses[other] = 0
    return cancelled

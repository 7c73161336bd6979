"""Convex polygons as cycles of directed lines, with every decision made exactly.

A line is a row of six numbers: a point on it, then the tail and head of an arrow along it. The polygon
lies to its left. Arrows between data points keep a direction exact where a difference would round.
"""

# Kernels cast to NumPy's integers to fix a compiled type.
# mypy: disable-error-code="arg-type, assignment, return-value"

from dataclasses import dataclass

import numpy as np

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.compiled import kernel
from quantour.geometry.lattice import Lattice
from quantour.geometry.predicates import EPSILON, add_product, cross, cross_expansion, cross_sign, rounded


@kernel
def _between(lines: Floats, first: int, second: int) -> tuple[float, ...]:
    """The arguments of a cross product that is positive when `second` turns left from `first`."""
    return (
        lines[first, 2], lines[first, 3], lines[first, 4], lines[first, 5],
        lines[second, 2], lines[second, 3], lines[second, 4], lines[second, 5],
    )  # fmt: skip


@kernel
def _toward(lines: Floats, line: int, x: float, y: float) -> tuple[float, ...]:
    """The arguments of a cross product that is positive when (x, y) is to the left of `line`."""
    return (
        lines[line, 2],
        lines[line, 3],
        lines[line, 4],
        lines[line, 5],
        lines[line, 0],
        lines[line, 1],
        x,
        y,
    )


@kernel
def _careful_sum_of_products(crosses: tuple[tuple[float, ...], ...]) -> float:
    expansion, length = np.empty(1025), np.int64(0)
    for first in (0, 2):
        for left in cross_expansion(*crosses[first]):
            for right in cross_expansion(*crosses[first + 1]):
                length = add_product(expansion, length, left, right)
    return rounded(expansion, length)


@kernel
def _edge_length_sign(lines: Floats, before: int, line: int, after: int) -> float:
    """A number with the sign of the stretch of `line` from where `before` cuts it to where `after` does."""
    x, y = lines[line, 0], lines[line, 1]
    ahead, turn_in = _toward(lines, after, x, y), _between(lines, before, line)
    behind, turn_out = _toward(lines, before, x, y), _between(lines, line, after)
    first, second = cross(*ahead) * cross(*turn_in), cross(*behind) * cross(*turn_out)
    if abs(first + second) >= 64 * EPSILON * (abs(first) + abs(second)):
        return first + second
    return _careful_sum_of_products((ahead, turn_in, behind, turn_out))


@kernel
def active_lines(lines: Floats) -> Ints:
    """Kong's (2009) elimination: the lines that bound the intersection, or none if it is empty.

    The lines go once round counter-clockwise, each less than half a turn from the next. O(N) time.
    """
    count = len(lines)
    following, preceding = np.empty(count, np.int64), np.empty(count, np.int64)
    for line in range(count):
        following[line], preceding[line] = (line + 1) % count, (line + count - 1) % count
    line = np.int64(0)
    for parallels_only in (True, False):
        unchecked = count
        while unchecked > 0:
            before, after = preceding[line], following[line]
            if parallels_only:
                idle = False
                for other in (before, after):
                    if cross(*_between(lines, line, other)) == 0:
                        idle |= cross(*_toward(lines, line, lines[other, 0], lines[other, 1])) >= 0
            else:
                length = _edge_length_sign(lines, before, line, after)
                idle = length <= 0 and cross(*_between(lines, before, after)) > 0
                if length < 0 and not idle:
                    return following[:0]
            if idle:
                following[before], preceding[after] = after, before
                line, count = before, count - 1
                unchecked = max(unchecked, 2)  # both neighbours are checked again
            else:
                line, unchecked = after, unchecked - 1
    for place in range(count):
        preceding[place] = line
        line = following[line]
    return preceding[:count]


@kernel
def edge_ends(lines: Floats) -> tuple[Floats, Floats, Bools]:
    """For active lines: where each edge ends, a bound on the error in that x, and whether it has length."""
    count = len(lines)
    ends, errors, has_length = np.empty((count, 2)), np.empty(count), np.empty(count, np.bool_)
    for line in range(count):
        after = (line + 1) % count
        has_length[line] = _edge_length_sign(lines, (line + count - 1) % count, line, after) > 0
        turn = cross(*_between(lines, line, after))
        errors[line] = np.inf
        # Stepping from the nearest known point loses least, and gives a data point back unchanged.
        for along, other, sign in ((line, after, 1.0), (after, line, -1.0)):
            dx, dy = lines[along, 4] - lines[along, 2], lines[along, 5] - lines[along, 3]
            tail_is_on_line = lines[along, 0] == lines[along, 2] and lines[along, 1] == lines[along, 3]
            for column in range(0, 5 if tail_is_on_line else 1, 4):
                x, y = lines[along, column], lines[along, column + 1]
                step = sign * cross(*_toward(lines, other, x, y)) / turn
                error = 64 * EPSILON * abs(step) * (abs(dx) + abs(dy))
                if error < errors[line]:
                    ends[line, 0], ends[line, 1], errors[line] = x + step * dx, y + step * dy, error
        errors[line] += 2 * EPSILON * abs(ends[line, 0])
    return ends, errors, has_length


@kernel
def _inside(lines: Floats, lefts: Floats, rights: Floats, points: Floats) -> Bools:
    """Test each point against only the edges above and below it; edge i spans lefts[i] to rights[i]."""
    left, right = np.inf, -np.inf
    for line in range(len(lines)):
        left, right = min(left, lefts[line]), max(right, rights[line])
    slabs = min(8 * len(lines), len(points))
    scale = slabs / (right - left) if right > left else 0.0
    starts = np.zeros(slabs + 3, np.int64)
    for line in range(len(lines)):
        for slab in range(int((lefts[line] - left) * scale), int((rights[line] - left) * scale) + 1):
            starts[slab + 2] += 1
    for slab in range(slabs + 2):
        starts[slab + 1] += starts[slab]
    members = np.empty(starts[-1], np.int64)
    for line in range(len(lines)):
        for slab in range(int((lefts[line] - left) * scale), int((rights[line] - left) * scale) + 1):
            members[starts[slab + 1]] = line
            starts[slab + 1] += 1
    inside = np.zeros(len(points), np.bool_)
    for row in range(len(points)):
        x, y = points[row, 0], points[row, 1]
        if left <= x <= right:
            slab = int((x - left) * scale)
            holds = True
            for member in range(starts[slab], starts[slab + 1]):
                holds &= cross_sign(*_toward(lines, members[member], x, y)) >= 0
            inside[row] = holds
    return inside


@dataclass(frozen=True, eq=False)
class Polygon:
    """Active lines in a lattice's coordinates, and the corners at which they meet."""

    lattice: Lattice
    lines: Floats
    corners: Floats
    lefts: Floats
    rights: Floats

    dimension = 2

    @classmethod
    def from_lines(cls, lines: Floats, lattice: Lattice) -> "Polygon":
        """The intersection of lines in the order that `active_lines` needs. No lines give the empty set."""
        lines = lines[active_lines(lines)]
        ends, errors, has_length = edge_ends(lines)
        corners = ends[has_length] if has_length.any() else ends[:1]
        if len(corners):
            corners = np.roll(corners, -np.lexsort(corners.T[::-1])[0], axis=0)
        previous = np.arange(len(lines)) - 1
        lefts, rights = ends[:, 0] - errors, ends[:, 0] + errors
        spans = np.minimum(lefts, lefts[previous]), np.maximum(rights, rights[previous])
        return cls(lattice, lines, corners, *spans)

    @property
    def is_empty(self) -> bool:
        return len(self.corners) == 0

    @property
    def vertices(self) -> Floats:
        return self.lattice.restore(self.corners)

    @property
    def volume(self) -> float:
        return float(fan_areas(self.corners).sum() / self.lattice.scales[0] / self.lattice.scales[1])

    def holds(self, snapped: Floats) -> Bools:
        """`contains` for points already in lattice coordinates."""
        return _inside(self.lines, self.lefts, self.rights, snapped)

    def contains(self, points: Floats) -> Bools:
        return self.holds(self.lattice.snap(points))


def fan_areas(corners: Floats) -> Floats:
    """The areas of the triangles from a convex polygon's first corner to each of its far edges."""
    x, y = (corners[1:] - corners[:1]).T
    return np.maximum(x[:-1] * y[1:] - x[1:] * y[:-1], 0) / 2

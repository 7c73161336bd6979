"""Halve wedges of directions, keeping in each half only the points that can be at the quantile.

Over a wedge (1 - t) u + t v, each point's projection is a line in t, and the directional quantile is a level
of those lines. Measured from a chord, it lies between the same level of the lines' minima and that of their
maxima. Lines outside that bracket are dropped, keeping the mass of those below.

This runs in floats on roughly whitened points, with every comparison widened by its rounding error, so it
may keep too much but never too little.
"""

# Kernels cast to NumPy's integers to fix a compiled type.
# mypy: disable-error-code="arg-type, assignment, return-value"

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.depth.selection import level_bound, level_of, likely_share, sampled_level
from quantour.depth.turns import direction_at
from quantour.geometry.predicates import EPSILON, orientation

_FIELDS = [
    ("turns", "f8", 2),  # its two borders, as `direction_at` counts them
    ("heights", "f8", 2),  # at or under the lowest level's quantiles on those borders
    ("rise", "f8"),  # how far the highest level can be above the chord between the heights
    ("members", "i8", 2),  # its stretch of the member list
    ("below", "i8"),  # the mass dropped from under the levels
    ("tight", "i8"),  # whether the heights are those quantiles, to within rounding
    ("settled", "i8"),  # whether halving it would not pay
]
WEDGE = np.dtype((np.record, _FIELDS))
FEW = 40
THINNEST = 2.0**-44
_MANY = 3000
_BLOCK = 512

Rows = NDArray[np.uint32]
WedgeTable = NDArray[np.record]


class _Points(NamedTuple):
    sheared: Floats  # a `Frame`'s points
    masses: Ints  # the same viewed as whole numbers, so that the third column is the masses
    originals: Floats  # in lattice coordinates, for exact predicates


class _Lines(NamedTuple):
    """Room for the lines of one wedge's members."""

    heights: Floats  # of shape (3, n): on the first border, the middle and the last border
    errors: Floats
    lows: Floats  # over one half, and measured from a chord
    highs: Floats
    masses: Ints
    spare: Floats
    spare_masses: Ints


class _Split(NamedTuple):
    """One wedge to be halved, and where its halves go."""

    wedge: np.record
    rows: Rows
    least: int  # the lowest and highest levels, as masses among its members
    most: int
    halves: WedgeTable
    kept: Rows  # the halves' members are put here
    used: int  # from this place on


@kernel
def halve(
    sheared: Floats, originals: Floats, table: WedgeTable, members: Rows, lowest: int, highest: int
) -> tuple[WedgeTable, Rows]:
    """The halves of each wedge that is not settled, and their members."""
    longest = total = 0
    for wedge in table:
        size = wedge.members[1] - wedge.members[0]
        longest, total = max(longest, size), total + size
    halves, kept = np.zeros(2 * len(table), WEDGE), np.empty(2 * total + 2, np.uint32)
    points = _Points(sheared, sheared.view(np.int64), originals)
    floats, ints = np.empty((7, longest + 1)), np.empty((2, longest + 1), np.int64)
    lines = _Lines(floats[:3], floats[3], floats[4], floats[5], ints[0], floats[6], ints[1])
    count = used = np.int64(0)
    for wedge in table:
        rows, pair = members[wedge.members[0] : wedge.members[1]], halves[count : count + 2]
        if wedge.settled:
            halves[count] = wedge
            halves[count].members[0], halves[count].members[1] = used, _append(rows, kept, used)
            count += 1
        else:
            split = _Split(wedge, rows, lowest - wedge.below, highest - wedge.below, pair, kept, used)
            many = len(rows) > _MANY and wedge.turns[1] - wedge.turns[0] > 2 * THINNEST
            if not many or not _halve_by_sample(points, split, lines):
                _halve_tightly(points, split, lines)
            for side in range(2):
                pair[side].turns[side] = wedge.turns[side]
                pair[side].turns[1 - side] = (wedge.turns[0] + wedge.turns[1]) / 2
            count += 2
        used = halves[count - 1].members[1]
    return halves[:count], kept[:used]


@kernel
def _halve_tightly(points: _Points, split: _Split, lines: _Lines) -> None:
    """Halve a wedge with the brackets that its members' own levels give."""
    wedge, rows, least, most, halves, kept, used = split
    masses, spare, spare_masses = lines.masses, lines.spare, lines.spare_masses
    size, guess = len(rows), max(wedge.rise / 2, 1e-100)
    _project(points, rows, wedge.turns[0], wedge.turns[1], lines)
    start, end = wedge.heights[0], wedge.heights[1]
    if not wedge.tight:
        start = sampled_level(lines.heights[0], masses, size, least, spare, spare_masses)
        end = sampled_level(lines.heights[2], masses, size, least, spare, spare_masses)
    low, high = (start + end) / 2 - guess / 3, (start + end) / 2 + guess / 2
    heights = start, level_of(lines.heights[1], masses, size, least, low, high, spare, spare_masses), end
    for side in range(2):
        _spans(lines, size, side, heights[side], heights[side + 1])
        floor = level_bound(lines.lows, masses, size, least, -guess)
        ceiling = level_bound(lines.highs, masses, size, most, guess)
        stop, below = _keep(lines, rows, floor, ceiling, kept, used)
        half = halves[side]
        half.heights[0], half.heights[1], half.rise, half.tight = heights[side], heights[side + 1], ceiling, 1
        half.members[0], half.members[1], half.below = used, stop, wedge.below + below
        typical = kept[(used + stop) // 2]
        rounding = 512 * EPSILON * (abs(points.sheared[typical, 0]) + abs(points.sheared[typical, 1]))
        half.settled = (
            stop - used <= FEW
            or (most > least and ceiling > -2.5 * floor)  # the range of levels now sets its size
            or ceiling - floor <= rounding
            or wedge.turns[1] - wedge.turns[0] <= 2 * THINNEST
            or (4 * (stop - used) > 3 * size and _nearly_collinear(points.originals, kept[used:stop]))
        )
        used = stop


@kernel
def _halve_by_sample(points: _Points, split: _Split, lines: _Lines) -> bool:
    """Guess the brackets from a sample, so that one pass does the rest. False if they are wrong or wide."""
    wedge, rows, least, most, halves, kept, used = split
    masses, spare, spare_masses = lines.masses, lines.spare, lines.spare_masses
    some = rows[:: int(len(rows) ** 0.3) | 1].copy()
    size, some_total = len(some), np.int64(0)
    _project(points, some, wedge.turns[0], wedge.turns[1], lines)
    for place in range(size):
        some_total += masses[place]
    total = some_total * (len(rows) / size)
    if 8 * (most - least) > total:
        return False
    heights, floors, ceilings = np.empty(3), np.empty(2), np.empty(2)
    need = likely_share(least / total, 0.0, size, some_total)
    lower = likely_share(least / total, -2.5, size, some_total)
    upper = likely_share(most / total, 2.5, size, some_total)
    for border in range(3):
        heights[border] = sampled_level(lines.heights[border], masses, size, need, spare, spare_masses)
    for side in range(2):
        _spans(lines, size, side, heights[side], heights[side + 1])
        floors[side] = sampled_level(lines.lows, masses, size, lower, spare, spare_masses)
        ceilings[side] = sampled_level(lines.highs, masses, size, upper, spare, spare_masses)
        start = used + side * (len(rows) + 1)
        halves[side].members[0], halves[side].members[1], halves[side].below = start, start, wedge.below

    under_floors, under_ceilings = np.zeros(2, np.int64), np.zeros(2, np.int64)
    lows, highs = lines.lows, lines.highs
    for first in range(0, len(rows), _BLOCK):
        block = rows[first : first + _BLOCK]
        _project(points, block, wedge.turns[0], wedge.turns[1], lines)
        for side in range(2):
            half, floor, ceiling = halves[side], floors[side], ceilings[side]
            _spans(lines, len(block), side, heights[side], heights[side + 1])
            half.members[1], below = _keep(lines, block, floor, ceiling, kept, half.members[1])
            half.below += below
            under_floor = under_ceiling = 0
            for place in range(len(block)):
                under_floor += masses[place] * (lows[place] < floor)
                under_ceiling += masses[place] * (highs[place] <= ceiling)
            under_floors[side] += under_floor
            under_ceilings[side] += under_ceiling
    for side in range(2):
        half = halves[side]
        start, stop = half.members[0], half.members[1]
        if under_floors[side] >= least or under_ceilings[side] < most or 5 * (stop - start) > 4 * len(rows):
            return False
        sizes = abs(heights[side]) + abs(heights[side + 1]) + abs(floors[side]) + abs(ceilings[side])
        rounding = 4 * EPSILON * sizes
        for end in range(2):
            half.heights[end] = heights[side + end] + floors[side] - rounding
        half.rise = ceilings[side] - floors[side] + 2 * rounding
    second, middle = kept[halves[1].members[0] : halves[1].members[1]], halves[0].members[1]
    halves[1].members[0], halves[1].members[1] = middle, _append(second, kept, middle)
    return True


@kernel
def _project(points: _Points, rows: Rows, first: float, last: float, lines: _Lines) -> None:
    """Each row's mass, and its projections on the borders and the middle, less their rounding error."""
    (ux, uy), (vx, vy) = direction_at(first), direction_at(last)
    starts, middles, ends = lines.heights[0], lines.heights[1], lines.heights[2]
    errors, masses = lines.errors, lines.masses
    for place in range(len(rows)):
        row = rows[place]
        x, y, mass = points.sheared[row, 0], points.sheared[row, 1], points.masses[row, 2]
        starts[place], ends[place], masses[place] = x, y, mass
    for place in range(len(rows)):
        x, y = starts[place], ends[place]
        error = 32 * EPSILON * (abs(x) + abs(y))
        start, end = ux * x + uy * y - error, vx * x + vy * y - error
        starts[place], middles[place], ends[place], errors[place] = start, (start + end) / 2, end, error


@kernel
def _spans(lines: _Lines, size: int, side: int, start: float, end: float) -> None:
    """The least and greatest height of each line, over one half, above the chord from `start` to `end`."""
    first, second = lines.heights[side], lines.heights[side + 1]
    errors, lows, highs = lines.errors, lines.lows, lines.highs
    rounding = 4 * EPSILON * (abs(start) + abs(end))
    for place in range(size):
        a, b = first[place] - start, second[place] - end
        lows[place] = (a if a < b else b) - rounding
        highs[place] = (a if a > b else b) + rounding + 2 * errors[place]


@kernel
def _keep(lines: _Lines, rows: Rows, floor: float, ceiling: float, kept: Rows, used: int) -> tuple[int, int]:
    """Append the rows whose lines meet the bracket; return where they end, and the mass under it."""
    lows, highs, masses, meets = lines.lows, lines.highs, lines.masses, lines.spare.view(np.uint64)
    below, slot = 0, np.uint64(used)
    for place in range(len(rows)):
        below += masses[place] * (highs[place] < floor)
        meets[place] = (highs[place] >= floor) & (lows[place] <= ceiling)
    for place in range(len(rows)):
        kept[slot] = rows[place]
        slot += meets[place]
    return np.int64(slot), below


@kernel
def _append(rows: Rows, kept: Rows, used: int) -> int:
    for place in range(len(rows)):
        kept[np.uint64(used + place)] = rows[place]
    return used + len(rows)


@kernel
def _nearly_collinear(points: Floats, rows: Rows) -> bool:
    """Whether all but a few of the points lie on one line, which no halving would thin out."""
    a, b, strays = rows[len(rows) // 3], rows[2 * len(rows) // 3], 0
    for row in rows:
        x, y = points[row, 0], points[row, 1]
        strays += orientation(points[a, 0], points[a, 1], points[b, 0], points[b, 1], x, y) != 0
        if strays > FEW // 2:
            return False
    return True

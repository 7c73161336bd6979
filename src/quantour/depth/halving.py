"""Halve wedges of directions, keeping in each half only the points that can be at the quantile.

Over a wedge (1 - t) u + t v, each point's projection is a line in t, and the directional quantile is a level
of those lines. Measured from a chord, it lies between the same level of the lines' minima and that of their
maxima. Lines outside that bracket are dropped, keeping the mass of those below.

This runs in floats on roughly whitened points, with every comparison widened by its rounding error, so it
may keep too much but never too little.
"""

# Kernels cast to NumPy's integers to fix a compiled type.
# mypy: disable-error-code="arg-type, assignment, return-value"

from typing import Any

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.depth.selection import level_bound, level_of, likely_share, sampled_level
from quantour.depth.turns import direction_at
from quantour.geometry.predicates import EPSILON, orientation

WEDGE = np.dtype(
    [
        ("turns", "f8", 2),  # its two borders, as `direction_at` counts them
        ("heights", "f8", 2),  # at or under the lowest level's quantiles on those borders
        ("rise", "f8"),  # how far the highest level can be above the chord between the heights
        ("members", "i8", 2),  # its stretch of the member list
        ("below", "i8"),  # the mass dropped from under the levels
        ("tight", "i8"),  # whether the heights are those quantiles, to within rounding
        ("settled", "i8"),  # whether halving it would not pay
    ]
)
FEW = 40
THINNEST = 2.0**-44
_MANY = 3000
_BLOCK = 512
# Rows of the scratch array, after the projections on the first border, the middle and the last border.
_ERRORS, _LOWS, _HIGHS, _SPARE = 3, 4, 5, 6


@kernel
def halve(data: Any, table: Any, members: Any, lowest: int, highest: int) -> tuple[Any, Any]:
    """The halves of each wedge that is not settled, and their members.

    `data` holds a frame's `points`, the same viewed as whole numbers, and the sample's own points.
    """
    longest = total = 0
    for wedge in table:
        size = wedge.members[1] - wedge.members[0]
        longest, total = max(longest, size), total + size
    halves, kept = np.zeros(2 * len(table), WEDGE), np.empty(2 * total + 2, np.uint32)
    work = np.empty((7, longest + 1)), np.empty((2, longest + 1), np.int64)
    count = used = np.int64(0)
    for wedge in table:
        rows, pair = members[wedge.members[0] : wedge.members[1]], halves[count : count + 2]
        if wedge.settled:
            halves[count] = wedge
            halves[count].members[0], halves[count].members[1] = used, _append(rows, kept, used)
            count += 1
        else:
            least, most = lowest - wedge.below, highest - wedge.below
            many = len(rows) > _MANY and wedge.turns[1] - wedge.turns[0] > 2 * THINNEST
            if not many or not _halve_by_sample(data, wedge, rows, least, most, pair, kept, used, work):
                _halve_tightly(data, wedge, rows, least, most, pair, kept, used, work)
            for side in range(2):
                pair[side].turns[side] = wedge.turns[side]
                pair[side].turns[1 - side] = (wedge.turns[0] + wedge.turns[1]) / 2
            count += 2
        used = halves[count - 1].members[1]
    return halves[:count], kept[:used]


@kernel
def _halve_tightly(
    data: Any, wedge: Any, rows: Any, least: int, most: int, pair: Any, kept: Any, used: int, work: Any
) -> None:
    floats, mass, spare, spare_mass = work[0], work[1][0], work[0][_SPARE], work[1][1]
    size, guess = len(rows), max(wedge.rise / 2, 1e-100)
    _project(data[0], data[1], rows, wedge.turns[0], wedge.turns[1], floats, mass)
    start, end = wedge.heights[0], wedge.heights[1]
    if not wedge.tight:
        start = sampled_level(floats[0], mass, size, least, spare, spare_mass)
        end = sampled_level(floats[2], mass, size, least, spare, spare_mass)
    low, high = (start + end) / 2 - guess / 3, (start + end) / 2 + guess / 2
    heights = start, level_of(floats[1], mass, size, least, low, high, spare, spare_mass), end
    for side in range(2):
        _spans(floats, size, side, heights[side], heights[side + 1])
        floor = level_bound(floats[_LOWS], mass, size, least, -guess)
        ceiling = level_bound(floats[_HIGHS], mass, size, most, guess)
        stop, below = _keep(floats, mass, rows, floor, ceiling, kept, used)
        half = pair[side]
        half.heights[0], half.heights[1], half.rise, half.tight = heights[side], heights[side + 1], ceiling, 1
        half.members[0], half.members[1], half.below = used, stop, wedge.below + below
        typical = kept[(used + stop) // 2]
        half.settled = (
            stop - used <= FEW
            or (most > least and ceiling > -2.5 * floor)  # the range of levels now sets its size
            or ceiling - floor <= 512 * EPSILON * (abs(data[0][typical, 0]) + abs(data[0][typical, 1]))
            or wedge.turns[1] - wedge.turns[0] <= 2 * THINNEST
            or (4 * (stop - used) > 3 * size and _nearly_collinear(data[2], kept[used:stop]))
        )
        used = stop


@kernel
def _halve_by_sample(
    data: Any, wedge: Any, rows: Any, least: int, most: int, pair: Any, kept: Any, used: int, work: Any
) -> bool:
    """Guess the brackets from a sample, so that one pass does the rest. False if they are wrong or wide."""
    floats, mass, spare, spare_mass = work[0], work[1][0], work[0][_SPARE], work[1][1]
    some = rows[:: int(len(rows) ** 0.3) | 1].copy()
    size, some_total = len(some), np.int64(0)
    _project(data[0], data[1], some, wedge.turns[0], wedge.turns[1], floats, mass)
    for place in range(size):
        some_total += mass[place]
    total = some_total * (len(rows) / size)
    if 8 * (most - least) > total:
        return False
    heights, floors, ceilings = np.empty(3), np.empty(2), np.empty(2)
    for border in range(3):
        need = likely_share(least / total, 0.0, size, some_total)
        heights[border] = sampled_level(floats[border], mass, size, need, spare, spare_mass)
    for side in range(2):
        _spans(floats, size, side, heights[side], heights[side + 1])
        lower, upper = (
            likely_share(least / total, -2.5, size, some_total),
            likely_share(most / total, 2.5, size, some_total),
        )
        floors[side] = sampled_level(floats[_LOWS], mass, size, lower, spare, spare_mass)
        ceilings[side] = sampled_level(floats[_HIGHS], mass, size, upper, spare, spare_mass)
        start = used + side * (len(rows) + 1)
        pair[side].members[0], pair[side].members[1], pair[side].below = start, start, wedge.below

    under_floors, under_ceilings = np.zeros(2, np.int64), np.zeros(2, np.int64)
    lows, highs = floats[_LOWS], floats[_HIGHS]
    for first in range(0, len(rows), _BLOCK):
        block = rows[first : first + _BLOCK]
        _project(data[0], data[1], block, wedge.turns[0], wedge.turns[1], floats, mass)
        for side in range(2):
            half, floor, ceiling = pair[side], floors[side], ceilings[side]
            _spans(floats, len(block), side, heights[side], heights[side + 1])
            half.members[1], below = _keep(floats, mass, block, floor, ceiling, kept, half.members[1])
            half.below += below
            under_floor = under_ceiling = 0
            for place in range(len(block)):
                under_floor += mass[place] * (lows[place] < floor)
                under_ceiling += mass[place] * (highs[place] <= ceiling)
            under_floors[side] += under_floor
            under_ceilings[side] += under_ceiling
    for side in range(2):
        half = pair[side]
        start, stop = half.members[0], half.members[1]
        if under_floors[side] >= least or under_ceilings[side] < most or 5 * (stop - start) > 4 * len(rows):
            return False
        rounding = (
            4
            * EPSILON
            * (abs(heights[side]) + abs(heights[side + 1]) + abs(floors[side]) + abs(ceilings[side]))
        )
        for end in range(2):
            half.heights[end] = heights[side + end] + floors[side] - rounding
        half.rise = ceilings[side] - floors[side] + 2 * rounding
    second = kept[pair[1].members[0] : pair[1].members[1]]
    pair[1].members[0], pair[1].members[1] = pair[0].members[1], _append(second, kept, pair[0].members[1])
    return True


@kernel
def _project(
    points: Floats, masses: Ints, rows: Any, first: float, last: float, floats: Floats, mass: Ints
) -> None:
    """Each row's mass, and its projections on the borders and the middle, less their rounding error."""
    (ux, uy), (vx, vy) = direction_at(first), direction_at(last)
    starts, middles, ends, errors = floats[0], floats[1], floats[2], floats[_ERRORS]
    for place in range(len(rows)):
        starts[place], ends[place], mass[place] = (
            points[rows[place], 0],
            points[rows[place], 1],
            masses[rows[place], 2],
        )
    for place in range(len(rows)):
        x, y = starts[place], ends[place]
        error = 32 * EPSILON * (abs(x) + abs(y))
        start, end = ux * x + uy * y - error, vx * x + vy * y - error
        starts[place], middles[place], ends[place], errors[place] = start, (start + end) / 2, end, error


@kernel
def _spans(floats: Floats, size: int, side: int, start: float, end: float) -> None:
    """The least and greatest height of each line, over one half, above the chord from `start` to `end`."""
    first, second, errors, lows, highs = (
        floats[side],
        floats[side + 1],
        floats[_ERRORS],
        floats[_LOWS],
        floats[_HIGHS],
    )
    rounding = 4 * EPSILON * (abs(start) + abs(end))
    for place in range(size):
        a, b = first[place] - start, second[place] - end
        lows[place] = (a if a < b else b) - rounding
        highs[place] = (a if a > b else b) + rounding + 2 * errors[place]


@kernel
def _keep(
    floats: Floats, mass: Ints, rows: Any, floor: float, ceiling: float, kept: Any, used: int
) -> tuple[int, int]:
    """Append the rows whose lines meet the bracket; return where they end, and the mass under it."""
    lows, highs, meets = floats[_LOWS], floats[_HIGHS], floats[_SPARE].view(np.uint64)
    below, slot = 0, np.uint64(used)
    for place in range(len(rows)):
        below += mass[place] * (highs[place] < floor)
        meets[place] = (highs[place] >= floor) & (lows[place] <= ceiling)
    for place in range(len(rows)):
        kept[slot] = rows[place]
        slot += meets[place]
    return np.int64(slot), below


@kernel
def _append(rows: Any, kept: Any, used: int) -> int:
    for place in range(len(rows)):
        kept[np.uint64(used + place)] = rows[place]
    return used + len(rows)


@kernel
def _nearly_collinear(points: Floats, rows: Any) -> bool:
    """Whether all but a few of the points lie on one line, which no halving would thin out."""
    a, b, strays = rows[len(rows) // 3], rows[2 * len(rows) // 3], 0
    for row in rows:
        x, y = points[row, 0], points[row, 1]
        strays += orientation(points[a, 0], points[a, 1], points[b, 0], points[b, 1], x, y) != 0
        if strays > FEW // 2:
            return False
    return True

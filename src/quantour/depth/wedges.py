"""Narrow the search for depth regions to thin wedges of directions, each with a few points.

Over a wedge of directions (1 - t) u + t v, each point's projection is a line in t, and the directional
quantile is a level of those lines. Measured from the level's chord, it lies between the same level of the
lines' minima and that of their maxima. Lines outside that bracket are dropped, keeping the mass of those
below, and the wedge is halved. A wedge whose halfplanes cannot touch the region is dropped whole.

This runs in floats on roughly whitened points, with every comparison widened by its rounding error, so it
may keep too much but never too little.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.base.threads import run_tasks
from quantour.depth.sample import Sample
from quantour.depth.selection import level_bound, level_of
from quantour.depth.turns import Frame, direction_at, directions_at
from quantour.geometry.halfspaces import halfplane_lines
from quantour.geometry.polygon import active_lines, edge_ends
from quantour.geometry.predicates import EPSILON, orientation

WEDGE = np.dtype(
    [
        ("turns", "f8", 2),  # its two borders, as `direction_at` counts them
        ("heights", "f8", 2),  # just under the lowest level's quantiles on those borders
        ("rise", "f8"),  # how far the highest level can be above the chord between the heights
        ("members", "i8", 2),  # its stretch of the member list
        ("below", "i8"),  # the mass dropped from under the levels
        ("settled", "i8"),  # whether halving it would not pay
    ]
)
_FEW = 40
_MOST_BINS = 2048
_BLOCK = 512
_THINNEST = 2.0**-44
_MEMBERS_PER_TASK = 2**18


@dataclass(frozen=True, eq=False)
class Wedges:
    """All that is needed for the regions whose depth is a mass from `lowest` to `highest`."""

    sample: Sample
    frame: Frame
    lowest: int
    highest: int
    table: np.ndarray
    members: np.ndarray
    bounds: Floats  # (turn, height) of the halfplanes of a polygon around those regions

    @classmethod
    def of(cls, sample: Sample) -> "Wedges":
        """Quarter turns that hold every point, and serve any depth."""
        table = np.zeros(4, WEDGE)
        table["turns"] = [(0, 2), (2, 4), (4, 6), (6, 8)]
        table["members"], table["rise"] = (0, len(sample.points)), 1.0
        members = np.arange(len(sample.points), dtype=np.uint32)
        return cls(sample, Frame.of(sample.points), 1, sample.total, table, members, np.empty((0, 2)))

    def narrowed(self, lowest: int, highest: int) -> "Wedges":
        """Wedges for a part of this range of masses. None remain if its regions prove to be empty."""
        table = self.table.copy()
        few = table["members"][:, 1] - table["members"][:, 0] <= _FEW
        table["settled"] &= few | (table["turns"][:, 1] - table["turns"][:, 0] <= _THINNEST)
        wedges, first = replace(self, lowest=lowest, highest=highest, table=table), True
        while not wedges.table["settled"].all():
            wedges, first = wedges._halved(first)._without_idle(), False
        return wedges

    def tasks(self, members_per_task: int) -> list[slice]:
        """Stretches of the table that each hold about that many members."""
        work = np.cumsum(self.table["members"][:, 1] - self.table["members"][:, 0]) // members_per_task
        cuts = [0, *(np.flatnonzero(work[1:] != work[:-1]) + 1).tolist(), len(work)]
        return [slice(*ends) for ends in pairwise(cuts)]

    def _halved(self, new_levels: bool) -> "Wedges":
        data = self.frame.points, self.sample.points, self.sample.masses
        parts = run_tasks(
            lambda rows: _halve(*data, self.table[rows], self.members, self.lowest, self.highest, new_levels),
            self.tasks(_MEMBERS_PER_TASK),
        )
        if len(parts) == 1:
            return replace(self, table=parts[0][0], members=parts[0][1])
        start = 0
        for table, members in parts:
            table["members"] += start
            start += len(members)
        tables, lists = zip(*parts, strict=True)
        return replace(self, table=np.concatenate(tables), members=np.concatenate(lists))

    def _without_idle(self) -> "Wedges":
        turns, heights = self.table["turns"], self.table["heights"]
        bounds = np.r_[self.bounds, np.column_stack([turns.ravel(), heights.ravel()])]
        bounds = bounds[np.argsort(bounds[:, 0], kind="stable")]
        lines = halfplane_lines(directions_at(bounds[:, 0].copy()), bounds[:, 1])
        active = active_lines(lines)
        if len(active) == 0:
            return replace(self, table=self.table[:0])
        active.sort()
        corners, errors, _ = edge_ends(lines[active])
        bounds = bounds[active]
        data = self.frame.points, self.sample.masses, self.members, self.highest
        touching = run_tasks(
            lambda rows: _may_touch(*data, self.table[rows], bounds, corners, errors),
            self.tasks(_MEMBERS_PER_TASK),
        )
        return replace(self, table=self.table.compress(np.concatenate(touching)), bounds=bounds)


@kernel
def _may_touch(
    whitened: Floats,
    masses: Ints,
    members: Any,
    highest: int,
    table: Any,
    bounds: Floats,
    corners: Floats,
    errors: Floats,
) -> np.ndarray:
    """Whether each wedge's halfplanes may reach the polygon, whose corner i follows bound i."""
    touches, supports = np.zeros(len(table), np.bool_), np.empty(2)
    changes, bins, weights = (
        np.empty(2 * _MOST_BINS + 4, np.int64),
        np.empty(_BLOCK, np.uint32),
        np.empty((2, _BLOCK)),
    )
    passed = 0
    for index in range(len(table)):
        wedge, clearance = table[index], np.inf
        for side in range(2):
            while passed < len(bounds) and bounds[passed, 0] <= wedge.turns[side]:
                passed += 1
            ux, uy = direction_at(wedge.turns[side])
            x, y = corners[passed - 1, 0], corners[passed - 1, 1]
            rounding = 2 * errors[passed - 1] + 32 * EPSILON * (abs(x) + abs(y) + abs(wedge.heights[side]))
            supports[side] = ux * x + uy * y - rounding
            clearance = min(clearance, supports[side] - wedge.heights[side])
        if not clearance > wedge.rise:
            rows = members[wedge.members[0] : wedge.members[1]]
            touches[index] = not clearance > 0 or (
                wedge.below
                + _least_mass_under(whitened, masses, rows, wedge.turns, supports, changes, bins, weights)
                < highest
            )
    return touches


@kernel
def _least_mass_under(
    whitened: Floats,
    masses: Ints,
    rows: Any,
    turns: Floats,
    supports: Floats,
    changes: Ints,
    bins: Any,
    gaps: Floats,
) -> int:
    """A lower bound, over the wedge, on the mass under the chord between two heights on its borders."""
    (ux, uy), (vx, vy) = direction_at(turns[0]), direction_at(turns[1])
    count = min(len(rows) // 2 + 1, _MOST_BINS)
    changes[: 2 * count + 4] = 0
    first, second, mass = supports[0], supports[1], 0
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        for place in range(len(block)):
            gaps[0, place], gaps[1, place] = whitened[block[place], 0], whitened[block[place], 1]
        for place in range(len(block)):
            x, y = gaps[0, place], gaps[1, place]
            error = 32 * EPSILON * (abs(x) + abs(y))
            a, b = ux * x + uy * y + error - first, vx * x + vy * y + error - second
            # A point counts from the bin after it goes under, and up to the bin before it comes out.
            crossing = count * a / (a - b) + (1.000001 if b < 0 else -0.000001)
            step = np.int32(crossing) if (a < 0) != (b < 0) else np.int32(count + 1)
            bins[place] = 2 * step + (a < 0)
        for place in range(len(block)):
            changes[bins[place]] += masses[block[place]]
    for step in range(count + 2):
        mass += changes[2 * step + 1]
    least = mass
    for step in range(count):
        mass += changes[2 * step] - changes[2 * step + 1]
        least = min(least, mass)
    return least


@kernel
def _halve(
    whitened: Floats,
    points: Floats,
    masses: Ints,
    table: Any,
    members: Any,
    lowest: int,
    highest: int,
    new_levels: bool,
) -> tuple[Any, Any]:
    """The halves of each wedge that is not settled, and their members."""
    longest = total = 0
    for wedge in table:
        longest, total = (
            max(longest, wedge.members[1] - wedge.members[0]),
            total + wedge.members[1] - wedge.members[0],
        )
    halves, kept = np.empty(2 * len(table), WEDGE), np.empty(2 * total + 1, np.uint32)
    floats, weights = np.empty((7, longest + 1)), np.empty((2, longest + 1), np.int64)
    errors, lows, highs, spare, mass, spare_mass = (
        floats[3],
        floats[4],
        floats[5],
        floats[6],
        weights[0],
        weights[1],
    )
    count = used = 0
    for wedge in table:
        rows = members[wedge.members[0] : wedge.members[1]]
        size = len(rows)
        if wedge.settled:
            halves[count] = wedge
            halves[count].members[0], halves[count].members[1] = used, used + size
            for place in range(size):
                kept[used + place] = rows[place]
            count, used = count + 1, used + size
            continue
        turns = wedge.turns[0], (wedge.turns[0] + wedge.turns[1]) / 2, wedge.turns[1]
        (ux, uy), (vx, vy) = direction_at(turns[0]), direction_at(turns[2])
        for place in range(size):
            x, y, mass[place] = whitened[rows[place], 0], whitened[rows[place], 1], masses[rows[place]]
            errors[place] = error = 32 * EPSILON * (abs(x) + abs(y))
            floats[0, place], floats[2, place] = ux * x + uy * y - error, vx * x + vy * y - error
            floats[1, place] = (floats[0, place] + floats[2, place]) / 2
        least, most = lowest - wedge.below, highest - wedge.below
        start, end, guess = wedge.heights[0], wedge.heights[1], max(wedge.rise / 2, 1e-100)
        if new_levels:
            start = level_of(floats[0], mass, size, least, start, start + 2 * guess, spare, spare_mass)
            end = level_of(floats[2], mass, size, least, end, end + 2 * guess, spare, spare_mass)
        chord = (start + end) / 2
        middle = level_of(
            floats[1], mass, size, least, chord - guess / 2, chord + guess / 2, spare, spare_mass
        )
        heights = start, middle, end
        for side in range(2):
            first, second = floats[side], floats[side + 1]
            start, end = heights[side], heights[side + 1]
            rounding = 4 * EPSILON * (abs(start) + abs(end))
            for place in range(size):
                a, b = first[place] - start, second[place] - end
                lows[place] = min(a, b) - rounding
                highs[place] = max(a, b) + rounding + 2 * errors[place]
            floor = level_bound(lows, mass, size, least, -guess)
            ceiling = level_bound(highs, mass, size, most, guess)
            half = halves[count]
            half.members[0] = used
            below = 0
            for place in range(size):
                below += mass[place] * (highs[place] < floor)
            for place in range(size):
                kept[np.uint64(used)] = rows[place]
                used += (highs[place] >= floor) & (lows[place] <= ceiling)
            half.turns[0], half.turns[1] = turns[side], turns[side + 1]
            half.heights[0], half.heights[1] = start, end
            half.members[1], half.below, half.rise = used, wedge.below + below, ceiling
            left = used - half.members[0]
            typical = kept[used - (left + 1) // 2]
            half.settled = (
                left <= _FEW
                or (highest > lowest and ceiling > -2.5 * floor)  # the range of levels now sets its size
                or ceiling - floor <= 512 * EPSILON * (abs(whitened[typical, 0]) + abs(whitened[typical, 1]))
                or turns[1] - turns[0] <= _THINNEST
                or (4 * left > 3 * size and _nearly_collinear(points, kept[half.members[0] : used]))
            )
            count += 1
    return halves[:count], kept[:used]


@kernel
def _nearly_collinear(points: Floats, rows: Any) -> bool:
    """Whether all but a few of the points lie on one line, which no halving would thin out."""
    a, b, strays = rows[len(rows) // 3], rows[2 * len(rows) // 3], 0
    for row in rows:
        x, y = points[row, 0], points[row, 1]
        strays += orientation(points[a, 0], points[a, 1], points[b, 0], points[b, 1], x, y) != 0
        if strays > _FEW // 2:
            return False
    return True

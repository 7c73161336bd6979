"""Choose the points that enter the linear programs of `cones`: from a shortlist, or else from all.

Single precision only chooses what to try next, and rules out points that are far from mattering.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.compiled import kernel, trailing_zeros
from quantour.peeling.cones import (
    CORNER,
    HIDDEN,
    NORMAL,
    POINT,
    UNDECIDED,
    Axes,
    Rows,
    enter,
    new_tableau,
    shortfall,
    start,
)

Singles = NDArray[np.float32]
Marks = NDArray[np.uint8]
Statuses = NDArray[np.int8]  # HIDDEN, CORNER or UNDECIDED

_RECENT = 256
_MOST_PIVOTS = 200
_SINGLE_ROUNDING = 2e-6
# A score's low bits are replaced by its place, so that one vectorised maximum finds both.
_PLACE_BITS = 2**9 - 1


class Cells(NamedTuple):
    """Small groups of consecutive points that lie close together."""

    cell_of: Ints  # for each point
    starts: Ints
    neighbours: Ints  # each cell's nearest cells


class Shortlist(NamedTuple):
    """The rows to try first, with their coordinates one axis to a line."""

    rows: Rows
    plain: Singles
    inverted: Singles


class Scratch(NamedTuple):
    """The arrays that one search works in."""

    tableau: Floats
    basis: Rows
    vector: Singles
    near: Shortlist


class Scan(NamedTuple):
    """What a pass over all the rows needs."""

    coarse: Singles
    marks: Marks
    words: Ints  # the same memory as `marks`, 8 at a time


# The searches allocate nothing, and so need not count references to arrays.
_search_kernel = kernel(_nrt=False, fastmath={"contract"})


def _scratch(dimension: int, size: int) -> Scratch:
    plain, inverted = np.zeros((2, dimension, size), np.float32)
    near = Shortlist(np.zeros(2 * size, np.int32), plain, inverted)  # with room for the cell that fills it
    basis, vector = np.empty(dimension + 1, np.int32), np.empty(dimension, np.float32)
    return Scratch(new_tableau(dimension), basis, vector, near)


@kernel(inline="always")
def _list(axes: Axes, near: Shortlist, place: int, points: Floats, row: int) -> None:
    near.rows[np.uint64(place)] = row
    for axis in range(len(axes)):
        near.plain[axis, np.uint64(place)] = points[np.uint64(row), axis]


@kernel(inline="always")
def _invert(axes: Axes, tableau: Floats, near: Shortlist, vector: Singles) -> None:
    """Invert the shortlist about the point, so that a projection is large for near points."""
    _, plain, inverted = near
    for axis in range(len(axes)):
        vector[axis] = tableau[POINT, axis]
    for place in range(plain.shape[1]):
        square = np.float32(1e-30)
        for axis in range(len(axes)):
            square += (plain[axis, place] - vector[axis]) * (plain[axis, place] - vector[axis])
        scale = np.float32(1) / square
        for axis in range(len(axes)):
            inverted[axis, place] = (plain[axis, place] - vector[axis]) * scale


@kernel(inline="always")
def _best_listed(axes: Axes, tableau: Floats, near: Shortlist, vector: Singles) -> int:
    """The shortlisted row that looks furthest on the normal's wrong side, or -1."""
    rows, _, inverted = near
    for axis in range(len(axes)):
        vector[axis] = -tableau[NORMAL, axis]
    best = np.int32(0)
    for place in range(inverted.shape[1]):
        score = vector[0] * inverted[0, place]
        for axis in range(1, len(axes)):
            score += vector[axis] * inverted[axis, place]
        best = max(best, np.int32((np.float32(score).view(np.int32) & ~_PLACE_BITS) | place))
    return rows[best & _PLACE_BITS] if best > _PLACE_BITS else -1


def hide_nearby(points: Floats, layer: Rows, cells: Cells, rows: Ints, witnesses: Rows) -> Bools:
    """Look for each row's witnesses among the unpeeled points of nearby cells; say whether they were found.

    Any other row keeps its last basis in `witnesses`, where ``len(points)`` stands for none.
    """
    dimension, hidden = points.shape[1], np.empty(len(rows), dtype=bool)
    room = min(128 * dimension - 224, _PLACE_BITS + 1)
    _hide_nearby((0,) * dimension, points, layer, cells, rows, witnesses, _scratch(dimension, room), hidden)
    return hidden


@_search_kernel
def _hide_nearby(
    axes: Axes,
    points: Floats,
    layer: Rows,
    cells: Cells,
    rows: Ints,
    witnesses: Rows,
    scratch: Scratch,
    hidden: Bools,
) -> None:
    cell_of, starts, neighbours = cells
    tableau, basis, vector, near = scratch
    found, room, cell = near.rows, near.plain.shape[1], -1
    for entry, row in enumerate(rows):
        if cell_of[row] != cell:
            cell, size = cell_of[row], 0
            for rank in range(neighbours.shape[1]):
                neighbour = neighbours[cell, rank]
                for other in range(np.uint64(starts[neighbour]), np.uint64(starts[neighbour + 1])):
                    found[np.uint64(size)] = other
                    size += layer[other] == 0
                if size >= room:
                    break
            for place in range(room):
                _list(axes, near, place, points, found[min(place, size - 1)])
        start(axes, tableau, points, row)
        _invert(axes, tableau, near, vector)
        basis[:], held = len(points), 0
        for _ in range(_MOST_PIVOTS):
            entering = _best_listed(axes, tableau, near, vector)
            held = UNDECIDED if entering < 0 else enter(axes, tableau, held, points, entering, basis)
            if held < 0:
                break
        hidden[entry] = held == HIDDEN
        for slot in range(len(basis)):
            witnesses[row, slot] = basis[slot]


@kernel
def _in_single_precision(points: Floats, rows: Ints) -> Singles:
    """The rows' coordinates, one axis to a line, and a last line that bounds the rounding of a projection."""
    d = points.shape[1]
    coarse = np.zeros((d + 1, len(rows)), np.float32)
    for place, row in enumerate(rows):
        for axis in range(d):
            coarse[axis, place] = points[row, axis]
            coarse[d, place] += _SINGLE_ROUNDING * abs(points[row, axis])
    return coarse


@kernel(inline="always")
def _mark_doubtful(axes: Axes, tableau: Floats, coarse: Singles, normal: Singles, marks: Marks) -> None:
    """Mark the points that single precision cannot place on the normal's side."""
    d, largest, level = len(axes), 0.0, 1e-30
    for axis in range(d):
        largest = max(largest, abs(tableau[NORMAL, axis]))
    for axis in range(d):
        normal[axis] = tableau[NORMAL, axis] / largest
        level += normal[axis] * tableau[POINT, axis] + _SINGLE_ROUNDING * abs(tableau[POINT, axis])
    threshold = np.float32(level)
    for place in range(coarse.shape[1]):
        height = -coarse[d, place]
        for axis in range(d):
            height += normal[axis] * coarse[axis, place]
        marks[place] = not height > threshold


@kernel(inline="always")
def _best_marked(
    axes: Axes, tableau: Floats, points: Floats, rows: Ints, words: Ints, near: Shortlist, listed: int
) -> tuple[int, int]:
    """The marked row with most shortfall, or -1, shortlisting each leader on the way. A word is 8 marks."""
    leader, most = -1, 0.0
    for word in range(len(words)):
        bits = words[word]
        while bits:
            row = rows[8 * word + (trailing_zeros(bits) >> 3)]
            bits &= bits - 1
            score = shortfall(axes, tableau, points, row)
            if score > most:
                _list(axes, near, listed % _RECENT, points, row)
                leader, most, listed = row, score, listed + 1
    return leader, listed


def settle(queries: Floats, bases: Rows, points: Floats, rows: Ints) -> Statuses:
    """Judge each query against all of `rows`, ignoring a point equal to the query.

    `bases` brings each query's first points (``len(points)`` for none), and takes away its witnesses. Points
    that one query needed are shortlisted for the next, so it pays to put neighbours in a row.
    """
    dimension, status = points.shape[1], np.empty(len(queries), np.int8)
    words = np.zeros(len(rows) // 8 + 1, np.int64)
    scan = Scan(_in_single_precision(points, rows), words.view(np.uint8), words)
    _settle((0,) * dimension, queries, bases, points, rows, _scratch(dimension, _RECENT), scan, status)
    return status


@_search_kernel
def _settle(
    axes: Axes,
    queries: Floats,
    bases: Rows,
    points: Floats,
    rows: Ints,
    scratch: Scratch,
    scan: Scan,
    status: Statuses,
) -> None:
    tableau, basis, vector, near = scratch
    coarse, marks, words = scan
    d, listed = len(axes), 0
    for place in range(_RECENT):
        _list(axes, near, place, points, rows[place * len(rows) // _RECENT])
    for query in range(len(queries)):
        start(axes, tableau, queries, query)
        _invert(axes, tableau, near, vector)
        basis[:], held = len(points), 0
        for step in range(_MOST_PIVOTS):
            entering = bases[query, step] if step < d else len(points)
            if entering == len(points):
                entering = _best_listed(axes, tableau, near, vector)
                if entering < 0 or not shortfall(axes, tableau, points, entering) > 0:
                    _mark_doubtful(axes, tableau, coarse, vector, marks)
                    entering, listed = _best_marked(axes, tableau, points, rows, words, near, listed)
                    if entering >= 0:
                        _invert(axes, tableau, near, vector)
            held = CORNER if entering < 0 else enter(axes, tableau, held, points, entering, basis)
            if held < 0:
                break
        status[query] = held if held < 0 else UNDECIDED
        for slot in range(d + 1):
            bases[query, slot] = basis[slot]


class Watchers(NamedTuple):
    """Which rows to look at when a row is peeled, by blocks of 2**`shift` consecutive rows."""

    shift: int
    watching: Ints  # for each block, a bit for each block that has ever had a witness in it
    waiting: Rows  # each block's unpeeled rows, at its front
    sizes: Ints

    @classmethod
    def of(cls, count: int) -> "Watchers":
        shift = max(count.bit_length() - 14, 5)
        sizes = np.diff(np.r_[0 : count : 1 << shift, count])
        return cls(
            shift,
            np.zeros((len(sizes) + 1, len(sizes) // 64 + 1), np.int64),
            np.arange(count, dtype=np.int32),
            sizes,
        )


@kernel
def exposed_rows(
    axes: Axes, witnesses: Rows, layer: Rows, watchers: Watchers, renewed: Ints, corners: Ints, room: Ints
) -> Ints:
    """The unpeeled rows that had a witness among `corners`, after noting the witnesses of `renewed` rows."""
    shift, watching, waiting, sizes = watchers
    for row in renewed:
        for slot in range(len(axes) + 1):
            watching[witnesses[row, slot] >> shift, row >> shift >> 6] |= 1 << (row >> shift & 63)
    stale, last = np.zeros(watching.shape[1], np.int64), -1
    for corner in corners:
        if corner >> shift != last:
            last = corner >> shift
            for word in range(len(stale)):
                stale[word] |= watching[last, word]
    count = 0
    for block in range(len(sizes)):
        if not stale[block >> 6] >> (block & 63) & 1:
            continue
        kept = first = block << shift
        for entry in range(first, first + sizes[block]):
            row, lost = np.uint32(waiting[np.uint64(entry)]), np.int32(0)
            for slot in range(len(axes) + 1):
                lost |= layer[np.uint32(witnesses[row, slot])]
            waiting[np.uint64(kept)] = room[np.uint64(count)] = row
            kept += layer[row] == 0
            count += (layer[row] == 0) & (lost != 0)
        sizes[block] = kept - first
    return room[:count].copy()

"""Branch and bound over directions, for the halfspace of least mass.

Up to sign and length, every direction lies on one of the d faces u[face] = 1 of a cube. Faces are halved into
boxes. Over a box, most vectors stay on one side of the hyperplane, and their mass bounds that of every
halfspace there. A box is dropped once the bound reaches the best mass so far; otherwise its undecided
vectors, the members, go to its halves. Comparisons are widened by their rounding error, so that no box is
wrongly dropped.
"""

# Kernels cast to NumPy's integers to fix a compiled type.
# mypy: disable-error-code="arg-type, assignment, return-value"

from typing import NamedTuple

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel

_FIELDS = [
    ("face", "i8"),
    ("level", "i8"),  # how many halvings made it
    ("start", "i8"),  # its stretch of the member lists
    ("stop", "i8"),
    ("focused", "i8"),  # how many members are in focus; they come first
    ("free", "i8"),  # where its halves' members can go
    ("below", "i8"),  # the mass that is always under the hyperplane
    ("above", "i8"),
    ("middle", "i8"),  # the mass of a halfspace in the direction of its middle
    ("stalled", "i8"),  # halvings since it last lost a member in focus
    ("opened", "i8"),  # whether its halves have been put on the stack
    ("debtor", "i8"),  # the box around it whose halving will first have cost more than trying its corners
    ("deadline", "f8"),  # the work done by then
]
BOX = np.dtype((np.record, _FIELDS))
PAUSED, STALLED, OVERDUE = 0, 1, 2
_FINEST = 26  # halvings along each axis
_WORK_PER_BOX = 20
_WORK_PER_CALL = 10_000_000


class Search(NamedTuple):
    """A stack of boxes, with their members."""

    vectors: Floats  # of shape (d, n), and of about length 1
    masses: Ints
    focus: int  # only corners made by this many of the first vectors are sought
    settled: Ints  # vectors that share a bit here have had all their corners tried
    error: float  # a bound on the rounding error of any projection
    boxes: np.ndarray
    rows: np.ndarray
    heights: Floats  # each member's projection on the middle of its box
    reaches: Floats  # how far that can change within the box

    @classmethod
    def of(cls, vectors: Floats, masses: Ints, focus: int, error: float) -> "Search":
        """A stack of the d faces, with the first on top."""
        dimension, count = vectors.shape
        levels = _FINEST * (dimension - 1)
        room = (dimension + 2 * levels) * count + 1
        boxes = np.zeros(dimension + 2 * levels + 2, BOX)
        lists = np.empty(room, np.uint32), np.empty(room), np.empty(room)
        search = cls(vectors, masses, focus, np.zeros(count, np.int64), error, boxes, *lists)
        _push_faces(search)
        return search

    def members(self, box: int) -> np.ndarray:
        """A box's members that are in focus."""
        start = self.boxes["start"][box]
        return self.rows[start : start + self.boxes["focused"][box]]


@kernel
def _push_faces(search: Search) -> None:
    dimension, count = search.vectors.shape
    for face in range(dimension):
        box = search.boxes[dimension - 1 - face]
        box.face, box.start, box.stop = face, face * count, (face + 1) * count
        box.focused, box.free, box.deadline = search.focus, dimension * count, np.inf
        for row in range(count):
            reach = search.error
            for axis in range(dimension):
                reach += abs(search.vectors[axis, row]) * (axis != face)
            place = box.start + row
            search.rows[place], search.reaches[place] = row, reach
            search.heights[place] = search.vectors[face, row]


@kernel
def work_of_corners(members: int, dimension: int, count: int) -> float:
    """The work of trying the hyperplane through every d - 1 members, in members halved."""
    planes = 1.0
    for chosen in range(dimension - 1):
        planes *= (members - chosen) / (chosen + 1)
    return 3000 + planes * (2 * count + 300)


@kernel
def descend(search: Search, top: int, best: int, work: float) -> tuple[int, int, float, int]:
    """Work down the stack from `top`; return the new `top`, `best` and `work`, and why it stopped.

    `top` is -1 at the end. Otherwise the search has PAUSED to let Ctrl-C in, or the box on top has STALLED,
    perhaps because its members' hyperplanes meet exactly, or it is OVERDUE for having its corners tried.
    """
    boxes, (dimension, count), pause = search.boxes, search.vectors.shape, work + _WORK_PER_CALL
    while top >= 0 and work < pause:
        box = boxes[top]
        # The best cell of directions has a corner, where d - 1 members meet, in some box that is kept.
        idle = box.opened or min(box.below, box.above) >= best or box.focused < dimension - 1
        shared, place = -1, box.start
        while not idle and shared:
            shared &= search.settled[search.rows[place]]
            place += 1
            idle = shared != 0 and place == box.start + box.focused
        if idle:
            top -= 1
            continue
        if work > box.deadline:
            return box.debtor, best, work, OVERDUE
        if box.level == _FINEST * (dimension - 1):
            return top, best, work, OVERDUE
        if box.stalled == dimension - 1:
            box.stalled += 1
            return top, best, work, STALLED
        deadline = work + work_of_corners(box.focused, dimension, count)
        if deadline < box.deadline:
            box.debtor, box.deadline = top, deadline
        _halve(search, top, best)
        box.opened, work = 1, work + (box.stop - box.start) + _WORK_PER_BOX
        best = min(best, boxes[top + 2].middle)
        top += 2
    return top, best, work, PAUSED


@kernel(forceinline=True)
def _halve(search: Search, top: int, best: int) -> None:
    """Put a box's halves on the stack, with the more promising on top."""
    box, masses, error = search.boxes[top], search.masses, search.error
    rows, heights, reaches = search.rows, search.heights, search.reaches
    rounds, turn = divmod(box.level, len(search.vectors) - 1)
    slopes, step = search.vectors[turn + (turn >= box.face)], 0.5 / (1 << rounds)
    size, one = box.stop - box.start, np.uint64(1)
    for side in range(2):
        start = stop = np.uint64(box.free + side * size)
        below, above, place = box.below, box.above, np.uint64(box.start)
        for _ in range(size):
            row = rows[place]
            change = (step if side else -step) * slopes[row]
            height, reach = heights[place] + change, reaches[place] - abs(change)
            rows[stop], heights[stop], reaches[stop] = row, height, reach
            stop += np.uint64(abs(height) <= reach)
            below += masses[row] * (height < -reach)
            above += masses[row] * (height > reach)
            place += one
        middle, focused = best, 0
        if min(below, above) < best:
            under, over = below, above
            for place in range(start, stop):
                under += masses[rows[place]] * (heights[place] <= error)
                over += masses[rows[place]] * (heights[place] >= -error)
                focused += rows[place] < search.focus
            middle = min(under, over)
        half = search.boxes[top + 1 + side]
        if side and middle > search.boxes[top + 1].middle:
            search.boxes[top + 2] = search.boxes[top + 1]
            half = search.boxes[top + 1]
        half.face, half.level, half.free, half.opened = box.face, box.level + 1, box.free + 2 * size, 0
        half.start, half.stop, half.below, half.above, half.middle = start, stop, below, above, middle
        half.focused, half.stalled = focused, (box.stalled + 1) * (focused == box.focused)
        half.debtor, half.deadline = box.debtor, box.deadline

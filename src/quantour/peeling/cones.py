"""Whether a point is a corner of a set, by a small linear program that never builds a facet.

Let u_j be the unit vectors from the point to the others. Either some positive mix of them is zero, and at
most d + 1 *witnesses* hide the point, or some normal w has w . u_j >= 1 for all j, and it is a corner. The
simplex method finds one or the other; near points enter first, since such witnesses are peeled last. Each
answer is checked directly, so rounding in the pivots can only leave a point undecided.

`axes` is a tuple of d zeros. Its length is known when compiling, so loops over axes unroll.
"""

import numpy as np
from numpy.typing import NDArray

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.geometry.directions import unit_rows
from quantour.geometry.predicates import EPSILON

Rows = NDArray[np.int32]
Axes = tuple[int, ...]

HIDDEN, CORNER, UNDECIDED = -1, -2, -3
FLAT_ANGLE = 1e-11  # a point that sticks out by a smaller angle than this lies in a face

# A tableau has d rows for the basis's pseudo-inverse, d for the basis itself, and then these.
_NOISE, _AMOUNTS, NORMAL, _ENTERING, _MIX, POINT = -6, -5, -4, -3, -2, -1


def new_tableau(dimension: int) -> Floats:
    return np.zeros((2 * dimension + 6, dimension))


@kernel(inline="always")
def start(axes: Axes, tableau: Floats, points: Floats, row: int) -> None:
    """An empty basis, whose normal points at the centre."""
    for axis in range(len(axes)):
        for slot in range(len(axes)):
            tableau[slot, axis] = 0.0
        tableau[POINT, axis], tableau[NORMAL, axis] = points[row, axis], -points[row, axis]
    tableau[NORMAL, 0] += 1e-30  # the centre needs a normal too
    rounding = 0.0
    for axis in range(len(axes)):
        rounding += 4 * EPSILON * abs(points[row, axis])
    tableau[_NOISE, 0], tableau[_NOISE, 1] = FLAT_ANGLE, rounding


@kernel(inline="always")
def _hides(axes: Axes, tableau: Floats, held: int) -> bool:
    """Whether the entering vector and a positive mix of the basis really cancel."""
    total, miss = 1.0, 0.0
    for slot in range(held):
        total -= min(tableau[_MIX, slot], 0.0)
    for axis in range(len(axes)):
        left = tableau[_ENTERING, axis]
        for slot in range(held):
            left -= min(tableau[_MIX, slot], 0.0) * tableau[len(axes) + slot, axis]
        miss += left * left
    return miss <= (tableau[_NOISE, 0] * total) ** 2


@kernel(_nrt=False)
def _project_again(axes: Axes, tableau: Floats, held: int) -> float:
    """Remove what rounding left of the span in a small residual; return its squared length."""
    d = len(axes)
    for slot in range(held):
        share = 0.0
        for axis in range(d):
            share += tableau[slot, axis] * tableau[held, axis]
        tableau[_MIX, slot] += share
        for axis in range(d):
            tableau[held, axis] -= share * tableau[d + slot, axis]
    square = 0.0
    for axis in range(d):
        square += tableau[held, axis] ** 2
    return square


@kernel(inline="always")
def enter(axes: Axes, tableau: Floats, held: int, points: Floats, row: int, basis: Rows) -> int:
    """Bring a point into a basis of `held` vectors. Return the new count, or HIDDEN or UNDECIDED."""
    d = len(axes)
    square = 0.0
    for axis in range(d):
        tableau[_ENTERING, axis] = points[row, axis] - tableau[POINT, axis]
        square += tableau[_ENTERING, axis] ** 2
    scale, reach = 1 / np.sqrt(square), 0.0
    # Rounding in the coordinates makes the direction to a very near point uncertain.
    noise = tableau[_NOISE, 0] = max(tableau[_NOISE, 0], min(tableau[_NOISE, 1] * scale, 1e-6))
    for axis in range(d):
        tableau[_ENTERING, axis] *= scale
    for slot in range(d):
        share = 0.0
        for axis in range(d):
            share += tableau[slot, axis] * tableau[_ENTERING, axis]
        tableau[_MIX, slot] = share
        reach += share
    leaving, square = held, 0.0
    if held < d:  # Greville's update, for a vector outside the span so far
        for axis in range(d):
            left = tableau[_ENTERING, axis]
            for slot in range(held):
                left -= tableau[_MIX, slot] * tableau[d + slot, axis]
            tableau[held, axis] = left
            square += left * left
        if square < 1e-8:
            square = _project_again(axes, tableau, held)
    if square > noise**2:
        scale, held = 1 / square, held + 1
        for slot in range(d):
            tableau[_AMOUNTS, slot] = np.sqrt(2.0 + slot)  # irrational, so that ratios do not tie
    elif not reach < 0.9:
        return UNDECIDED
    else:
        steepest = 0.0
        for slot in range(d):
            share = tableau[_MIX, slot]
            rate = share / tableau[_AMOUNTS, slot] if share > noise / 4 else 0.0
            leaving, steepest = (slot, rate) if rate > steepest else (leaving, steepest)
        if steepest == 0:
            basis[d] = row
            return HIDDEN if _hides(axes, tableau, held) else UNDECIDED
        if held < d:
            tableau[held] = 0.0
        step, scale = 1 / steepest, 1 / tableau[_MIX, leaving]
        for slot in range(d):
            tableau[_AMOUNTS, slot] = max(tableau[_AMOUNTS, slot] - step * tableau[_MIX, slot], 1e-30)
        tableau[_AMOUNTS, leaving] = step
    tableau[_MIX, leaving], basis[leaving] = 0.0, row
    for axis in range(d):
        pivot, normal = tableau[leaving, axis] * scale, 0.0
        tableau[d + leaving, axis] = tableau[_ENTERING, axis]
        for slot in range(d):
            value = pivot if slot == leaving else tableau[slot, axis] - tableau[_MIX, slot] * pivot
            tableau[slot, axis] = value
            normal += value
        tableau[NORMAL, axis] = normal
    return held


@kernel(inline="always")
def shortfall(axes: Axes, tableau: Floats, points: Floats, row: int) -> float:
    """Positive if a row is not safely on the normal's side, the more so if it is near."""
    margin = 0.0
    for axis in range(len(axes)):
        margin = max(margin, FLAT_ANGLE * abs(tableau[NORMAL, axis]))
    score, square = 0.0, 1e-300
    for axis in range(len(axes)):
        step = points[np.uint64(row), axis] - tableau[POINT, axis]
        score += margin * abs(step) - tableau[NORMAL, axis] * step
        square += step * step
    return score / square


def careful_witnesses(point: Floats, others: Floats) -> Ints:
    """Witnesses among `others`, or none for a corner, by least squares: slow, but always stable."""
    from scipy.optimize import nnls

    distinct = np.flatnonzero((others != point).any(axis=1))
    if not len(distinct):
        return distinct
    system = np.vstack([unit_rows(others[distinct] - point).T, np.ones(len(distinct))])
    mix, miss = nnls(system, np.eye(len(system))[-1], maxiter=100 * len(system))
    return distinct[(mix > 0) & (miss <= FLAT_ANGLE)]

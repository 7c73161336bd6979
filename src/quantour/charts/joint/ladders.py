"""Ordered quantile curves in several directions, and the normal scores that they give to points."""

from dataclasses import dataclass

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.solver.arithmetic import combine, inner_kernel

_LEAST_SPACING = 0.25  # between rungs, in whitened units per unit of normal score


@dataclass(frozen=True, eq=False)
class Ladders:
    """For each direction, one curve per level: a ladder whose rungs move with age.

    Attributes
    ----------
    scores : ndarray of shape (L,)
        The levels' normal scores, increasing. They include the median and the quartile next to it.
    normals : ndarray of shape (m, d)
        Unit directions in whitened coordinates.
    coef : ndarray of shape (k, L, m)
        The rungs' offsets from the centre, as coefficients of the design's columns.
    """

    scores: Floats
    normals: Floats
    coef: Floats

    def _for_kernel(self) -> tuple[Floats, Floats, Floats]:
        gaps = np.repeat(_LEAST_SPACING * np.diff(self.scores), len(self.normals))
        return np.ascontiguousarray(self.coef).reshape(len(self.coef), -1), gaps, self.scores

    def offsets(self, design: Floats, scores: Floats) -> Floats:
        """Where each of the normal `scores` lies in each direction: shape (rows, len(scores), m)."""
        rungs = np.empty((len(design), *self.coef.shape[1:]))
        _fill_ordered_rungs(design, *self._for_kernel(), rungs)
        lower, upper = np.array(
            [_piece(self.scores, above) for above in np.searchsorted(self.scores, scores)]
        ).T
        share = (scores - self.scores[lower]) / (self.scores[upper] - self.scores[lower])
        return rungs[:, lower] + share[:, None] * (rungs[:, upper] - rungs[:, lower])

    def score(
        self, design: Floats, design_row: Ints, points: Floats, directions: Ints | None = None
    ) -> Floats:
        """Each whitened point's score in each of `directions`, or by default its least in any.

        Point i belongs to ``design[design_row[i]]``. Neighbours that share a row share the work.
        """
        chosen = np.empty(0, np.int64) if directions is None else directions
        out = np.empty((len(points), len(chosen) or 1))
        normals = np.ascontiguousarray(self.normals.T)
        _fill_scores(design, design_row, points, normals, *self._for_kernel(), chosen, out)
        return out


@kernel
def _piece(scores: Floats, above: int) -> tuple[int, int]:
    """The two rungs whose line scores a point that is above this many. A tail's line runs to the quartile."""
    top = len(scores) - 1
    if above == 0:
        return 0, _median_rung(scores) - 1
    return (above - 1, above) if above <= top else (min(_median_rung(scores) + 1, top - 1), top)


@inner_kernel
def _median_rung(scores: Floats) -> int:
    rung = 0
    while scores[rung] < 0:
        rung += 1
    return rung


@inner_kernel
def _fill_rungs(row: Floats, coef: Floats, gaps: Floats, used: Ints, flat: Floats) -> bool:
    """Evaluate the curves into `flat`, level by level; return whether any are too close."""
    count = 0
    for column in range(len(row)):
        used[count] = column
        count += row[column] != 0
    combine(coef, used[:count], row, 0, flat)
    upper, too_close = flat[len(flat) - len(gaps) :], False
    for place in range(len(gaps)):
        too_close |= upper[place] - flat[place] < gaps[place]
    return too_close


@inner_kernel
def _spread_rungs(rungs: Floats, scores: Floats) -> None:
    """Sort each direction's rungs, and hold them apart outward from the median."""
    for _ in range(len(scores)):
        swaps = 0
        for level in range(1, len(scores)):
            lower, upper = rungs[level - 1], rungs[level]
            for j in range(len(lower)):
                swaps += lower[j] > upper[j]
                lower[j], upper[j] = min(lower[j], upper[j]), max(lower[j], upper[j])
        if swaps == 0:
            break
    median = _median_rung(scores)
    for level in range(median - 1, -1, -1):
        outer, inner, gap = rungs[level], rungs[level + 1], scores[level + 1] - scores[level]
        for j in range(len(outer)):
            outer[j] = min(outer[j], inner[j] - _LEAST_SPACING * gap)
    for level in range(median + 1, len(scores)):
        outer, inner, gap = rungs[level], rungs[level - 1], scores[level] - scores[level - 1]
        for j in range(len(outer)):
            outer[j] = max(outer[j], inner[j] + _LEAST_SPACING * gap)


@kernel
def _fill_ordered_rungs(design: Floats, coef: Floats, gaps: Floats, scores: Floats, rungs: Floats) -> None:
    used = np.empty(len(coef), np.int64)
    for i in range(len(design)):
        if _fill_rungs(design[i], coef, gaps, used, rungs[i].reshape(-1)):
            _spread_rungs(rungs[i], scores)


@inner_kernel
def _score_in(direction: int, reach: Floats, rungs: Floats, scores: Floats) -> float:
    above = 0
    for level in range(len(scores)):
        above += reach[direction] >= rungs[level, direction]
    lower, upper = _piece(scores, above)
    share = (reach[direction] - rungs[lower, direction]) / (rungs[upper, direction] - rungs[lower, direction])
    return scores[lower] + share * (scores[upper] - scores[lower])


@inner_kernel
def _least_score(reach: Floats, rungs: Floats, scores: Floats) -> float:
    """The least score in any direction, which lies on the lowest piece that any is on. Overwrites `reach`."""
    above = 0
    while above < len(scores):
        beneath = 0
        for j in range(len(reach)):
            beneath += reach[j] < rungs[above, j]
        if beneath:
            break
        above += 1
    lower, upper = _piece(scores, above)
    for j in range(len(reach)):
        reach[j] = (reach[j] - rungs[lower, j]) / (rungs[upper, j] - rungs[lower, j])
    least = reach[0]
    for j in range(len(reach)):
        least = min(least, reach[j])
    return scores[lower] + least * (scores[upper] - scores[lower])


@kernel
def _fill_scores(
    design: Floats,
    design_row: Ints,
    points: Floats,
    normals: Floats,
    coef: Floats,
    gaps: Floats,
    scores: Floats,
    directions: Ints,
    out: Floats,
) -> None:
    flat, reach = np.empty(coef.shape[1]), np.empty(normals.shape[1])
    rungs, used, axes = flat.reshape(len(scores), -1), np.empty(len(coef), np.int64), np.arange(len(normals))
    for i in range(len(points)):
        new_row = i == 0 or design_row[i] != design_row[i - 1]
        if new_row and _fill_rungs(design[design_row[i]], coef, gaps, used, flat):
            _spread_rungs(rungs, scores)
        combine(normals, axes, points[i], 0, reach)
        for place in range(len(directions)):
            out[i, place] = _score_in(directions[place], reach, rungs, scores)
        if len(directions) == 0:
            out[i, 0] = _least_score(reach, rungs, scores)

"""Ordered quantile curves in several directions, and the normal scores that they give to points."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.compiled import kernel
from quantour.solver.arithmetic import combine, dot, inner_kernel

_LEAST_SPACING = 0.25  # between rungs, in whitened units per unit of normal score


class _Work(NamedTuple):
    """Room for scoring one point."""

    flat: Floats
    rungs: Floats  # the same memory, by level and direction
    ready: Bools  # which levels of it are evaluated
    reach: Floats  # the point's projection on each direction
    shares: Floats
    columns: Ints  # of the design, that are not zero
    axes: Ints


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
    factors : tuple or None
        What `from_factors` was given, which is less to store.
    """

    scores: Floats
    normals: Floats
    coef: Floats
    factors: tuple[Floats, Floats] | None = None

    @classmethod
    def from_factors(cls, scores: Floats, normals: Floats, columns: Floats, offsets: Floats) -> Self:
        """Ladders whose `offsets`, of shape (r, L, m), go with r combinations of the design's columns."""
        return cls(scores, normals, np.einsum("kr,rlm->klm", columns, offsets), (columns, offsets))

    @cached_property
    def _for_kernel(self) -> tuple[Floats, Floats, Bools, Floats]:
        """Flat coefficients, the least gaps, which columns keep those gaps by themselves, and the scores."""
        gaps = np.repeat(_LEAST_SPACING * np.diff(self.scores), len(self.normals))
        apart = np.diff(self.coef, axis=1).reshape(len(self.coef), -1) >= gaps
        return (
            np.ascontiguousarray(self.coef).reshape(len(self.coef), -1),
            gaps,
            np.asarray(apart.all(axis=1)),
            self.scores,
        )

    def offsets(self, design: Floats, scores: Floats) -> Floats:
        """Where each of the normal `scores` lies in each direction: shape (rows, len(scores), m)."""
        rungs = np.empty((len(design), *self.coef.shape[1:]))
        coef, gaps, _, own = self._for_kernel
        _fill_ordered_rungs(design, coef, gaps, own, rungs)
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
        rungs, ready = np.empty(self.coef.shape[1:]), np.empty(len(self.scores), bool)
        work = _Work(
            rungs.reshape(-1),
            rungs,
            ready,
            np.empty(len(self.normals)),
            np.empty(len(self.normals)),
            np.empty(len(self.coef), np.int64),
            np.arange(len(normals)),
        )
        _fill_scores(
            design, design_row, np.ascontiguousarray(points), normals, *self._for_kernel, chosen, work, out
        )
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
def _list_nonzero(row: Floats, used: Ints) -> int:
    count = 0
    for column in range(len(row)):
        used[count] = column
        count += row[column] != 0
    return count


@inner_kernel
def _fill_rungs(row: Floats, coef: Floats, gaps: Floats, used: Ints, flat: Floats) -> bool:
    """Evaluate the curves into `flat`, level by level; return whether any are too close."""
    combine(coef, used, row, 0, flat)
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
        if _fill_rungs(design[i], coef, gaps, used[: _list_nonzero(design[i], used)], rungs[i].reshape(-1)):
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
def _evaluated(level: int, row: Floats, coef: Floats, used: Ints, rungs: Floats, ready: Bools) -> int:
    """Evaluate one level in every direction, unless that is done; return the level."""
    if not ready[level]:
        combine(coef, used, row, level * rungs.shape[1], rungs[level])
        ready[level] = True
    return level


@inner_kernel
def _least_share(reach: Floats, lower: Floats, upper: Floats, shares: Floats) -> float:
    """The least, over the directions, of a point's position between two rungs."""
    for j in range(len(reach)):
        shares[j] = (reach[j] - lower[j]) / (upper[j] - lower[j])
    width = len(reach)
    while width > 4:  # folding in halves vectorises, as a running minimum does not
        half = width // 2
        left, right = shares[:half], shares[width - half : width]
        for j in range(half):
            left[j] = left[j] if left[j] < right[j] else right[j]
        width -= half
    least = shares[0]
    for j in range(width):
        least = min(least, shares[j])
    return least


@inner_kernel
def _least_score(point: Floats, row: Floats, coef: Floats, used: Ints, scores: Floats, work: _Work) -> float:
    """The least score in any direction. It is on the piece whose own line gives a least within that piece."""
    above, radius, rungs = 0, np.sqrt(dot(point, point)), work.rungs
    for score in scores:  # start where it would be for normal data
        above += score <= -radius
    way = 0
    while True:
        lower, upper = _piece(scores, above)
        outer = rungs[_evaluated(lower, row, coef, used, rungs, work.ready)]
        inner = rungs[_evaluated(upper, row, coef, used, rungs, work.ready)]
        share = _least_share(work.reach, outer, inner, work.shares)
        if way <= 0 and above > 0 and share < 0:
            way = -1
        elif way >= 0 and above < len(scores) - 1 and share >= (1 if above else 0):
            way = 1
        else:
            return scores[lower] + share * (scores[upper] - scores[lower])
        above += way


@kernel(_nrt=False)  # counting references to each row would cost as much as scoring it
def _fill_scores(
    design: Floats,
    design_row: Ints,
    points: Floats,
    normals: Floats,
    coef: Floats,
    gaps: Floats,
    apart: Bools,
    scores: Floats,
    directions: Ints,
    work: _Work,
    out: Floats,
) -> None:
    flat, rungs, ready, reach, _, columns, axes = work
    count = 0
    for i in range(len(points)):
        row = design[design_row[i]]
        if i == 0 or design_row[i] != design_row[i - 1]:
            count = _list_nonzero(row, columns)
            # A weighted mean of ladders that are in order is in order, so it can be evaluated lazily.
            in_order, total = len(directions) == 0, 0.0
            for place in range(count):
                in_order &= apart[columns[place]] & (row[columns[place]] > 0)
                total += row[columns[place]]
            in_order &= total > 1 - 1e-9
            for level in range(len(ready)):
                ready[level] = not in_order
            if not in_order and _fill_rungs(row, coef, gaps, columns[:count], flat):
                _spread_rungs(rungs, scores)
        combine(normals, axes, points[i], 0, reach)
        for place in range(len(directions)):
            out[i, place] = _score_in(directions[place], reach, rungs, scores)
        if len(directions) == 0:
            out[i, 0] = _least_score(points[i], row, coef, columns[:count], scores, work)

"""Ordered quantile curves in several directions, and the normal scores that they give to points."""

from dataclasses import dataclass

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.solver.arithmetic import combine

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

    def _flat_coef(self) -> Floats:
        return np.ascontiguousarray(self.coef).reshape(len(self.coef), -1)

    def offsets(self, design: Floats, scores: Floats) -> Floats:
        """Where each of the normal `scores` lies in each direction: shape (rows, len(scores), m)."""
        rungs = _ordered_rungs(design, self._flat_coef(), self.scores)
        inner = np.clip(np.searchsorted(self.scores, scores) - 1, 0, len(self.scores) - 2)
        lowest, highest = _tail_anchors(self.scores)
        beneath, beyond = scores < self.scores[0], scores > self.scores[-1]
        lower, upper = np.where(beyond, highest, inner), np.where(beneath, lowest, inner + 1)
        share = (scores - self.scores[lower]) / (self.scores[upper] - self.scores[lower])
        return rungs[:, lower] + share[:, None] * (rungs[:, upper] - rungs[:, lower])

    def score(self, design: Floats, design_row: Ints, points: Floats, picks: Ints) -> Floats:
        """Each whitened point's least score over all directions, then its scores in those picked.

        Point i belongs to ``design[design_row[i]]``. Neighbours that share a row share the work.
        """
        out = np.empty((len(points), 1 + len(picks)))
        normals = np.ascontiguousarray(self.normals.T)
        _fill_scores(design, design_row, points, normals, self._flat_coef(), self.scores, picks, out)
        return out


@kernel
def _tail_anchors(scores: Floats) -> tuple[int, int]:
    """The rungs from which the two tails take their slopes: the quartiles, or the nearest thing."""
    median = _median_rung(scores)
    return median - 1, min(median + 1, len(scores) - 2)


@kernel(no_cpython_wrapper=True)
def _median_rung(scores: Floats) -> int:
    rung = 0
    while scores[rung] < 0:
        rung += 1
    return rung


@kernel(fastmath=True, no_cpython_wrapper=True)
def _fill_rungs(row: Floats, coef: Floats, scores: Floats, used: Ints, rungs: Floats) -> None:
    """Evaluate the curves, sort each direction's rungs, and hold them apart outward from the median."""
    count = 0
    for column in range(len(row)):
        used[count] = column
        count += row[column] != 0
    combine(coef, used[:count], row, 0, rungs.reshape(-1))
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
def _ordered_rungs(design: Floats, coef: Floats, scores: Floats) -> Floats:
    rungs = np.empty((len(design), len(scores), coef.shape[1] // len(scores)))
    used = np.empty(len(coef), np.int64)
    for i in range(len(design)):
        _fill_rungs(design[i], coef, scores, used, rungs[i])
    return rungs


@kernel(fastmath=True)
def _fill_scores(
    design: Floats,
    design_row: Ints,
    points: Floats,
    normals: Floats,
    coef: Floats,
    scores: Floats,
    picks: Ints,
    out: Floats,
) -> None:
    top, count = len(scores) - 1, normals.shape[1]
    rungs, slopes = np.empty((top + 1, count)), np.empty((top + 2, count))
    reach, score = np.empty(count), np.empty(count)
    used, axes = np.empty(len(coef), np.int64), np.arange(len(normals))
    lowest, highest = _tail_anchors(scores)
    for i in range(len(points)):
        if i == 0 or design_row[i] != design_row[i - 1]:
            _fill_rungs(design[design_row[i]], coef, scores, used, rungs)
            for piece in range(top + 2):
                lower = 0 if piece == 0 else highest if piece > top else piece - 1
                upper = lowest if piece == 0 else min(piece, top)
                rise = scores[upper] - scores[lower]
                for j in range(count):
                    slopes[piece, j] = rise / (rungs[upper, j] - rungs[lower, j])
        combine(normals, axes, points[i], 0, reach)
        for j in range(count):
            beneath, beyond = min(reach[j] - rungs[0, j], 0.0), max(reach[j] - rungs[top, j], 0.0)
            score[j] = scores[0] + beneath * slopes[0, j] + beyond * slopes[top + 1, j]
        for level in range(top):
            rise = scores[level + 1] - scores[level]
            for j in range(count):
                score[j] += min(max((reach[j] - rungs[level, j]) * slopes[level + 1, j], 0.0), rise)
        least = score[0]
        for j in range(count):
            least = min(least, score[j])
        out[i, 0] = least
        for place in range(len(picks)):
            out[i, place + 1] = score[picks[place]]

"""Ordered quantile curves in several directions, and the normal scores that they give to points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.charts.joint.score_kernels import (
    ARC,
    LEAST_SPACING,
    Circle,
    Points,
    Tables,
    Work,
    fill_least_scores,
    fill_ordered_quantiles,
    fill_scores,
    piece,
)
from quantour.geometry import unit_directions


@dataclass(frozen=True, eq=False)
class QuantileCurves:
    """For each direction, one quantile curve per level.

    Attributes
    ----------
    scores : ndarray of shape (L,)
        The levels' normal scores, increasing. They include the median and the quartile next to it.
    normals : ndarray of shape (m, d)
        Unit directions in whitened coordinates.
    coef : ndarray of shape (k, L, m)
        The quantiles' offsets from the centre, as coefficients of the design's columns.
    factors : tuple or None
        What `from_factors` was given, which is less to store.
    """

    scores: Floats
    normals: Floats
    coef: Floats
    factors: tuple[Floats, Floats] | None = None

    @classmethod
    def from_factors(cls, scores: Floats, normals: Floats, columns: Floats, offsets: Floats) -> Self:
        """Curves whose `offsets`, of shape (r, L, m), go with r combinations of the design's columns."""
        return cls(scores, normals, np.einsum("kr,rlm->klm", columns, offsets), (columns, offsets))

    @cached_property
    def _tables(self) -> Tables:
        gaps = np.repeat(LEAST_SPACING * np.diff(self.scores), len(self.normals))
        apart = np.diff(self.coef, axis=1).reshape(len(self.coef), -1) >= gaps
        coef = np.ascontiguousarray(self.coef).reshape(len(self.coef), -1)
        return Tables(
            self.scores, np.ascontiguousarray(self.normals.T), coef, gaps, np.asarray(apart.all(axis=1))
        )

    @cached_property
    def _circle(self) -> Circle:
        """The tables for searching an arc of directions; empty unless they are evenly spaced in a plane."""
        count, dimension = self.normals.shape
        if dimension != 2 or count < 3 * ARC or np.abs(self.normals - unit_directions(count)).max() > 1e-12:
            return Circle(np.empty((2, 0)), np.empty((0, 0, 0)), np.empty((0, 0, 0)), 1.0)
        around, coef = np.arange(count + ARC) % count, self.coef.transpose(1, 0, 2)
        extremes = np.stack([coef.min(axis=2), coef.max(axis=2)], axis=2)
        normals, coef, extremes = map(
            np.ascontiguousarray, (self.normals[around].T, coef[..., around], extremes)
        )
        return Circle(normals, coef, extremes, float(np.cos(np.pi * (ARC - 0.01) / count)))

    def _arc_starts(self, points: Floats) -> Ints:
        """For each point, the first of the `ARC` directions nearest to its opposite."""
        if not self._circle.coef.size:
            return np.empty(0, np.int64)
        count = len(self.normals)
        opposite = np.fmax(np.arctan2(points[:, 1], points[:, 0]) + np.pi, 0) * (count / (2 * np.pi))
        starts = opposite.astype(np.int64) - (ARC // 2 - 1)
        return starts + count * (starts < 0)

    def offsets(self, design: Floats, scores: Floats) -> Floats:
        """Where each of the normal `scores` lies in each direction: shape (rows, len(scores), m)."""
        quantiles = np.empty((len(design), *self.coef.shape[1:]))
        fill_ordered_quantiles(design, self._tables.coef, self._tables.gaps, self.scores, quantiles)
        lower, upper = np.array(
            [piece(self.scores, above) for above in np.searchsorted(self.scores, scores)]
        ).T
        share = (scores - self.scores[lower]) / (self.scores[upper] - self.scores[lower])
        return quantiles[:, lower] + share[:, None] * (quantiles[:, upper] - quantiles[:, lower])

    def score(self, design: Floats, design_row: Ints, points: Floats, directions: Ints) -> Floats:
        """Each whitened point's score in each of `directions`.

        Point i belongs to ``design[design_row[i]]``. Neighbours that share a row share the work.
        """
        placed, out = (
            Points(np.ascontiguousarray(points), design, design_row),
            np.empty((len(points), len(directions))),
        )
        fill_scores(placed, self._tables, directions, self._work(), out)
        return out

    def least_score(self, design: Floats, design_row: Ints, points: Floats) -> Floats:
        """Each whitened point's least `score` in any direction."""
        placed, out = Points(np.ascontiguousarray(points), design, design_row), np.empty(len(points))
        fill_least_scores(placed, self._tables, self._circle, self._arc_starts(points), self._work(), out)
        return out

    def _work(self) -> Work:
        quantiles, (count, dimension) = np.empty(self.coef.shape[1:]), self.normals.shape
        return Work(
            flat=quantiles.reshape(-1),
            quantiles=quantiles,
            ready=np.empty(len(self.scores), bool),
            reach=np.empty(count),
            shares=np.empty(count),
            columns=np.empty(len(self.coef), np.int64),
            axes=np.arange(dimension),
        )

"""One group's fitted curves: directional quantiles around a centre and a whitening that follow age."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.threads import run_tasks, slices
from quantour.charts.joint.moments import Moments
from quantour.charts.joint.quantile_curves import QuantileCurves
from quantour.geometry.directions import unit_rows

_ROWS_PER_TASK = 25_000


class Scores(NamedTuple):
    """Normal scores, one row per child."""

    joint: Floats  # (n,): the least over all directions
    single: Floats  # (n, contrasts): two-sided z-scores


@dataclass(frozen=True, eq=False)
class Curves(Moments):
    """The conditional quantiles of transformed measures in every direction.

    Attributes
    ----------
    joint : QuantileCurves
        Levels up to the median, in evenly spaced whitened directions.
    single : QuantileCurves
        Levels on both sides, for each measure and named index. Its normals act on unwhitened residuals.
    """

    joint: QuantileCurves
    single: QuantileCurves

    def singles_for(self, contrasts: Floats) -> QuantileCurves:
        """Two-sided curves of combinations of the measures: stored ones, or else from the joint curves."""
        stored, normals, coef = unit_rows(self.single.normals), [], []
        for contrast in contrasts:
            if (found := np.flatnonzero(np.abs(stored - unit_rows(contrast[None])).max(axis=1) < 1e-9)).size:
                normals.append(self.single.normals[found[0]])
                coef.append(self.single.coef[..., found[0]])
            else:
                (normal, along), (_, against) = self._projected(contrast), self._projected(-contrast)
                normals.append(normal)
                coef.append(self._with_far_levels(two_sided(along, against)))
        return QuantileCurves(self.single.scores, np.array(normals), np.stack(coef, axis=2))

    def _with_far_levels(self, coef: Floats) -> Floats:
        """Add any outer levels that the single curves have, on the lines that scores follow out there."""
        scores, far = self.joint.scores, self.single.scores[0]
        if far == scores[0]:
            return coef
        share, quartile = (far - scores[0]) / (scores[-2] - scores[0]), len(scores) - 2
        low, high = (
            coef[:, [end]] + share * (coef[:, [inner]] - coef[:, [end]])
            for end, inner in [(0, quartile), (-1, -1 - quartile)]
        )
        return np.hstack([low, coef, high])

    def _projected(self, contrast: Floats) -> tuple[Floats, Floats]:
        """A combination's normal and one-sided coefficients. Its whitened direction turns with age."""
        terms = self.terms
        ends = (terms.span - terms.origin) ** terms.power
        positions = np.interp(
            np.arange(0, terms.splines - 2.9, 0.2), np.arange(terms.splines - 2), terms.knots[3:-3]
        )
        ages = terms.origin + (ends[0] + positions * (ends[1] - ends[0])) ** (1 / terms.power)
        design = terms.design(terms.average_child(ages))[:, : terms.splines]
        directions = np.tensordot(contrast, self.at(terms.average_child(ages, terms.step)).factor, 1).T
        spread = np.linalg.norm(directions, axis=1)
        directions /= spread[:, None]
        nearest = np.argsort(-directions @ self.joint.normals.T, axis=1)[:, : max(4 * len(contrast) - 6, 1)]
        shares = (directions[:, None] @ np.linalg.pinv(self.joint.normals[nearest]))[:, 0]
        shares *= (spread / spread.min() / shares.sum(axis=1))[:, None]
        coef = np.einsum("klgn,gn->gkl", self.joint.coef[..., nearest], shares)
        curves = np.einsum("gk,gkl->gl", design, coef[:, : terms.splines])
        return contrast / spread.min(), np.vstack(
            [np.linalg.lstsq(design, curves)[0], coef[:, terms.splines :].mean(axis=0)]
        )

    def with_singles(self, contrasts: Floats, scores: Floats) -> "Curves":
        """These curves, with single ones on `scores` taken from the joint ones."""
        bare = replace(
            self, single=QuantileCurves(scores, contrasts[:0], np.empty((self.terms.width, len(scores), 0)))
        )
        return replace(self, single=bare.singles_for(contrasts))

    def score(
        self, predictors: Floats, values: Floats, contrasts: Floats, label: str | None = None
    ) -> Scores:
        """Score transformed measurements jointly, and singly along each of `contrasts`."""
        single = self.singles_for(contrasts)
        on_axes, each = replace(single, normals=np.eye(len(contrasts))), np.arange(len(contrasts))
        joint, z = np.empty(len(values)), np.empty((len(contrasts), len(values)))

        def score_rows(piece: slice) -> None:
            rows = coarse_order(predictors[piece, 0], np.uint16)  # so that rows of one age share the work
            distinct, counts = _runs(predictors[piece].take(rows, axis=0))
            local = self.at(distinct, design := self.terms.design(distinct))
            near_end = (distinct[:, 0] < self.terms.steady[0]) | (distinct[:, 0] > self.terms.steady[1])
            if near_end.any():
                design[near_end] = self.terms.design(distinct[near_end], held=True)
            parts, design_row = (
                [local.centre, local.inverse(), local.narrowing(contrasts)],
                np.arange(len(counts)),
            )
            if len(counts) < len(rows):
                design_row = np.repeat(design_row, counts)
                parts = [part.take(design_row, axis=-1) for part in parts]
            centre, inverse, narrowing = parts
            residuals = (values[piece].take(rows, axis=0).T - centre).clip(-1e100, 1e100)
            whitened = np.einsum("ijn,jn->in", inverse, residuals)
            joint[piece][rows] = self.joint.least_score(design, design_row, whitened.T)
            singly = on_axes.score(design, design_row, (single.normals @ residuals / narrowing).T, each)
            for out, column in zip(z, singly.T, strict=True):
                out[piece][rows] = column

        run_tasks(score_rows, slices(len(values), _ROWS_PER_TASK), label)
        return Scores(joint, z.T)

    def whitened_in_pieces(self, predictors: Floats, values: Floats) -> Floats:
        """The first of `whitened`, for more rows than its design should be held for."""
        pieces = slices(len(values), _ROWS_PER_TASK)
        return np.vstack(
            [values[:0], *run_tasks(lambda rows: self.whitened(predictors[rows], values[rows])[0], pieces)]
        )

    @cached_property
    def _axes(self) -> QuantileCurves:
        """The joint curves for being low and being high on each whitened axis."""
        signed = np.kron(np.eye(self.centre.shape[1]), [[1.0], [-1.0]])
        axes = (signed @ self.joint.normals.T).argmax(axis=1)
        return QuantileCurves(self.joint.scores, self.joint.normals[axes], self.joint.coef[..., axes])

    def axis_scores(self, predictors: Floats, values: Floats) -> Floats:
        """Each row's scores for being low and being high on each whitened axis: shape (rows, d, 2)."""
        each = np.arange(len(self._axes.normals))

        def score_rows(rows: slice) -> Floats:
            design = self.terms.design(predictors[rows], held=True)
            points = self.whitened(predictors[rows], values[rows])[0]
            return self._axes.score(design, np.arange(len(design)), points, each)

        pieces = run_tasks(score_rows, slices(len(values), _ROWS_PER_TASK))
        return np.vstack([np.empty((0, len(each))), *pieces]).reshape(*values.shape, 2)

    def axis_ranges(self, predictors: Floats, values: Floats, score: float) -> Floats:
        """Where each measure would reach `score` on its axis, low and high, given the others."""
        points, inverse = self.whitened(predictors, values)
        offsets = self._axes.offsets(self.terms.design(predictors, held=True), np.array([score]))
        limits = offsets.reshape(*values.shape, 2) * [1, -1]
        return (
            values[..., None] + (limits - points[..., None]) / inverse.diagonal(axis1=1, axis2=2)[..., None]
        )

    def quantiles(self, predictors: Floats, contrast: Floats, scores: Floats) -> Floats:
        """The values of one combination of the measures at normal `scores`: shape (rows, len(scores))."""
        single, local = self.singles_for(contrast[None]), self.at(predictors)
        offsets = single.offsets(self.terms.design(predictors, held=True), scores)[..., 0]
        scale = np.linalg.norm(contrast) / np.linalg.norm(single.normals) * local.narrowing(contrast[None]).T
        return (contrast @ local.centre)[:, None] + scale * offsets

    def halfspaces(self, predictors: Floats, score: float) -> tuple[Floats, Floats]:
        """The normals and offsets that enclose the points scoring at least `score`, for one row."""
        local = self.at(predictors)
        normals = self.joint.normals @ local.inverse()[..., 0]
        offsets = self.joint.offsets(self.terms.design(predictors, held=True), np.array([score]))[0, 0]
        return normals, offsets + normals @ local.centre[:, 0]


def two_sided(along: Floats, against: Floats) -> Floats:
    """Join the one-sided coefficients (k, L, ...) of opposite directions into a two-sided set."""
    return np.concatenate([along[:, :-1], (along[:, -1:] - against[:, -1:]) / 2, -against[:, -2::-1]], axis=1)


def coarse_order(values: Floats, bins: type[np.unsignedinteger]) -> Ints:
    """An order that is right but for near ties. Small whole numbers sort in linear time."""
    if not len(values):
        return np.empty(0, np.int64)
    return np.argsort(
        ((values - values.min()) * (np.iinfo(bins).max / (np.ptp(values) or 1))).astype(bins), kind="stable"
    )


def _runs(predictors: Floats) -> tuple[Floats, Ints]:
    """The first of each run of equal rows, and the runs' lengths."""
    changes = np.logical_or.reduce([column[1:] != column[:-1] for column in predictors.T])
    starts = np.flatnonzero(np.concatenate([[True], changes]))
    return predictors.take(starts, axis=0), np.diff(starts, append=len(predictors))

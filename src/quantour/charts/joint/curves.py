"""One group's fitted curves: a centre that follows age, and ladders of quantiles around it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.threads import run_tasks, slices
from quantour.charts.joint.ladders import Ladders
from quantour.geometry.directions import unit_rows
from quantour.tables.splines import spline_basis

_ROWS_PER_TASK = 25_000


@dataclass(frozen=True, eq=False)
class Terms:
    """The design: cubic B-splines in age, then standardised covariates.

    Predictors come as the columns of one array, age first.

    Attributes
    ----------
    span : ndarray of shape (2,)
        The youngest and oldest age.
    knots : ndarray
        Interior knots, as ages.
    steady : ndarray of shape (2,)
        Beyond these ages too few children remain to fit quantiles, so their offsets are held constant.
    gaps : ndarray of shape (g, 2)
        Long stretches of age with no children, ends excluded.
    covariates : ndarray of shape (c, 4)
        Each covariate's mean, standard deviation, and lowest and highest value that may be scored.
    """

    span: Floats
    knots: Floats
    steady: Floats
    gaps: Floats
    covariates: Floats

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.knots) + 4 + len(self.covariates)

    def design(self, predictors: Floats, *, held: bool = False) -> Floats:
        """The columns for the centre or, if `held`, for the offsets from it."""
        youngest, length = self.span[0], self.span[1] - self.span[0]
        ages = np.clip(predictors[:, 0], *(self.steady if held else self.span))
        splines = spline_basis((ages - youngest) / length, (self.knots - youngest) / length)
        if len(self.covariates) == 0:
            return splines
        return np.hstack([splines, (predictors[:, 1:] - self.covariates[:, 0]) / self.covariates[:, 1]])

    def outside(self, predictors: Floats) -> Bools:
        """Which of the predictors lie beyond what the reference supports."""
        slack = 1e-9 * (self.span[1] - self.span[0])
        lowest, highest = np.vstack([self.span + np.array([-slack, slack]), self.covariates[:, 2:]]).T
        outside = ~((lowest <= predictors) & (predictors <= highest))
        for start, stop in self.gaps:
            outside[:, 0] |= (start + slack < predictors[:, 0]) & (predictors[:, 0] < stop - slack)
        return outside


class Scores(NamedTuple):
    """Normal scores, one row per child."""

    joint: Floats  # (n,): the least over all directions
    single: Floats  # (n, contrasts): two-sided z-scores


@dataclass(frozen=True, eq=False)
class Curves:
    """The conditional quantiles of transformed measures in every direction.

    Attributes
    ----------
    centre : ndarray of shape (k, d)
        Least-squares coefficients.
    factor : ndarray of shape (d, d)
        The Cholesky factor of the residuals' covariance.
    joint : Ladders
        Levels up to the median, in evenly spaced directions.
    single : Ladders
        Levels on both sides, for each measure and named index.
    """

    terms: Terms
    centre: Floats
    factor: Floats
    joint: Ladders
    single: Ladders

    def _ladders_for(self, contrasts: Floats) -> Ladders:
        """Two-sided ladders for combinations of the measures: fitted ones, or else interpolated."""
        normals = unit_rows(contrasts @ self.factor)
        coef = np.empty((self.terms.width, len(self.single.scores), len(normals)))
        for place, normal in enumerate(normals):
            fitted = np.flatnonzero(np.abs(self.single.normals - normal).max(axis=1) < 1e-12)
            if fitted.size:
                coef[..., place] = self.single.coef[..., fitted[0]]
            else:
                coef[..., place] = two_sided(self._interpolated(normal), self._interpolated(-normal))
        return Ladders(self.single.scores, normals, coef)

    def _interpolated(self, normal: Floats) -> Floats:
        nearest = np.argsort(-self.joint.normals @ normal)[: 4 * len(normal) - 6]
        shares = np.linalg.lstsq(self.joint.normals[nearest].T, normal)[0]
        return self.joint.coef[..., nearest] @ (shares / shares.sum())

    def _scored(
        self, predictors: Floats, values: Floats, asked: list[tuple[Ladders, Ints | None]], label: str | None
    ) -> Floats:
        """The columns that `Ladders.score` gives for each pair of ladders and directions."""
        inverse, order = np.linalg.inv(self.factor), np.argsort(predictors[:, 0])
        out = np.empty((len(order), sum(1 if chosen is None else len(chosen) for _, chosen in asked)))

        def score_rows(piece: slice) -> None:
            rows = order[piece]
            distinct, design_row = _runs(predictors.take(rows, axis=0))
            design = self.terms.design(distinct)
            residuals = values.take(rows, axis=0) - (design @ self.centre).take(design_row, axis=0)
            points = (residuals.clip(-1e100, 1e100) @ inverse.T).clip(-1e100, 1e100)
            near_end = (distinct[:, 0] < self.terms.steady[0]) | (distinct[:, 0] > self.terms.steady[1])
            design[near_end] = self.terms.design(distinct[near_end], held=True)
            out[rows] = np.hstack(
                [ladders.score(design, design_row, points, chosen) for ladders, chosen in asked]
            )

        run_tasks(score_rows, slices(len(order), _ROWS_PER_TASK), label)
        return out

    def score(
        self, predictors: Floats, values: Floats, contrasts: Floats, label: str | None = None
    ) -> Scores:
        """Score transformed measurements jointly, and singly along each of `contrasts`."""
        asked = [(self.joint, None), (self._ladders_for(contrasts), np.arange(len(contrasts)))]
        out = self._scored(predictors, values, asked, label)
        return Scores(out[:, 0], out[:, 1:])

    def axis_scores(self, predictors: Floats, values: Floats) -> Floats:
        """Each row's scores for being low and being high on each whitened axis: shape (rows, d, 2)."""
        signed_axes = np.kron(np.eye(len(self.factor)), [[1.0], [-1.0]])
        axes = (signed_axes @ self.joint.normals.T).argmax(axis=1)
        return self._scored(predictors, values, [(self.joint, axes)], None).reshape(-1, len(self.factor), 2)

    def axis_ranges(self, predictors: Floats, values: Floats, score: float) -> Floats:
        """Where each measure would reach `score` on its axis, low and high, given the earlier ones."""
        signed_axes = np.kron(np.eye(len(self.factor)), [[1.0], [-1.0]])
        axes = (signed_axes @ self.joint.normals.T).argmax(axis=1)
        ladders = Ladders(self.joint.scores, self.joint.normals[axes], self.joint.coef[..., axes])
        offsets = ladders.offsets(self.terms.design(predictors, held=True), np.array([score]))
        points = (values - self.terms.design(predictors) @ self.centre) @ np.linalg.inv(self.factor).T
        limits = offsets.reshape(-1, len(self.factor), 2) * [1, -1]
        return values[..., None] + (limits - points[..., None]) * self.factor.diagonal()[:, None]

    def quantiles(self, predictors: Floats, contrast: Floats, scores: Floats) -> Floats:
        """The values of one combination of the measures at normal `scores`: shape (rows, len(scores))."""
        offsets = self._ladders_for(contrast[None]).offsets(self.terms.design(predictors, held=True), scores)
        centre = self.terms.design(predictors) @ self.centre @ contrast
        return centre[:, None] + np.linalg.norm(contrast @ self.factor) * offsets[..., 0]

    def halfspaces(self, predictors: Floats, score: float) -> tuple[Floats, Floats]:
        """The normals and offsets that enclose the points scoring at least `score`, for one row."""
        normals = self.joint.normals @ np.linalg.inv(self.factor)
        offsets = self.joint.offsets(self.terms.design(predictors, held=True), np.array([score]))[0, 0]
        return normals, offsets + normals @ (self.terms.design(predictors) @ self.centre)[0]


def two_sided(along: Floats, against: Floats) -> Floats:
    """Join the one-sided coefficients (k, L, ...) of opposite directions into one ladder."""
    return np.concatenate([along[:, :-1], (along[:, -1:] - against[:, -1:]) / 2, -against[:, -2::-1]], axis=1)


def _runs(predictors: Floats) -> tuple[Floats, Ints]:
    """The first of each run of equal rows, and the run that each row is in."""
    starts = np.concatenate([[True], (predictors[1:] != predictors[:-1]).any(axis=1)])
    return predictors[starts], np.cumsum(starts) - 1

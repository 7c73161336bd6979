"""The centre and the whitening of a sample, as smooth curves in age.

With u the measures' innovations, the model is y[j] = m[j] + sum over k < j of b[j, k] u[k] + u[j], where u[j]
has spread s[j]. Each of m, b and log s is a P-spline, and covariates shift m. The whitened residuals are
u / s.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from quantour.base.arrays import Bools, Floats, Ints
from quantour.charts.joint.moments import Moments
from quantour.charts.joint.sample import Sample
from quantour.charts.joint.terms import Terms
from quantour.charts.splines import COLUMNS, TO_SPLINE, Smoothness, basis, choose_smoothness

_BINS = 512  # of each age scale; a bin's growth is far below the children's spread
_FULL_TRUST = 4.0  # spreads, beyond which a row counts for less, so that a long tail does not steer the fit
_ROWS_PER_BAND, _MOST_BANDS = 30, 60
_SLOPE_PRIOR = 1e-9  # only a reference without ages needs it


class Bins(NamedTuple):
    """Rows of nearly one age, which share a row of splines. Rows are in order of age."""

    starts: Ints
    sizes: Ints

    @classmethod
    def of(cls, ages: Floats) -> Self:
        share = (ages - ages[0]) / (np.ptp(ages) or 1.0)
        # An odd offset keeps whole ages off the edges, where a change of unit could move them.
        cell = np.floor(_BINS * share + 0.3183) + np.floor(_BINS * share**0.3 + 0.3183)
        starts = np.flatnonzero(np.diff(cell, prepend=-1))
        return cls(starts, np.diff(starts, append=len(ages)))

    def sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def spread(self, values: Floats) -> Floats:
        """One value per bin as one per row."""
        return np.repeat(values, self.sizes, axis=0)


class Whitened(NamedTuple):
    """A fit.

    Attributes
    ----------
    centre : ndarray of shape (COLUMNS + c, d)
    factor : ndarray of shape (COLUMNS, d, d)
        The splines of b below the diagonal, and of log s on it.
    residuals : ndarray of shape (n, d)
        Whitened, for every row, including those of no weight.
    penalties : ndarray of shape (d, d + 1)
        Those of `factor`, and in the last column those of `centre`.
    """

    centre: Floats
    factor: Floats
    residuals: Floats
    penalties: Floats

    def moments(self, terms: Terms) -> Moments:
        """The fit on the splines themselves, in place of their line and bends."""
        centre = np.vstack([TO_SPLINE @ self.centre[:COLUMNS], self.centre[COLUMNS:]])
        return Moments(terms, centre, np.tensordot(TO_SPLINE, self.factor, 1))


def _solve(gram: Floats, moment: Floats, penalty: float) -> tuple[Floats, Floats, float]:
    """Penalised least squares in the line, the bends and any covariates. NaN asks for the best penalty."""
    gram = gram.copy()
    gram[1, 1] += _SLOPE_PRIOR * gram[0, 0]
    if np.isnan(penalty):
        penalty = float(_smoothness(gram, moment).penalty[0])
    gram[range(2, COLUMNS), range(2, COLUMNS)] += penalty
    inverse = np.linalg.inv(gram).astype(np.float64, copy=False)
    return inverse @ moment, inverse, penalty


def _smoothness(gram: Floats, moment: Floats) -> Smoothness:
    own, cross, other = gram[:COLUMNS, :COLUMNS], gram[:COLUMNS, COLUMNS:], gram[COLUMNS:, COLUMNS:]
    carried = cross @ np.linalg.inv(other)
    information, target = own - carried @ cross.T, moment[:COLUMNS] - carried @ moment[COLUMNS:]
    return choose_smoothness(information[None], target[None], np.zeros(1))


@dataclass(frozen=True, eq=False)
class Whitener:
    """A sample, prepared for fitting under many weightings.

    Attributes
    ----------
    terms : ndarray of shape (bins, COLUMNS)
        Each bin's splines, as a line and bends.
    covariates : ndarray of shape (n, c)
        Standardised.
    """

    bins: Bins
    terms: Floats
    covariates: Floats
    values: Floats

    @classmethod
    def of(cls, sample: Sample, terms: Terms) -> Self:
        bins = Bins.of(sample.ages)
        splines = basis(terms.position(bins.sum(sample.ages) / bins.sizes))
        return cls(bins, splines @ TO_SPLINE, terms.standardised(sample.predictors), sample.values)

    def _normal_equations(self, mass: Floats, weighted: Floats) -> tuple[Floats, Floats]:
        """Of a curve alone, from the rows' weights and their weighted responses."""
        return (self.terms.T * self.bins.sum(mass)) @ self.terms, self.terms.T @ self.bins.sum(weighted)

    def _centre_equations(self, precision: Floats, response: Floats) -> tuple[Floats, Floats]:
        gram, moment = self._normal_equations(precision, precision * response)
        if not self.covariates.size:
            return gram, moment
        weighted = self.covariates * precision[:, None]
        cross = self.terms.T @ self.bins.sum(weighted)
        gram = np.block([[gram, cross], [cross.T, weighted.T @ self.covariates]])
        return gram, np.concatenate([moment, weighted.T @ response])

    def _curve(self, coef: Floats) -> Floats:
        curve = self.bins.spread(self.terms @ coef[:COLUMNS])
        return curve + self.covariates @ coef[COLUMNS:] if len(coef) > COLUMNS else curve

    def spread(self, fit: Whitened) -> Floats:
        """Each row's s."""
        return np.exp(self.bins.spread(self.terms @ fit.factor.diagonal(axis1=1, axis2=2)))

    def evidence(self, weight: Floats, spread: Floats) -> float:
        """The log marginal likelihood of this age scale for the centre, given each row's rough spreads."""
        total = 0.0
        for values, their_spread in zip(self.values.T, spread.T, strict=True):
            gram, moment = self._centre_equations(weight / their_spread**2, values - values.mean())
            gram[1, 1] += _SLOPE_PRIOR * gram[0, 0]
            total += _smoothness(gram, moment).evidence[0]
        return total

    def fit(self, weight: Floats, spread: Floats, sweeps: int, start: Whitened | None = None) -> Whitened:
        """Fit each measure in turn, given the earlier ones.

        `weight` sums to the number of independent rows that the sample is worth. `spread` is a rough s for
        each row and measure. A `start` supplies the penalties, which are otherwise chosen.
        """
        size, dimension = self.values.shape
        centre, factor = (
            np.zeros((COLUMNS + self.covariates.shape[1], dimension)),
            np.zeros((COLUMNS, dimension, dimension)),
        )
        chosen = np.full((dimension, dimension + 1), np.nan) if start is None else start.penalties
        penalties, innovations, residuals = (
            chosen.copy(),
            np.empty((dimension, size)),
            np.empty((dimension, size)),
        )
        for j, values in enumerate(self.values.T):
            log_s, slopes = np.log(spread[:, j]), np.zeros((j, size))
            trust, level = np.ones(size), np.average(values, weights=weight)
            if start is not None:
                slopes = self.bins.spread(self.terms @ start.factor[:, j, :j]).T.copy()
                trust = _trust(start.residuals[:, j])
            for _ in range(sweeps):
                precision = weight * trust * np.exp(-2 * log_s)
                explained = (slopes * innovations[:j]).sum(axis=0)
                equations = self._centre_equations(precision, values - level - explained)
                centre[:, j], inverse, penalties[j, -1] = _solve(*equations, chosen[j, -1])
                left = values - level - self._curve(centre[:, j]) - explained
                for k, earlier in enumerate(innovations[:j]):
                    left += slopes[k] * earlier
                    # In units of the two spreads, so that the range of penalties suits any units.
                    unit = np.exp(log_s.mean() - np.log(spread[:, k]).mean())
                    equations = self._normal_equations(
                        precision * (unit * earlier) ** 2, precision * unit * earlier * left
                    )
                    coef, _, penalties[j, k] = _solve(*equations, chosen[j, k])
                    factor[:, j, k] = unit * coef
                    slopes[k] = self._curve(factor[:, j, k])
                    left -= slopes[k] * earlier
                leverage = precision * self.bins.spread(
                    ((self.terms @ inverse[:COLUMNS, :COLUMNS]) * self.terms).sum(axis=1)
                )
                squares = np.minimum(
                    (left * np.exp(-log_s)) ** 2 / (1 - np.minimum(leverage, 0.5)), _FULL_TRUST**2 * 1.5
                )
                # Heavy tails make the spread noisier than a normal model expects.
                mass = 2 * weight / max(np.average((squares - 1) ** 2, weights=weight) / 2, 1)
                equations = self._normal_equations(mass, mass * (log_s + (squares - 1) / 2))
                factor[:, j, j], _, penalties[j, j] = _solve(*equations, chosen[j, j])
                log_s = self._curve(factor[:, j, j])
                residuals[j] = left * np.exp(-log_s)
                trust = _trust(residuals[j])
            innovations[j] = left
            centre[0, j] += level
        return Whitened(centre, factor, residuals.T, penalties)


def _trust(residuals: Floats) -> Floats:
    return (_FULL_TRUST / np.maximum(np.abs(residuals), _FULL_TRUST)) ** 2


def _band_medians(values: Floats, bands: int) -> Floats:
    """The medians of equal runs of rows. The few rows over are shared out, as gaps between the runs."""
    size = len(values) // bands
    starts = np.linspace(0, len(values) - size, bands).astype(np.int64)
    return np.median(values[starts[:, None] + np.arange(size)], axis=1)


def running_spread(sample: Sample, rows: Bools | slice = slice(None)) -> tuple[Floats, Floats]:
    """Each measure's residual from the running median of some rows, given the earlier ones, and its spread.

    A quarter of wild rows cannot move either far.
    """
    ages = sample.ages
    bands = int(np.clip(len(ages[rows]) // _ROWS_PER_BAND, 1, _MOST_BANDS)) if np.ptp(ages) else 1
    middles, tied = np.unique(_band_medians(ages[rows], bands), return_inverse=True)

    def running(column: Floats) -> Floats:
        return np.interp(
            ages, middles, np.bincount(tied, _band_medians(column[rows], bands)) / np.bincount(tied)
        )

    residuals, spreads = np.empty((2, *sample.values.shape))
    for j, column in enumerate(sample.values.T):
        left = column - running(column)
        for earlier, spread in zip(residuals.T[:j], spreads.T[:j], strict=True):
            telling = (np.abs(earlier) > 0.5 * spread) & (np.abs(earlier) < 3 * spread)
            left = left - earlier * (np.median(left[telling] / earlier[telling]) if telling.any() else 0)
        residuals[:, j], sizes = left, np.abs(left)
        overall = max(1.4826 * np.median(sizes), np.quantile(sizes, 0.7), 1e-9 * column.std())
        spreads[:, j] = np.maximum(1.4826 * running(sizes), overall / 3)
    return residuals, spreads

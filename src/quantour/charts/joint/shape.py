"""Directional quantiles of whitened residuals: fitted exactly, and then shrunk towards a normal's.

Each fit is a curve in age. It is split into age columns, from constant to roughest, and into spherical
harmonics. Each such piece is a vector over the levels, and is replaced by its posterior mean. The prior is
smooth across levels, and its size is learned from the data. The constants were chosen on simulated growth.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigh

from quantour.base.arrays import Bools, Floats
from quantour.charts.joint.harmonics import LEVELS, SCORES, Harmonics, harmonics
from quantour.charts.splines import COLUMNS
from quantour.solver.problem import Problem

_MOST_COLUMNS = 6
_ROWS_PER_COLUMN = 4  # beyond a level
_NOISE_MARGIN, _ROUGH_NOISE = (
    1.25,
    0.1,
)  # real tails are noisier than a normal's, and less alike across levels
_USUAL_VARIANCE = {
    "odd": 0.012,
    "even": 0.0025,
}  # of a piece of degree 1 or 0; it falls as the degree squared
_AGE_SHARE = 0.3  # of that, for the smoothest change with age; it falls as the roughness squared
_LOG_SIZES, _LOG_SIZE_SPREAD = np.arange(-8.0, 8.1), 3.5  # how far a piece's variance may be from the usual
_LEVEL_REACH, _LOCAL_SHARE = 1.2, 0.5  # in normal scores, and relative to plain skewness or kurtosis


def age_columns(splines: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """Spline coefficients of functions with mean square 1, from constant to roughest, and their roughness."""
    gram = (splines.T * mass) @ splines / mass.sum()
    steps = np.diff(np.eye(COLUMNS), axis=0)
    share, axes = eigh(gram, gram + steps.T @ steps)
    count = max(min(np.count_nonzero(share > 1e-5), _MOST_COLUMNS, len(mass) - 1), 1)
    share, axes = share[::-1][:count], axes[:, ::-1][:, :count]
    return axes / np.sqrt(share) * np.sign(axes[-1]), 1 / share - 1


@cache
def _level_prior(odd: bool) -> Floats:
    """The covariance across levels of a departure from the normal that leaves the mean and spread alone.

    A quantile in one direction is minus the opposite one's at the opposite level, so a harmonic of odd
    degree is an even function of the normal score, and the reverse.
    """
    lower_half = np.linspace(-4, 0, 41)
    z = np.r_[SCORES, lower_half]
    leading, trend = (z**2, np.ones(len(z))) if odd else (z**3 / 3, z)
    near, mirrored = (np.exp(-((z[:, None] - other) ** 2) / (2 * _LEVEL_REACH**2)) for other in (z, -z))
    local = (near + mirrored if odd else near - mirrored) * np.outer(1 + z**2, 1 + z**2)
    weight = np.r_[np.zeros(len(SCORES)), np.exp(-(lower_half**2) / 2)] * trend
    detrend = (np.eye(len(z)) - np.outer(trend, weight) / (trend @ weight))[: len(SCORES)]
    prior = detrend @ (np.outer(leading, leading) + _LOCAL_SHARE * local) @ detrend.T
    return prior / max(prior[3, 3], prior[2, 2] / 4)


class Shrinkage(NamedTuple):
    """A linear map from exact fits to posterior means.

    A population's shape often grows or fades with age as a whole, as when obesity sets in. So each age
    column first gets the multiple of the overall `shape` that its `probes` find; `gains` treat the rest.
    """

    gains: Floats
    shape: Floats
    probes: Floats

    def __call__(self, pieces: Floats) -> Floats:
        along = (self.probes * pieces).sum(axis=(1, 2))[:, None, None] * self.shape
        return along + np.einsum("cflk,ckf->clf", self.gains, pieces - along)


@dataclass(frozen=True, eq=False)
class ShapeFitter:
    """A sample's whitened residuals, prepared for fitting under many weightings.

    Attributes
    ----------
    problems : list of (Problem, levels)
        The levels that have the same number of age columns.
    fitted : ndarray of bool, shape (columns, L)
        Which columns each level has enough rows for. The prior supplies the others.
    information : ndarray of shape (columns,)
        The number of independent rows that the sample is worth, for each column.
    """

    sphere: Harmonics
    problems: list[tuple[Problem, Bools]]
    fitted: Bools
    information: Floats
    roughness: Floats

    @classmethod
    def of(
        cls, design: Floats, roughness: Floats, residuals: Floats, weight: Floats, information: Floats
    ) -> Self:
        beyond = LEVELS * information[0]
        widths = np.clip(beyond // _ROWS_PER_COLUMN, beyond >= 2, design.shape[1]).astype(int)
        problems = [
            (Problem(design[:, :width], residuals, weight), widths == width)
            for width in np.unique(widths[widths > 0])
        ]
        fitted = np.arange(design.shape[1])[:, None] < widths
        return cls(harmonics(residuals.shape[1]), problems, fitted, information, roughness)

    def exact(self, weight: Floats) -> Floats:
        """The exact fits' departures from the normal, of shape (columns, L, harmonics)."""
        pieces = np.zeros((*self.fitted.shape, len(self.sphere.degree)))
        for problem, levels in self.problems:
            fits = problem.reweighted(weight).solve_grid(LEVELS[levels], self.sphere.fitted)
            fits[..., 0] -= SCORES[levels, None]
            pieces[: fits.shape[2], levels] = fits.transpose(2, 0, 1) @ self.sphere.analysis
        return pieces

    def _blocks(self) -> Iterator[tuple[int, int, Bools, Bools, Floats]]:
        """Each age column and degree, with its harmonics, its fitted levels and their sampling covariance."""
        for degree, noise in enumerate(self.sphere.noise):
            noise = _NOISE_MARGIN * (noise + np.diag(_ROUGH_NOISE * noise.diagonal().clip(0) + 1e-3))
            for column, seen in enumerate(self.fitted):
                if seen.any():
                    yield (
                        column,
                        degree,
                        self.sphere.degree == degree,
                        seen,
                        noise[seen][:, seen] / self.information[column],
                    )

    def shrinkage(self, pieces: Floats) -> Shrinkage:
        """The map to posterior means, under the priors that these fits suggest."""
        columns, levels, count = pieces.shape
        by_age = np.r_[1, _AGE_SHARE * (self.roughness[1:2] / self.roughness[1:]) ** 2]
        evidence, solved, sizes = np.zeros((columns, count, len(_LOG_SIZES))), [], np.exp(_LOG_SIZES)[:, None]
        for column, degree, own, seen, noise in self._blocks():
            usual = _USUAL_VARIANCE["odd" if degree % 2 else "even"] / max(degree, 1) ** 2
            prior = _level_prior(bool(degree % 2)) * by_age[column] * usual
            strength, axes = eigh(prior[seen][:, seen], noise)
            variance, signal = 1 + sizes * strength.clip(0), pieces[column][seen][:, own].T @ axes
            evidence[column, own] = -(signal**2 @ (1 / variance).T + np.log(variance).sum(axis=1)) / 2
            solved.append((column, own, seen, prior[:, seen] @ axes, variance, axes))
        evidence[1:] = evidence[1:].sum(axis=0)  # a harmonic's changes with age share one size
        belief = evidence - _LOG_SIZES**2 / (2 * _LOG_SIZE_SPREAD**2)
        belief = np.exp(belief - belief.max(axis=2, keepdims=True))
        belief /= belief.sum(axis=2, keepdims=True)
        gains = np.zeros((columns, count, levels, levels))
        for column, own, seen, reach, variance, axes in solved:
            shares = belief[column, own] @ (sizes / variance)
            gains[column][np.ix_(own, np.arange(levels), seen)] = (reach * shares[:, None]) @ axes.T

        shape, probes = np.einsum("flk,kf->lf", gains[0], pieces[0]), np.zeros_like(pieces)
        for column, _, own, seen, noise in self._blocks():
            if column:
                probes[column][np.ix_(seen, own)] = np.linalg.solve(noise, shape[np.ix_(seen, own)])
        precision = (probes * shape).sum(axis=(1, 2)) + 1 / (_AGE_SHARE * by_age)
        return Shrinkage(gains, shape, probes / precision[:, None, None])

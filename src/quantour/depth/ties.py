"""The least spread that rounded and tied columns can be said to have.

Where half the rows share a value the MAD is zero, and every other row would be infinitely far out.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from quantour.base.arrays import Floats, Ints
from quantour.depth.sample import PointMasses
from quantour.depth.spreads import medians

_TIED_SHARE = 0.1  # a normal column rounded to a quarter of its standard deviation has this much at its mode
_TIED_POINTS = 6  # in small samples, fewer may be equal by chance
_THINNEST = 1e-9  # the scale, in whitened units, of a direction in which most rows are exactly equal
_GRID = (np.arange(16) + 8.5) / 32  # the middle half of a distribution


def column_spreads(points: Floats, masses: Ints) -> tuple[Floats, Floats, np.ndarray]:
    """Each column's median, a scale that is zero only if it is constant, and whether it is heavily tied.

    The scale compares the middle of the deviations from the median with those of a normal sample at the same
    ranks, taking the rows at the mode for the nearest. So a rare answer is as far out as it is rare.
    """
    centers, scales, tied = np.zeros((3, points.shape[1]))
    total, equal = masses.sum(), masses.max() == 1
    for axis, column in enumerate(points.T):
        if equal:
            values, held = np.unique(column, return_counts=True)
        else:
            values, codes = np.unique(column, return_inverse=True)
            held = np.bincount(codes, masses)
        centers[axis] = medians(column[None].copy(), None if equal else masses)[0]
        modes = held >= held.max() * (1 - 1e-12)
        sharing = (column == values[modes.argmax()]).sum()
        repeated = sharing >= _TIED_POINTS or held.max() >= _TIED_POINTS * masses.min()
        tied[axis] = held.max() >= total / 2 or (repeated and held.max() >= _TIED_SHARE * total)
        rest = (values != centers[axis]) & ~(modes & (modes.sum() == 1))
        if rest.any():
            deviations = np.abs(values[rest] - centers[axis])
            order = np.argsort(deviations, kind="stable")
            reached = np.cumsum(held[rest][order])
            middle = deviations[order[np.searchsorted(reached, _GRID * reached[-1] * (1 - 1e-12))]]
            scales[axis] = middle.mean() / -ndtri((1 - _GRID) * reached[-1] / total / 2).mean()
    return centers, scales, (tied > 0) & (scales > 0)


@dataclass(frozen=True, eq=False)
class Noise:
    """Matrices F for which the spread along a direction u is at least the length of ``F @ u``."""

    of_ties: Floats
    of_rounding: Floats

    def along(self, axes: Floats) -> "Noise":
        """The same in the coordinates ``axes @ x``."""
        return Noise(self.of_ties @ axes.T, self.of_rounding @ axes.T)

    def least_scales(self, directions: Floats) -> Floats:
        spreads = (directions @ self.of_ties.T, directions @ self.of_rounding.T, _THINNEST * directions)
        return np.max([np.linalg.norm(spread, axis=1) for spread in spreads], axis=0)

    def shrinkage(self, most: float) -> Floats:
        """The symmetric map that shrinks directions just enough for their noise to be at most `most`."""
        _, sizes, axes = np.linalg.svd(np.vstack([self.of_ties, self.of_rounding]), full_matrices=False)
        return (axes.T * (most / np.maximum(sizes, most))) @ axes


def rounding_steps(sample: PointMasses) -> Floats:
    """The step to which each column is rounded, in lattice coordinates; zero if it is not rounded."""
    steps = np.zeros(sample.dimension)
    for axis in np.flatnonzero(sample.lattice.tolerances):
        column = sample.points[:, axis]
        steps[axis] = np.gcd.reduce((column - column[0]).astype(np.int64))
    return steps


def tied_noise(standardised: Floats, masses: Ints, tied: np.ndarray) -> Floats:
    """`Noise.of_ties`, in the units of `standardised`.

    It is the part of the tied columns' spread that the other columns do not explain, so it hides no row that
    breaks a relation between columns. `standardised` is centred and scaled by `column_spreads`.
    """
    noise = np.zeros((tied.sum(), len(tied)))
    if tied.any():
        shares = masses / masses.sum()
        clipped = standardised.clip(-3, 3)
        clipped = (clipped - shares @ clipped) * np.sqrt(shares)[:, None]
        lengths = np.linalg.norm(clipped, axis=0)
        clipped /= np.where(lengths > 0, lengths, 1)
        others, own = clipped[:, ~tied], clipped[:, tied]
        own -= others @ np.linalg.lstsq(others.T @ others, others.T @ own)[0]
        variances, axes = np.linalg.eigh(own.T @ own)
        noise[:, tied] = np.sqrt(variances.clip(0))[:, None] * axes.T
    return noise

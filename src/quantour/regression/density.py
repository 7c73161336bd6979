"""Estimate the response's density at the fitted quantile, row by row, for standard errors."""

import math
from statistics import NormalDist

import numpy as np

from quantour.base.arrays import Floats
from quantour.base.weighted import weighted_quantile
from quantour.regression.optimality import rounding_error
from quantour.solver import fit_quantile

_NORMAL = NormalDist()


def hall_sheather(count: float, tau: float) -> float:
    """The distance in level over which to difference quantiles (Hall and Sheather 1988)."""
    z = _NORMAL.inv_cdf(tau)
    return (1.5 * (_NORMAL.inv_cdf(0.975) * _NORMAL.pdf(z)) ** 2 / (2 * z**2 + 1) / count) ** (1 / 3)


def bandwidth(count: float, tau: float) -> float:
    """`hall_sheather`, halved until tau plus or minus it is a level."""
    width = hall_sheather(count, tau)
    while width >= min(tau, 1 - tau):
        width /= 2
    return width


def _gaussian(values: Floats) -> Floats:
    return np.exp(-0.5 * np.minimum(np.abs(values), 30) ** 2) / math.sqrt(2 * math.pi)


def iid_density(residual: Floats, weight: Floats, tau: float, width: int) -> Floats:
    """One density for all weighted residuals, from the slope of the ordered ones nearest zero."""
    count, weighted = len(residual), weight * residual
    first = int(np.count_nonzero(residual == 0))
    last = min(first + max(width + 1, math.ceil(count * hall_sheather(count, tau))), count - 1)
    if last <= first:
        return np.zeros(count)
    nearest = np.sort(weighted[np.argpartition(np.abs(weighted), [first, last])[first : last + 1]])
    steps = np.column_stack([np.ones(len(nearest)), np.arange(len(nearest))])
    # If several median lines fit, the steeper of the two extreme ones errs on the safe side.
    slopes = [sign * fit_quantile(steps, sign * nearest, 0.5).coef[1] for sign in (1, -1)]
    sparsity = max(slopes) * (count - width)
    return weight / sparsity if sparsity > 1e-9 * np.abs(nearest).max() else np.zeros(count)


def quotient_density(X: Floats, below: Floats, above: Floats, step: float) -> Floats:
    """From fits at the levels `step` either side (Hendricks and Koenker 1992); zero where they cross."""
    gap = X @ (above - below)
    return np.divide(2 * step, gap, out=np.zeros(len(gap)), where=gap > 100 * rounding_error(X, above))


def kernel_density(residual: Floats, weight: Floats, tau: float) -> Floats:
    """Powell's (1991) kernel on the weighted residuals, with one width for all rows."""
    weighted, step = weight * residual, bandwidth(len(residual), tau)
    lower, upper = np.quantile(weighted, [0.25, 0.75])
    spread = min(weighted.std(ddof=1), (upper - lower) / 1.34)
    width = spread * (_NORMAL.inv_cdf(tau + step) - _NORMAL.inv_cdf(tau - step))
    return weight * _gaussian(weighted / width) / width if width > 0 else np.zeros(len(residual))


def _relative_spread(X: Floats, residual: Floats, weight: Floats) -> Floats:
    """How widely each row scatters, up to a factor. Sizes are squashed first, so outliers have no pull."""
    size = np.abs(residual)
    squashed = size / (size + np.median(size[size > 0]))
    weighted = X.T * weight
    fitted = (X @ np.linalg.solve(weighted @ X, weighted @ squashed)).clip(0.1, 0.9)
    return fitted / (1 - fitted)


def _window(values: Floats, mass: Floats, tau: float, step: float) -> tuple[float, float, float]:
    """The quantiles either side of tau, and the mean density between them."""
    equal = mass.min() == mass.max()
    lower = upper = 0.0
    while lower == upper:  # ties may fill the whole window
        ends = weighted_quantile(values, np.clip([tau - step, tau + step], 0, 1), None if equal else mass)
        lower, upper, step = min(ends[0], 0), max(ends[1], 0), 2 * step
    half = (upper - lower) / 2
    distance = np.abs(values - (lower + half)) / half
    inside = (mass @ (distance < 1 - 1e-9) + mass @ (distance < 1 + 1e-9)) / 2  # rows at an end count half
    return lower, upper, inside / mass.sum() / (2 * half)


def adaptive_density(X: Floats, residual: Floats, weight: Floats, tau: float) -> Floats:
    """Powell's kernel, with widths that follow each row's spread and side. X must be well conditioned.

    The kernel only shares the density out among the rows. Its mean comes from a difference of
    quantiles, because in a long tail a kernel reaches into the crowded side and overstates it.
    The k rows that the fit passes through by construction get the average of the others.
    """
    on = residual == 0
    if on.all():
        return np.zeros(len(residual))
    spread = _relative_spread(X, residual, weight)
    standard = residual / spread
    evidence = 1 - on * min(X.shape[1] / on.sum(), 1)
    mass, step = weight * evidence, bandwidth(weight.sum() ** 2 / (weight @ weight), tau)
    lower, upper, mean_density = _window(standard[mass > 0], mass[mass > 0], tau, step)
    heights = _gaussian(standard / np.maximum(np.where(standard > 0, upper, -lower), (upper - lower) / 40))
    return mean_density * (evidence * heights * (mass.sum() / (heights @ mass)) + (1 - evidence)) / spread

"""Estimate the response's density at the fitted quantile, row by row, for standard errors."""

import math
from statistics import NormalDist

import numpy as np

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.weighted import weighted_quantile
from quantour.formulas.matrices import Matrix
from quantour.regression.matrices import gram
from quantour.regression.optimality import rounding_error
from quantour.solver import fit_quantile

_NORMAL = NormalDist()
_PRIOR_ROWS = 5  # a category's spread is shrunk as if it had this many more rows of average spread
_BISECTIONS = 20
_WIDEST = 1.0  # rows in a panel's window for each one beyond the fit; more would reach the crowded side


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


def quotient_density(X: Matrix, below: Floats, above: Floats, step: float) -> Floats:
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


def relative_spread(Z: Floats, residual: Floats, weight: Floats, factors: list[Ints]) -> Floats:
    """How widely each row scatters, up to a factor, given well-conditioned columns and large factors.

    Sizes are squashed first, so outliers count for little. Rows on the fit say nothing about the spread.
    """
    size = np.abs(residual)
    squashed, mass = size / (size + np.median(size[size > 0])), weight * (size > 0)
    mean = mass @ squashed / mass.sum()
    ridge = 1e-8 * mass.sum() * np.eye(Z.shape[1])  # a category of one row gets the average
    fitted = mean + Z @ np.linalg.solve(gram(Z, mass) + ridge, (mass * (squashed - mean)) @ Z)
    for cells in factors:
        prior = _PRIOR_ROWS * mass.sum() / np.count_nonzero(mass)
        fitted += (np.bincount(cells, mass * (squashed - fitted)) / (np.bincount(cells, mass) + prior))[cells]
    fitted = fitted.clip(0.1, 0.9)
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


def adaptive_density(standard: Floats, weight: Floats, tau: float, rank: int) -> Floats:
    """Powell's kernel on residuals of equal spread, with a width for each side of the fit.

    The kernel only shares the density out among the rows. Its mean comes from a difference of
    quantiles, because in a long tail a kernel reaches into the crowded side and overstates it.
    The rows that the fit passes through by construction get the average of the others.
    """
    on = standard == 0
    evidence = 1 - on * min(rank / on.sum(), 1)
    mass, step = weight * evidence, bandwidth(weight.sum() ** 2 / (weight @ weight), tau)
    lower, upper, mean_density = _window(standard[mass > 0], mass[mass > 0], tau, step)
    heights = _gaussian(standard / np.maximum(np.where(standard > 0, upper, -lower), (upper - lower) / 40))
    return mean_density * (evidence * heights * (mass.sum() / (heights @ mass)) + (1 - evidence))


def panel_width(standard: Floats, signs: Floats, weight: Floats, tau: float, cells: Ints) -> float:
    """A width for `panel_window` that catches about as many rows as Hall and Sheather's would.

    A row enters its cell's window when its distance from the fit, over the width, falls below the
    difference between its dual and that of the row on the fit.
    """
    on, count, levels = standard == 0, len(cells), np.count_nonzero(np.bincount(cells))
    held = np.bincount(cells, weight * on)
    pivot = np.divide(np.bincount(cells, weight * on * signs), held, where=held > 0, out=held * 0 + tau - 0.5)
    jump = np.abs(signs - pivot[cells])
    if not (off := ~on & (jump > 1e-7)).any():
        return float(np.abs(standard).max())
    reached = max(min(tau, 1 - tau), 1 / (count / levels + 1))  # no fit lies beyond a cell's last row
    wanted = count * min(2 * hall_sheather(weight.sum() ** 2 / (weight @ weight), reached), _WIDEST * reached)
    return float(weighted_quantile(np.abs(standard[off]) / jump[off], min(wanted / off.sum(), 0.5)))


def panel_window(scaled: Floats, weight: Floats, tau: float, cells: Ints) -> Bools:
    """The rows in a window of width 1 about each cell's fit, when the loss's corner is rounded off over it.

    With few rows to a cell, each effect follows its own rows, and quantiles of the residuals mislead.
    But the rounded loss has a curvature, which with the effects minimised out is the scatter within these
    windows. That holds for cells of any size, and however their rows depend on each other.
    """
    close = np.flatnonzero(np.abs(scaled) <= 1 + 1e-6)  # rounding moves an effect by half a width at most
    below = weight * (scaled < 0)
    below[close] = 0
    needed = np.bincount(cells, tau * weight - below)
    values, mass, own = scaled[close], weight[close], cells[close]
    start, step = np.full(len(needed), -0.5), 0.25
    for _ in range(_BISECTIONS):
        reached = np.bincount(own, mass * (start[own] + 1 - values).clip(0, 1), len(needed))
        start, step = start + np.where(reached < needed * (1 - 1e-9), step, -step), step / 2
    inside = np.zeros(len(cells), dtype=bool)
    inside[close] = np.abs(values - start[own] - 0.5) <= 0.5 + 1e-5
    return inside

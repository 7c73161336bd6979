"""Small array steps that several kinds of quantile share."""

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from quantour.base.arrays import Floats, Ints
from quantour.base.checks import as_floats
from quantour.geometry.directions import Whitening, whiten
from quantour.solver.conditioning import DependentColumnsError, careful_factor

# Standardised quantities this close count as equal, so that points collinear as typed stay collinear.
TOLERANCE = 1e-10


class Method(ABC):
    """A kind of multivariate quantile, prepared for one sample. Keyword arguments are its options."""

    exact = True
    rows: Ints | None = None
    usual_direction: Floats | None = None
    contour_directions = 360

    @abstractmethod
    def solve(self, tau: float, direction: Floats, guess: Floats | None) -> Floats:
        """The coefficients, of shape (k, d); k is 1 for a location. `guess` may speed the solve."""

    def spaced(self, directions: Floats) -> Floats:
        """Evenly spaced directions, mapped to those that spread this method's quantiles along a contour."""
        return directions


def as_number(value: float, name: str, least: float, most: float) -> float:
    """A number within bounds, ends included."""
    number = as_floats(value, name)
    if number.ndim or not least <= number <= most:
        raise ValueError(f"{name} must be a number from {least:g} to {most:g}; got {value!r:.80}.")
    return float(number)


def as_direction(direction: ArrayLike | None, size: int) -> Floats:
    """A unit vector."""
    if direction is None:
        raise ValueError(
            f"This quantile needs a direction, {size} numbers such as {[1] + [0] * (size - 1)!r:.40}."
        )
    vector = np.atleast_1d(as_floats(direction, "direction"))
    if vector.shape != (size,) or not np.isfinite(vector).all() or not vector.any():
        raise ValueError(f"direction needs {size} finite numbers, not all zero; got {direction!r:.80}.")
    return unit(vector)


def unit(vector: Floats, order: float = 2) -> Floats:
    """A vector scaled to length 1 in the norm of this order."""
    if order == 2:
        return vector / math.hypot(*vector)
    vector = vector / abs(vector).max()
    return vector / np.linalg.norm(vector, order)


def typical_sizes(values: Floats) -> Floats:
    """Each column's median size, zeros aside; 1 for a column of zeros."""
    sizes = (abs(column[column != 0]) for column in values.T)
    return np.array([np.median(size) if size.size else 1.0 for size in sizes])


def round_basis(vectors: Floats) -> Floats:
    """A (d, rank) map under which the rows point evenly in all directions, whatever their lengths."""
    sizes = typical_sizes(vectors)
    scaled = vectors / sizes
    lengths = np.linalg.norm(scaled, axis=1, keepdims=True)
    triangle = np.linalg.qr(scaled / np.where(lengths > 0, lengths, 1), mode="r")
    _, spread, axes = np.linalg.svd(triangle, full_matrices=False)
    kept = spread > 1e-12 * spread[0]
    if kept.sum() == len(sizes):  # unlike singular vectors, this root does not turn with rounding error
        return axes.T * (spread[0] / spread) @ axes / sizes[:, None]
    return axes[kept].T * (spread[0] / spread[kept]) / sizes[:, None]


def independent_basis(X: Floats, sample: int | None = None, shift: Floats | None = None) -> Floats:
    """A design's `round_basis`, scaled to give rows of about unit length. Dependent columns are refused.

    A `sample` of that many rows is tried first; the basis then depends on the rows' order.
    With `shift`, the basis is that of ``X - shift``.
    """
    moved = X if shift is None else X - shift
    for rows in (moved[:: len(X) // sample + 1] if sample else moved, moved):
        if (basis := round_basis(rows)).shape[1] == X.shape[1]:
            return basis / typical_sizes(np.linalg.norm(rows @ basis, axis=1, keepdims=True))
    careful_factor(X, None)  # names the columns
    raise DependentColumnsError("The columns of X must be independent; remove those that follow from others.")


def whiten_solid(points: Floats, weights: Floats | None = None, *, robust: bool = False) -> Whitening:
    """`whiten`, for methods that need the data to fill their space."""
    whitening = whiten(points, weights, robust=robust)
    if whitening.flat:
        raise ValueError(
            f"The data lie in a flat: column {whitening.flat[0] + 1} (index {whitening.flat[0]}) is "
            "constant or follows from the others. Drop it, or add rows."
        )
    return whitening


def rough_fit(X: Floats, Y: Floats) -> Floats:
    """A fit near the bulk of the rows, to take out of Y so that tolerances refer to the noise."""
    coef, leverage = np.zeros((X.shape[1], Y.shape[1])), np.linalg.norm(X, axis=1, keepdims=True).clip(1)
    for _ in range(3):
        misfit = abs(Y - X @ coef).max(axis=1, keepdims=True)
        weights = 1 / leverage / (misfit / typical_sizes(misfit)).clip(1)
        coef = np.linalg.lstsq(X * weights, Y * weights)[0]
    return coef


def mapped(vectors: Floats, basis: Floats) -> Floats:
    """``vectors @ basis``, with equal rows rounded equally, which BLAS does not promise."""
    return np.einsum("ij,jk->ik", vectors, basis)


def tie_groups(ordered: Floats, tolerance: Floats | float) -> Ints:
    """For sorted values, the number of each one's group of near-equals."""
    return np.cumsum(np.diff(ordered, prepend=ordered[:1]) > tolerance)

"""Exact linear quantile regression on arrays."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quantour.base.arrays import Floats, Ints
from quantour.base.blocks import ColumnBlocks
from quantour.base.checks import (
    MOST_COLUMNS,
    as_levels,
    as_matrix,
    as_vector,
    as_weights,
    check_finite,
    column_names,
)
from quantour.solver.passes import Sides
from quantour.solver.problem import Problem


@dataclass(frozen=True, eq=False)
class QuantileFit:
    """An optimal fit with its certificate. For a list of levels, each array has one more leading axis.

    Attributes
    ----------
    tau : float or ndarray
    coef : ndarray of shape (k,)
    objective : float
        The weighted sum of check losses.
    basis : ndarray of shape (k,)
        The indices of k rows that the fit passes through.
    """

    tau: Any
    coef: Floats
    objective: Any
    basis: Ints = field(repr=False)
    _load: Floats = field(repr=False)
    _sides: Sides = field(repr=False)

    @cached_property
    def dual(self) -> Floats:
        """The certificate a, of shape (n,), with ``X.T @ (w * a) = 0``.

        It is tau above the fit, tau - 1 below, and between the two on it.
        """
        below = (self._sides < 0).astype(np.float64)
        np.put_along_axis(below, self.basis, self._load, axis=-1)
        return np.subtract(np.asarray(self.tau)[..., None], below, out=below)


def check_losses(residual: Floats, tau: float | Floats) -> Floats:
    """The loss that a quantile regression sums."""
    return np.maximum(tau * residual, (tau - 1) * residual)


def prepare(
    X: ArrayLike, Y: Floats, sample_weight: ArrayLike | None, *, many_fits: bool
) -> tuple[Problem, Floats, Ints | None]:
    """Check a caller's design and weights against the responses, and prepare them for the solver.

    Also returns the design as an array, and the rows kept if zero weights removed any.
    """
    design: Any = X if isinstance(X, ColumnBlocks) else as_matrix(X, "X", rows=len(Y), finite=False)
    if design.shape[1] > MOST_COLUMNS:
        raise ValueError(f"X may have at most {MOST_COLUMNS:,} columns; got {design.shape[1]:,}.")
    names = column_names(X) or None
    weight = as_weights(sample_weight, len(Y))
    if sample_weight is None or weight.all():
        return Problem(design, Y, weight, names=names, many_fits=many_fits), design, None
    check_finite(design[:], "X")
    kept = np.flatnonzero(weight)
    return Problem(design[kept], Y[kept], weight[kept], names=names, many_fits=many_fits), design, kept


def fit_quantile(
    X: ArrayLike, y: ArrayLike, tau: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> QuantileFit:
    """Minimise the weighted check loss of ``y - X @ coef`` exactly.

    When several fits are optimal, the result is the limit from levels just below tau: the fit with
    the least mean, as with the inf quantile. Any tie left goes to the least first coefficient, and so on.

    Parameters
    ----------
    X : array-like of shape (n, k)
        Used as given: no intercept is added.
    y : array-like of shape (n,)
    tau : float or list of floats
        Levels strictly between 0 and 1, in any order.
    sample_weight : array-like of shape (n,), optional
        Relative weights. Whole numbers equal repeated rows, and zero equals removal.

    Examples
    --------
    >>> fit_quantile([[1], [1], [1], [1]], [1, 2, 3, 4], 0.5).coef
    array([2.])
    """
    taus = as_levels(tau)
    response = as_vector(y, "y")
    problem, design, kept = prepare(X, response[:, None], sample_weight, many_fits=len(taus) > 20)
    order = np.argsort(taus)
    _, loss, basis, load, sides = problem.solve(taus[order], keep_sides=True, label="Fitting levels")
    assert sides is not None
    basis = basis if kept is None else kept[basis]
    # Solving in the caller's own numbers leaves no trace of the conditioning: a median of 2 is 2.0.
    coef = np.asarray(np.linalg.solve(design[basis], response[basis][..., None]))[..., 0]
    if kept is not None:
        joined = design[:]
        every_side = np.array([np.where(response < joined @ fit, np.int8(-1), np.int8(1)) for fit in coef])
        every_side[:, kept] = sides
        sides = every_side
    if np.ndim(tau) == 0:
        return QuantileFit(float(taus[0]), coef[0], float(loss[0]), basis[0], load[0], sides[0])
    back = np.argsort(order) if (np.diff(order) < 0).any() else slice(None)
    return QuantileFit(taus, coef[back], loss[back], basis[back], load[back], sides[back])

"""What proves a fit optimal, whether it is the only optimum, and how it splits the rows."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from quantour.base.arrays import Floats, Ints

_AT_BOUND = 1e-9


class SignCounts(NamedTuple):
    """Rows below, on and above the fit. With an intercept and equal weights, below <= n tau <= below + on."""

    below: Any
    on: Any
    above: Any


@dataclass(frozen=True, eq=False)
class Certificate:
    """The proof that a fit is optimal. For a list of levels, each attribute has one more leading axis.

    Attributes
    ----------
    unique : bool
        Whether no other coefficients reach the same loss.
    imbalance : float
        The largest entry of ``X.T @ (w * dual)``, relative to its terms. It is zero but for rounding.
    dual : ndarray of shape (n,)
        For each row used: tau above the fit, tau - 1 below, and between the two on it.
    basis : ndarray of shape (k,)
        The positions in the data of k rows that the fit passes through.
    """

    unique: Any
    imbalance: Any
    dual: Floats = field(repr=False)
    basis: Ints


def rounding_error(X: Floats, coef: Floats) -> float:
    """A size below which a difference from ``X @ coef`` is rounding alone."""
    return 1e-13 * float(np.abs(X[:: len(X) // 1000 + 1]).max(axis=0) @ np.abs(coef))


def clean_residuals(X: Floats, y: Floats, coef: Floats, basis: Ints) -> Floats:
    """Residuals, exactly zero for the rows on the fit."""
    residual = y - X @ coef
    residual[np.abs(residual) <= max(rounding_error(X, coef), 8 * np.abs(residual[basis]).max())] = 0
    return residual


def is_unique(X: Floats, residual: Floats, dual: Floats, basis: Ints, tau: float) -> bool:
    """Whether the loss rises in every direction, ties among the rows allowed for.

    A move costs nothing only if each row on the fit stays on it, or leaves to the side where its dual
    already sits at the bound.
    """
    side = (dual > tau - _AT_BOUND).astype(np.float64) - (dual < tau - 1 + _AT_BOUND)
    free = side[basis] != 0
    if not free.any():
        return True
    others = np.setdiff1d(np.flatnonzero(residual == 0), basis)
    if not len(others):
        return False
    from scipy.optimize import linprog

    tied = np.unique(np.column_stack([X[others], side[others]]), axis=0)
    # How far each tied row leaves the fit as each free basis row leaves it, by one, to its own side.
    moves = (np.linalg.solve(X[basis].T, tied[:, :-1].T).T * side[basis])[:, free]
    bound, held = (moves * tied[:, -1:])[tied[:, -1] != 0], moves[tied[:, -1] == 0]
    farthest = linprog(-np.ones(free.sum()), -bound, np.zeros(len(bound)), held, np.zeros(len(held)), (0, 1))
    return bool(-farthest.fun < 0.5)

"""The few operations that treat dense and sparse designs alike."""

import numpy as np
from scipy import sparse

from quantour.base.arrays import Floats, Ints
from quantour.base.threads import slices
from quantour.formulas.matrices import Matrix
from quantour.solver.conditioning import inverse_factor

_CELLS_PER_PIECE = 2_000_000


def dense(matrix: Matrix) -> Floats:
    """As a plain array."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def pieces(rows: int, columns: int) -> list[slice]:
    """Runs of rows whose dense form is small."""
    return slices(rows, max(_CELLS_PER_PIECE // max(columns, 1), 1))


def unit_rows(columns: Ints, width: int) -> Matrix:
    """The rows that pick some coefficients out of `width`."""
    places = np.arange(len(columns) + 1)
    return sparse.csr_array((np.ones(len(columns)), columns, places), shape=(len(columns), width))


def group_sums(groups: Ints, values: Floats) -> Matrix:
    """The matrix that multiplies rows by `values` and adds them up within each group."""
    shape = (int(groups.max()) + 1, len(groups))
    return sparse.csc_array((values, groups, np.arange(len(groups) + 1)), shape=shape).tocsr()


def gram(Z: Floats, weight: Floats) -> Floats:
    """Z' diag(weight) Z, without a second copy of Z."""
    return sum((Z[rows].T * weight[rows]) @ Z[rows] for rows in pieces(*Z.shape))  # type: ignore[return-value]


def solve_gram(X: Matrix, weight: Floats, right: Floats) -> Floats:
    """A solution of X' diag(weight) X v = right."""
    if sparse.issparse(X):
        from quantour.solver.sparse import weighted_gram

        return weighted_gram(X, weight).solve(right)
    used = weight > 0
    whiten = inverse_factor(X[used] * np.sqrt(weight[used, None]))
    return whiten @ (whiten.T @ right) / used.sum()


def least_squares(X: Matrix, targets: Floats) -> tuple[Floats, Floats]:
    """Coefficients for each column of `targets`, and the share of its length that they leave unexplained."""
    if sparse.issparse(X):
        coef = solve_gram(X, np.ones(X.shape[0]), X.T @ targets)
    else:
        whiten = inverse_factor(X)
        coef = whiten @ np.linalg.solve(gram(Z := X @ whiten, np.ones(len(X))), Z.T @ targets)
    return coef, np.linalg.norm(targets - X @ coef, axis=0) / np.linalg.norm(targets, axis=0).clip(1e-300)


def column_sizes(X: Matrix) -> Floats:
    """The largest magnitude in each column."""
    return np.maximum(dense(X.max(axis=0)), -dense(X.min(axis=0))).ravel()


def nonzero_counts(X: Matrix) -> Ints:
    """How many rows each column is not zero in."""
    return np.bincount(X.indices, minlength=X.shape[1]) if sparse.issparse(X) else np.count_nonzero(X, axis=0)

"""Check a caller's design, and tell whether the dense solver or the sparse one should have it."""

from typing import Any

import numpy as np
from scipy import sparse

from quantour.base.arrays import Floats
from quantour.base.blocks import ColumnBlocks
from quantour.base.checks import MOST_COLUMNS, as_matrix, row_name
from quantour.base.threads import slices

MOST_SPARSE_COLUMNS = 500_000
_UNEVEN = 1e3  # a ratio of weights
_HIDDEN = 1e-11  # a row's slope, beside the total weight, that the dense solver's tolerance may hide

# Where the two solvers take equally long, as measured. The dense one warms each level from the last.
_SPARSE_FROM, _SPARSE_SHARE = 50, 1 / 3  # columns, and their share of non-zero values, to be stored as sparse
_WIDE = 150  # columns, from which pivots are too slow for any such design
_FEW_LEVELS, _MANY_LEVELS = 3, 10
_THIN = 12  # columns per non-zero value in a row
_SHORT_SPARSE, _SHORT_DENSE = 4, 16  # the square of the columns over the rows
_CELLS_PER_PIECE = 1_000_000


def as_design(X: Any, rows: int) -> Any:
    """X as a float array, column blocks or a CSC array. Only the last is checked for NaN here."""
    if isinstance(X, ColumnBlocks):
        return X
    if not sparse.issparse(X):
        return as_matrix(X, "X", rows=rows, finite=False)
    from quantour.solver.sparse.design import as_columns

    if X.ndim == 1:
        X = X.reshape(-1, 1)
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers only; its type is {X.dtype}.")
    if X.shape[0] != rows or not 0 < X.shape[1] <= MOST_SPARSE_COLUMNS:
        raise ValueError(
            f"A sparse X needs {rows} rows, one per observation, and from 1 to {MOST_SPARSE_COLUMNS:,} "
            f"columns; got shape {X.shape}."
        )
    X = as_columns(X)
    if not np.isfinite(X.data).all():
        bad = np.unique(X.indices[~np.isfinite(X.data)])
        raise ValueError(
            f"X has NaN or infinity in {bad.size} of {rows} rows, first in {row_name(bad[0])}. "
            "Drop or correct those rows."
        )
    return X


def suits_sparse_solver(design: Any, levels: int) -> bool:
    """Whether the sparse solver is the faster one for a design from `as_design`."""
    count, width = design.shape
    if not is_mostly_zeros(design):
        # The interior method runs at the speed of matrix products, which pivots cannot.
        return bool(
            _WIDE <= width <= MOST_COLUMNS and width**2 > _SHORT_DENSE * count and levels <= _MANY_LEVELS
        )
    if width >= _WIDE or levels > _FEW_LEVELS:
        return bool(width >= _WIDE)
    return bool(_filled(design) * _THIN < 1 or width**2 > _SHORT_SPARSE * count)


def is_mostly_zeros(design: Any) -> bool:
    """Whether a design from `as_design` has enough columns and zeros to be worth storing as sparse."""
    return bool(design.shape[1] >= _SPARSE_FROM and _filled(design) < _SPARSE_SHARE)


def hides_light_rows(design: Any, weight: Floats, taus: Floats) -> bool:
    """Whether some coefficient may rest on rows too light for the dense solver to see.

    That solver has one tolerance for all rows. The sparse one judges each edge by the rows that it moves.
    """
    least = weight.min()
    if least * _UNEVEN > weight.max() or least * min(taus.min(), 1 - taus.max()) > _HIDDEN * weight.sum():
        return False
    return design.shape[1] <= MOST_COLUMNS and _filled(design) < 1


def _filled(design: Any) -> float:
    """About the share of a design's values that are not zero."""
    count, width = design.shape
    if sparse.issparse(design):
        return float(design.nnz / (count * width))
    sample = design[:: count // 100 + 1]
    return np.count_nonzero(sample) / sample.size


def to_sparse(design: Any) -> Any:
    """A design from `as_design` as a CSC array."""
    if sparse.issparse(design):
        return design
    count, width = design.shape
    pieces = []
    for rows in slices(count, _CELLS_PER_PIECE // width + 1):
        piece = design[rows]
        filled = np.flatnonzero(piece != 0)
        row, column = np.divmod(filled, width)
        starts = np.searchsorted(row, np.arange(len(piece) + 1))
        pieces.append(sparse.csr_array((piece[row, column], column, starts), shape=piece.shape))
    return as_design(sparse.vstack(pieces, format="csr"), count)


def to_dense(design: Any) -> Any:
    """A design from `as_design` in a form that the dense solver takes."""
    if design.shape[1] > MOST_COLUMNS:
        raise ValueError(
            f"X may have at most {MOST_COLUMNS:,} columns, unless most of them are dummies; "
            f"got {design.shape[1]:,}."
        )
    return design.toarray() if sparse.issparse(design) else design


def has_factor(design: Any) -> bool:
    """Whether some neighbouring columns look like the dummies of one factor."""
    from quantour.solver.sparse.design import LEAST_LEVELS, factor_sizes

    count, width = design.shape
    return count >= width > LEAST_LEVELS and len(factor_sizes(to_sparse(design))[1]) >= LEAST_LEVELS

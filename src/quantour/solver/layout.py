"""Store a design and its responses as the kernels want them."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from quantour.base.arrays import Floats, Ints
from quantour.base.checks import check_finite
from quantour.base.threads import slices
from quantour.solver.conditioning import careful_factor, quick_factor
from quantour.solver.passes import BLOCK, Rows, measure_rows, thin_out

_EPSILON = float(np.finfo(np.float64).eps)
_ROWS_FOR_CONDITIONING = 1000  # and 40 for each column, and a hundredth of the rest
_MOST_SPREAD = 10  # the mean square of a column that a sample has whitened well enough
_SUMMING_ROUNDING = 16  # in a weighted sum of rows, in units of epsilon
_MOST_MAGNIFICATION = 1e4  # of rounding by whitening; allowing for more would hide real slopes
_BANDED_SHARE = 0.6  # of non-zero values, above which skipping zeros gains nothing
_BANDED_MAGNIFICATION = 100  # a design that whitening changes more than this cannot do without it


def _dense_blocks(count: int, columns: int) -> Ints:
    blocks = np.empty((-(-count // BLOCK), 3 + columns), dtype=np.int64)
    blocks[:] = np.arange(-3, columns)
    blocks[:, 0] = np.arange(0, count, BLOCK)
    blocks[:, 1] = np.minimum(blocks[:, 0] + BLOCK, count)
    blocks[:, 2] = columns
    return blocks


def whitened_rows(X: Floats, Y: Floats, weight: Floats, names: Sequence[object] | None) -> Rows:
    """Rows whose design has orthogonal columns of mean square 1. Refuses NaN and dependent columns."""
    count, width = X.shape
    columns, nearness = np.empty((width + Y.shape[1] + 1, count)), np.empty(count)
    columns[width:-1] = Y.T
    with np.errstate(all="ignore"):
        # A sample usually conditions the whole design, and then proves that its columns are independent.
        for stride in (count // (_ROWS_FOR_CONDITIONING + 40 * width + count // 100) | 1, 1, 0):
            if stride == 0:
                check_finite(X[:], "X")
            factor = quick_factor(X[::stride]) if stride else careful_factor(X, names)
            if factor is None:
                continue
            to_original = np.ascontiguousarray(lapack.dtrtri(factor)[0])
            sums = np.zeros(width + 2)
            for piece in slices(count, 8 * BLOCK):  # each is joined, whitened and measured while in the cache
                np.matmul(to_original.T, X[piece].T, out=columns[:width, piece])
                measure_rows(columns, piece.start, piece.stop, weight, nearness, sums)
            total, mass, spread = sums[:width], sums[-2], sums[-1]
            if spread < _MOST_SPREAD * width * count:
                break
    assert factor is not None
    rounding = np.abs(factor).max(axis=0) @ np.abs(to_original)
    tolerance = _EPSILON * mass * (_SUMMING_ROUNDING + min(rounding.max(), _MOST_MAGNIFICATION))
    blocks = _dense_blocks(count, len(columns))
    return Rows(columns, weight, nearness, blocks, total, to_original, rounding, tolerance)


def banded_rows(X: Floats, whitened: Rows) -> tuple[Rows, Ints] | None:
    """The same problem with a sparse design left sparse, and the order of its rows; None if no gain.

    Rows are sorted so that each block uses few columns: four of a cubic spline's, however many it has.
    """
    count, width = X.shape
    nonzero = X != 0
    if np.count_nonzero(nonzero) > _BANDED_SHARE * X.size or whitened.rounding.max() > _BANDED_MAGNIFICATION:
        return None
    last = nonzero[:, ::-1].argmax(axis=1)
    order = np.argsort(last.astype(np.uint16), kind="stable")
    scale = np.sqrt(count / np.einsum("ij,ij->j", X, X))
    columns = np.empty_like(whitened.columns)
    np.multiply(X[order].T, scale[:, None], out=columns[:width])
    columns[width:] = whitened.columns[width:, order]

    starts = np.union1d(np.arange(0, count, BLOCK), np.flatnonzero(np.diff(last[order])) + 1)
    stops = np.append(starts[1:], count)
    used = np.ones((len(starts), len(columns)), dtype=bool)
    used[:, :width] = np.logical_or.reduceat(nonzero[order], starts)
    blocks = np.column_stack([starts, stops, used.sum(axis=1), np.argsort(~used, axis=1, kind="stable")])
    weight = whitened.weight[order]
    total, rounding = columns[:width] @ weight, np.full(width, whitened.rounding.max())
    nearness = whitened.nearness[order]
    return Rows(columns, weight, nearness, blocks, total, np.diag(scale), rounding, whitened.tolerance), order


def reweighted_rows(rows: Rows, weight: Floats) -> Rows:
    """The same columns under other weights, which may be zero."""
    nearness = np.where(weight > 0, rows.nearness, np.nan)
    lengths = np.reciprocal(rows.nearness)
    growth = float((weight @ lengths) / (rows.weight @ lengths))
    total = rows.columns[: len(rows.total)] @ weight
    return rows._replace(weight=weight, nearness=nearness, total=total, tolerance=rows.tolerance * growth)


def sampled_rows(rows: Rows, wanted: int) -> Rows:
    """A smaller problem with nearly the same solutions."""
    picked, weight = np.empty(wanted + 2, np.int64), np.empty(wanted + 2)
    count = thin_out(rows.weight, rows.nearness, wanted, picked, weight)
    picked, weight = picked[:count], weight[:count]
    columns = rows.columns.take(picked, axis=1, mode="clip")
    blocks = _dense_blocks(len(picked), len(columns))
    total = columns[: len(rows.total)] @ weight
    return Rows(columns, weight, rows.nearness[picked], blocks, total, *rows[5:])

"""Find a well-conditioned basis for a design's columns, or name the columns that depend on others."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from quantour.base.arrays import Floats
from quantour.base.threads import slices

# A column with less than this share of its length outside the span of the earlier ones is redundant.
_DEPENDENT = 1e-11


class DependentColumnsError(ValueError):
    """The data cannot tell some coefficients apart."""


def quick_factor(X: Floats) -> Floats | None:
    """The triangle R with R'R = X'X / n, or None if squaring X loses too much precision."""
    gram = X.T @ X / len(X)
    factor, failed = lapack.dpotrf(gram)  # NumPy's wrapper would take a tenth of a small fit's time
    return factor if not failed and (factor.diagonal() ** 2 > 1e-9 * gram.diagonal() + 1e-280).all() else None


def careful_factor(X: Floats, names: Sequence[object] | None) -> Floats:
    """The same triangle by Householder reflections, refusing dependent columns."""
    count, width = X.shape
    if count < width:
        raise DependentColumnsError(
            f"A fit of {width} columns needs at least {width} rows with positive weight; got {count}."
        )
    factor = np.empty((0, width))
    for rows in slices(count, 20_000):
        factor = np.asarray(np.linalg.qr(np.vstack([factor, X[rows]]), mode="r"))
    unit = factor / np.maximum(np.abs(factor).max(axis=0), np.finfo(np.float64).tiny)
    redundant = np.flatnonzero(np.abs(unit.diagonal()) < _DEPENDENT)
    if redundant.size:
        raise DependentColumnsError(_explain(unit, int(redundant[0]), names))
    return factor / np.sqrt(count)


def inverse_factor(X: Floats) -> Floats:
    """The T that gives ``X @ T`` orthogonal columns of mean square 1, by the quick way if it will do."""
    factor = quick_factor(X)
    return np.asarray(np.linalg.inv(careful_factor(X, None) if factor is None else factor))


def _explain(factor: Floats, column: int, names: Sequence[object] | None) -> str:
    def name(index: int) -> str:
        return f"column {index + 1} (index {index})" if names is None else repr(str(names[index]))

    shares = np.abs(np.linalg.solve(factor[:column, :column], factor[:column, column]))
    sources = [name(index) for index in range(column) if shares[index] > 1e-7]
    if not sources:
        return f"The columns must be independent, but {name(column)} is zero in every row used. Remove it."
    return (
        f"The columns must be independent, but {name(column)} is a linear combination of "
        f"{', '.join(sources)}. Remove one of them."
    )

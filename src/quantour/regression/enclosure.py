"""Compare many rows with their own envelopes, without building a region for each."""

import numpy as np

from quantour.base.arrays import Bools, Floats
from quantour.base.threads import slices
from quantour.regression.envelopes import EnvelopeFit, fitted_level


def fitted_mass(fit: EnvelopeFit, p: float | None) -> float:
    """One of the fitted tangent masses. It need not be named if there is only one."""
    if p is None and len(fit.p) > 1:
        raise ValueError(f"p must be one of the fitted {fit.p.tolist()}; got None.")
    return float(fit.p[0 if p is None else fitted_level(fit.p, p)])


def encloses(fit: EnvelopeFit, X: Floats, Y: Floats, p: float | None) -> Bools:
    """Whether each row of Y is in the envelope at its row of X, boundary included. NaN is outside.

    With the levels put in order, a row clears the j-th lowest line when it clears any j lines.
    """
    needed = np.count_nonzero(fit.p < fitted_mass(fit, p)) + 1
    levels, directions, _ = fit.coef.shape
    planes = np.concatenate(
        [np.broadcast_to(fit.directions, (levels, *fit.directions.shape)), -fit.coef], axis=2
    )
    planes = planes.reshape(levels * directions, -1)
    # Rows on a fitted line must not fall outside it by rounding.
    planes = np.hstack([planes, 1e-12 * np.abs(planes)])
    inside = np.empty(len(X), dtype=bool)
    for piece in slices(len(X), max(100_000 // len(planes), 1)):
        rows = np.hstack([Y[piece], X[piece]])
        cleared = (np.hstack([rows, np.abs(rows)]) @ planes.T >= 0).reshape(-1, levels, directions)
        inside[piece] = (cleared.sum(axis=1, dtype=np.int16) >= needed).all(axis=1)
    return inside

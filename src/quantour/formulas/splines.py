"""Cubic B-spline columns for smooth curves."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline

from quantour.base.arrays import Floats


def spline_basis(x: ArrayLike, interior_knots: ArrayLike, lower: float = 0.0, upper: float = 1.0) -> Floats:
    """Clamped cubic B-splines at `x`, of shape (len(x), len(interior_knots) + 4).

    Each row sums to 1, so the columns hold an intercept. Knots may come in any order. The caller keeps
    `x` within [lower, upper], ends included: beyond them the end polynomials simply continue.
    """
    knots = np.concatenate([[lower] * 4, np.sort(np.asarray(interior_knots, dtype=float)), [upper] * 4])
    points = np.atleast_1d(np.asarray(x, dtype=float))
    if points.size == 0:  # which SciPy refuses
        return np.empty((0, len(knots) - 4))
    return BSpline.design_matrix(points, knots, 3, extrapolate=True).toarray()

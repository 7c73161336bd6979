"""Between measurements and z-scores, given L, M and S. NaN passes through."""

import numpy as np
from scipy.special import boxcox, inv_boxcox

from quantour.base.arrays import Bools, Floats

TAILS = ("plain", "who")


def from_zscore(z: Floats | float, L: Floats, M: Floats, S: Floats) -> Floats:
    """The measurement with this z-score; NaN past -1 / (L S), which no measurement reaches."""
    return np.where(L * S * z > -1, M * inv_boxcox(S * z, L), np.nan)


def to_zscore(y: Floats, L: Floats, M: Floats, S: Floats, tails: str = "plain") -> Floats:
    """The z-score. WHO's rule goes on beyond 3 in steps of the distance between z = 2 and z = 3."""
    z = boxcox(y / M, L) / S
    if tails == "plain":
        return z
    side = np.where(z < 0, -1.0, 1.0)
    second, third = from_zscore(2 * side, L, M, S), from_zscore(3 * side, L, M, S)
    return np.where(abs(z) > 3, 3 * side + (y - third) / abs(third - second), z)


def is_implausible(y: Floats, L: Floats, M: Floats, S: Floats) -> Bools:
    """Whether a value is probably a slip, judged on scales that, unlike z, have no ceiling."""
    distance = np.log(y / M) / S
    # CDC's modified z-score counts in halves of the distance from the median to z = -2 or 2. That distance
    # is itself unbounded under strong skewness, so the plain ratio has a limit too.
    implausible, far = abs(distance) > 8, np.flatnonzero(abs(distance) > 1)
    y, L, M, S = y[far], L[far], M[far], S[far]
    modified = 2 * (y - M) / abs(from_zscore(np.where(y < M, -2.0, 2.0), L, M, S) - M)
    implausible[far] |= (modified < -5) | (modified > 8)
    return implausible

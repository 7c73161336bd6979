"""Between measurements and z-scores, given L, M and S. NaN passes through."""

from collections.abc import Callable

import numpy as np

from quantour.base.arrays import Bools, Floats

TAILS = ("plain", "who")


def _nonzero(L: Floats) -> Floats:
    """L, with 0 replaced by a number so small that each formula gives its limit."""
    return L if np.all(L) else np.where(L == 0, 1e-200, L)


def from_zscore(z: Floats | float, L: Floats, M: Floats, S: Floats, tails: str = "plain") -> Floats:
    """The measurement with this z-score. Plain scores end at -1 / (L S), past which it is NaN."""
    if tails == "plain":
        L = _nonzero(L)
        change = L * S * z
        return M * np.exp(np.log1p(np.where(change > -1, change, np.nan)) / L)
    return at_who_zscore(z, lambda plain: from_zscore(plain, L, M, S))


def who_tail(y: Floats, side: Floats, second: Floats, third: Floats) -> Floats:
    """WHO's score beyond 3 on a `side`, in steps of the distance between the lines at z = 2 and z = 3."""
    return 3 * side + (y - third) / abs(third - second)


def at_who_zscore(z: Floats | float, at_plain: Callable[[Floats], Floats]) -> Floats:
    """The inverse of WHO's score, from that of the plain one."""
    inner, second = at_plain(np.clip(z, -3, 3)), at_plain(2 * np.sign(z))
    return inner + np.maximum(np.abs(z) - 3, 0) * (inner - second)


def to_zscore(y: Floats, L: Floats, M: Floats, S: Floats, tails: str = "plain") -> Floats:
    """The z-score, with plain tails or with `who_tail`."""
    L = _nonzero(L)
    z = np.asarray(np.expm1(L * np.log(y / M)) / (L * S))
    if tails == "who" and (far := np.flatnonzero(np.abs(z) > 3)).size:
        y, L, M, S, side = (np.broadcast_to(part, z.shape).take(far) for part in (y, L, M, S, z))
        side = np.sign(side)
        second, third = from_zscore(2 * side, L, M, S), from_zscore(3 * side, L, M, S)
        z.put(far, who_tail(y, side, second, third))
    return z


def modified_zscore(y: Floats, L: Floats, M: Floats, S: Floats) -> Floats:
    """CDC's score without a ceiling, in halves of the distance from the median to z = -2 or 2."""
    return 2 * (y - M) / abs(from_zscore(np.where(y < M, -2.0, 2.0), L, M, S) - M)


def is_implausible(y: Floats, L: Floats, M: Floats, S: Floats) -> Bools:
    """Whether a value is probably an entry error, judged on scales that, unlike z, have no ceiling."""
    distance = np.log(y / M) / S
    # The distance to z = 2 is itself unbounded under strong skewness, so the plain ratio has a limit too.
    implausible, far = abs(distance) > 8, np.flatnonzero(abs(distance) > 1)
    modified = modified_zscore(y[far], L[far], M[far], S[far])
    implausible[far] |= (modified < -5) | (modified > 8)
    return implausible

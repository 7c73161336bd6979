"""P-splines in a power of age (Eilers and Marx, 1996), smoothed by marginal likelihood.

LMS curves and joint charts share them. A curve is held as a straight line plus further terms, scaled so that
the roughness penalty is their plain sum of squares.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from quantour.base.arrays import Floats
from quantour.base.checks import as_floats
from quantour.base.compiled import kernel
from quantour.base.weighted import weighted_quantile

INTERVALS = 20
COLUMNS = INTERVALS + 3
KNOTS = np.arange(-3, INTERVALS + 4) / INTERVALS
AGE_POWERS = (1.0, 0.75, 0.55, 0.4, 0.25)

TO_SPLINE = np.column_stack(
    [np.ones(COLUMNS), np.linspace(-1, 1, COLUMNS), np.linalg.pinv(np.diff(np.eye(COLUMNS), 2, axis=0))]
)
FROM_SPLINE = np.linalg.inv(TO_SPLINE)
_LOG_PENALTIES = np.arange(0.0, 24.1, 0.5)
_PENALTIES = np.exp(_LOG_PENALTIES)


def position(age: Floats, youngest: float, oldest: float, power: float, origin: float) -> Floats:
    """The time since `origin` to a power, scaled so that the ages run from 0 to 1."""
    start = ((youngest - origin) / (oldest - origin)) ** power
    return (((age - origin) / (oldest - origin)) ** power - start) / (1 - start)


def knots_at_quantiles(ages: Floats, count: int, weight: Floats | None = None) -> Floats:
    """Up to `count` interior knots, with equally many rows between them. Tied ages give fewer."""
    inner = np.unique(weighted_quantile(ages, np.arange(1, count + 1) / (count + 1), weight))
    return inner[(ages.min() < inner) & (inner < ages.max())]


def knots_within(knots: ArrayLike, youngest: float, oldest: float, whose: str) -> Floats:
    """The caller's interior knots in order, refusing any that lie outside the ages."""
    inner = np.unique(as_floats(knots, "knots"))
    if not ((youngest < inner) & (inner < oldest)).all():
        raise ValueError(
            f"knots must lie strictly between {youngest:g} and {oldest:g}, the ages of {whose}; "
            f"got {inner.tolist()}."
        )
    return inner


def basis(positions: Floats, knots: Floats = KNOTS) -> Floats:
    """The cubic B-splines on `knots`, one row per position. Past the ends their polynomials continue."""
    splines = np.zeros((len(positions), len(knots) - 4))
    _fill_basis(np.ascontiguousarray(positions), knots, splines)
    return splines


@kernel
def _fill_basis(positions: Floats, knots: Floats, splines: Floats) -> None:
    """De Boor's recurrence. SciPy's takes longer than the rest of scoring a child."""
    piece, last = 3, len(knots) - 5
    for i, x in enumerate(positions):
        while piece > 3 and x < knots[piece]:
            piece -= 1
        while piece < last and x >= knots[piece + 1]:
            piece += 1
        splines[i, piece] = 1.0
        for degree in range(1, 4):
            for j in range(piece - degree + 1, piece + 1):
                rising = splines[i, j] * (x - knots[j]) / (knots[j + degree] - knots[j])
                splines[i, j - 1] += splines[i, j] - rising
                splines[i, j] = rising


@dataclass(frozen=True, eq=False)
class Smoothness:
    """For each of a stack of curves: the best penalty, its log marginal likelihood and degrees of freedom."""

    penalty: Floats
    evidence: Floats
    df: Floats


def choose_smoothness(
    information: Floats, target: Floats, line_penalty: Floats, asked: Floats | None = None
) -> Smoothness:
    """The best penalties for log-likelihoods ``target @ terms - terms @ information @ terms / 2``.

    A curve whose degrees of freedom are `asked` for, and are not NaN, gets the penalty that gives those.
    """
    line = information[:, :2, :2] + line_penalty[:, None, None] * np.eye(2)
    inverse = np.linalg.inv(line)
    carried = information[:, 2:, :2] @ inverse
    strength, axes = np.linalg.eigh(information[:, 2:, 2:] - carried @ information[:, :2, 2:])
    strength = np.maximum(strength, 0)[:, :, None]
    signal = axes.mT @ (target[:, 2:, None] - carried @ target[:, :2, None])
    evidence = (signal**2 / (strength + _PENALTIES) - np.log1p(strength / _PENALTIES)).sum(axis=1) / 2

    # A parabola through the best grid point and its neighbours keeps the choice continuous in the data.
    best = evidence.argmax(axis=1).clip(1, len(_PENALTIES) - 2)
    low, middle, high = evidence[np.arange(len(best)), best + np.array([[-1], [0], [1]])]
    shift = ((high - low) / np.maximum(4 * middle - 2 * low - 2 * high, 1e-12)).clip(-1, 1)
    penalty = np.exp(_LOG_PENALTIES[best] + shift * (_LOG_PENALTIES[1] - _LOG_PENALTIES[0]))
    for curve in [] if asked is None else np.flatnonzero(asked > 2):
        logs = np.linspace(40, -15, 1101)
        dfs = 2 + (strength[curve] / (strength[curve] + np.exp(logs))).sum(axis=0)
        penalty[curve] = np.exp(np.interp(asked[curve], dfs, logs))  # type: ignore[index]
    line_evidence = (target[:, None, :2] @ inverse @ target[:, :2, None]).ravel() / 2
    df = 2 + (strength / (strength + penalty[:, None, None])).sum(axis=(1, 2))
    return Smoothness(penalty, middle + shift * (high - low) / 4 + line_evidence, df)


def penalty_diagonal(penalty: Floats, line_penalty: Floats) -> Floats:
    """Each curve's penalty on each of its terms."""
    return np.where(np.arange(COLUMNS) < 2, line_penalty[:, None], penalty[:, None])

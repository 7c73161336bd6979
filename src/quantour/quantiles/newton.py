"""The one minimiser behind the norm-based quantiles and their regressions.

Newton's method is tried first, and takes two or three passes from a good start. It stalls when the answer
is on or beside a kink, such as a data point; the kinks are then smoothed, and sharpened by stages.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dnrm2
from scipy.linalg.lapack import dgesv

from quantour.base.arrays import Floats

SHARP = 1e-11
_SMOOTHINGS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, SHARP)
_BALANCED = 1e-11
_NEAR_ENOUGH = 1e-9
_MANY_UNKNOWNS = 8


def _length(array: Floats) -> float:
    return dnrm2(array.ravel())


class Sums(NamedTuple):
    """A loss and its derivatives at coefficients of shape (k, d), as `losses.sum_rows` describes them."""

    value: float
    score: Floats
    jacobian: Floats
    irls: Floats
    strength: float
    clearance: float

    @property
    def imbalance(self) -> float:
        return _length(self.score) / self.strength

    def reweighted_step(self) -> Floats:
        return np.asarray(np.linalg.solve(self.irls, self.score))

    def newton_step(self) -> Floats:
        return dgesv(self.jacobian, self.score.ravel())[2].reshape(self.score.shape)

    def miss(self, length: float, since: float = 0.0) -> float:
        """How far from balance a Newton step this long may end, on a Jacobian taken `since` away.

        The error is of second order in the bulk, and larger by the clearance squared in the nearest row.
        """
        if length + since > self.clearance / 5:
            return math.inf
        return length * (length + 2 * since) * (1 + 1 / (self.strength * self.clearance**2))


Evaluate = Callable[[Floats, float, bool], Sums]  # of the coefficients, the smoothing, and `curved`


def suits_reweighting(width: int, dimension: int) -> bool:
    """With many responses, reweighted least squares converges quickly and costs far less than a Jacobian."""
    return width * dimension > _MANY_UNKNOWNS and dimension > 3


def minimise(evaluate: Evaluate, start: Floats) -> tuple[Floats, float]:
    """The coefficients at which the score vanishes, and their distance from a kink.

    The residuals should be of about unit size.
    """
    coef, here = start, None
    if suits_reweighting(*coef.shape):
        here, stretch = evaluate(coef, SHARP, False), 1.0
        while here.imbalance > _NEAR_ENOUGH:
            step = stretch * here.reweighted_step()
            there = evaluate(coef + step, SHARP, False)
            if not there.imbalance < here.imbalance / 2:
                break
            # Reweighting falls short by a steady share, which the slope that is left reveals.
            stretch = min(max(stretch / (1 - np.vdot(step, there.score) / np.vdot(step, here.score)), 1), 2)
            coef, here = coef + step, there
        else:
            return coef, here.clearance
    coef, here, done = _descend(evaluate, coef, SHARP, hasty=True)
    for smoothing in () if done else _SMOOTHINGS:
        coef, here, done = _descend(evaluate, coef, smoothing * max(abs(coef).max(), 1), hasty=False)
    if not done:
        raise ValueError(
            "The quantile did not converge. Put the columns on comparable scales, or use a tau nearer 0.5."
        )
    return coef, here.clearance


def approach(evaluate: Evaluate, start: Floats) -> Floats:
    """Coefficients near the minimum, from a sample of the rows whose kinks are smoothed."""
    return _descend(evaluate, start, 1e-2, hasty=True, enough=1e-3)[0]


def _descend(
    evaluate: Evaluate, coef: Floats, smoothing: float, hasty: bool, enough: float = _BALANCED
) -> tuple[Floats, Sums, bool]:
    """Damped Newton steps at one smoothing. If `hasty`, give up once they are being cut short."""
    here = evaluate(coef, smoothing, True)
    for _ in range(15 if hasty else 300):
        if here.imbalance <= enough:
            return coef, here, True
        step = here.newton_step()
        length, reach = _length(step), 4 + _length(coef)
        if (miss := here.miss(length)) < _NEAR_ENOUGH:
            return coef + step, here, True
        if here.miss(miss, length) < _NEAR_ENOUGH:  # one more step will do, even on the old Jacobian
            last = evaluate(coef + step, smoothing, False)._replace(jacobian=here.jacobian).newton_step()
            if here.miss(_length(last), length) < _NEAR_ENOUGH:
                return coef + step + last, here, True
        if not hasty and length <= 1e-3 * smoothing + 1e-15 * reach:
            return coef, here, True
        if np.vdot(step, here.score) <= 0:
            step = here.reweighted_step()
        elif length > reach:
            step *= reach / length
        for _ in range(4 if hasty else 60):
            there = evaluate(coef + step, smoothing, True)
            if _is_progress(here, there, step):
                break
            step /= 2
        else:
            return coef, here, False
        coef, here = coef + step, there
    return coef, here, False


def _is_progress(here: Sums, there: Sums, step: Floats) -> bool:
    """Judged by slopes, since near the end the loss changes by less than its rounding error."""
    overshot = np.vdot(step, there.score) < -0.5 * np.vdot(step, here.score)
    return not overshot and there.value <= here.value + 1e-13 * abs(here.value)

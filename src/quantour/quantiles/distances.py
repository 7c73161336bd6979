"""Two quick forms of `sum_rows` for the commonest loss, ``|e| + u @ e`` about a location."""

import numpy as np

from quantour.base.arrays import Floats
from quantour.base.compiled import kernel
from quantour.quantiles.losses import RIDGE, VECTORISED, RowSums


@kernel(fastmath=VECTORISED)
def sum_in_plane(
    Y: Floats, weights: Floats, start: int, stop: int, coef: Floats, tilt: Floats, smoothing: float
) -> RowSums:
    """For Y of shape (2, n), with every sum held in a register."""
    xs, ys, weights = Y[0, start:stop], Y[1, start:stop], weights[start:stop]
    x0, y0, u, v = coef[0, 0], coef[0, 1], tilt[0], tilt[1]
    value = strength = irls = along = up = xx = xy = yy = nearness = 0.0
    for i in range(len(weights)):
        x, y, weight = xs[i] - x0, ys[i] - y0, weights[i]
        length = np.sqrt(x * x + y * y + smoothing * smoothing)
        inverse = 1 / length
        cosine, sine, force = x * inverse, y * inverse, weight * inverse
        value += weight * (length + u * x + v * y)
        strength += weight
        irls += force
        along += weight * cosine
        up += weight * sine
        xx += force * (cosine * cosine)
        xy += force * (cosine * sine)
        yy += force * (sine * sine)
        nearness += inverse**8  # a sum vectorises where a maximum does not, and errs on the safe side
    score, jacobian = np.empty((1, 2)), np.full((2, 2), -xy)
    score[0, 0], score[0, 1] = along + strength * u, up + strength * v
    jacobian[0, 0], jacobian[1, 1] = irls - xx + RIDGE * irls, irls - yy + RIDGE * irls
    return value, score, jacobian, np.full((1, 1), irls), strength, nearness**-0.125


@kernel(fastmath=VECTORISED)
def sum_by_row(
    data: Floats, weights: Floats, origin: Floats, scale: float, coef: Floats, tilt: Floats, smoothing: float
) -> RowSums:
    """For many columns, straight from the caller's rows: ``(data - origin) / scale``. No Jacobian."""
    score, residual, shrink = np.zeros(len(tilt)), np.empty(len(tilt)), 1 / scale
    value, strength, irls, clearance, point = 0.0, 0.0, 0.0, np.inf, coef[0]
    for i in range(len(data)):
        square, lean = smoothing * smoothing, 0.0
        for j in range(len(tilt)):
            gap = (data[i, j] - origin[j]) * shrink - point[j]
            residual[j] = gap
            square += gap * gap
            lean += gap * tilt[j]
        length = np.sqrt(square)
        force = weights[i] / length
        for j in range(len(tilt)):
            score[j] += force * residual[j]
        value, strength = value + weights[i] * (length + lean), strength + weights[i]
        irls, clearance = irls + force, min(clearance, length)
    for j in range(len(tilt)):
        score[j] += strength * tilt[j]
    return value, score.reshape(1, -1), np.empty((0, 0)), np.full((1, 1), irls), strength, clearance

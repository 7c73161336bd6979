"""The losses behind the norm-based quantiles, summed over rows with two derivatives.

A length |e| is smoothed to sqrt(e^2 + smoothing^2). Each row's Jacobian is a diagonal plus two outer
products, and rows are handled a block at a time, by column, so that the loops vectorise.
"""

from typing import NamedTuple

import numpy as np

from quantour.base.arrays import Floats
from quantour.base.compiled import kernel

POWER, HUBER, REVISED = 0, 1, 2
_BLOCK = 256
RIDGE = 1e-14  # gives a Newton step even where the loss is flat, as between collinear points
VECTORISED = {"reassoc", "contract"}
# `irls` is the weight, or the matrix, of iteratively reweighted least squares.
# Places in a block's two scratch arrays: a vector per row, and a number per row.
_RESIDUAL, _SCORE, _DIAGONAL, _LEFT, _RIGHT, _OTHER_LEFT, _OTHER_RIGHT = range(7)
_LOSS, _IRLS, _STRENGTH, _CLEARANCE, _INVERSE, _MEAN_SLOPE, _SPARE = range(7)

RowSums = tuple[float, Floats, Floats, Floats, float, float]


class Loss(NamedTuple):
    """A loss of the residual vector e, with u for `tilt`.

    POWER is ``norm(abs(e) + skew * e, r) + u @ e``. HUBER is ``(1 + u @ e / |e|) * huber(|e|, c)``.
    REVISED has no loss, only the score ``(1 + u @ e / |e|) * e / max(|e|, c)``.
    """

    kind: int
    constant: float  # r or c
    tilt: Floats
    skew: Floats


@kernel(fastmath=VECTORISED)
def raise_to(values: Floats, exponent: float, size: int) -> None:
    """Raise the first `size` values in place. Products and square roots vectorise; other powers do not."""
    if exponent == 0.5:
        for i in range(size):
            values[i] = np.sqrt(values[i])
    elif exponent == 1.5:
        for i in range(size):
            values[i] *= np.sqrt(values[i])
    elif exponent == 2:
        for i in range(size):
            values[i] *= values[i]
    elif exponent == 3:
        for i in range(size):
            values[i] *= values[i] * values[i]
    else:
        for i in range(size):
            values[i] = np.exp(exponent * np.log(values[i]))  # quicker than ** and accurate enough


@kernel(fastmath=VECTORISED)
def _radial_terms(
    loss: Loss, smoothing: float, curved: bool, size: int, vectors: Floats, scalars: Floats
) -> None:
    c, over_c, minimised = loss.constant, 1 / max(loss.constant, 1e-300), 1.0 if loss.kind == HUBER else 0.0
    length, lean, inverse = scalars[_CLEARANCE], scalars[_SPARE], scalars[_INVERSE]
    slope, value, irls, mean_slope = scalars[_STRENGTH], scalars[_LOSS], scalars[_IRLS], scalars[_MEAN_SLOPE]
    for i in range(size):
        length[i], lean[i] = smoothing * smoothing, 0.0
    for j in range(len(loss.tilt)):
        residual, index = vectors[_RESIDUAL, j], loss.tilt[j]
        for i in range(size):
            length[i] += residual[i] * residual[i]
            lean[i] += index * residual[i]
    for i in range(size):
        length[i] = np.sqrt(length[i])
        inverse[i] = 1 / length[i]
        lean[i] *= inverse[i]
    for i in range(size):
        distance, weight, steepness = length[i], 1 + lean[i], min(length[i] * over_c, 1.0)
        huber = minimised * (steepness * distance / 2 if distance < c else distance - c / 2)
        slope[i], value[i], mean_slope[i] = steepness, weight * huber, huber * inverse[i]
    for i in range(size):
        irls[i] = ((1 + lean[i]) * slope[i] - mean_slope[i] * lean[i]) * inverse[i]
    for j in range(len(loss.tilt)):
        residual, index, score = vectors[_RESIDUAL, j], loss.tilt[j], vectors[_SCORE, j]
        for i in range(size):
            score[i] = irls[i] * residual[i] + mean_slope[i] * index
        if curved:
            diagonal, left, right = vectors[_DIAGONAL, j], vectors[_LEFT, j], vectors[_RIGHT, j]
            other_left, other_right = vectors[_OTHER_LEFT, j], vectors[_OTHER_RIGHT, j]
            for i in range(size):
                outward = residual[i] * inverse[i]
                turning = (slope[i] - mean_slope[i]) * inverse[i] * (index - lean[i] * outward)
                bend = (1 + lean[i]) * over_c if length[i] < c else 0.0
                diagonal[i], left[i], right[i] = irls[i], outward, (bend - irls[i]) * outward + turning
                other_left[i], other_right[i] = turning, outward


@kernel(fastmath=VECTORISED)
def _power_terms(
    loss: Loss, smoothing: float, curved: bool, size: int, vectors: Floats, scalars: Floats
) -> None:
    r, dimension = loss.constant, len(loss.tilt)
    largest, total, norm, clearance = scalars[_SPARE], scalars[_STRENGTH], scalars[_LOSS], scalars[_CLEARANCE]
    irls = scalars[_IRLS]
    for i in range(size):
        largest[i], total[i], clearance[i] = 0.0, 0.0, np.inf
    for j in range(dimension):
        residual, smooth, part = vectors[_RESIDUAL, j], vectors[_OTHER_LEFT, j], vectors[_OTHER_RIGHT, j]
        skew = loss.skew[j]
        for i in range(size):
            smooth[i] = np.sqrt(residual[i] * residual[i] + smoothing * smoothing)
            part[i] = smooth[i] + skew * residual[i]
        for i in range(size):
            largest[i], clearance[i] = max(largest[i], part[i]), min(clearance[i], smooth[i])
    for j in range(dimension):
        part, share = vectors[_OTHER_RIGHT, j], vectors[_LEFT, j]
        for i in range(size):
            share[i] = part[i] / largest[i]
        raise_to(share, r, size)
        for i in range(size):
            total[i] += share[i]
    for i in range(size):
        norm[i] = total[i]
    raise_to(norm, 1 / r, size)
    for i in range(size):
        norm[i] *= largest[i]
    for i in range(size):
        irls[i], largest[i], total[i] = 1 / norm[i], norm[i] / total[i], 1.0
    for j in range(dimension):
        residual, smooth, part = vectors[_RESIDUAL, j], vectors[_OTHER_LEFT, j], vectors[_OTHER_RIGHT, j]
        score, diagonal, left, right = (
            vectors[_SCORE, j],
            vectors[_DIAGONAL, j],
            vectors[_LEFT, j],
            vectors[_RIGHT, j],
        )
        index, skew = loss.tilt[j], loss.skew[j]
        # Short loops over few arrays vectorise. Until the last, `right` holds each part's slope.
        for i in range(size):
            smooth[i], part[i] = 1 / smooth[i], 1 / part[i]
        for i in range(size):
            right[i] = residual[i] * smooth[i] + skew
        for i in range(size):
            left[i] *= largest[i] * part[i]
        for i in range(size if curved else 0):
            diagonal[i] = left[i] * (
                (r - 1) * right[i] * right[i] * part[i] + smoothing * smoothing * smooth[i] ** 3
            )
        for i in range(size):
            left[i] *= right[i]
            score[i] = left[i] + index
        for i in range(size if curved else 0):
            right[i] = (1 - r) * left[i] * irls[i]
        for i in range(size):
            norm[i] += index * residual[i]


@kernel(fastmath=VECTORISED)
def dot(first: Floats, second: Floats, size: int) -> float:
    """The product of the first `size` entries."""
    total = 0.0
    for i in range(size):
        total += first[i] * second[i]
    return total


@kernel(fastmath=VECTORISED)
def _add_jacobian(loss: Loss, vectors: Floats, weights: Floats, size: int, out: Floats) -> None:
    """Only Huber's loss has the second outer product, and only without it may each term be mirrored."""
    second = loss.kind == HUBER and loss.constant > 0
    mirrored = loss.kind != REVISED and not second
    for j in range(len(out)):
        for m in range(j + 1 if mirrored else len(out)):
            total = 0.0
            if m == j:
                for i in range(size):
                    total += weights[i] * (
                        vectors[_LEFT, j, i] * vectors[_RIGHT, j, i] + vectors[_DIAGONAL, j, i]
                    )
            else:
                for i in range(size):
                    total += weights[i] * vectors[_LEFT, j, i] * vectors[_RIGHT, m, i]
            for i in range(size if second else 0):
                total += weights[i] * vectors[_OTHER_LEFT, j, i] * vectors[_OTHER_RIGHT, m, i]
            out[j, m] += total
            if mirrored and m < j:
                out[m, j] += total


@kernel(fastmath=VECTORISED)
def sum_rows(
    X: Floats,
    Y: Floats,
    weights: Floats,
    start: int,
    stop: int,
    coef: Floats,
    terms: tuple,
    smoothing: float,
    curved: bool,
) -> RowSums:
    """Sum over rows `start` to `stop` of X (k, n) and Y (d, n), at `coef` (k, d).

    `terms` is a `Loss` as a plain tuple, which Numba takes in far more quickly.

    Returns the loss; the score, which is minus its gradient; minus the score's Jacobian, if `curved`; the
    (k, k) matrix of reweighted least squares; the scores' total size; and the distance to the nearest kink.
    """
    loss, (width, dimension) = Loss(*terms), coef.shape
    score, irls = np.zeros((width, dimension)), np.zeros((width, width))
    blocks = np.zeros((width, width, dimension, dimension) if curved else (0, 0, 0, 0))
    vectors, scalars = np.zeros((7, dimension, _BLOCK)), np.zeros((7, _BLOCK))
    weighted, paired = np.empty(_BLOCK), np.empty(_BLOCK)
    value, strength, clearances = 0.0, 0.0, np.full(_BLOCK, np.inf)
    for first in range(start, stop, _BLOCK):
        size = min(_BLOCK, stop - first)
        weight = weights[first : first + size]
        for j in range(dimension):
            residual, response = vectors[_RESIDUAL, j], Y[j, first : first + size]
            for i in range(size):
                residual[i] = response[i]
            for a in range(width):
                column, slope = X[a, first : first + size], coef[a, j]
                for i in range(size):
                    residual[i] -= slope * column[i]
        if loss.kind == POWER:
            _power_terms(loss, smoothing, curved, size, vectors, scalars)
        else:
            _radial_terms(loss, smoothing, curved, size, vectors, scalars)
        value += dot(weight, scalars[_LOSS], size)
        strength += dot(weight, scalars[_STRENGTH], size)
        for i in range(size):
            clearances[i] = min(clearances[i], scalars[_CLEARANCE, i])
        for a in range(width):
            column = X[a, first : first + size]
            for i in range(size):
                weighted[i] = weight[i] * column[i]
            for j in range(dimension):
                score[a, j] += dot(weighted, vectors[_SCORE, j], size)
            for b in range(a + 1):
                column = X[b, first : first + size]
                for i in range(size):
                    paired[i] = weighted[i] * column[i]
                irls[a, b] = irls[b, a] = irls[a, b] + dot(paired, scalars[_IRLS], size)
                if curved:
                    _add_jacobian(loss, vectors, paired, size, blocks[a, b])
    jacobian = np.empty((coef.size, coef.size) if curved else (0, 0))
    for row in range(len(jacobian)):
        for other in range(len(jacobian)):
            a, b = row // dimension, other // dimension
            jacobian[row, other] = blocks[max(a, b), min(a, b), row % dimension, other % dimension]
        jacobian[row, row] += RIDGE * irls[row // dimension, row // dimension]
    return value, score, jacobian, irls, strength, clearances.min()

"""Passes over every row: where each lies relative to a fit, and which lie nearest."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.solver.arithmetic import ZERO, combine, dot, inner_kernel, uniform_hash, weighted_select

Sides = NDArray[np.int8]
BLOCK = 512  # rows per block, so that a block's residuals stay in the fastest cache


class Rows(NamedTuple):
    """A whole problem, stored by column and cut into blocks of rows.

    A fit is described by one factor per column, whose combination is the residual:
    minus the coefficients, then the direction of the response, then the size of the perturbation.
    """

    columns: Floats  # (k + d + 1, n): the conditioned design, the responses, a fixed perturbation
    weight: Floats
    nearness: Floats  # 1 / the root of the leverage; NaN for rows that do not count
    blocks: Ints  # (blocks, 3 + k + d + 1): start, stop, number of columns in use, those columns
    total: Floats  # the weighted sum of the design's rows
    to_original: Floats  # (k, k): turns coefficients into those of the caller's columns
    rounding: Floats  # how much conditioning magnified the rounding error in each column
    tolerance: float  # the rounding error in a weighted sum of rows


@inner_kernel
def take_sides(
    rows: Rows,
    factors: Floats,
    tau: float,
    sides: Sides,
    distance: Floats,
    subgradient: Floats,
    scratch: Floats,
) -> None:
    """Note each row's side of a fit and its distance in units of leverage, and sum the subgradient."""
    for c in range(len(subgradient)):
        subgradient[c] = 0.0
    for b in range(len(rows.blocks)):
        start, stop, used = rows.blocks[b, 0], rows.blocks[b, 1], rows.blocks[b, 3 : 3 + rows.blocks[b, 2]]
        residual, side, weight = distance[start:stop], sides[start:stop], rows.weight[start:stop]
        nearness, weighted_dual = rows.nearness[start:stop], scratch[: stop - start]
        combine(rows.columns, used, factors, start, residual)
        for i in range(len(residual)):
            side[i] = -1 if residual[i] < 0 else 1
        for i in range(len(residual)):
            weighted_dual[i] = weight[i] * (tau - 1 if residual[i] < 0 else tau)
            residual[i] = abs(residual[i]) * nearness[i]
        for c in used:
            if c < len(subgradient):
                subgradient[c] -= dot(weighted_dual, rows.columns[c, start:])


@inner_kernel
def check_sides(
    rows: Rows, factors: Floats, tau: float, sides: Sides, noise: float, margin: Floats
) -> tuple[int, float]:
    """Write how far each row lies on its noted side; return the count on the wrong side, and the loss."""
    wrong, loss = 0, 0.0
    for b in range(len(rows.blocks)):
        start, stop, used = rows.blocks[b, 0], rows.blocks[b, 1], rows.blocks[b, 3 : 3 + rows.blocks[b, 2]]
        residual, side = margin[start:stop], sides[start:stop]
        nearness, weight = rows.nearness[start:stop], rows.weight[start:stop]
        combine(rows.columns, used, factors, start, residual)
        for i in range(len(residual)):
            loss += weight[i] * residual[i] * (tau - 1 if residual[i] < 0 else tau)
            residual[i] *= side[i] * nearness[i]
            wrong += residual[i] < -noise
    return wrong, loss


@inner_kernel
def radius_holding(distance: Floats, wanted: float, scratch: Floats) -> float:
    """About the distance within which `wanted` rows lie, judged from a spread-out sample."""
    if wanted >= len(distance):
        return np.inf
    # Some 16 + sqrt(wanted) sampled rows fall within the radius; an odd stride misses most periodic patterns.
    stride = max(int(wanted / (16 + np.sqrt(wanted))), len(distance) // scratch.shape[1] + 1) | 1
    keys, masses = scratch[0], scratch[1]
    count = ZERO
    for i in range(stride // 2, len(distance), stride):
        if distance[i] < np.inf:
            keys[count], masses[count] = distance[i], stride
            count += 1
    return weighted_select(keys, masses, count, wanted) if count * stride > wanted else np.inf


@inner_kernel
def measure_rows(
    columns: Floats, first: int, last: int, weight: Floats, nearness: Floats, sums: Floats
) -> None:
    """Fill `nearness` and the perturbation for some rows of a whitened design.

    Adds to `sums` the weighted sums of its columns and of the rows' lengths, then their sum of squares.
    """
    width = len(sums) - 2
    for start in range(first, last, BLOCK):
        square, share = nearness[start : start + BLOCK], weight[start : start + BLOCK]
        for i in range(len(square)):
            square[i] = 0.0
        for c in range(width):
            column, weighted = columns[c, start:], 0.0
            for i in range(len(square)):
                square[i] += column[i] * column[i]
                weighted += column[i] * share[i]
            sums[c] += weighted
        jitter, mass, spread = columns[-1, start:], 0.0, 0.0
        for i in range(len(square)):
            length = np.sqrt(square[i])
            mass += share[i] * length
            spread += square[i]
            square[i] = 1 / length
            jitter[i] = length
        for i in range(len(square)):
            jitter[i] *= 2 * uniform_hash(start + i)
        sums[-2] += mass
        sums[-1] += spread


@kernel(fastmath={"reassoc"}, _nrt=False)
def thin_out(weight: Floats, nearness: Floats, wanted: int, picked: Ints, shares: Floats) -> int:
    """Pick about `wanted` spread-out rows, favouring influential ones, with weights to match; count them."""
    mass = 0.0
    for i in range(len(weight)):
        mass += weight[i] / nearness[i] if weight[i] > 0 else 0.0
    spacing = mass / wanted
    count, marks, reached, mark = 0, 0, 0.0, spacing / 2
    for i in range(len(weight)):
        reached += weight[i] / nearness[i] if weight[i] > 0 else 0.0
        if reached > mark:
            picked[count], shares[count] = i, max(weight[i], spacing * nearness[i])
            count += 1
            while reached > mark:
                marks += 1
                mark = spacing * (marks + (marks * 40503 & 0xFFFF) / 0x20000)  # uneven, against periodic data
    return count

"""Pivoting on a working set of rows.

The fit passes through a basis of k rows. With ``pull = tau * sum(w x) - sum(w x over rows below)``,
basis row j must carry ``edge_j . pull`` of its weight below the fit, where the edges are the columns
of the basis's inverse. The fit is optimal when every such load lies between 0 and the row's weight.
Otherwise the fit slides along that row's edge, past as many rows as keeps the loss falling.
Rows outside the working set take part only through `pull`.
"""

from typing import NamedTuple

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.solver.arithmetic import (
    Places,
    combine,
    dot,
    exchange,
    inner_kernel,
    list_within,
    multiply,
    weighted_select,
)

OPTIMAL, UNBOUNDED, STALLED = 0, 1, 2
_NEGLIGIBLE = 1e-11  # a product this small, relative to its factors' lengths, is rounding


class WorkingSet(NamedTuple):
    """The m rows near the fit. A stand-in, which holds one coefficient at its guess, has weight 0."""

    columns: Floats  # (k, m or more)
    response: Floats
    weight: Floats
    length: Floats  # of each row of the design
    side: Floats  # 1 above the fit, -1 below, 0 for the basis and the stand-ins
    residual: Floats
    rate: Floats  # how fast the fitted value moves along the current edge
    crossing: Places
    scratch: Floats  # (3, m or more)


class Basis(NamedTuple):
    """The k rows that the fit passes through."""

    slots: Ints  # their places in the working set
    edges: Floats  # (k, k)
    coef: Floats
    pull: Floats
    load: Floats
    every_column: Ints
    scratch: Floats  # (3, k)


@inner_kernel
def _products_with_edges(rows: WorkingSet, basis: Basis, slot: int, products: Floats) -> None:
    row = basis.scratch[0]
    for c in range(len(row)):
        row[c] = rows.columns[c, slot]
    multiply(basis.edges, row, products)


@inner_kernel
def refactor(rows: WorkingSet, basis: Basis) -> None:
    """Invert the basis afresh, by Gauss-Jordan steps with partial pivoting. This reorders its slots."""
    size = len(basis.slots)
    waiting, products = rows.crossing, basis.scratch[1]
    for j in range(size):
        waiting[j], basis.slots[j] = basis.slots[j], -1
        for c in range(size):
            basis.edges[j, c] = j == c
    for slot in waiting[:size]:
        _products_with_edges(rows, basis, slot, products)
        best = -1
        for j in range(size):
            if basis.slots[j] < 0 and (best < 0 or abs(products[j]) > abs(products[best])):
                best = j
        exchange(basis.edges, best, products)
        basis.slots[best] = slot


@inner_kernel
def interpolate(rows: WorkingSet, basis: Basis) -> None:
    """Set the coefficients that pass through the basis rows; the second round removes rounding error."""
    misses, change = basis.scratch[0], basis.scratch[1]
    for _ in range(2):
        for j, slot in enumerate(basis.slots):
            miss = rows.response[slot]
            for c in range(len(misses)):
                miss -= rows.columns[c, slot] * basis.coef[c]
            misses[j] = miss
        combine(basis.edges, basis.every_column, misses, 0, change)
        for c in range(len(change)):
            basis.coef[c] += change[c]


@inner_kernel
def _move_to_side(rows: WorkingSet, pull: Floats, slot: int, side: float) -> None:
    change = rows.weight[slot] * (min(side, 0.0) - min(rows.side[slot], 0.0))
    rows.side[slot] = side
    if change != 0:
        for c in range(len(pull)):
            pull[c] += change * rows.columns[c, slot]


@inner_kernel
def _lowers_fit(edge: Floats, length: float, total: Floats, to_original: Floats) -> float:
    """1 or -1: the way along `edge` that lowers the mean fit or, failing that, the first coefficient."""
    for c in range(-1, len(edge)):
        measure = total if c < 0 else to_original[c]
        change = dot(measure, edge)
        if abs(change) > _NEGLIGIBLE * length * np.sqrt(dot(measure, measure)):
            return -1.0 if change > 0 else 1.0
    return 1.0


@inner_kernel
def _crossings(rows: WorkingSet, horizon: float, least_rate: float) -> tuple[int, float]:
    """List the rows that the fit passes within `horizon`: their count, and the slope they add in all."""
    side, residual, rate, crossing = rows.side, rows.residual, rows.rate, rows.crossing
    steps, keys, gains = rows.scratch[0], rows.scratch[1], rows.scratch[2]
    for i in range(len(side)):
        steps[i] = side[i] * (residual[i] - horizon * rate[i])
    count, gain = 0, 0.0
    for i in crossing[: list_within(steps[: len(side)], 0.0, crossing)]:
        if side[i] * rate[i] > least_rate * rows.length[i]:
            crossing[count] = i
            steps[count] = keys[count] = residual[i] / rate[i]
            gains[count] = rows.weight[i] * abs(rate[i])
            gain += gains[count]
            count += 1
    return count, gain


@inner_kernel
def _slide(rows: WorkingSet, basis: Basis, edge: Floats, slope: float, horizon: float) -> tuple[float, int]:
    """Move the fit along `edge` until the rows passed cancel `slope`, first looking within `horizon`.

    Returns the step and the row at which it stops; -1, with nothing changed, if the rows run out.
    """
    combine(rows.columns, basis.every_column, edge, 0, rows.rate)
    least_rate = _NEGLIGIBLE * np.sqrt(dot(edge, edge))
    count, gain = 0, 0.0
    for attempt in range(4):
        count, gain = _crossings(rows, horizon if attempt < 3 else np.inf, least_rate)
        if gain >= slope:
            break
        horizon *= min(2 * slope / gain, 4.0 + 12 * attempt)
    if not gain >= slope:
        return 0.0, -1

    step = weighted_select(rows.scratch[1], rows.scratch[2], count, slope)
    entering = -1
    for j in range(count):
        slot = rows.crossing[j]
        if rows.scratch[0, j] < step:
            _move_to_side(rows, basis.pull, slot, -rows.side[slot])
        elif rows.scratch[0, j] == step and (entering < 0 or abs(rows.rate[slot]) > abs(rows.rate[entering])):
            entering = slot
    residual, rate = rows.residual, rows.rate
    for i in range(len(residual)):
        residual[i] -= step * rate[i]
    for c in range(len(edge)):
        basis.coef[c] += step * edge[c]
    return abs(step), entering


@inner_kernel
def _replace(rows: WorkingSet, basis: Basis, leaving: int, way: float, entering: int) -> None:
    _move_to_side(rows, basis.pull, entering, 0.0)
    if rows.weight[basis.slots[leaving]] > 0:
        _move_to_side(rows, basis.pull, basis.slots[leaving], -way)
    _products_with_edges(rows, basis, entering, basis.scratch[1])
    exchange(basis.edges, leaving, basis.scratch[1])
    basis.slots[leaving] = entering


@inner_kernel
def _update_residuals(rows: WorkingSet, basis: Basis) -> float:
    """Bring residuals and sides into line with the coefficients; return a typical row's pull."""
    combine(rows.columns, basis.every_column, basis.coef, 0, rows.rate)
    response, residual, rate, margin = rows.response, rows.residual, rows.rate, rows.scratch[0]
    for i in range(len(residual)):
        residual[i] = response[i] - rate[i]
    for i in range(len(residual)):
        margin[i] = rows.side[i] * residual[i]
    for slot in rows.crossing[: list_within(margin[: len(residual)], 0.0, rows.crossing)]:
        _move_to_side(rows, basis.pull, slot, -rows.side[slot])
    return dot(rows.weight, rows.length) / (len(residual) * np.sqrt(len(basis.coef)))


@inner_kernel
def approach(rows: WorkingSet, basis: Basis) -> float:
    """Close in on the optimum by conjugate gradients; return about how many rows remain to be passed.

    From afar the loss looks smooth, and a few such steps do the work of hundreds of pivots.
    """
    row_pull = _update_residuals(rows, basis)
    heading, last_pull, pull = basis.scratch[2], basis.load, basis.pull
    for c in range(len(pull)):
        heading[c] = last_pull[c] = pull[c]
    horizon = np.inf
    for _ in range(12):
        slope, before = dot(heading, pull), dot(pull, pull)
        if slope <= 0 or before < (2 * len(pull) * row_pull) ** 2:
            break
        step, stop = _slide(rows, basis, heading, slope, horizon)
        if stop < 0:
            return np.inf
        horizon, carry = 2 * step, max((dot(pull, pull) - dot(pull, last_pull)) / before, 0.0)
        for c in range(len(pull)):
            heading[c], last_pull[c] = pull[c] + carry * heading[c], pull[c]
    return np.sqrt(dot(pull, pull)) / row_pull


@inner_kernel
def _steepest_edge(rows: WorkingSet, basis: Basis, tolerance: float) -> tuple[int, float, float]:
    """The basis row whose release lowers the loss fastest, which way, and the slope; -1 if none does."""
    multiply(basis.edges, basis.pull, basis.load)
    leaving, way, slope, steepest = -1, 0.0, 0.0, tolerance * tolerance
    for j, load in enumerate(basis.load):
        excess = max(-load, load - rows.weight[basis.slots[j]])
        if excess > 0:
            steepness = excess * excess / dot(basis.edges[j], basis.edges[j])
            if steepness > steepest:
                leaving, way, slope, steepest = j, -1.0 if load < 0 else 1.0, excess, steepness
    return leaving, way, slope


@inner_kernel
def _level_edge(
    rows: WorkingSet, basis: Basis, tolerance: float, total: Floats, to_original: Floats
) -> tuple[int, float]:
    """An edge that leads to a lower fit with the same loss, or that frees a stand-in; -1 if none does."""
    for j, load in enumerate(basis.load):
        weight, length = rows.weight[basis.slots[j]], np.sqrt(dot(basis.edges[j], basis.edges[j]))
        level = tolerance * length / 4  # stricter than the test for a slope, so that no move is undone
        if weight == 0 or min(load, weight - load) <= level:
            way = _lowers_fit(basis.edges[j], length, total, to_original)
            if weight == 0 or (weight - load if way > 0 else load) <= level:
                return j, way
    return -1, 0.0


@inner_kernel
def minimise(rows: WorkingSet, basis: Basis, tolerance: float, total: Floats, to_original: Floats) -> int:
    """Pivot to the optimum of the working set. `tolerance` is the rounding error in `pull`.

    The response arrives perturbed, so that every step has positive length and no basis recurs.
    Among optimal fits, this ends at the limit from levels just below tau.
    """
    size = len(basis.slots)
    interpolate(rows, basis)
    row_pull, edge = _update_residuals(rows, basis), basis.scratch[2]
    since_refactor, level_moves = 0, 0
    give = np.inf  # the distance moved per unit of slope, lately
    for _ in range(1000 + 200 * size + 2 * len(rows.side)):
        leaving, way, slope = _steepest_edge(rows, basis, tolerance)
        if since_refactor > 100 + 2 * size or (leaving < 0 and since_refactor > 0):
            refactor(rows, basis)
            since_refactor = 0
            continue
        if leaving < 0:
            leaving, way = _level_edge(rows, basis, tolerance, total, to_original)
            level_moves += 1
            if leaving < 0 or level_moves > 100 * size:
                return OPTIMAL
        for c in range(size):
            edge[c] = way * basis.edges[leaving, c]
        length = np.sqrt(dot(edge, edge))
        expected = (slope / length + 2 * row_pull) / length
        slope = max(slope - tolerance * length / 2, 1e-300)
        step, entering = _slide(rows, basis, edge, slope, 2 * give * expected)
        if entering < 0:
            return UNBOUNDED
        _replace(rows, basis, leaving, way, entering)
        give = step / expected if give == np.inf else 0.7 * give + 0.3 * step / expected
        since_refactor += 1
    return STALLED

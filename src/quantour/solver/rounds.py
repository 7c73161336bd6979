"""Solve on a working set, check every row, and repeat until the fit is certified."""

from typing import NamedTuple

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.solver.arithmetic import Places, inner_kernel, list_within, multiply
from quantour.solver.passes import BLOCK, Rows, Sides, check_sides, radius_holding, take_sides
from quantour.solver.simplex import OPTIMAL, UNBOUNDED, Basis, WorkingSet, approach, interpolate, minimise

CERTIFIED, SINGULAR, FAILED = 0, 1, 2
_FIRST_PERTURBATION = 1e-10
_ROUNDING = 4 * np.finfo(np.float64).eps


class Chain(NamedTuple):
    """Fits to make in turn, each starting from the last, and the arrays that receive them."""

    directions: Floats  # (m, d)
    taus: Floats
    positions: Floats  # along the chain, on a scale over which the fit moves steadily
    coef: Floats  # (m, k): arrives as guesses, whose error is carried from each fit to the next
    basis: Ints  # (m, k)
    load: Floats  # (m, k): the share of each basis row's weight that counts as below the fit
    loss: Floats
    sides: Sides  # (m, n), or (1, n) to keep only the last


class _Space(NamedTuple):
    """Arrays that last for a whole chain."""

    factors: Floats
    perturbed: Floats  # the optimum of the perturbed problem, which the next fit lies nearest
    distance: Floats
    listed: Places
    members: Places  # the row in each slot of the working set; -1 - c stands in for coef c
    scratch: Floats


@inner_kernel
def _respond(rows: Rows, space: _Space, working: WorkingSet, coef: Floats) -> None:
    """Fill the working set's response for the current direction and perturbation."""
    for slot in range(len(working.side)):
        row = space.members[slot]
        value = coef[-1 - row] if row < 0 else 0.0
        if row >= 0:
            for c in range(len(coef), len(space.factors)):
                value += space.factors[c] * rows.columns[c, row]
        working.response[slot] = value


@inner_kernel
def _gather(rows: Rows, space: _Space, sides: Sides, working: WorkingSet) -> None:
    width, block = len(working.columns), 0
    sparse = rows.blocks[0, 2] < len(rows.columns)
    for c in range(width):
        source, target = rows.columns[c], working.columns[c]
        for slot in range(len(working.side)):
            target[slot] = 0.0 if sparse else source[np.uint32(max(space.members[slot], 0))]
    for slot in range(len(working.side)):
        row = space.members[slot]
        if row < 0:
            for c in range(width):
                working.columns[c, slot] = c == -1 - row
            working.weight[slot], working.length[slot], working.side[slot] = 0.0, 1.0, 0.0
            continue
        working.weight[slot], working.side[slot] = rows.weight[row], sides[row]
        working.length[slot] = 1 / rows.nearness[row]
        if sparse:
            block = 0 if row < rows.blocks[block, 0] else block
            while row >= rows.blocks[block, 1]:
                block += 1
            for c in rows.blocks[block, 3 : 3 + rows.blocks[block, 2] - len(rows.columns) + width]:
                working.columns[c, slot] = rows.columns[c, row]


@inner_kernel
def _enlist(space: _Space, count: int, radius: float) -> int:
    """Add the rows within `radius` to the `count` members, and return the new count."""
    for row in space.members[:count]:
        if row >= 0:
            space.distance[row] = np.nan
    return count + list_within(space.distance, radius, space.members[count:])


@inner_kernel
def _record_sides(space: _Space, working: WorkingSet, sides: Sides) -> int:
    """Copy the working set's sides to the rows', and return how many changed."""
    moved = 0
    for slot in range(len(working.side)):
        row = space.members[slot]
        if row >= 0:
            moved += sides[row] != working.side[slot]
            sides[row] = np.int8(working.side[slot])
    return moved


@inner_kernel
def _keep_nearest(space: _Space, working: WorkingSet, wanted: float) -> int:
    """Keep the stand-ins and about `wanted` other members, and return the new count."""
    width, distance = len(working.columns), working.rate
    for slot in range(len(distance)):
        distance[slot] = abs(working.residual[slot]) / working.length[slot]
    radius = radius_holding(distance[width:], wanted, space.scratch)
    kept = list_within(distance[width:], radius, working.crossing)
    for place in range(kept):
        space.members[width + place] = space.members[width + working.crossing[place]]
    return width + kept


@inner_kernel
def _magnitude(rows: Rows, space: _Space, coef: Floats) -> float:
    """Aim the passes at `coef`, and return the size of the terms in a residual, per unit of leverage."""
    size = 0.0
    for c in range(len(coef)):
        space.factors[c] = -coef[c]
        size += abs(coef[c]) * rows.rounding[c]
    return size


@inner_kernel
def _truly_wrong(rows: Rows, space: _Space, basis: Basis, row: int, noise: float) -> bool:
    """Whether a row is further on the wrong side than rounding in it and in the basis can explain."""
    values, products = basis.scratch[0], basis.scratch[1]
    for c in range(len(values)):
        values[c] = rows.columns[c, row]
    multiply(basis.edges, values, products)
    allowed = 0.0
    for j in range(-1, len(values)):
        other = row if j < 0 else space.members[basis.slots[j]]
        error = noise / rows.nearness[other]
        for c in range(len(values), len(space.factors) - 1):
            error += _ROUNDING * abs(space.factors[c] * rows.columns[c, other])
        allowed += error * (1.0 if j < 0 else abs(products[j]))
    return -space.distance[row] > allowed * rows.nearness[row]


@inner_kernel
def _start(rows: Rows, space: _Space, sides: Sides, basis: Basis, start: Ints, warm: bool) -> None:
    """Make the basis the rows in `start` if warm, and stand-ins otherwise."""
    for j in range(len(start)):
        basis.slots[j] = j
        space.members[j] = start[j] if warm else -1 - j
        if warm and sides[start[j]] < 0:
            for c in range(len(start)):
                basis.pull[c] += rows.weight[start[j]] * rows.columns[c, start[j]]
        if warm:
            sides[start[j]] = 0
        else:
            for c in range(len(start)):
                basis.edges[j, c] = j == c


@kernel(no_cpython_wrapper=True)
def _new_working_set(width: int, count: int) -> WorkingSet:
    padded = count + 8 - count % 8 | 8  # an odd number of cache lines, so that columns do not collide
    store = np.empty((width + 9, padded))
    return WorkingSet(
        store[:width],
        store[width, :count],
        store[width + 1, :count],
        store[width + 2, :count],
        store[width + 3, :count],
        store[width + 4, :count],
        store[width + 5, :count],
        np.empty(padded, np.int32),
        store[width + 6 :],
    )


@kernel(no_cpython_wrapper=True)
def _solve(
    rows: Rows,
    space: _Space,
    basis: Basis,
    chain: Chain,
    step: int,
    wanted: float,
    typical: float,
    warm: bool,
) -> tuple[int, int]:
    """Make one fit of the chain from its guess; return the outcome and how many rows changed sides."""
    guess, tau, sides = chain.coef[step], chain.taus[step], chain.sides[step % len(chain.sides)]
    width = len(guess)
    perturbation, count, moved, complete = _FIRST_PERTURBATION, 0, 0, False
    may_approach = not warm and wanted > 60 * width
    for _ in range(200):
        if count == 0:
            for c in range(width):
                basis.coef[c] = guess[c]
            space.factors[-1] = perturbation * (_magnitude(rows, space, guess) + typical)
            take_sides(rows, space.factors, tau, sides, space.distance, basis.pull, space.scratch[0])
            _start(rows, space, sides, basis, chain.basis[step - 1], warm)
            radius = radius_holding(space.distance, wanted, space.scratch)
            count, complete, warm = _enlist(space, width, radius), radius == np.inf, False
        working = _new_working_set(width, count)
        _gather(rows, space, sides, working)
        _respond(rows, space, working, basis.coef)
        if may_approach:
            may_approach = False
            remaining = approach(working, basis)
            moved += _record_sides(space, working, sides)
            count, complete = _keep_nearest(space, working, 12 * width + 12 * remaining), False
            continue
        outcome = minimise(working, basis, rows.tolerance, rows.total, rows.to_original)
        if outcome == UNBOUNDED and complete:
            for c in range(width):
                space.perturbed[c] = basis.coef[c]
            return SINGULAR, moved
        if outcome != OPTIMAL:
            wanted, count = wanted * 4, 0
            perturbation *= 1.0 if outcome == UNBOUNDED else 7.0
            continue
        moved += _record_sides(space, working, sides)

        # The loads do not depend on the response, so they certify the unperturbed fit if the sides hold.
        jitter, space.factors[-1] = space.factors[-1], 0.0
        _respond(rows, space, working, basis.coef)
        for c in range(width):
            space.perturbed[c], basis.coef[c] = basis.coef[c], 0.0
        interpolate(working, basis)
        noise = _ROUNDING * _magnitude(rows, space, basis.coef)
        wrong, chain.loss[step] = check_sides(rows, space.factors, tau, sides, noise, space.distance)
        certified = np.isfinite(chain.loss[step])
        for row in space.listed[: list_within(space.distance, -noise, space.listed) if wrong else 0]:
            if _truly_wrong(rows, space, basis, row, noise):
                certified = False
                break
        if certified:
            for j, slot in enumerate(basis.slots):
                guess[j], chain.basis[step, j] = basis.coef[j], space.members[slot]
                chain.load[step, j] = min(max(basis.load[j] / working.weight[slot], 0.0), 1.0)
            return CERTIFIED, moved

        blame_perturbation = False
        for row in space.members[:count]:
            if row >= 0 and space.distance[row] < -noise and _truly_wrong(rows, space, basis, row, noise):
                blame_perturbation = True
                break
        if blame_perturbation:
            perturbation, jitter = perturbation / 100, jitter / 100
            for c in range(width):
                guess[c] = basis.coef[c]
        space.factors[-1] = jitter
        if wrong > count:
            wanted, count = wanted * (1 if blame_perturbation else 4), 0
        else:
            count = _enlist(space, count, max(radius_holding(space.distance, count / 2, space.scratch), 0.0))
    return FAILED, moved


@kernel
def follow(rows: Rows, chain: Chain, typical: Floats, wanted: float, error: Floats) -> int:
    """Make a chain's fits, the first on about `wanted` rows; return the first bad outcome, if any.

    `typical` holds the usual size of each response, per unit of leverage. `error` is added to the first
    guess, and leaves as the error of the last.
    """
    width, size = chain.coef.shape[1], len(rows.weight)
    space = _Space(
        np.zeros(len(rows.columns)),
        np.zeros(width),
        np.empty(size),
        np.empty(size + 1, np.int32),
        np.empty(size + width + 1, np.int32),
        np.empty((2, 16 * BLOCK)),
    )
    store = np.zeros((width + 8, width))
    basis = Basis(
        np.empty(width, np.int64), store[8:], store[0], store[1], store[2], np.arange(width), store[3:6]
    )
    predicted, drift = store[6], store[7]
    usually_moved = 0.0
    for step in range(len(chain.taus)):
        guess = chain.coef[step]
        stride = chain.positions[step] - chain.positions[max(step - 1, 0)]
        for c in range(width):
            guess[c] += error[c] + drift[c] * stride
            predicted[c] = guess[c]
        scale = 0.0
        for j, part in enumerate(chain.directions[step]):
            space.factors[width + j] = part
            scale += abs(part) * typical[j]
        warm = step > 0 and usually_moved < 3 * width
        outcome, moved = _solve(rows, space, basis, chain, step, wanted, scale, warm)
        if outcome == FAILED:
            return outcome
        for c in range(width):
            surprise = space.perturbed[c] - predicted[c]
            error[c] += drift[c] * stride + surprise
            if stride != 0:
                drift[c] += max(1 / step, 0.2) * surprise / stride
        if outcome == SINGULAR:
            return outcome
        if step > 0:
            usually_moved += max(1 / step, 0.25) * (moved - usually_moved)
            wanted = 6 * width + 7 * usually_moved
    return CERTIFIED

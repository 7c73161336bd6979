"""Choose the rows near a fit, and copy them out for the simplex."""

from typing import NamedTuple

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.solver.arithmetic import Places, inner_kernel, list_within
from quantour.solver.passes import Rows, Sides, radius_holding
from quantour.solver.simplex import Basis, WorkingSet

_PER_CACHE_LINE = 8


class Workspace(NamedTuple):
    """Arrays that last for a whole chain of fits."""

    factors: Floats  # the fit and the response, as `Rows` describes them
    perturbed: Floats  # the optimum of the perturbed problem, which the next fit lies nearest
    distance: Floats  # of each row from the fit, in units of leverage
    listed: Places
    members: Places  # the row in each slot of the working set; -1 - c stands in for coef c
    scratch: Floats


@inner_kernel
def start_basis(
    rows: Rows, space: Workspace, sides: Sides, basis: Basis, tau: float, last_basis: Ints, warm: bool
) -> None:
    """Fill the first k slots with the last fit's basis if `warm`, and with stand-ins otherwise."""
    for j, row in enumerate(last_basis):
        basis.slots[j] = j
        space.members[j] = row if warm else -1 - j
        if warm:
            weighted_dual = rows.weight[row] * (tau - 1 if sides[row] < 0 else tau)
            for c in range(len(last_basis)):
                basis.subgradient[c] += weighted_dual * rows.columns[c, row]
            sides[row] = 0
        else:
            for c in range(len(last_basis)):
                basis.edges[j, c] = j == c


@inner_kernel
def enlist(space: Workspace, count: int, radius: float) -> int:
    """Add the rows within `radius` to the `count` members, and return the new count."""
    for row in space.members[:count]:
        if row >= 0:
            space.distance[row] = np.nan
    return count + list_within(space.distance, radius, space.members[count:])


@inner_kernel
def keep_nearest(space: Workspace, working: WorkingSet, wanted: float) -> int:
    """Keep the stand-ins and about `wanted` other members, and return the new count."""
    width, distance = len(working.columns), working.rate
    for slot in range(len(distance)):
        distance[slot] = abs(working.residual[slot]) / working.length[slot]
    radius = radius_holding(distance[width:], wanted, space.scratch)
    kept = list_within(distance[width:], radius, working.crossing)
    for place in range(kept):
        space.members[width + place] = space.members[width + working.crossing[place]]
    return width + kept


@kernel
def new_working_set(width: int, count: int, tau: float) -> WorkingSet:
    """Room for `count` members."""
    padded = (
        count // _PER_CACHE_LINE + 1 | 1
    ) * _PER_CACHE_LINE  # odd, so columns do not collide in the cache
    store = np.empty((width + 9, padded))
    return WorkingSet(
        tau=tau,
        columns=store[:width],
        response=store[width, :count],
        weight=store[width + 1, :count],
        length=store[width + 2, :count],
        side=store[width + 3, :count],
        residual=store[width + 4, :count],
        rate=store[width + 5, :count],
        crossing=np.empty(padded, np.int32),
        scratch=store[width + 6 :],
    )


@inner_kernel
def gather_design(rows: Rows, space: Workspace, sides: Sides, working: WorkingSet) -> None:
    """Copy the members' columns, weights and sides. Of a banded design, only the columns in use are read."""
    width, block = len(working.columns), 0
    banded = rows.blocks[0, 2] < len(rows.columns)
    for c in range(width):
        source, target = rows.columns[c], working.columns[c]
        for slot in range(len(working.side)):
            target[slot] = 0.0 if banded else source[np.uint32(max(space.members[slot], 0))]
    for slot in range(len(working.side)):
        row = space.members[slot]
        if row < 0:
            for c in range(width):
                working.columns[c, slot] = c == -1 - row
            working.weight[slot], working.length[slot], working.side[slot] = 0.0, 1.0, 0.0
            continue
        working.weight[slot], working.side[slot] = rows.weight[row], sides[row]
        working.length[slot] = 1 / rows.nearness[row]
        if banded:
            block = 0 if row < rows.blocks[block, 0] else block
            while row >= rows.blocks[block, 1]:
                block += 1
            for c in rows.blocks[block, 3 : 3 + rows.blocks[block, 2] - len(rows.columns) + width]:
                working.columns[c, slot] = rows.columns[c, row]


@inner_kernel
def gather_response(rows: Rows, space: Workspace, working: WorkingSet, coef: Floats) -> None:
    """Fill the working set's response for the current direction and perturbation."""
    for slot in range(len(working.side)):
        row = space.members[slot]
        value = coef[-1 - row] if row < 0 else 0.0
        if row >= 0:
            for c in range(len(coef), len(space.factors)):
                value += space.factors[c] * rows.columns[c, row]
        working.response[slot] = value


@inner_kernel
def record_sides(space: Workspace, working: WorkingSet, sides: Sides) -> int:
    """Copy the working set's sides to the rows', and return how many changed."""
    moved = 0
    for slot in range(len(working.side)):
        row = space.members[slot]
        if row >= 0:
            moved += sides[row] != working.side[slot]
            sides[row] = np.int8(working.side[slot])
    return moved

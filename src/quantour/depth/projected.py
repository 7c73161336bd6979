"""Upper bounds on depth from finitely many directions, in any dimension."""

# Kernels cast to NumPy's integers to fix a compiled type.
# mypy: disable-error-code="arg-type, assignment, return-value"

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.base.threads import run_tasks, slices
from quantour.depth.sample import PointMasses
from quantour.geometry import unit_directions
from quantour.geometry.directions import Whitening, whiten
from quantour.geometry.predicates import EPSILON

_BINS = 128
_SWEEPS = 8


def sample_whitening(sample: PointMasses) -> Whitening:
    """The whitening, of lattice coordinates, after which a sample's finite directions are spaced."""
    return whiten(sample.points, sample.masses.astype(np.float64), robust=True)


def _whitened(whitening: Whitening, points: Floats) -> tuple[Floats, Floats]:
    """Whitened columns, and a bound on the rounding error in each point's projections."""
    centred = (points - whitening.center).T
    errors = 16 * (len(centred) + 2) * EPSILON * np.abs(whitening.inverse).sum(axis=0) @ np.abs(centred)
    return np.ascontiguousarray(whitening.inverse @ centred), errors


def projected_masses(sample: PointMasses, centers: Floats, count: int, *, refine: bool) -> Ints:
    """The least mass below each centre over `count` directions. Near ties count, to keep it a bound."""
    whitening = sample_whitening(sample)
    # In a mixed order a direction seldom beats the best so far, which spares most of the sorting.
    directions = np.random.default_rng(0).permutation(unit_directions(count, sample.dimension))
    columns, errors = _whitened(whitening, sample.points)
    targets, target_errors = _whitened(whitening, centers)
    least = np.full(len(centers), sample.total)
    chosen = np.zeros(len(centers), dtype=np.int64)

    def try_directions(part: slice) -> tuple[Ints, Ints]:
        found, which = least.copy(), chosen.copy()
        for index in range(part.start, part.stop):
            heights = directions[index] @ columns - errors
            limits = directions[index] @ targets + target_errors
            hopeful, skipped, rows = _near_limits(heights, sample.masses, limits, found)
            rows, order = rows[np.argsort(heights[rows])], np.argsort(limits[hopeful])
            hopeful, reached = hopeful[order], np.concatenate([[0], np.cumsum(sample.masses[rows])])
            masses = skipped[order] + reached[np.searchsorted(heights[rows], limits[hopeful], "right")]
            which[hopeful[masses < found[hopeful]]] = index
            found[hopeful] = np.minimum(found[hopeful], masses)
        return found, which

    tasks = slices(len(directions), 2**20 // (len(errors) + len(centers)) + 1)
    for batch in slices(len(tasks), 8):  # a few at a time, to keep memory linear
        for found, which in run_tasks(try_directions, tasks[batch]):
            chosen[found < least] = which[found < least]
            np.minimum(least, found, out=least)
    if refine and sample.dimension > 1:
        starts, rows = directions[chosen], np.ascontiguousarray(targets.T)
        run_tasks(
            lambda part: _refine(
                columns, errors, sample.masses, rows[part], target_errors[part], starts[part], least[part]
            ),
            slices(len(centers), 2**20 // columns.size + 1),
            "Refining directions",
        )
    return least


@kernel
def _cell(value: float, cells: int) -> int:
    """A cell number that never falls as the value rises, and spreads whitened values about evenly."""
    return np.uint32(0.5 * cells * (1 + np.copysign(1 - 1.5 / (1.5 + abs(value)), value)))


@kernel
def _near_limits(heights: Floats, masses: Ints, limits: Floats, least: Ints) -> tuple[Ints, Ints, Ints]:
    """Count by cells, to spare most of a sort.

    Returns the limits that may have less than `least` mass under them, the mass under each in cells that hold
    no such limit, and the rows in the cells that do.
    """
    cells = min(2 * len(heights), 2**17)
    cell_of = np.empty(len(heights), np.uint32)
    for row in range(len(heights)):
        cell_of[row] = _cell(heights[row], cells)
    below = np.zeros(cells + 2, np.int64)
    for row in range(len(heights)):
        below[1 + cell_of[row]] += masses[row]
    for cell in range(cells + 1):
        below[cell + 1] += below[cell]
    hopeful, count = np.empty(len(limits), np.int64), 0
    for target in range(len(limits)):
        hopeful[count] = target
        count += below[_cell(limits[target], cells)] < least[target]
    needed = np.zeros(cells + 1, np.bool_)
    for target in hopeful[:count]:
        needed[_cell(limits[target], cells)] = True
    rows, kept = np.empty(len(heights), np.int64), 0
    for row in range(len(heights)):
        rows[kept] = row
        kept += needed[cell_of[row]]
    removed = 0
    for cell in range(cells + 1):
        inside = below[cell + 1] - below[cell]
        below[cell] -= removed
        removed += inside * needed[cell]
    skipped = np.empty(count, np.int64)
    for place in range(count):
        skipped[place] = below[_cell(limits[hopeful[place]], cells)]
    return hopeful[:count], skipped, rows[:kept]


@kernel
def _heights(columns: Floats, target: Floats, direction: Floats, out: Floats) -> None:
    out[:] = 0.0
    for axis in range(len(target)):
        values, origin, weight = columns[axis], target[axis], direction[axis]
        for row in range(len(out)):
            out[row] += weight * (values[row] - origin)


@kernel
def _mass_below(heights: Floats, errors: Floats, error: float, masses: Ints) -> int:
    mass = 0
    for row in range(len(masses)):
        mass += masses[row] * (heights[row] <= errors[row] + error)
    return mass


@kernel
def _best_tilt(
    heights: Floats, slopes: Floats, masses: Ints, reach: float, bins: np.ndarray, changes: Ints
) -> float:
    """The t within `reach` that leaves least mass with ``heights + t * slopes < 0``, to the nearest bin."""
    scale = _BINS / (2 * reach)
    for row in range(len(masses)):
        crossing = (_BINS / 2 + 1.5) - scale * heights[row] / slopes[row]
        # Rows that never cross are spread over spare bins, since adding to a single one stalls.
        place = np.int32(crossing) if 1 <= crossing < _BINS + 1 else np.int32(_BINS + 1 + (row & 15))
        bins[row] = 2 * place + (slopes[row] > 0)
    changes[:] = 0
    for row in range(len(masses)):
        changes[bins[row]] += masses[row]
    mass = least = best = 0
    for place in range(1, _BINS + 1):
        mass += changes[2 * place] - changes[2 * place + 1]
        if mass < least or (mass == least and abs(place - _BINS // 2) < abs(best - _BINS // 2)):
            least, best = mass, place
    return (best - _BINS / 2 - 0.5) / scale


@kernel
def _refine(
    columns: Floats,
    errors: Floats,
    masses: Ints,
    targets: Floats,
    target_errors: Floats,
    starts: Floats,
    least: Ints,
) -> None:
    """Lower `least` by tilting each start in one way after another, by less and less."""
    dimension, count = columns.shape
    heights, slopes = np.empty(count), np.empty(count)
    bins, changes = np.empty(count, np.uint32), np.empty(2 * _BINS + 40, np.int64)
    tilt = np.empty(dimension)
    for index in range(len(targets)):
        target, direction = targets[index], starts[index]
        for axis in range(dimension):
            tilt[axis] = -target[axis]
        _normalise(tilt)
        _heights(columns, target, tilt, heights)
        radial = _mass_below(heights, errors, target_errors[index], masses)
        if radial < least[index]:
            least[index], direction = radial, tilt.copy()
        for sweep in range(_SWEEPS):
            _heights(columns, target, direction, heights)
            if least[index] <= _mass_below(np.abs(heights), errors, target_errors[index], masses):
                break
            for step in range(dimension):
                axis, other = step, (step + sweep) % dimension
                sign = 1.0 if (step + sweep) % 2 or axis == other else -1.0
                for row in range(count):
                    slopes[row] = (columns[axis, row] - target[axis]) + sign * (
                        columns[other, row] - target[other]
                    )
                amount = _best_tilt(heights, slopes, masses, 0.6 * 0.7**sweep, bins, changes)
                direction[axis] += amount
                direction[other] += sign * amount
                for row in range(count):
                    heights[row] += amount * slopes[row]
            _normalise(direction)
            _heights(columns, target, direction, heights)
            least[index] = min(least[index], _mass_below(heights, errors, target_errors[index], masses))


@kernel
def _normalise(vector: Floats) -> None:
    length = 0.0
    for value in vector:
        length += value * value
    for axis in range(len(vector)):
        vector[axis] = vector[axis] / np.sqrt(length) if length > 0 else 0.0

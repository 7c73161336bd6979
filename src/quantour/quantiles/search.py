"""A seeded search for the maximum of a depth, which is a step function without useful gradients."""

from collections.abc import Callable

import numpy as np

from quantour.base.arrays import Floats
from quantour.base.progress import tracked
from quantour.base.threads import run_tasks, slices

STARTS = 100
MASS_TOLERANCE = 1e-7  # masses are sums of weights near 1, added in varying orders
_MOST_GENERATIONS = 150
_PATIENCE = 12
_WORK_PER_TASK = 20_000_000


def plane_count(parameters: int) -> int:
    """How many planes of directions guide the search."""
    return 1 if parameters == 2 else min(12 * (parameters - 2), 36)


def climb(
    masses_of: Callable[[Floats], Floats],
    starts: Floats,
    neighbours: Callable[[Floats], Floats],
    work: int,
    generator: np.random.Generator,
) -> Floats:
    """The deepest point found by an evolution strategy that learns the shape of the summit.

    `masses_of` scores a stack of points at a cost of `work` each. Random points never touch the data,
    where depth jumps up, so `neighbours` proposes nearby ones that do.
    """

    def ranked(points: Floats) -> tuple[Floats, Floats]:
        pieces = slices(len(points), max(_WORK_PER_TASK // work, 1))
        masses = np.concatenate(run_tasks(lambda piece: masses_of(points[piece]), pieces))
        order = np.argsort(-masses.round(6), kind="stable")
        return points[order], masses[order]

    size = starts.shape[1]
    elite = 4 + size
    points, masses = ranked(starts)
    best, record, stale = points[0], masses[0], 0
    centre = points[:elite].mean(axis=0)
    scatter = np.cov(points[: 2 * elite].T) + 1e-4 * np.eye(size)
    for _ in tracked(range(_MOST_GENERATIONS), "Searching"):
        root = np.linalg.cholesky(scatter + 1e-12 * np.trace(scatter) * np.eye(size))
        points, masses = ranked(centre + generator.normal(size=(4 * elite, size)) @ root.T)
        moves = points[:elite] - centre
        centre, scatter = centre + moves.mean(axis=0), 0.4 * scatter + 0.6 * moves.T @ moves / elite
        stale += 1
        if masses[0] > record + MASS_TOLERANCE:
            best, record, stale = points[0], masses[0], 0
        if stale > _PATIENCE + size or (record - masses[-1] < 1 and stale > 2):
            break
    for start in (centre, best):
        while True:
            points, masses = ranked(neighbours(start))
            if masses[0] <= record + MASS_TOLERANCE:
                break
            best = start = points[0]
            record = masses[0]
    return best

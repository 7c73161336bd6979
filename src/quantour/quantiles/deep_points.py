"""The points of greatest quantile depth: exactly in the plane, and by search otherwise.

Points are distinct and standardised, and their first coordinate runs along the quantile's direction.
"""

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.base.progress import tracked
from quantour.base.weighted import weighted_quantile
from quantour.depth.levels import centroid
from quantour.geometry.polygon import fan_areas
from quantour.quantiles.common import TOLERANCE, tie_groups
from quantour.quantiles.search import MASS_TOLERANCE, STARTS, climb, plane_count
from quantour.quantiles.tangent import Weighing, lightest_halfplane, planes_through

_GUIDE_LINES = 1024
_NEIGHBOURS = 8


def _halfplanes(points: Floats) -> Floats:
    """Both sides of each line through two points, as the rows a, b, c of a x + b y >= c."""
    by_size = points[np.argsort(abs(points).sum(axis=1))]  # offsets are most accurate from the nearer point
    near, far = (by_size[index] for index in np.triu_indices(len(points), 1))
    normals = (far - near)[:, ::-1] * [-1, 1]
    normals /= np.hypot(*normals.T)[:, None].clip(1e-300)
    lines = np.vstack([normals.T, (normals * near).sum(axis=1)])
    return np.ascontiguousarray(np.hstack([lines, -lines]))


@kernel
def _count_outside(halfplanes: Floats, points: Floats, counts: Floats) -> Floats:
    outside = np.zeros(halfplanes.shape[1])
    for point in range(len(points)):
        x, y, count = points[point, 0], points[point, 1], counts[point]
        rounding = TOLERANCE * (1 + abs(x) + abs(y))
        for side in range(len(outside)):
            slack = halfplanes[0, side] * x + halfplanes[1, side] * y - halfplanes[2, side]
            outside[side] += count if slack < -rounding else 0.0
    return outside


@kernel
def _clip(polygon: Floats, halfplanes: Floats, order: Ints, low: float, high: float) -> tuple[int, Floats]:
    """Cut by the halfplanes in `order` while a point with low < x < high is left.

    Returns how many were used and what is left, which may be a segment or a point.
    """
    for used, side in enumerate(order):
        a, b, c = halfplanes[0, side], halfplanes[1, side], halfplanes[2, side]
        least = np.inf
        for corner in range(len(polygon)):
            least = min(least, a * polygon[corner, 0] + b * polygon[corner, 1] - c)
        if least >= -TOLERANCE:
            continue
        cut, size, left, right = np.empty((2 * len(polygon), 2)), 0, np.inf, -np.inf
        for corner in range(len(polygon)):
            x0, y0, x1, y1 = (
                polygon[corner - 1, 0],
                polygon[corner - 1, 1],
                polygon[corner, 0],
                polygon[corner, 1],
            )
            start, end = a * x0 + b * y0 - c, a * x1 + b * y1 - c
            if min(start, end) < -TOLERANCE and max(start, end) > TOLERANCE:
                share = start / (start - end)
                cut[size, 0], cut[size, 1] = x0 + share * (x1 - x0), y0 + share * (y1 - y0)
                size += 1
            if end >= -TOLERANCE:
                cut[size, 0], cut[size, 1] = x1, y1
                size += 1
        for corner in range(size):
            left, right = min(left, cut[corner, 0]), max(right, cut[corner, 0])
        if right <= low + 10 * TOLERANCE or left >= high - 10 * TOLERANCE:
            return used, polygon
        polygon = cut[:size]
    return len(order), polygon


def _centre(polygon: Floats) -> Floats:
    """The centre of mass of a convex polygon, a segment or a point."""
    if fan_areas(polygon).sum() <= 5 * TOLERANCE * abs(polygon - polygon[0]).max():
        return (polygon.min(axis=0) + polygon.max(axis=0)) / 2
    return centroid(polygon)


def deepest_points(points: Floats, counts: Floats, weighing: Weighing, best: float) -> Floats:
    """The centre of each deepest piece of the plane, given a mass `best` that some point reaches.

    The lines x = constant through the data, and the open strips between them, are the pieces on which the
    weights are fixed. There a point's mass is the least outside any halfplane that excludes it, so cutting
    by halfplanes from the lightest up leaves the deepest points last.
    """
    halfplanes, total = _halfplanes(points), counts.sum()
    outside = _count_outside(halfplanes, points, counts)
    margin = min(best / 2 / total, 0.5)  # no weight exceeds 2, so deep points lie within these quantiles
    (left, right), (bottom, top) = (
        weighted_quantile(column, [margin / 2, 1 - margin / 2], counts) + np.array([-1, 1])
        for column in points.T
    )
    found: list[tuple[float, Floats]] = []

    def visit(start: float, end: float, masses: Floats, most: float) -> None:
        nonlocal best
        low, high = (start, end) if start < end else (-np.inf, np.inf)
        piece = np.array([[start, bottom], [end, bottom], [end, top], [start, top]])
        light = np.flatnonzero(masses < best - MASS_TOLERANCE)
        used, piece = _clip(piece, halfplanes, light, low, high)
        if used == len(light):
            rest = np.flatnonzero((masses >= best - MASS_TOLERANCE) & (masses <= most + MASS_TOLERANCE))
            rest = rest[np.argsort(masses[rest])]
            used = _clip(piece, halfplanes, rest, low, high)[0]
            best = masses[rest[used]] if used < len(rest) else most
            lighter = rest[masses[rest] < best - MASS_TOLERANCE]
            found.append((best, _centre(_clip(piece, halfplanes, lighter, low, high)[1])))

    if weighing == (1, 1, 1):
        visit(left, right, outside, total)
    else:
        order = np.argsort(points[:, 0])
        levels = points[order, 0]
        groups = np.split(
            order, np.flatnonzero(np.diff(tie_groups(levels, TOLERANCE * (1 + abs(levels))))) + 1
        )
        masses, passed, previous = weighing.negative * outside, 0.0, levels[0]
        for group in tracked(groups, "Cutting the plane", len(groups)):
            level, size = points[group[0], 0], counts[group].sum()
            behind, ahead = weighing.positive * passed, weighing.negative * (total - passed - size)
            if passed and (most := min(behind, ahead + weighing.negative * size)) >= best - MASS_TOLERANCE:
                visit(previous, level, masses, most)
            here = _count_outside(halfplanes, points[group], counts[group])
            if (most := min(behind, ahead) + weighing.zero * size) >= best - MASS_TOLERANCE:
                visit(level, level, masses + (weighing.zero - weighing.negative) * here, most)
            masses += (weighing.positive - weighing.negative) * here
            passed, previous = passed + size, level
    return np.array([centre for mass, centre in found if mass >= best - MASS_TOLERANCE])


@kernel
def _guide_masses(trials: Floats, columns: Floats, counts: Floats, weights: Floats, across: Floats) -> Floats:
    """For each trial point, the least mass over a grid of directions in the planes of x and each `across`."""
    least, binned = np.full(len(trials), np.inf), np.empty(2 * _GUIDE_LINES + 2)
    size = len(counts)
    sideways, bins, masses = np.empty(size), np.empty(size, dtype=np.int32), np.empty(size)
    for plane in range(len(across)):
        sideways[:] = 0
        for column in range(1, len(columns)):
            for row in range(size):
                sideways[row] += across[plane, column] * columns[column, row]
        for trial in range(len(trials)):
            x, y = trials[trial, 0], 0.0
            for column in range(1, len(columns)):
                y += across[plane, column] * trials[trial, column]
            for row in range(size):
                along, aside = x - columns[0, row], y - sideways[row]
                level = abs(along) <= TOLERANCE
                backward = aside < 0 if level else along < 0
                slant = (-aside if backward else aside) / (abs(along) + abs(aside) + 1e-300)
                line = np.int32((slant + 1) * (_GUIDE_LINES / 2) + 0.5)
                bins[row] = -1 if level and abs(aside) <= TOLERANCE else 2 * line + backward
                masses[row] = counts[row] * (weights[1] if level else weights[0] if backward else weights[2])
            binned[:] = still = 0.0
            for row in range(size):
                if bins[row] < 0:
                    still += masses[row]
                else:
                    binned[bins[row]] += masses[row]
            least[trial] = min(least[trial], still + lightest_halfplane(binned))
    return least


def search_point(
    points: Floats, counts: Floats, weighing: Weighing, generator: np.random.Generator
) -> Floats:
    """A deep point, starting from random rows."""
    n, size = points.shape
    across = np.ascontiguousarray(planes_through(np.eye(size)[0], plane_count(size), generator)[:, :, 1])
    columns, weights = np.ascontiguousarray(points.T), np.array(weighing)

    def neighbours(point: Floats) -> Floats:
        count = min(_NEIGHBOURS, n)
        nearest = points[np.argpartition(((points - point) ** 2).sum(axis=1), count - 1)[:count]]
        return np.vstack([nearest, np.where(np.arange(size) == 0, nearest, point)])

    # Rows shrink towards the median, since in several dimensions nearly all of them have no depth.
    starts = points[generator.integers(n, size=STARTS)] * np.linspace(0, 1, STARTS)[:, None]
    return climb(
        lambda trials: _guide_masses(trials, columns, counts, weights, across),
        starts,
        neighbours,
        n * len(across),
        generator,
    )

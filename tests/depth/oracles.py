"""Slow, obvious versions in rational arithmetic. Points are tuples of whole numbers or fractions."""

from fractions import Fraction
from itertools import combinations

import numpy as np


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


def minus(a, b):
    return tuple(x - y for x, y in zip(a, b, strict=True))


def normal_to(vectors):
    if len(vectors) == 1:
        return (-vectors[0][1], vectors[0][0])
    a, b = vectors
    return tuple(a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3))


def least_open_mass(weighted):
    """Every open cell of directions touches a normal to d - 1 of the vectors or axes."""
    if not weighted:
        return 0
    dimension = len(weighted[0][0])
    if dimension == 1:
        return min(sum(w for v, w in weighted if v[0] < 0), sum(w for v, w in weighted if v[0] > 0))
    axes = [tuple(int(i == j) for j in range(dimension)) for i in range(dimension)]
    masses = []
    for normal in {normal_to(vs) for vs in combinations({v for v, _ in weighted} | set(axes), dimension - 1)}:
        if any(normal):
            drop = next(i for i, value in enumerate(normal) if value)
            heights = [dot(normal, v) for v, _ in weighted]
            rows = list(zip(heights, weighted, strict=True))
            on_plane = [(v[:drop] + v[drop + 1 :], w) for h, (v, w) in rows if h == 0]
            sides = sum(w for h, (_, w) in rows if h < 0), sum(w for h, (_, w) in rows if h > 0)
            masses.append(min(sides) + least_open_mass(on_plane))
    return min(masses)


def depth_mass(points, weights, query):
    vectors = [(minus(point, query), weight) for point, weight in zip(points, weights, strict=True)]
    return sum(w for v, w in vectors if not any(v)) + least_open_mass([(v, w) for v, w in vectors if any(v)])


def region_corners(points, weights, mass):
    """Clip a huge square by the quantile line normal to every pair of points, and to the axes."""
    normals = {normal_to([minus(a, b)]) for a in points for b in points if a != b}
    size = 2 * max(abs(value) for point in points for value in point) + 1
    polygon = [(-size, -size), (size, -size), (size, size), (-size, size)]
    for normal in normals | {(1, 0), (0, 1), (-1, 0), (0, -1)}:
        reached = 0
        for level, weight in sorted(zip([dot(normal, point) for point in points], weights, strict=True)):
            reached += weight
            if reached >= mass:
                polygon = clip(polygon, normal, level)
                break
    return corners_of(polygon)


def clip(polygon, normal, level):
    kept = []
    for a, b in zip(polygon, polygon[1:] + polygon[:1], strict=True):
        over_a, over_b = dot(normal, a) - level, dot(normal, b) - level
        if over_a >= 0:
            kept.append(a)
        if over_a * over_b < 0:
            step = Fraction(over_a) / (over_a - over_b)
            kept.append(tuple(x + step * (y - x) for x, y in zip(a, b, strict=True)))
    return kept


def corners_of(polygon):
    """Counter-clockwise from the leftmost."""
    points = sorted(set(polygon))
    if len(points) < 3:
        return points
    corners = []
    for sweep in (points, points[::-1]):
        chain = []
        for point in sweep:
            while (
                len(chain) > 1 and dot(normal_to([minus(chain[-1], chain[-2])]), minus(point, chain[-2])) <= 0
            ):
                chain.pop()
            chain.append(point)
        corners += chain[:-1]
    return corners


def as_rationals(array):
    return [tuple(Fraction(value) for value in row) for row in np.asarray(array).tolist()]


def small_grids(seed, count, dimension=2, most_rows=14):
    """Whole-number points and weights with duplicates and collinear runs, from one row upward."""
    rng = np.random.default_rng(seed)
    for case in range(count):
        rows = case % most_rows + 1
        points = rng.integers(0, rng.choice([2, 3, 5, 12]), (rows, dimension))
        if rng.random() < 0.25:
            flat = rng.random(rows) < rng.choice([0.7, 1])
            points[flat, -1] = points[flat, :-1] @ rng.integers(-2, 3, dimension - 1)
        weights = rng.integers(0, 4, rows) if rng.random() < 0.4 else np.ones(rows, dtype=int)
        weights[rng.integers(rows)] = 1
        yield points, weights


def as_tuples(array):
    return [tuple(row) for row in array.tolist()]


# Ways to record the same grid: as typed, in decimals, in inches, in extreme units and far from the origin.
UNITS = {
    "whole": lambda grid: grid * 1.0,
    "decimal": lambda grid: grid * 0.1 + 72.7,
    "inches": lambda grid: (grid + 727) / 10 / 2.54,
    "tiny": lambda grid: grid * 1e-9,
    "huge": lambda grid: grid * 1e9,
    "mixed": lambda grid: grid * np.array([1e-9, 1e9, 0.3, 7, 1e-30])[: grid.shape[-1]],
    "offset": lambda grid: grid + 1e9,
    "decimal offset": lambda grid: grid * 0.1 - 1e9,
}


def awkward_samples(rows, seed=0):
    rng = np.random.default_rng(seed)
    normal = rng.normal(size=(rows, 2))
    x, angles = normal[:, 0], rng.uniform(0, 2 * np.pi, rows)
    return {
        "normal": normal,
        "cauchy": rng.standard_cauchy((rows, 2)),
        "skewed": np.exp(8 * normal),
        "rounded": (normal @ [[1, 0.9], [0, 0.3]]).round(1),
        "clusters": normal * 1e-3 + rng.integers(0, 2, (rows, 2)),
        "zero-inflated": np.maximum(normal, 0),
        "mostly a line": np.c_[x, np.where(rng.random(rows) < 0.9, 2 * x, normal[:, 1])],
        "sliver": np.c_[x, 2.54 * x + 1],
        "circle": np.c_[np.cos(angles), np.sin(angles)],
        "outlier": np.r_[normal[1:], [[1e18, -1e18]]],
        "far away": normal + 1e9,
    }


def is_positive_circuit(vectors):
    """Whether the vectors have just one linear relation, and all its coefficients are positive."""
    rows, pivots = [list(map(Fraction, row)) for row in zip(*vectors, strict=True)], []
    for column in range(len(vectors) - 1):
        pivot = next((row for row in rows if row[column]), None)
        if pivot is None:
            return False
        rows.remove(pivot)
        pivot = [value / pivot[column] for value in pivot]
        for row in rows + pivots:
            row[:] = [value - row[column] * other for value, other in zip(row, pivot, strict=True)]
        pivots.append(pivot)
    return not any(row[-1] for row in rows) and all(row[-1] < 0 for row in pivots)


def depth_by_removal(points, weights, query):
    """The least mass whose removal leaves the query outside the hull of the rest, for a dozen points."""
    vectors, removed = [minus(point, query) for point in points], np.arange(2 ** len(points))
    for size in range(1, len(query) + 2):
        for subset in combinations(range(len(points)), size):
            if is_positive_circuit([vectors[row] for row in subset]):
                removed = removed[removed & sum(1 << row for row in subset) > 0]
    return int(((removed[:, None] >> np.arange(len(points)) & 1) @ weights).min())

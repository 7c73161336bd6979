"""Quantile depths and their maxima straight from the definitions, in rational arithmetic."""

from fractions import Fraction
from itertools import combinations, pairwise


def dot(first, second):
    return sum(a * b for a, b in zip(first, second, strict=True))


def _with_gaps(values):
    """The sorted values, a number between each two, and one beyond each end."""
    values = sorted(set(values)) or [Fraction(0)]
    return [values[0] - 1, *values, *((a + b) / 2 for a, b in pairwise(values)), values[-1] + 1]


def _normals(vectors):
    """A normal from each arc on which no vector changes side."""
    if len(vectors[0]) == 1:
        return [(1,), (-1,)]
    critical = {Fraction(-a) / b for a, b in vectors if b}
    slopes = [slope for slope in _with_gaps(critical) if slope not in critical]
    return [(sign * slope.denominator, sign * slope.numerator) for slope in slopes for sign in (1, -1)]


def quantile_depth(gradients, p, w, form):
    sides = [dot(gradient, w) for gradient in gradients]

    def mass(u):
        inside = [side for gradient, side in zip(gradients, sides, strict=True) if dot(gradient, u) >= 0]
        along, against, both = sum(s >= 0 for s in inside), sum(s <= 0 for s in inside), inside.count(0)
        return 2 * (1 - p) * along + 2 * p * against - {"8.2": 1, "8.3": 0, "8.4": 2 * p}[form] * both

    return min(map(mass, _normals(gradients))) / len(gradients)


def regression_depth(X, y, coef, p, w, form):
    residuals = [value - dot(x, coef) for x, value in zip(X, y, strict=True)]
    if form != "8.11":
        return quantile_depth([[-e * a for a in x] for x, e in zip(X, residuals, strict=True)], p, w, form)

    def mass(u):
        rows = [(dot(x, u), e) for x, e in zip(X, residuals, strict=True)]
        return p * sum(side < 0 <= e for side, e in rows) + (1 - p) * sum(e <= 0 < side for side, e in rows)

    return 2 * min(map(mass, _normals(X))) / len(X)


def every_face(lines):
    """A point in each corner, edge and cell made by the lines a x + b y = c."""
    lines = {tuple(Fraction(term, a or b) for term in (a, b, c)) for a, b, c in lines if a or b}
    crossings = [
        (c * e - b * f) / (a * e - b * d) for (a, b, c), (d, e, f) in combinations(lines, 2) if a * e != b * d
    ]
    for x in _with_gaps(crossings):
        for y in _with_gaps((c - a * x) / b for a, b, c in lines if b):
            yield x, y


def greatest_location_depth(points, p, w, form):
    lines = [(v - y, x - u, v * x - u * y) for (x, y), (u, v) in combinations(points, 2)]
    lines += [
        (*normal, dot(normal, point)) for point in points for normal in (w, (-w[1], w[0]))[: 1 + _flat(lines)]
    ]
    (left, bottom), (right, top) = (map(pick, zip(*points, strict=True)) for pick in (min, max))
    return max(
        quantile_depth([(x - u, y - v) for u, v in points], p, w, form)
        for x, y in every_face(lines)
        if left <= x <= right and bottom <= y <= top
    )


def _flat(lines):
    return all(a * e == b * d for (a, b, _), (d, e, _) in combinations(lines, 2))


def greatest_regression_depth(X, y, p, w, form):
    faces = every_face([(*x, value) for x, value in zip(X, y, strict=True)])
    return max(regression_depth(X, y, coef, p, w, form) for coef in faces)

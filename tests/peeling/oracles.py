"""Slow, obvious peeling, written without any of the package's code."""

from fractions import Fraction

import numpy as np
from scipy.optimize import linprog
from scipy.spatial import ConvexHull


def _layers(rows, is_corner):
    """Peel tuples by a test of one point against the other distinct points."""
    left, layer_of, number = set(rows), {}, 0
    while left:
        number += 1
        layer_of |= {point: number for point in left if is_corner(point, left - {point})}
        left -= layer_of.keys()
    return np.array([layer_of[row] for row in rows])


def _within_a_half_turn(point, others):
    """Whether the arrows to the others fit in an open half-plane, found by widening a wedge around them."""
    arrows = [(x - point[0], y - point[1]) for x, y in others]
    if not arrows:
        return True
    right = left = arrows[0]
    for x, y in arrows:
        past_right, past_left = right[0] * y - right[1] * x, left[0] * y - left[1] * x
        if past_right > 0 and past_left > 0:
            left = (x, y)
        elif past_right < 0 and past_left < 0:
            right = (x, y)
        elif (
            past_right < 0
            or past_left > 0
            or (past_right == past_left == 0 and right[0] * x + right[1] * y < 0)
        ):
            return False
    return True


def exact_planar_layers(points):
    """In whole numbers, for the floats as they are."""
    fractions = [[Fraction(value) for value in row] for row in np.asarray(points).tolist()]
    scale = max(value.denominator for row in fractions for value in row)
    return _layers([(int(x * scale), int(y * scale)) for x, y in fractions], _within_a_half_turn)


def linear_program_layers(points):
    """For small whole numbers in any dimension: a corner is no mix of the others."""

    def is_corner(point, others):
        mixes = np.array([(*other, 1) for other in others]).T
        return not others or linprog(np.zeros(len(others)), A_eq=mixes, b_eq=(*point, 1)).status == 2

    return _layers(list(map(tuple, np.asarray(points).tolist())), is_corner)


def qhull_layers(points):
    """For distinct rows in general position."""
    layer, left, number = np.zeros(len(points), dtype=int), np.arange(len(points)), 1
    while len(left) > points.shape[1]:
        corners = ConvexHull(points[left]).vertices
        layer[left[corners]], left, number = number, np.delete(left, corners), number + 1
    layer[left] = number
    return layer

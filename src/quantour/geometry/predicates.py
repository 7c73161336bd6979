"""Signs of determinants, exact for the floats given, for use inside kernels.

Each is tried in floating point, and redone as an expansion (a sum of non-overlapping floats, smallest
first; Shewchuk, 1997) only when rounding could have changed it. Products must not overflow or underflow,
which `Lattice.snap` sees to.
"""

# Kernels cast to NumPy's integers to fix a compiled type.
# mypy: disable-error-code="arg-type, assignment, return-value"

import numpy as np

from quantour.base.arrays import Floats
from quantour.base.compiled import fused_multiply_add, kernel

EPSILON = 2.0**-52


@kernel
def two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum, and what rounding lost."""
    total = a + b
    part_of_b = total - a
    return total, (a - (total - part_of_b)) + (b - part_of_b)


@kernel
def two_product(a: float, b: float) -> tuple[float, float]:
    """The rounded product, and what rounding lost."""
    product = a * b
    return product, fused_multiply_add(a, b, -product)


@kernel
def add_product(expansion: Floats, length: int, a: float, b: float) -> int:
    """Add a * b to ``expansion[:length]`` without error; return its new length, at most two more."""
    for carry in two_product(a, b):
        if carry != 0:
            kept = 0
            for place in range(length):
                carry, lost = two_sum(carry, expansion[place])
                expansion[kept] = lost
                kept += lost != 0
            expansion[kept] = carry
            length = kept + (carry != 0)
    return length


@kernel
def rounded(expansion: Floats, length: int) -> float:
    """An expansion's value, with the right sign."""
    total = 0.0
    for place in range(length):
        total += expansion[place]
    return total


@kernel
def cross_expansion(
    ax: float, ay: float, bx: float, by: float, cx: float, cy: float, dx: float, dy: float
) -> Floats:
    """The cross product (b - a) x (d - c), without error."""
    expansion, length = np.empty(16), np.int64(0)
    for first, second in ((two_sum(bx, -ax), two_sum(dy, -cy)), (two_sum(ay, -by), two_sum(dx, -cx))):
        for left in first:
            for right in second:
                length = add_product(expansion, length, left, right)
    return expansion[:length]


@kernel
def _careful_cross(
    ax: float, ay: float, bx: float, by: float, cx: float, cy: float, dx: float, dy: float
) -> float:
    ux, lost_ux = two_sum(bx, -ax)
    uy, lost_uy = two_sum(by, -ay)
    vx, lost_vx = two_sum(dx, -cx)
    vy, lost_vy = two_sum(dy, -cy)
    right, lost = two_product(uy, vx)
    value = fused_multiply_add(ux, vy, -right) - lost  # Kahan's, within two ulps
    if lost_ux == 0 and lost_uy == 0 and lost_vx == 0 and lost_vy == 0:
        return value
    value += (ux * lost_vy + lost_ux * vy) - (uy * lost_vx + lost_uy * vx)
    if abs(value) > 4 * EPSILON * abs(right):
        return value
    if (ax, ay, bx, by) == (cx, cy, dx, dy) or (ax, ay, bx, by) == (dx, dy, cx, cy):
        return 0.0
    expansion = cross_expansion(ax, ay, bx, by, cx, cy, dx, dy)
    return rounded(expansion, len(expansion))


@kernel
def cross(ax: float, ay: float, bx: float, by: float, cx: float, cy: float, dx: float, dy: float) -> float:
    """The cross product (b - a) x (d - c), with the right sign and a relative error under 16 epsilon."""
    left, right = (bx - ax) * (dy - cy), (by - ay) * (dx - cx)
    if abs(left - right) >= (abs(left) + abs(right)) / 8:
        return left - right
    return _careful_cross(ax, ay, bx, by, cx, cy, dx, dy)


@kernel(forceinline=True)
def cross_sign(ax: float, ay: float, bx: float, by: float, cx: float, cy: float, dx: float, dy: float) -> int:
    """1 if d - c points to the left of b - a, -1 if to its right, and 0 if they are parallel."""
    left, right = (bx - ax) * (dy - cy), (by - ay) * (dx - cx)
    value = left - right
    if abs(value) < 2 * EPSILON * (abs(left) + abs(right)):
        value = _careful_cross(ax, ay, bx, by, cx, cy, dx, dy)
    return int(value > 0) - int(value < 0)


@kernel(forceinline=True)
def orientation(ax: float, ay: float, bx: float, by: float, cx: float, cy: float) -> int:
    """1 if a, b, c turn counter-clockwise, -1 if clockwise, and 0 if they are collinear."""
    return cross_sign(ax, ay, bx, by, ax, ay, cx, cy)


@kernel
def _careful_volume(a: Floats, b: Floats, c: Floats, d: Floats) -> float:
    expansion, length = np.empty(193), np.int64(0)
    for axis in range(3):
        x, y = (axis + 1) % 3, (axis + 2) % 3
        for minor in cross_expansion(a[x], a[y], c[x], c[y], a[x], a[y], d[x], d[y]):
            for factor in two_sum(b[axis], -a[axis]):
                length = add_product(expansion, length, minor, factor)
    return rounded(expansion, length)


@kernel
def orientation_3d(a: Floats, b: Floats, c: Floats, d: Floats) -> int:
    """The sign of det[b - a, c - a, d - a], for points given as arrays of three numbers."""
    value = size = 0.0
    for axis, x, y in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        left, right = (c[x] - a[x]) * (d[y] - a[y]), (c[y] - a[y]) * (d[x] - a[x])
        value += (b[axis] - a[axis]) * (left - right)
        size += abs(b[axis] - a[axis]) * (abs(left) + abs(right))
    if abs(value) < 5 * EPSILON * size:
        value = _careful_volume(a, b, c, d)
    return int(value > 0) - int(value < 0)

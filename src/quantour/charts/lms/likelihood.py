"""Cole and Green's log-likelihood and its derivatives, for curves that are uniform cubic B-splines.

The three curves are log M, log S and L, in that order.
"""

from dataclasses import dataclass

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.base.threads import run_tasks, slices
from quantour.charts.splines import COLUMNS, INTERVALS

_AGES_PER_TASK = 50_000
# The kernel sums nine kinds of weight: the observed information of six pairs of curves, then the expected
# information of each curve, to leading order in S.
_PAIR = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows sorted by age. Rows ``starts[j]:starts[j + 1]`` share ``position[j]``, which is in [0, 1]."""

    position: Floats
    starts: Ints
    log_y: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class Expansion:
    """The log-likelihood to second order in the spline coefficients, less the constants."""

    value: float
    gradient: Floats  # (3, COLUMNS)
    observed: Floats  # (3, 3, COLUMNS, COLUMNS)
    expected: Floats  # (3, COLUMNS, COLUMNS)
    dispersion: Floats  # per curve, the variance of the rows' scores over what the model expects, at least 1


def expand(sample: Sample, coef: Floats) -> Expansion:
    """One pass over the rows at `coef`, of shape (3, COLUMNS)."""

    def part(ages: slice) -> tuple[Floats, Floats, Floats]:
        starts = sample.starts[ages.start : ages.stop + 1]
        gradient, bands = np.zeros((3, COLUMNS)), np.zeros((INTERVALS, 9, 16))
        sums = _sum_rows(sample.position[ages], starts, sample.log_y, sample.weights, coef, gradient, bands)
        information = np.zeros((9, COLUMNS, COLUMNS))
        _spread_bands(bands, information)
        return np.array(sums), gradient, information

    parts = run_tasks(part, slices(len(sample.position), _AGES_PER_TASK))
    sums, gradient, information = (sum(terms[1:], terms[0]) for terms in zip(*parts, strict=True))
    dispersion = np.maximum([1.0, *sums[1:] / sample.weights.sum()], 1.0)
    return Expansion(sums[0], gradient, information[_PAIR], information[6:], dispersion)


@kernel(inline="always")
def _growth_ratio(exponent: float) -> tuple[float, float, float, float]:
    """exp(a), then (exp(a) - 1) / a and its first two derivatives, without cancellation near a = 0."""
    if abs(exponent) < 0.02:
        a = exponent
        ratio = 1 + a * (1 / 2 + a * (1 / 6 + a * (1 / 24 + a * (1 / 120 + a * (1 / 720 + a * (1 / 5040))))))
        slope = 1 / 2 + a * (1 / 3 + a * (1 / 8 + a * (1 / 30 + a * (1 / 144))))
        return 1 + a * ratio, ratio, slope, 1 / 3 + a * (1 / 4 + a * (1 / 10))
    growth, inverse = np.exp(exponent), 1 / exponent
    ratio = (growth - 1) * inverse
    slope = (growth - ratio) * inverse
    return growth, ratio, slope, (growth - 2 * slope) * inverse


@kernel
def _sum_rows(
    position: Floats,
    starts: Ints,
    log_y: Floats,
    weights: Floats,
    coef: Floats,
    gradient: Floats,
    bands: Floats,
) -> tuple[float, float, float]:
    """Add to `gradient`, and to each interval's 4 x 4 information in `bands`.

    Returns the log-likelihood, and the sums of squared standardised scores for log S and for L.
    """
    value = spread_s = spread_l = 0.0
    basis, products = np.empty(4), np.empty(16)
    for age in range(len(position)):
        first = min(int(position[age] * INTERVALS), INTERVALS - 1)
        after = position[age] * INTERVALS - first
        before = 1 - after
        basis[0], basis[3] = before**3 * (1 / 6), after**3 * (1 / 6)
        basis[1], basis[2] = 2 / 3 - after**2 * (1 - after / 2), 2 / 3 - before**2 * (1 - before / 2)
        log_m = log_s = skew = 0.0
        for j in range(4):
            log_m += basis[j] * coef[0, first + j]
            log_s += basis[j] * coef[1, first + j]
            skew += basis[j] * coef[2, first + j]
        precision = np.exp(-log_s)

        # Names say which derivative is summed: by log M (m), log S (s) and L (l).
        mass = by_m = by_s = by_l = mm = ms = ml = ss = sl = ll = 0.0
        for row in range(starts[age], starts[age + 1]):
            weight, gap = weights[row], log_y[row] - log_m
            growth, ratio, slope, bend = _growth_ratio(skew * gap)
            z = gap * ratio * precision
            z_by_m, z_by_l = -growth * precision, gap * gap * slope * precision
            mass += weight
            value += weight * (skew * gap - log_s - z * z / 2)
            by_m -= weight * (skew + z * z_by_m)
            by_s += weight * (z * z - 1)
            by_l += weight * (gap - z * z_by_l)
            spread_s += weight * (z * z - 1) ** 2 / 2
            spread_l += weight * ((gap - z * z_by_l) * precision) ** 2 * (1 / 1.75)
            mm += weight * z_by_m * (z_by_m - z * skew)
            ms -= weight * 2 * z * z_by_m
            ml += weight * (1 + z_by_m * (z_by_l + z * gap))
            ss += weight * 2 * z * z
            sl -= weight * 2 * z * z_by_l
            ll += weight * (z_by_l * z_by_l + z * gap**3 * bend * precision)

        for j in range(4):
            gradient[0, first + j] += by_m * basis[j]
            gradient[1, first + j] += by_s * basis[j]
            gradient[2, first + j] += by_l * basis[j]
            for k in range(4):
                products[4 * j + k] = basis[j] * basis[k]
        expected_m, expected_l = mass * precision**2, 1.75 * mass / precision**2
        for kind, total in enumerate((mm, ms, ml, ss, sl, ll, expected_m, 2 * mass, expected_l)):
            for j in range(16):
                bands[first, kind, j] += total * products[j]
    return value, spread_s, spread_l


@kernel
def _spread_bands(bands: Floats, information: Floats) -> None:
    for first in range(INTERVALS):
        for kind in range(9):
            for j in range(16):
                information[kind, first + j // 4, first + j % 4] += bands[first, kind, j]

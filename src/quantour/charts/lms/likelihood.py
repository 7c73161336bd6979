"""The Box-Cox log-likelihood and its derivatives, for curves that are uniform cubic B-splines.

The curves are log M, log S and L, in that order, and then the log of T over its usual value if there is one.
"""

from dataclasses import dataclass

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.base.threads import run_tasks, slices
from quantour.charts.lms.families import FAMILIES, Family
from quantour.charts.splines import COLUMNS, INTERVALS, basis

_AGES_PER_TASK = 50_000
# The kernel sums several kinds of weight: the observed information of each pair of curves, and the expected
# information of each curve for normal data, to leading order in S. Those that involve T come last.
_PAIR = np.array([[0, 1, 2, 9], [1, 3, 4, 10], [2, 4, 5, 11], [9, 10, 11, 12]])
_EXPECTED = np.array([6, 7, 8, 13])
_STUDENT, _POWER_EXPONENTIAL = FAMILIES["bct"].code, FAMILIES["bcpe"].code


@dataclass(frozen=True, eq=False)
class RowsByAge:
    """Rows sorted by age. Rows ``starts[j]:starts[j + 1]`` share ``position[j]``, which is in [0, 1]."""

    position: Floats
    starts: Ints
    log_y: Floats
    weights: Floats
    family: Family = FAMILIES["bccg"]


@dataclass(frozen=True, eq=False)
class Expansion:
    """The log-likelihood to second order in the spline coefficients, less the sum of log y."""

    value: float
    gradient: Floats  # (curves, COLUMNS)
    observed: Floats  # (curves, curves, COLUMNS, COLUMNS)
    expected: Floats  # (curves, COLUMNS, COLUMNS)
    dispersion: Floats  # per curve, the variance of the rows' scores over what the model expects, at least 1


def _tail_constants(family: Family, log_t: Floats) -> Floats:
    """For each age: T, the log density's constant and its log scale, and their derivatives by log T."""
    T, nudge = family.usual * np.exp(log_t.clip(-3, 8)), np.exp(1e-5)
    parts = (family.log_constant, family.log_scale)
    return np.column_stack(
        [T, *(part(T) for part in parts), *((part(T * nudge) - part(T / nudge)) / 2e-5 for part in parts)]
    )


def expand(sample: RowsByAge, coef: Floats) -> Expansion:
    """One pass over the rows at `coef`, of shape (curves, COLUMNS)."""
    curves, family = len(coef), sample.family
    kinds = 9 if curves == 3 else 14

    def part(ages: slice) -> tuple[Floats, Floats, Floats]:
        starts, position = sample.starts[ages.start : ages.stop + 1], sample.position[ages]
        tails = np.empty((0, 5)) if curves == 3 else _tail_constants(family, basis(position) @ coef[3])
        gradient, bands = np.zeros((curves, COLUMNS)), np.zeros((INTERVALS, kinds, 16))
        sums = _sum_rows(
            position, starts, sample.log_y, sample.weights, coef, family.code, tails, gradient, bands
        )
        information = np.zeros((kinds, COLUMNS, COLUMNS))
        _spread_bands(bands, information)
        return np.array(sums), gradient, information

    parts = run_tasks(part, slices(len(sample.position), _AGES_PER_TASK))
    sums, gradient, information = (sum(terms[1:], terms[0]) for terms in zip(*parts, strict=True))
    observed, expected = information[_PAIR[:curves, :curves]], information[_EXPECTED[:curves]]
    spread = sums[1 : curves + 1] / sample.weights.sum()
    if curves == 3:
        return Expansion(sums[0], gradient, observed, expected, np.maximum([1.0, *spread[1:]], 1.0))
    # As a t nears the normal, the curvature in log T is the slope itself, which far exceeds its square.
    drift = max(gradient[3].sum() / sample.weights.sum(), 0) * (family.code == _STUDENT)
    observed[3, 3] += drift * expected[3]
    spread[3] += drift
    # A family that fits its tails has the information that its scores' variance shows.
    return Expansion(sums[0], gradient, observed, expected * spread[:, None, None], np.ones(curves))


@kernel(inline="always")
def _log_density(z: float, family: int, tails: Floats, age: int) -> tuple[float, float, float, float, float]:
    """Its value; minus its first two derivatives by z; its derivative by log T; and that of the second."""
    if family == _STUDENT:
        T, constant, constant_by_t = tails[age, 0], tails[age, 1], tails[age, 3]
        room, growth = T + z * z, np.log1p(z * z / T)
        by_t = constant_by_t + ((T + 1) * z * z / room - T * growth) / 2
        trust = (T + 1) / room
        return (
            constant - (T + 1) / 2 * growth,
            trust * z,
            trust * (T - z * z) / room,
            by_t,
            T * z * (z * z - 1) / room**2,
        )
    if family == _POWER_EXPONENTIAL:
        T, z = tails[age, 0], z if abs(z) > 1e-9 else 1e-9
        log_size = np.log(abs(z)) - tails[age, 2]
        half_power, rate = np.exp(T * log_size) / 2, T * (log_size - tails[age, 4])
        slope = T * half_power / z
        bend = min((T - 1) * slope / z, 5.0) if abs(z) < 1 else (T - 1) * slope / z  # infinite at a peak
        return tails[age, 1] - half_power, slope, bend, tails[age, 3] - half_power * rate, slope * (1 + rate)
    return -(z * z + np.log(2 * np.pi)) / 2, z, 1.0, 0.0, 0.0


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
    family: int,
    tails: Floats,
    gradient: Floats,
    bands: Floats,
) -> tuple[float, float, float, float, float]:
    """Add to `gradient`, and to each interval's 4 x 4 information in `bands`.

    Returns the log-likelihood, and the sums of squared standardised scores for each curve.
    """
    value = spread_m = spread_s = spread_l = spread_t = 0.0
    splines, products = np.empty(4), np.empty(16)
    for age in range(len(position)):
        first = min(int(position[age] * INTERVALS), INTERVALS - 1)
        after = position[age] * INTERVALS - first
        before = 1 - after
        splines[0], splines[3] = before**3 * (1 / 6), after**3 * (1 / 6)
        splines[1], splines[2] = 2 / 3 - after**2 * (1 - after / 2), 2 / 3 - before**2 * (1 - before / 2)
        log_m = log_s = skew = 0.0
        for j in range(4):
            log_m += splines[j] * coef[0, first + j]
            log_s += splines[j] * coef[1, first + j]
            skew += splines[j] * coef[2, first + j]
        precision = np.exp(-log_s)

        # Names say which derivative is summed: by log M (m), log S (s), L (l) and log T (t).
        mass = by_m = by_s = by_l = by_t = mm = ms = ml = ss = sl = ll = mt = st = lt = tt = 0.0
        for row in range(starts[age], starts[age + 1]):
            weight, gap = weights[row], log_y[row] - log_m
            growth, ratio, slope, bend = _growth_ratio(skew * gap)
            z = gap * ratio * precision
            z_by_m, z_by_l = -growth * precision, gap * gap * slope * precision
            density, first_z, second_z, score_t, first_by_t = _log_density(z, family, tails, age)
            score_s, score_l, both = first_z * z - 1, gap - first_z * z_by_l, second_z * z + first_z
            mass += weight
            value += weight * (skew * gap - log_s + density)
            by_m -= weight * (skew + first_z * z_by_m)
            by_s += weight * score_s
            by_l += weight * score_l
            spread_s += weight * score_s**2 / 2
            spread_l += weight * (score_l * precision) ** 2 * (1 / 1.75)
            mm += weight * z_by_m * (second_z * z_by_m - first_z * skew)
            ms -= weight * both * z_by_m
            ml += weight * (1 + z_by_m * (second_z * z_by_l + first_z * gap))
            ss += weight * both * z
            sl -= weight * both * z_by_l
            ll += weight * (second_z * z_by_l * z_by_l + first_z * gap**3 * bend * precision)
            if len(coef) == 4:
                spread_m += weight * first_z**2
                by_t += weight * score_t
                mt += weight * first_by_t * z_by_m
                st -= weight * first_by_t * z
                lt += weight * first_by_t * z_by_l
                tt += weight * score_t**2  # whose mean is that of the second derivative, and is positive
        spread_t += tt

        for j in range(4):
            gradient[0, first + j] += by_m * splines[j]
            gradient[1, first + j] += by_s * splines[j]
            gradient[2, first + j] += by_l * splines[j]
            for k in range(4):
                products[4 * j + k] = splines[j] * splines[k]
        expected_m, expected_l = mass * precision**2, 1.75 * mass / precision**2
        totals = (mm, ms, ml, ss, sl, ll, expected_m, 2 * mass, expected_l, mt, st, lt, tt, mass)
        for kind in range(bands.shape[1]):
            for j in range(16):
                bands[first, kind, j] += totals[kind] * products[j]
        for j in range(4 * (len(coef) - 3)):
            gradient[3, first + j] += by_t * splines[j]
    return value, spread_m, spread_s, spread_l, spread_t


@kernel
def _spread_bands(bands: Floats, information: Floats) -> None:
    for first in range(INTERVALS):
        for kind in range(len(information)):
            for j in range(16):
                information[kind, first + j // 4, first + j % 4] += bands[first, kind, j]

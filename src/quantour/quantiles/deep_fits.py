"""The deepest regression fits: exactly for one or two coefficients, and by search otherwise."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.base.progress import tracked
from quantour.quantiles.common import TOLERANCE, tie_groups
from quantour.quantiles.search import MASS_TOLERANCE, STARTS, climb, plane_count
from quantour.quantiles.tangent import ABOVE, BELOW, ON, direction_bins, lightest_halfplane, planes_through

_GUIDE_LINES = 8192  # over all planes, so that the search's bins stay in the processor's cache


class Rows(NamedTuple):
    """Distinct standardised rows, none with x = 0, and their `row_masses` times their counts."""

    X: Floats
    y: Floats
    masses: Floats


def deepest_slopes(x: Floats, y: Floats, masses: Floats) -> Floats:
    """Every deepest one-coefficient fit through a row; no fit between two rows is deeper."""
    slopes = y / x
    order = np.argsort(slopes)
    slopes, masses = slopes[order], np.where(x[:, None, None] > 0, masses, masses[:, ::-1, ::-1])[order]
    starts = np.flatnonzero(np.diff(tie_groups(slopes, 1e-14 * abs(slopes)), prepend=-1))
    below, on, above = np.add.reduceat(masses, starts).transpose(1, 0, 2)
    passed, ahead = np.cumsum(below[:, 0]) - below[:, 0], np.cumsum(above[::-1, 1])[::-1] - above[:, 1]
    depth = np.minimum(passed + on[:, 0], ahead + on[:, 1])
    return slopes[starts[depth >= depth.max() - MASS_TOLERANCE], None]


@kernel
def _mass(places: Ints, bins: Ints, masses: Floats, binned: Floats) -> float:
    binned[:] = 0
    for row in range(len(places)):
        binned[bins[row]] += masses[row, places[row], 0]
        binned[bins[row] ^ 1] += masses[row, places[row], 1]
    return lightest_halfplane(binned)


@kernel
def _turn(
    places: Ints,
    met: Ints,
    starts: Ints,
    pivots: Ints,
    bins: Ints,
    masses: Floats,
    best: float,
    found: Floats,
) -> float:
    """Turn a fit about the `pivots`, meeting the rows ``met[starts[j]:starts[j + 1]]`` at stop j.

    Writes the mass at stop j to ``found[2 j, ON]``, and between stops to ``found[2 j + 1, place]``, for
    each place of the pivots. Fits that cannot reach `best` are skipped. Returns the new best.
    """
    binned = np.empty((bins.max() | 1) + 1)
    swing = np.empty(len(places))  # the most that moving each row can add to the mass
    for row in range(len(places)):
        swing[row] = masses[row].max()
    pivot_swing, bound = 0.0, np.inf
    for row in pivots:
        pivot_swing += swing[row]
    before = places.copy()
    for face in range(len(found)):
        between = face % 2 == 1
        for row in met[starts[face // 2] : starts[face // 2 + 1]]:
            places[row] = ABOVE + BELOW - before[row] if between else ON
            bound += swing[row]
        if bound + pivot_swing < best - MASS_TOLERANCE:
            continue
        bound = found[face, ON] = _mass(places, bins, masses, binned)
        if between and bound + pivot_swing >= best - MASS_TOLERANCE:
            for place in (BELOW, ABOVE):
                for row in pivots:
                    places[row] = place
                found[face, place] = _mass(places, bins, masses, binned)
            for row in pivots:
                places[row] = ON
        best = max(best, found[face].max())
    return best


def _places(rows: Rows, coef: Floats) -> Ints:
    residuals = rows.y - rows.X @ coef
    return ON + np.where(abs(residuals) > TOLERANCE * (1 + abs(rows.y)), np.sign(residuals), 0).astype(
        np.int64
    )


def deepest_lines(rows: Rows) -> Floats:
    """A fit for each deepest pattern of residual signs, with two coefficients.

    The fits through one row form a line in the plane of coefficients. Walking along each such line visits
    every corner and edge of their arrangement, and the cells on either side. Cells must be visited, since
    a row just off the fit can weigh more than one on it.
    """
    bins = direction_bins(rows.X)
    # Rows with parallel x then have the same sign of x, and so move to the same side together.
    flip = np.where(bins & 1, -1.0, 1.0)
    masses = np.where(flip[:, None, None] > 0, rows.masses, rows.masses[:, ::-1, ::-1])
    rows, bins = Rows(rows.X * flip[:, None], rows.y * flip, masses), bins & ~1
    best, faces = 0.0, []
    for pivot in tracked(range(len(bins)), "Turning the line", len(bins)):
        x = rows.X[pivot]
        origin, along = x * rows.y[pivot] / (x @ x), np.array([-x[1], x[0]]) / np.hypot(*x)
        places, parallel = _places(rows, origin), bins == bins[pivot]
        pivots, met = np.flatnonzero(parallel & (places == ON)), np.flatnonzero(~parallel)
        rate = (rows.X @ along)[met]
        places[met] = np.where(rate > 0, ABOVE, BELOW)
        times = (rows.y - rows.X @ origin)[met] / rate
        order = np.argsort(times)
        times = times[order]
        starts = np.flatnonzero(np.r_[True, np.diff(times) > TOLERANCE * (1 + abs(times[1:])), True])
        found = np.full((2 * len(starts) - 3, 3), -1.0)
        best = _turn(places, met[order], starts, pivots, bins, masses, best, found)
        for face, place in zip(*np.nonzero(found >= best - MASS_TOLERANCE), strict=True):
            time = (times[starts[face // 2]] + times[starts[(face + 1) // 2]]) / 2
            faces.append((found[face, place], origin + time * along, pivots, place))

    # The midpoints of a cell's edges average to a point inside it.
    patterns: dict[bytes, list[Floats]] = {}
    for mass, coef, pivots, place in faces:
        if mass >= best - MASS_TOLERANCE:
            places = _places(rows, coef).astype(np.int8)
            places[pivots] = place
            patterns.setdefault(places.tobytes(), []).append(coef)
    return np.array([np.mean(coefs, axis=0) for coefs in patterns.values()])


@kernel(inline="always")
def _place(X: Floats, y: Floats, row: int, coef: Floats, margin: float) -> int:
    residual, rounding = y[row], margin + TOLERANCE * (1 + abs(y[row]))
    for column in range(len(coef)):
        residual -= X[row, column] * coef[column]
    return ON + int(residual > rounding) - int(residual < -rounding)


@kernel
def _guide_masses(
    coefs: Floats, centre: Floats, reach: Floats, X: Floats, y: Floats, masses: Floats, bins: Ints, size: int
) -> Floats:
    """For each fit, the least mass over the planes whose `direction_bins` are the columns of `bins`.

    The fits are within `reach` of `centre`, so most rows are on one side of them all and are binned once.
    """
    settled, near, count = np.zeros((bins.shape[1], size)), np.empty(len(y), dtype=np.int64), 0
    for row in range(len(y)):
        margin = 0.0
        for column in range(len(reach)):
            margin += abs(X[row, column]) * reach[column]
        place = _place(X, y, row, centre, margin)
        if place == ON:
            near[count] = row
            count += 1
        else:
            _bin_row(bins, masses, row, place, settled)
    least = np.full(len(coefs), np.inf)
    for fit in range(len(coefs)):
        binned = settled.copy()
        for row in near[:count]:
            _bin_row(bins, masses, row, _place(X, y, row, coefs[fit], 0.0), binned)
        for plane in range(len(binned)):
            least[fit] = min(least[fit], lightest_halfplane(binned[plane]))
    return least


@kernel(inline="always")
def _bin_row(bins: Ints, masses: Floats, row: int, place: int, binned: Floats) -> None:
    forward, backward = masses[row, place, 0], masses[row, place, 1]
    for plane in range(len(binned)):
        binned[plane, bins[row, plane]] += forward
        binned[plane, bins[row, plane] ^ 1] += backward


def search_fit(rows: Rows, direction: Floats, generator: np.random.Generator) -> Floats:
    """A deep fit, starting from fits through random rows, which leverage points cannot all spoil."""
    n, size = rows.X.shape
    planes = planes_through(direction, plane_count(size), generator)
    bins = np.column_stack([direction_bins(rows.X @ plane) for plane in planes])
    lines = bins.max(axis=0) // 2 + 1
    bins = 2 * (bins // 2 * np.minimum(lines, _GUIDE_LINES // len(planes)) // lines) + bins % 2
    bin_count = (int(bins.max()) | 1) + 1

    def through(chosen: Ints) -> Floats:
        return (np.linalg.pinv(rows.X[chosen]) @ rows.y[chosen, None])[:, :, 0]

    def neighbours(coef: Floats) -> Floats:
        count = min(size + (8 if size == 2 else 3 if size < 7 else 2), n)
        nearest = np.sort(np.argpartition(abs(rows.y - rows.X @ coef), count - 1)[:count])
        return through(np.array(list(combinations(nearest, size))))

    def masses_of(coefs: Floats) -> Floats:
        low, high = coefs.min(axis=0), coefs.max(axis=0)
        return _guide_masses(coefs, (low + high) / 2, (high - low) / 2, *rows, bins, bin_count)

    starts = through(generator.integers(n, size=(STARTS, size)))
    return climb(masses_of, starts, neighbours, bins.size, generator)

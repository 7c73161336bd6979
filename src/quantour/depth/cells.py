"""Speed up the depths of many points in the plane, by looking at small cells of neighbours first.

Whole cells give a lower bound on the mass beside each line through a point, which rules out most directions.
A cell that no remaining line can cut is then replaced by one of its points, carrying all of its mass.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.depth.least_mass import least_side, pseudo_angle, workspace
from quantour.depth.turns import Frame


@dataclass(frozen=True, eq=False)
class Cells:
    """The leaves of a k-d tree, all of one size; copies of no mass fill them up."""

    frame: Frame
    columns: Floats  # (2, cells, size)
    masses: Ints  # (cells, size)
    discs: Floats  # (3, cells): the x, y and radius, in the frame, of a disc around each

    @classmethod
    def of(cls, points: Floats, masses: Ints) -> "Cells":
        count, frame = len(points), Frame.of(points)
        splits = round(np.log2(count ** (2 / 3)))
        padding = np.linspace(0, count - 1, -count % 2**splits).astype(np.int64)
        sources = np.r_[np.arange(count), padding]
        xs, ys = np.ascontiguousarray(frame.points[sources].T)
        rows = np.arange(len(sources))[None]
        for _ in range(splits):
            x, y = xs[rows], ys[rows]
            wide = np.ptp(x, axis=1) > np.ptp(y, axis=1)
            order = np.argpartition(np.where(wide[:, None], x, y), rows.shape[1] // 2, axis=1)
            rows = np.take_along_axis(rows, order, axis=1).reshape(2 * len(rows), -1)
        x, y = ((values[rows].min(axis=1) + values[rows].max(axis=1)) / 2 for values in (xs, ys))
        radii = np.hypot(xs[rows] - x[:, None], ys[rows] - y[:, None]).max(axis=1)
        discs = np.array([x, y, radii + 1e-12 * (radii + np.abs(x) + np.abs(y))])
        columns = np.ascontiguousarray(points.T[:, sources[rows]])
        return cls(frame, columns, np.where(rows < count, masses[sources[rows]], 0), discs)

    def least_masses(self, centers: Floats) -> Ints:
        """The least closed halfplane mass at each centre."""
        return _least_masses(self.columns, self.masses, self.discs, centers, self.frame.apply(centers))


@kernel
def _sectors(discs: Floats, x: float, y: float, half_turn: int, firsts: Any, lasts: Any) -> None:
    """The first and last sector that each disc may reach into; half a turn's worth if it is near."""
    xs, ys, radii = discs[0], discs[1], discs[2]
    for cell in range(len(radii)):
        dx, dy, radius = xs[cell] - x, ys[cell] - y, radii[cell]
        tangent = np.sqrt(dx * dx + dy * dy - radius * radius)
        first = pseudo_angle(tangent * dx + radius * dy, tangent * dy - radius * dx)
        last = pseudo_angle(tangent * dx - radius * dy, tangent * dy + radius * dx)
        last += 4.0 * (last < first - 1)
        far = (tangent > radius / 4) & (tangent > 1e-100) & (tangent < 1e100)
        firsts[cell] = np.int32((first + 2) * (half_turn / 2) + 0.999 if far else 0.0)
        lasts[cell] = np.int32((last + 2) * (half_turn / 2) + 1.001 if far else half_turn)


@kernel
def _sure_masses(firsts: Any, lasts: Any, lumps: Ints, half_turn: int, changes: Ints, sure: Ints) -> None:
    """The mass of the cells wholly to the right of every ray in each sector."""
    changes[:] = 0
    for cell in range(len(lumps)):
        start, stop = lasts[cell] + np.uint32(1), firsts[cell] + np.uint32(half_turn)
        changes[min(start, stop)] += lumps[cell]
        changes[stop] -= lumps[cell]
    mass = 0
    sure[:] = 0
    for sector in range(len(changes)):
        mass += changes[sector]
        sure[sector & (2 * half_turn - 1)] += mass


@kernel
def _thin_out(
    columns: Floats,
    masses: Ints,
    lumps: Ints,
    firsts: Any,
    lasts: Any,
    opened: Ints,
    kept: Floats,
    kept_masses: Ints,
) -> int:
    """Keep every point of the cells in open sectors, and one of each other cell; return how many."""
    cells, size = masses.shape
    xs, ys, weights = columns[0].ravel(), columns[1].ravel(), masses.ravel()
    kept_xs, kept_ys = kept[0], kept[1]
    count = 0
    for cell in range(cells):
        slot, first = np.uint64(count), np.uint64(cell * size)
        if opened[lasts[cell] + np.uint32(1)] > opened[firsts[cell]]:
            for place in range(size):
                source, target = first + np.uint64(place), slot + np.uint64(place)
                kept_xs[target], kept_ys[target], kept_masses[target] = (
                    xs[source],
                    ys[source],
                    weights[source],
                )
            count += size
        else:
            kept_xs[slot], kept_ys[slot], kept_masses[slot] = xs[first], ys[first], lumps[cell]
            count += 1
    return count


@kernel
def _least_masses(columns: Floats, masses: Ints, discs: Floats, centers: Floats, framed: Floats) -> Ints:
    cells, size = masses.shape
    half_turn = 64 if cells < 1024 else 256
    lumps = np.zeros(cells, np.int64)
    total = 0
    for cell in range(cells):
        for place in range(size):
            lumps[cell] += masses[cell, place]
        total += lumps[cell]
    firsts, lasts = np.empty(cells, np.uint32), np.empty(cells, np.uint32)
    changes, sure = np.empty(3 * half_turn + 2, np.int64), np.empty(2 * half_turn, np.int64)
    opened = np.zeros(4 * half_turn, np.int64)
    kept, kept_masses, work = (
        np.empty((2, masses.size)),
        np.empty(masses.size, np.int64),
        workspace(masses.size),
    )
    xs, ys = kept[0], kept[1]
    least = np.empty(len(centers), np.int64)
    for index in range(len(centers)):
        _sectors(discs, framed[index, 0], framed[index, 1], half_turn, firsts, lasts)
        _sure_masses(firsts, lasts, lumps, half_turn, changes, sure)
        likely = certain = total
        for sector in range(2 * half_turn):
            most = total - sure[sector ^ half_turn]
            likely, certain = min(likely, sure[sector] + (most - sure[sector]) // 16 * 9), min(certain, most)
        # A likely bound on the depth leaves fewer sectors open. If it proves too low, a certain one follows.
        for bound in (likely, certain):
            ruled_out = total + 1
            for sector in range(len(opened) - 1):
                lower = min(sure[sector & (half_turn - 1)], sure[(sector & (half_turn - 1)) + half_turn])
                opened[sector + 1] = opened[sector] + (lower <= bound)
                ruled_out = min(ruled_out, lower) if lower > bound else ruled_out
            count = _thin_out(columns, masses, lumps, firsts, lasts, opened, kept, kept_masses)
            side, at_center = least_side(
                xs[:count], ys[:count], kept, kept_masses, centers[index], None, ruled_out, work
            )
            least[index] = side + at_center
            if side < ruled_out:
                break
    return least

"""Convex layers in three or more dimensions, without facets.

Each point remembers a few witnesses whose hull holds it, and is looked at again only when one of them is
peeled: about five times in all. Points are distinct and snapped throughout.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.background import LONG_ARRAY, interruptibly
from quantour.base.progress import tracked
from quantour.base.threads import run_tasks, slices
from quantour.geometry.directions import whiten
from quantour.geometry.predicates import EPSILON
from quantour.peeling.cones import CORNER, HIDDEN, UNDECIDED, Rows, careful_witnesses
from quantour.peeling.witnesses import Cells, Watchers, exposed_rows, hide_nearby, settle

_CELL_SIZE = 12
_FEW_ROWS = 100
_NEAR_TASK, _FAR_TASK = 16_384, 4096


@dataclass(frozen=True, eq=False)
class Frame:
    """Coordinates in which the bulk of the data is round, so that angles and nearness mean something."""

    center: Floats
    matrix: Floats
    flat: list[int]  # columns that follow from earlier ones

    @classmethod
    def of(cls, points: Floats) -> "Frame":
        guide = points[:: len(points) // 4096 + 1]
        offsets = np.abs(guide - np.median(guide, axis=0))
        bulk = guide[(offsets <= 30 * np.quantile(offsets, 0.95, axis=0, method="higher")).all(axis=1)]
        whitening = whiten(bulk)
        if whitening.flat:  # perhaps only the bulk is
            whitening = whiten(points)
        # With a data point as centre and short mantissas, lattice points map without rounding.
        steps = np.exp2(-3 - np.ceil(np.log2(np.hypot.reduce(np.abs(whitening.factor), axis=1))))
        matrix = np.rint(whitening.inverse / steps) * steps
        flat = list(whitening.flat)
        matrix[flat] = whitening.inverse[flat]
        for column in flat:
            if not np.ptp(points[:, column]):  # its unit is its own size, and only rounding may be forgiven
                matrix[column] *= 1e7
        return cls(guide[np.abs(whitening.apply(guide)).max(axis=1).argmin()], matrix, flat)

    def apply(self, points: Floats) -> Floats:
        """Points in these coordinates, with rounding errors off the data's span removed."""
        mapped = (points - self.center) @ self.matrix.T
        mapped[:, self.flat] *= np.abs(mapped[:, self.flat]) > 1e-7
        return mapped


def _cells(points: Floats) -> tuple[Ints, Cells]:
    """An order that groups the points into small cells, by halving at medians, and those cells."""
    from scipy.spatial import KDTree

    halvings = max(len(points) // _CELL_SIZE, 1).bit_length() - 1
    padded = -(-len(points) >> halvings) << halvings
    columns = np.ascontiguousarray(np.resize(points, (padded, points.shape[1])).T)
    order = np.arange(padded).reshape(1, -1)
    for _ in range(halvings):
        size = order.shape[1]
        widest = np.ptp(columns.take(order[:, :: size // 6].T, axis=1), axis=1).argmax(axis=0)
        halves = np.argpartition(columns.take(order + padded * widest[:, None]), size // 2, axis=1)
        order = order.take(halves + np.arange(0, padded, size)[:, None]).reshape(-1, size // 2)
    centers = columns.take(order.T, axis=1).mean(axis=1).T
    count = min(10 * points.shape[1] - 14, len(centers))
    long = len(points) > LONG_ARRAY // points.shape[1] ** 2
    nearest = interruptibly(lambda: KDTree(centers).query(centers, range(1, count + 1), eps=0.2)[1], long)
    nearest[:, 0] = np.arange(len(centers))
    real = order < len(points)
    sizes = real.sum(axis=1)
    return order[real], Cells(np.repeat(np.arange(len(sizes)), sizes), np.r_[0, np.cumsum(sizes)], nearest)


def _sticks_out(queries: Floats, bases: Rows, points: Floats, rows: Ints) -> Bools:
    """Whether each query is a corner once it joins `rows`. `bases` is as in `settle`."""
    parts = slices(len(queries), max(min(_FAR_TASK, 2**28 // len(rows)), 1))
    status = np.concatenate(run_tasks(lambda part: settle(queries[part], bases[part], points, rows), parts))
    for query in np.flatnonzero(status == UNDECIDED):
        for some in (rows[:: len(rows) // 200 + 1], rows)[len(rows) < 400 :]:  # a few often suffice
            if len(found := some[careful_witnesses(queries[query], points[some])]):
                break
        status[query], bases[query] = HIDDEN if len(found) else CORNER, np.resize(found, bases.shape[1])
    return status == CORNER


def outside_hull(corners: Floats, queries: Floats) -> Bools:
    """Whether each query lies outside the hull of the corners, or equals one of them."""
    bases = np.full((len(queries), corners.shape[1] + 1), len(corners), np.int32)
    return _sticks_out(queries, bases, corners, np.arange(len(corners)))


def innermost_in_space(hulls: Sequence[Floats], queries: Floats, guesses: Ints | None) -> Ints:
    """The last of some nested hulls, counted from 1, that holds each query, or 0. No query may be a corner.

    It bisects, after widening steps from any guess.
    """
    inside, deepest = np.zeros(len(queries), np.int64), np.full(len(queries), len(hulls))
    probes, step = ((deepest + 1) // 2, len(hulls)) if guesses is None else (guesses.copy(), 1)
    unsure = np.arange(len(queries))
    while len(unsure):
        unsure = unsure[np.argsort(probes[unsure].astype(np.min_scalar_type(len(hulls))), kind="stable")]
        tried = probes[unsure]
        starts = np.flatnonzero(np.diff(tried, prepend=0))
        groups = np.split(queries.take(unsure, axis=0), starts[1:])
        tasks = [(hulls[number - 1], group) for number, group in zip(tried[starts], groups, strict=True)]
        out = np.concatenate([outside_hull(*task) for task in tasks])
        inside[unsure[~out]], deepest[unsure[out]] = tried[~out], tried[out] - 1
        probes[unsure] = np.clip((inside[unsure] + deepest[unsure] + 1) // 2, tried - step, tried + step)
        unsure, step = unsure[inside[unsure] < deepest[unsure]], 2 * step
    return inside


def _next_corners(points: Floats, layer: Rows, cells: Cells, exposed: Ints, witnesses: Rows) -> Ints:
    """Find new witnesses for the exposed rows, and return those that have none."""
    parts = [exposed[part] for part in slices(len(exposed), _NEAR_TASK)]
    hidden = run_tasks(lambda rows: hide_nearby(points, layer, cells, rows, witnesses), parts)
    doubtful = exposed[~np.concatenate(hidden)]  # every corner is here, so they have the same hull
    bases = witnesses[doubtful]
    corners = doubtful[_sticks_out(points[doubtful], bases, points, doubtful)]
    if not len(corners):
        raise ValueError(
            "These points are too close to flat to peel; drop a column that follows from the others."
        )
    witnesses[doubtful] = bases
    return corners


def _straightened(points: Floats) -> Floats | None:
    """If all but a few points are flat up to rounding, an affine image in which they are exactly flat.

    Whitening would magnify their rounding errors until no point could be seen to lie between its neighbours.
    """
    guide = points[:: len(points) // 1024 + 1]
    whitening = whiten(guide)
    if not whitening.flat and (near := np.abs(whitening.apply(guide)).max(axis=1) < 5).mean() < 1:
        whitening = whiten(guide[near])
    if not whitening.flat or ((guide == np.rint(guide)).all() and np.abs(guide).max() < 2**52):
        return None
    flat, straight = list(whitening.flat), points.copy()
    residuals = whitening.apply(points)[:, flat]
    noise = 64 * EPSILON * (np.abs(points) + np.abs(whitening.center)) @ np.abs(whitening.inverse[flat].T)
    straight[:, flat] = np.where(np.abs(residuals) > noise + 64 * EPSILON, residuals, 0)
    return straight


def _flatter(rest: Floats, frame: Frame) -> bool:
    return len(Frame.of(rest).flat) > len(frame.flat)


def peel_space(frame: Frame, snapped: Floats, counts: Ints, most_layers: int, share: float) -> Ints:
    """Each point's layer, as from `peel_plane`. It also stops if the rest become flatter than `frame`."""
    straight = _straightened(snapped) if len(snapped) > 1000 and not frame.flat else None
    points = frame.apply(snapped) if straight is None else Frame.of(straight).apply(straight)
    order, cells = _cells(points)
    points, counts = points.take(order, axis=0), counts[order]
    layer = np.zeros(len(points) + 1, np.int32)  # the last entry is the witness that stands for none
    witnesses = np.empty((len(points), points.shape[1] + 1), np.int32)
    watchers, exposed, room = (
        Watchers.of(len(points)),
        np.arange(len(points)),
        np.empty(len(points), np.int64),
    )
    number = peeled = small = 0
    total, axes = int(counts.sum()), (0,) * points.shape[1]

    for goal in tracked(np.linspace(0, share * total, 51)[1:], "Peeling" if len(points) > 1e5 else None, 50):
        while peeled < min(goal, total) and number < most_layers:
            corners = _next_corners(points, layer, cells, exposed, witnesses)
            number, peeled = number + 1, peeled + counts[corners].sum()
            layer[corners] = number
            exposed = exposed_rows(axes, witnesses, layer, watchers, exposed, corners, room)
            # Only the ends of a line are peeled, so look when layers are small, and less and less often.
            if len(corners) <= 2 * len(axes) and peeled < total - _FEW_ROWS:
                small += 1
                if small.bit_count() == 1 and _flatter(snapped[np.sort(order[layer[:-1] == 0])], frame):
                    most_layers = number
    result = np.empty(len(points), np.int64)
    result[order] = layer[:-1]
    return result

"""Distinct points sorted into convex layers, in any dimension, and the hull of each layer."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.threads import run_tasks
from quantour.base.weighted import mass_to_reach
from quantour.geometry import (
    Lattice,
    Region,
    convex_hull,
    find_lattice,
    hull_corners,
    merge_duplicates,
    region_from_corners,
)
from quantour.peeling.planar import chain_links, innermost_hulls, peel_plane
from quantour.peeling.spatial import Frame, outside_hull, peel_space

MOST_ROWS = {1: 10**7, 2: 10**7, 3: 5 * 10**6, 4: 2 * 10**6, 5: 10**6, 6: 300_000}
MOST_ROWS |= dict.fromkeys(range(7, 11), 100_000)


def check_size(rows: int, dimension: int) -> None:
    """Refuse what would take too much time or memory."""
    if dimension not in MOST_ROWS:
        raise ValueError(
            f"Peeling is limited to {max(MOST_ROWS)} columns, as beyond that nearly every row is a corner; "
            f"got {dimension:,}. Choose fewer columns."
        )
    if rows > MOST_ROWS[dimension]:
        raise ValueError(
            f"Peeling {dimension} columns is limited to {MOST_ROWS[dimension]:,} rows; got {rows:,}. "
            "Use qt.peeling.PeelingStream (quantour peel --sequential), or qt.distributed."
        )


def _in_plane(points: Floats) -> Floats:
    return points if points.shape[1] == 2 else np.pad(points, ((0, 0), (0, 2 - points.shape[1])))


def layer_numbers(points: Floats, counts: Ints, most_layers: int | None = None, depth: float = 1.0) -> Ints:
    """The layer of each distinct, sorted, snapped point, or 0 if `most_layers` or `depth` came first."""
    most_layers, share = min(most_layers or len(points), len(points)), mass_to_reach(depth, 1.0)
    if points.shape[1] <= 2:
        return peel_plane(_in_plane(points), counts, most_layers, share)
    frame = Frame.of(points)
    if points.shape[1] - len(frame.flat) > 2:
        return peel_space(frame.apply(points), counts, most_layers, share)
    spanning, counts, places = merge_duplicates(_in_plane(np.delete(points, frame.flat, axis=1)), counts)
    return layer_numbers(spanning, counts, most_layers, depth)[places]


def _among(queries: Floats, points: Floats) -> Bools:
    places = merge_duplicates(np.vstack([queries, points]), np.ones(len(queries) + len(points)))[2]
    return np.isin(places[: len(queries)], places[len(queries) :])


@dataclass(frozen=True, eq=False)
class Layers:
    """Distinct points in lattice coordinates and lexicographic order, with their layers.

    Each stands for `counts` of the `total` rows. Layer 0 holds those that peeling did not reach, which may
    also be left out altogether.
    """

    lattice: Lattice
    points: Floats
    counts: Ints
    layer: Ints
    total: int

    @classmethod
    def of(cls, rows: Floats, most_layers: int | None = None, depth: float = 1.0) -> tuple["Layers", Ints]:
        """Peel finite rows; also give each row's place among the points."""
        lattice = find_lattice(rows)
        points, counts, places = merge_duplicates(lattice.snap(rows), np.ones(len(rows), np.int64))
        return cls(
            lattice, points, counts, layer_numbers(points, counts, most_layers, depth), len(rows)
        ), places

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @cached_property
    def peeled(self) -> Ints:
        """The rows in layers 1 to j, for j from 0."""
        sizes = np.bincount(self.layer, self.counts).astype(np.int64)
        return np.cumsum(sizes) - sizes[0]

    @property
    def count(self) -> int:
        return len(self.peeled) - 1

    @property
    def complete(self) -> bool:
        return bool(self.peeled[-1] == self.total)

    @cached_property
    def _members(self) -> list[Ints]:
        order = np.argsort(self.layer.astype(np.min_scalar_type(self.count)), kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.layer))[:-1])

    def corners(self, number: int) -> Floats:
        """A layer's points, in lattice coordinates."""
        return self.points[self._members[number]]

    def center(self) -> Floats:
        """The mean of the last layer's rows, in lattice coordinates."""
        last = self.layer == self.count
        return np.average(self.points[last], axis=0, weights=self.counts[last])

    def median(self) -> Floats:
        """`center` in the data's units."""
        return self.lattice.restore(self.center())

    def hull(self, corners: Floats) -> Region:
        """The hull of some points in lattice coordinates, in the data's units."""
        if self.dimension > 2:
            return convex_hull(self.lattice.restore(corners))
        distinct = merge_duplicates(corners, np.ones(len(corners)))[0]
        return region_from_corners(distinct[hull_corners(_in_plane(distinct))], self.lattice)

    @cached_property
    def _known_volumes(self) -> Floats:
        if self.dimension != 2:
            return np.full(self.count + 1, np.nan)
        x, y = (self.points - self.corners(self.count)[0]).T
        following = chain_links(self.points, self.layer)
        heads = np.where(following < 0, np.arange(len(x))[:, None], following)
        crosses = x[:, None] * y[heads] - y[:, None] * x[heads]
        areas = np.bincount(self.layer, crosses[:, 0] - crosses[:, 1]).clip(0) / 2
        return areas / self.lattice.scales[0] / self.lattice.scales[1]

    def volumes(self, numbers: Ints) -> Floats:
        """The volumes of those layers' hulls, each worked out once."""
        known = self._known_volumes
        new = np.unique(numbers[np.isnan(known[numbers])]).tolist()
        known[new] = run_tasks(lambda number: self.hull(self.corners(number)).volume, new, "Volumes")
        return known[numbers]

    @cached_property
    def frame(self) -> Frame:
        return Frame.of(self.points)

    def holds(self, corners: Floats, queries: Floats) -> Bools:
        """Whether the hull of `corners` holds each query, all in lattice coordinates."""
        if self.dimension <= 2:
            return self.hull(corners).contains(self.lattice.restore(queries))
        return ~outside_hull(self.frame.apply(corners), self.frame.apply(queries)) | _among(queries, corners)

    def innermost(self, rows: Floats) -> Ints:
        """The last layer whose hull holds each row, or 0; one more than the count in the unpeeled core."""
        queries, _, places = merge_duplicates(self.lattice.snap(rows), np.ones(len(rows)))
        if self.dimension <= 2:
            found = innermost_hulls(_in_plane(self.points), self.layer, _in_plane(queries))
        else:
            found = np.zeros(len(queries), np.int64)
            self._bisect(queries, np.arange(len(queries)), 0, self.count, found)
        if not self.complete:
            core = np.flatnonzero(found == self.count)
            found[core] += ~_among(queries[core], self.corners(self.count))
        return found[places]

    def _bisect(self, queries: Floats, chosen: Ints, inside: int, deepest: int, found: Ints) -> None:
        """Fill `found` for the chosen queries, which lie in hull `inside` and in none past `deepest`."""
        if inside == deepest or not len(chosen):
            found[chosen] = inside
            return
        middle = (inside + deepest + 1) // 2
        held = self.holds(self.corners(middle), queries[chosen])
        self._bisect(queries, chosen[held], middle, deepest, found)
        self._bisect(queries, chosen[~held], inside, middle - 1, found)

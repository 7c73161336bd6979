"""Spread rounded rows over their rounding cells, as they were before rounding.

Removing a corner with all its copies would peel occupied cells instead of rows, and rows in line along a
lattice shield one another. So each copy moves by a fixed pseudo-random share of its cell. The pattern depends
only on the ranks of the values, and more copies only extend it, so a part spreads to part of the whole.

A column's least and greatest values get whole cells too. Were those cut at the column's range, every row
recorded there, such as each count of zero, would lie outside all the inner hulls.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from quantour.base.arrays import Floats, Ints
from quantour.base.background import LONG_ARRAY, interruptibly
from quantour.geometry.lattice import Lattice, find_lattice, merge_duplicates
from quantour.peeling.spatial import Frame

Keys = NDArray[np.uint64]

_MOST_VALUES = 100_000  # in a column that counts as rounded
_LEAST_TIES = 5  # rows at each of three neighbouring values, in such a column
_NEARBY_GAPS = 9
_LEAST_HEAP, _LEAST_HEAP_SHARE = 30, 0.05  # of the rows, at a floor or a ceiling
_RANGE_STEPS = (
    math.pi * 2**25
)  # places told apart in other columns; irrational, so that no value is on an edge
_OFFSET_BITS = 20  # few enough that offsets on a lattice are exact, and so the same in any unit


class ValueCounts(NamedTuple):
    """A column's distinct values and the rows with each; both are empty if there are too many."""

    values: Floats
    counts: Ints


_UNROUNDED = ValueCounts(np.empty(0), np.empty(0, np.int64))


def count_values(rows: Floats) -> list[ValueCounts]:
    """The tally of each column."""
    tallies = interruptibly(
        lambda: [ValueCounts(*np.unique(column, return_counts=True)) for column in rows.T],
        len(rows) > LONG_ARRAY,
    )
    return [tally if len(tally.values) <= _MOST_VALUES else _UNROUNDED for tally in tallies]


def merge_counts(tallies: Sequence[ValueCounts]) -> ValueCounts:
    """One column's tally, from those of parts that each have rows."""
    if not all(len(tally.values) for tally in tallies):
        return _UNROUNDED
    values, counts = map(np.concatenate, zip(*tallies, strict=True))
    values, places = np.unique(values, return_inverse=True)
    return (
        ValueCounts(values, np.bincount(places, counts).astype(np.int64))
        if len(values) <= _MOST_VALUES
        else _UNROUNDED
    )


def _without_near_ties(values: Floats, counts: Ints) -> ValueCounts:
    """Join values that only arithmetic keeps apart, such as 19.3 - 19.1 and 18.3 - 18.1."""
    low, high = values[np.searchsorted(counts.cumsum(), np.array([0.1, 0.9]) * counts.sum())]
    gaps, noise = np.diff(values), 3e-5 * (high - low)
    if ((gaps > noise) & (gaps < 10 * noise)).any():  # small gaps are not a kind of their own
        noise = 0.0
    starts = np.flatnonzero(np.r_[True, gaps > noise])
    return ValueCounts(values[starts], np.add.reduceat(counts, starts))


def _heap_widths(values: Floats, counts: Ints) -> Floats:
    """Cells for the repeated values of a column that is heaped at one end, as with many zeros.

    Otherwise the rows at two such floors would be one corner, and all leave in the first layer.
    """
    if max(counts[0], counts[-1]) < max(_LEAST_HEAP, _LEAST_HEAP_SHARE * counts.sum()):
        return np.zeros(len(values))
    return np.where(counts >= _LEAST_TIES, np.quantile(np.diff(values), 0.5, method="lower"), 0)


def _cell_widths(values: Floats, counts: Ints) -> Floats:
    """The usual gap between repeated values near each value. It varies, as after taking logarithms.

    Unless three values side by side are well repeated, only a heap has cells. Two values are a category.
    """
    sites, rows = _without_near_ties(values, counts)
    if len(sites) < 3:
        return np.zeros(len(values))
    # A rare value between common ones was recorded more finely than the rest. Floors are no guide.
    inner = np.r_[0, rows[1:-1], 0]
    common = 5 * rows >= np.minimum(np.maximum.accumulate(inner), np.maximum.accumulate(inner[::-1])[::-1])
    sites, rows = sites[common], rows[common]
    ties = np.minimum(rows[1:], rows[:-1])
    if not (np.minimum(ties[1:], ties[:-1]) >= _LEAST_TIES).any():
        return _heap_widths(values, counts)
    repeated = ties > 1
    gaps, middles = np.diff(sites)[repeated], ((sites[1:] + sites[:-1]) / 2)[repeated]
    size = min(_NEARBY_GAPS, len(gaps))
    windows = np.lib.stride_tricks.sliding_window_view
    usual = np.sort(windows(gaps, size), axis=1)[:, (size - 1) // 2]
    return np.interp(values, windows(middles, size).mean(axis=1), usual)


def _scramble(keys: Keys) -> Keys:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def lopsided(tallies: Sequence[ValueCounts]) -> bool:
    """Whether one column is rounded far more coarsely than another, which misleads even without repeats."""
    finest = max(len(values) or _MOST_VALUES for values, _ in tallies)
    return any(6 <= len(values) <= min(finest / 10, counts.sum() / 30, 2000) for values, counts in tallies)


class _Column(NamedTuple):
    """A rounded column. Its `sign` and `keys` follow its counts, so flipping or moving it is harmless."""

    number: int
    values: Floats
    widths: Floats  # of each value's cell
    sign: int
    keys: Keys


@dataclass(frozen=True, eq=False)
class Rounding:
    """The rounding cells of some data, in lattice coordinates.

    Row j of `steps` is the move for a unit offset in `columns[j]`: it keeps flat data in their span.
    """

    columns: list[_Column]
    steps: Floats
    grain: float
    ranges: dict[int, tuple[float, float]]  # of the other columns that vary freely

    @classmethod
    def of(
        cls, tallies: Sequence[ValueCounts], lattice: Lattice, spanning: Floats, pattern: int = 0
    ) -> "Rounding":
        """From the columns' tallies, and snapped points with the data's span and extremes."""
        frame, found = Frame.of(spanning), []
        for number, (values, counts) in enumerate(tallies):
            if len(values) and counts.max() >= _LEAST_TIES and number not in frame.flat:
                values, counts = merge_counts([ValueCounts(lattice.snap_column(values, number), counts)])
                if (widths := _cell_widths(values, counts)).any():
                    sign = 1 if counts.tolist() <= counts[::-1].tolist() else -1
                    found.append((counts[::sign].tolist(), number, values, widths, sign))
        columns = []
        for rank, (_, number, values, widths, sign) in enumerate(sorted(found)):
            keys = np.arange(1, len(values) + 1, dtype=np.uint64) + np.uint64((16 * pattern + rank) << 17)
            columns.append(_Column(number, values, widths, sign, _scramble(keys)[::sign]))
        steps, flat, grain = np.eye(len(tallies)), frame.flat, 0.0
        steps[:, flat] = -(frame.matrix[flat] / np.diag(frame.matrix)[flat, None]).T
        if flat == [1] and len(tallies) == 2 and (spanning == np.rint(spanning)).all():
            # The plane's predicates are exact, so a line's copies must move by whole steps along it.
            run, rise = (
                int(step) for step in spanning[spanning[:, 0].argmax()] - spanning[spanning[:, 0].argmin()]
            )
            steps[0, 1], grain = rise / run, run // math.gcd(run, rise)
        rounded = [column.number for column in columns]
        others = set(range(len(tallies))) - {*rounded, *flat}
        ranges = {number: (spanning[:, number].min(), spanning[:, number].max()) for number in others}
        return cls(columns, steps[rounded], grain, ranges)

    def _places(self, points: Floats) -> list[Ints]:
        return [np.searchsorted(column.values, points[:, column.number]) for column in self.columns]

    def cell_corners(self, points: Floats) -> Iterator[Floats]:
        """Each corner in turn of the points' cells, which hold all their copies."""
        pairs = zip(self.columns, self._places(points), strict=True)
        halves = [column.widths[ranks] / 2 for column, ranks in pairs]
        for corner in itertools.product(*[(-half, half) for half in halves]):
            yield points + self._moves(np.array(corner))

    def _moves(self, offsets: Floats) -> Floats:
        """What to add to points, for a row of offsets in each of `columns`."""
        if self.grain:
            return np.rint((np.trunc(offsets / self.grain) * self.grain).T @ self.steps)
        return offsets.T @ self.steps

    def spread(self, points: Floats, counts: Ints) -> Floats:
        """Where the copies of distinct points go, in order."""
        places = self._places(points)
        keys = np.zeros(len(points), np.uint64)
        for column, ranks in zip(self.columns, places, strict=True):
            keys += column.keys[ranks]
        for number, (least, most) in self.ranges.items():
            off_middle = np.abs((points[:, number] - least) / (most - least) - 0.5)
            keys += _scramble((off_middle * _RANGE_STEPS).astype(np.uint64))
        keys = np.repeat(_scramble(keys) - (counts.cumsum() - counts).astype(np.uint64), counts)
        keys += np.arange(len(keys), dtype=np.uint64)
        offsets = np.empty((len(self.columns), len(keys)))
        for row, column, ranks in zip(offsets, self.columns, places, strict=True):
            keys = _scramble(keys)
            row[:] = (keys >> np.uint64(64 - _OFFSET_BITS)).view(np.int64) + (1 - 2**_OFFSET_BITS) / 2
            row *= np.repeat((column.sign * column.widths / 2**_OFFSET_BITS)[ranks], counts)
        return np.repeat(points, counts, axis=0) + self._moves(offsets)


def _continuous(rows: Floats) -> bool:
    """Whether a few thousand of the rows show that no column is coarse."""
    some = np.sort(rows[:: len(rows) // 4096 + 1].T)
    return bool(((some[:, 1:] == some[:, :-1]).sum(axis=1) <= len(some[0]) // 100).all())


def find_rounding(rows: Floats, lattice: Lattice, distinct: Floats, pattern: int = 0) -> Rounding | None:
    """How to spread the rows, whose snapped forms are `distinct`; None if they are peeled as they stand."""
    repeats = len(distinct) < len(rows)
    if not repeats and _continuous(rows):
        return None
    tallies = count_values(rows)
    if not (repeats or lopsided(tallies)):
        return None
    rounding = Rounding.of(tallies, lattice, distinct, pattern)
    return rounding if rounding.columns else None


def spread_rows(rows: Floats, pattern: int) -> Floats:
    """The rows in their own order and units, spread if they were rounded."""
    if _continuous(rows):
        return rows
    lattice = find_lattice(rows)
    points, counts, places = merge_duplicates(lattice.snap(rows), np.ones(len(rows), np.int64))
    if (rounding := find_rounding(rows, lattice, points, pattern)) is None:
        return rows
    spread = np.empty_like(rows)
    spread[np.argsort(places * len(rows) + np.arange(len(rows)))] = rounding.spread(points, counts)
    return lattice.restore(spread)

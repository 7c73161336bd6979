"""Exact order statistics of projections, by histograms that close in on them pass by pass."""

from collections.abc import Sequence

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.distributed.partitions import Partitions

# For each projection: the count under its bracket, and each bin's count, least value and greatest value.
Histograms = tuple[Ints, Ints, Floats, Floats]

_BINS_IN_A_PASS = 2**18
_BLOCK = 4096


@kernel
def _tally(columns: Floats, directions: Floats, lows: Floats, highs: Floats, histograms: Histograms) -> None:
    under, counts, least, greatest = histograms
    heights, bins = np.empty(columns.shape[1]), counts.shape[1]
    for index in range(len(directions)):
        heights[:] = 0.0
        for axis in range(len(columns)):
            weight = directions[index, axis]
            for row in range(len(heights)):
                heights[row] += weight * columns[axis, row]
        low, high, below, within = lows[index], highs[index], 0, 0
        for row in range(len(heights)):
            below += heights[row] < low
            within += heights[row] <= high
        under[index] += below
        for row in range(len(heights) if within > below else 0):
            height = heights[row]
            if max(low - height, height - high) <= 0:
                place = min(int((height - low) / (high - low) * bins), bins - 1) if high > low else 0
                counts[index, place] += 1
                least[index, place] = min(least[index, place], height)
                greatest[index, place] = max(greatest[index, place], height)


def _histograms(rows: Floats, directions: Floats, lows: Floats, highs: Floats) -> Histograms:
    shape = len(directions), int(np.clip(_BINS_IN_A_PASS // len(directions), 16, 2048))
    histograms = (
        np.zeros(shape[0], np.int64),
        np.zeros(shape, np.int64),
        np.full(shape, np.inf),
        np.full(shape, -np.inf),
    )
    directions, lows, highs = directions.copy(), lows.copy(), highs.copy()  # they may arrive read-only
    for start in range(0, len(rows), _BLOCK):
        _tally(rows[start : start + _BLOCK].T.copy(), directions, lows, highs, histograms)
    return histograms


def _merge_histograms(parts: Sequence[Histograms]) -> Histograms:
    under, counts, least, greatest = zip(*parts, strict=True)
    return np.sum(under, axis=0), np.sum(counts, axis=0), np.min(least, axis=0), np.max(greatest, axis=0)


def order_statistics(
    partitions: Partitions, directions: Floats, ranks: Ints, brackets: Floats, reach: Floats
) -> Floats:
    """The ``ranks[i]``-th least projection on ``directions[i]``, counted from 1.

    `brackets` holds a likely low and high for each, and `reach` a bound on each column's magnitude.
    """
    values, (lows, highs) = np.full(len(ranks), np.nan), brackets.T.copy()
    bounds = 2 * np.abs(directions) @ reach
    for _ in range(600):  # enough to halve the range of floats down to one; data that stay put need 2 to 5
        asked = np.flatnonzero(np.isnan(values))
        if not asked.size:
            return values
        found = partitions.run(_histograms, _merge_histograms, directions[asked], lows[asked], highs[asked])
        for index, under, counts, least, greatest in zip(asked, *found, strict=True):
            reached = under + counts.cumsum()
            place = np.searchsorted(reached, ranks[index])
            if ranks[index] <= under:
                lows[index], highs[index] = -bounds[index], lows[index]
            elif place == len(counts):
                lows[index], highs[index] = highs[index], bounds[index]
            elif ranks[index] == reached[place] or least[place] == greatest[place]:
                values[index] = greatest[place]
            elif ranks[index] == reached[place] - counts[place] + 1:
                values[index] = least[place]
            else:
                lows[index], highs[index] = least[place], greatest[place]
    raise ValueError("The data changed from one pass to the next; persist them first.")

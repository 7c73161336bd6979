"""Envelopes beyond the reach of the sample, from a tail model in each direction."""

import warnings
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrc

from quantour.base.arrays import Floats, Seed
from quantour.base.checks import as_floats, as_tangent_masses, check_choice
from quantour.base.threads import run_tasks, slices
from quantour.depth.directional import projected_quantiles, spaced_directions
from quantour.depth.sample import Sample
from quantour.depth.tails import (
    LEAST_TAIL_POINTS,
    block_starts,
    fit_excesses,
    fit_maxima,
    maxima_level,
    pareto_level,
    tail_count,
)
from quantour.geometry import intersect_halfspaces
from quantour.geometry.predicates import EPSILON
from quantour.geometry.region import check_dimension

_MOST_PER_BLOCK = 5  # rows of a block beyond a line; with more, under 1% of maxima fall short of it
_LEAST_EXPECTED = 0.1  # rows beyond a line; fewer means a level over ten times rarer than the whole record


def extreme_envelope(
    data: ArrayLike,
    p: Any = None,
    *,
    return_period: Any = None,
    rows_per_period: float | None = None,
    method: Literal["threshold", "blocks"] = "threshold",
    tail_share: float | None = None,
    block_size: int | None = None,
    n_directions: int | None = None,
    rng: Seed = 0,
) -> Any:
    """The envelope of extreme directional quantiles (Kong, 2009), each from its own tail model.

    It warns when the sample cannot support a level: one too far beyond the record, or one that the rows
    themselves contradict.

    Parameters
    ----------
    data : array-like of shape (n, d)
    p : float or list of float, optional
        The probability that one observation falls beyond a line that touches the contour.
    return_period : float or list of float, optional
        Instead of `p`. By threshold, a line is crossed once in this many periods on average; by blocks, it is
        crossed in one of this many periods.
    rows_per_period : float, optional
        Observations in a period such as a year. By default one row, or one block if `block_size` is given.
    method : {"threshold", "blocks"}
        A generalised Pareto fit to the peaks over a threshold, or an extreme value fit to block maxima.
    tail_share : float, optional
        The share of rows beyond each threshold: by default 0.1, or 10 / sqrt(n) if less. A `p` above it takes
        the sample's own quantile.
    block_size : int, optional
        Take runs of this many consecutive rows as blocks, as for a time series. By default rows are dealt at
        random into sqrt(n) blocks, and their order plays no part.
    n_directions : int, optional
        By default 360 in the plane and 400 above it.
    rng : int or numpy.random.Generator
        For dealing rows into blocks.

    Returns
    -------
    Region
        Marked approximate; a nested list of them for a list of levels.
    """
    check_choice(method, "method", ["threshold", "blocks"])
    if (block_size if method == "threshold" else tail_share) is not None:
        raise ValueError(
            f'tail_share goes with method="threshold" and block_size with "blocks"; got {method!r}.'
        )
    if (p is None) == (return_period is None) or (p is not None and rows_per_period is not None):
        raise ValueError("Give either p, or return_period with any rows_per_period; got neither or both.")
    if p is not None:
        chances = as_tangent_masses(p)
    else:
        chances = _chances(
            return_period, (block_size or 1) if rows_per_period is None else rows_per_period, method
        )
    sample = Sample.of(data)
    check_dimension(sample.dimension)
    normals = spaced_directions(sample, n_directions)
    if method == "threshold":
        offsets, beyond = _by_threshold(sample, normals, chances, tail_count(len(sample.rows), tail_share))
    else:
        rows = sample.rows
        if block_size is None:
            rows = rows[np.random.default_rng(rng).permutation(np.argsort(sample.places))]
        offsets, beyond = _by_blocks(rows, normals, chances, block_size, count_rows=p is not None)
    if not np.abs(offsets).max() < 1e300:
        raise ValueError(
            f"The fitted tails give no finite level at p = {chances.min():g}; ask for a larger p."
        )
    _warn_if_unsupported(chances, beyond, len(sample.rows))
    regions = [intersect_halfspaces(normals, row) for row in offsets]
    return regions if np.ndim(p) or np.ndim(return_period) else regions[0]


def _chances(return_period: Any, rows_per_period: float, method: str) -> Floats:
    periods, rows = as_floats(return_period, "return_period"), as_floats(rows_per_period, "rows_per_period")
    least = 1.0 if method == "blocks" else 0.0
    if periods.ndim > 1 or rows.ndim or not (periods.size and rows > 0 and (periods > least).all()):
        raise ValueError(
            f"return_period must be numbers above {least:g}, and rows_per_period one above 0; "
            f"got {return_period} and {rows_per_period}."
        )
    chances = -np.expm1(np.log1p(-1 / periods) / rows) if method == "blocks" else 1 / (periods * rows)
    if not ((chances > 0) & (chances <= 0.5)).all():
        raise ValueError(f"A return period must be finite and span at least two rows; got {return_period}.")
    return chances.reshape(-1)


def _tasks(normals: Floats, rows: int) -> list[slice]:
    return slices(len(normals), min(2**21 // rows + 1, 128))


def _by_threshold(sample: Sample, normals: Floats, chances: Floats, count: int) -> tuple[Floats, Floats]:
    """Each level's offsets, and the most rows beyond any of its lines."""
    columns = np.ascontiguousarray(sample.rows.T)
    thresholds = projected_quantiles(sample, normals, [count + 1])[0]

    def fit(part: slice) -> tuple[Floats, ...]:
        excesses = np.zeros((len(normals[part]), count))
        for row, normal, threshold in zip(excesses, normals[part], thresholds[part], strict=True):
            heights = normal @ columns
            far = np.flatnonzero(heights < threshold)
            rounding = 64 * EPSILON * np.abs(normal) @ np.abs(columns[:, far])
            gaps = threshold - heights[far]
            gaps = np.sort(gaps[gaps > rounding])[-count:]
            row[count - len(gaps) :] = gaps
        scales, shapes = fit_excesses(excesses)
        counts = (excesses > 0).sum(axis=1)
        with np.errstate(over="ignore"):
            levels = pareto_level(0.0, scales, shapes, np.maximum(counts, 1) / sample.total, chances[:, None])
        return levels, counts, np.array([(excesses > level[:, None]).sum(axis=1) for level in levels])

    parts = run_tasks(fit, _tasks(normals, sample.total), "Fitting tails")
    levels, counts, beyond = (np.concatenate(pieces, axis=-1) for pieces in zip(*parts, strict=True))
    offsets = thresholds - levels
    modelled = chances[:, None] * sample.total < np.maximum(counts, 1)
    for index in np.flatnonzero(~modelled.all(axis=1)):
        own = projected_quantiles(sample, normals, [sample.mass_for(chances[index])])[0]
        offsets[index] = np.where(modelled[index], offsets[index], np.maximum(own, thresholds))
    if (sparse := ((counts > 0) & (counts < LEAST_TAIL_POINTS)).sum()) > 0:
        warnings.warn(
            f"Ties leave under {LEAST_TAIL_POINTS} rows beyond the threshold in {sparse} of {len(normals)} "
            "directions, so the contour is unreliable there. Use a larger tail_share.",
            stacklevel=3,
        )
    return offsets, (beyond * modelled).max(axis=1)


def _by_blocks(
    rows: Floats, normals: Floats, chances: Floats, block_size: int | None, *, count_rows: bool
) -> tuple[Floats, Floats]:
    """Each level's offsets, and the most rows or blocks beyond any of its lines."""
    starts = block_starts(len(rows), block_size)
    size = len(rows) / (len(starts) - 1)
    if chances.max() * size > _MOST_PER_BLOCK:
        raise ValueError(
            f"The maxima of {size:.0f} rows say nothing about p above {_MOST_PER_BLOCK / size:.2g}; got "
            f"{chances.max():g}. Use a smaller block_size, or the plain envelope."
        )
    columns = np.ascontiguousarray(rows.T)

    def fit(part: slice) -> tuple[Floats, ...]:
        maxima = np.array([np.maximum.reduceat(-normal @ columns, starts[:-1]) for normal in normals[part]])
        with np.errstate(over="ignore"):
            levels = maxima_level(*fit_maxima(maxima), size, chances[:, None])
        if not count_rows:
            return levels, np.array([(maxima > level[:, None]).sum(axis=1) for level in levels])
        counts = [
            np.count_nonzero(-normal @ columns > level[:, None], axis=1)
            for normal, level in zip(normals[part], levels.T, strict=True)
        ]
        return levels, np.transpose(counts)

    parts = run_tasks(fit, _tasks(normals, len(rows) // 8 + 1), "Fitting tails")
    levels, beyond = (np.concatenate(pieces, axis=-1) for pieces in zip(*parts, strict=True))
    return -levels, beyond.max(axis=1)


def _warn_if_unsupported(chances: Floats, beyond: Floats, rows: int) -> None:
    if chances.min() * rows < _LEAST_EXPECTED:
        warnings.warn(
            f"{rows:,} rows cannot support p = {chances.min():.3g}, {1 / (chances.min() * rows):,.0f} "
            f"times rarer than their most extreme row. Below p = {_LEAST_EXPECTED / rows:.2g}, a contour is "
            "mostly extrapolation.",
            stacklevel=3,
        )
    surprise = bdtrc(beyond - 1, rows, chances)
    if surprise.min() < 1e-4:
        worst = surprise.argmin()
        warnings.warn(
            f"The tail model does not fit at p = {chances[worst]:.3g}: {beyond[worst]} rows are beyond one "
            f"of its lines, where {chances[worst] * rows:.2g} are expected. Try another tail_share or "
            "block_size; if rows in a block are dependent, ask by return_period.",
            stacklevel=3,
        )

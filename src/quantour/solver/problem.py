"""A design prepared once, and the sweeps over levels and directions that share it."""

import copy
import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.threads import run_tasks
from quantour.solver.conditioning import DependentColumnsError, UncertifiedError
from quantour.solver.layout import banded_rows, reweighted_rows, sampled_rows, whitened_rows
from quantour.solver.passes import Rows, Sides
from quantour.solver.rounds import CERTIFIED, SINGULAR, Chain, follow
from quantour.solver.waiting import wait_for

LEAST_TAIL = 1e-8  # the slopes at a smaller one drown in rounding error
MOST_COEFFICIENTS = 20_000_000  # over all the fits of one sweep
MOST_SIDES = 2_000_000_000  # rows times fits, when their certificates are kept
_LOPSIDED = 1e6  # the ratio of weights from which rounding in heavy rows may hide the light ones

# These were tuned on the benchmarks. They change how long a fit takes, never its result.
_SAMPLE_RATIO = 10  # of each nested sample to the next
_SMALLEST_SAMPLE, _SAMPLE_PER_COLUMN = 1500, 100  # rows on which a fit from nothing is cheap
_DOUBT = 5  # standard errors of a sample's fit, within which rows may be on its wrong side
_NARROW_GAP, _GAP_IN_ERRORS = 0.03, 15  # between chained fits: in standard deviations, plus standard errors
_SHORT_CHAIN, _LONG_CHAIN, _LEAST_CHAINS = 25, 180, 4  # long enough to learn the drift, and many for threads
_WORK_PER_CHAIN = 50_000_000  # rows times fits, so that Ctrl-C never waits long
_WIDE = 50  # columns, from which a single fit may outlast the wait for Ctrl-C


class Solutions(NamedTuple):
    """Certified fits, one per row of each array."""

    coef: Floats  # (m, k)
    loss: Floats  # the weighted check loss
    basis: Ints  # (m, k): the rows that each fit passes through
    basic_dual: Floats  # (m, k): the duals of those rows
    sides: Sides | None  # (m, n), on request: 1 above the fit, -1 below, 0 in the basis


class Problem:
    """Quantile regressions of any combination of responses on one design.

    Parameters
    ----------
    X : ndarray of shape (n, k)
        Refused if it holds NaN or infinity, or if its columns are dependent.
    Y : ndarray of shape (n, d)
        Finite responses.
    weight : ndarray of shape (n,)
        Positive weights. `reweighted` also takes zeros.
    names : sequence, optional
        The columns' names, for messages.
    many_fits : bool
        Spend a few passes now to make each fit of a sparse design faster.
    """

    def __init__(
        self,
        X: Floats,
        Y: Floats,
        weight: Floats,
        *,
        names: Sequence[object] | None = None,
        many_fits: bool = False,
    ) -> None:
        rows = whitened_rows(X, Y, weight, names)
        banded = banded_rows(X[:], rows) if many_fits else None
        self._order: Ints | None = None
        if banded is not None:
            rows, self._order = banded
        self._lopsided = weight.max() > _LOPSIDED * weight.min()
        self._shape, self._first_rows = X.shape, rows
        self._samples = [rows]
        self._typical = np.array([_typical_size(response) for response in Y.T]) / math.sqrt(X.shape[1])

    def reweighted(self, weight: Floats) -> Self:
        """This problem under other weights, as for a fold or a resample, without copying the design."""
        other = copy.copy(self)
        ordered = weight if self._order is None else weight[self._order]
        other._samples = [reweighted_rows(self._first_rows, np.array(ordered, dtype=np.float64))]
        return other

    def least_squares(self) -> Floats:
        """The weighted least-squares coefficients, of shape (k, d)."""
        return self._samples[0].to_original @ _least_squares(self._samples[0])[0].T

    def solve_grid(self, taus: Floats, directions: Floats, *, label: str | None = None) -> Floats:
        """The coefficients, of shape (levels, directions, k), of every level in every direction.

        In the plane, give the directions in order round the circle.
        """
        check_sweep(len(taus) * len(directions), self._shape, keep_sides=False)
        tour = np.arange(len(directions))
        if directions.shape[1] > 2:
            from scipy.spatial import KDTree

            tour = KDTree(directions * self._typical, leafsize=1).indices  # neighbours end up adjacent
        fits = self.solve(np.repeat(taus, len(tour)), np.tile(directions[tour], (len(taus), 1)), label=label)
        return fits.coef.reshape(len(taus), len(tour), -1)[:, np.argsort(tour)]

    def solve(
        self,
        taus: Floats,
        directions: Floats | None = None,
        *,
        guess: Floats | None = None,
        keep_sides: bool = False,
        label: str | None = None,
    ) -> Solutions:
        """Fit ``Y @ directions[i]`` at ``taus[i]`` for each i. Put similar fits next to each other.

        `directions` may be left out for a single response. `guess` holds coefficients about as far
        from the answers as a bootstrap fit is; each fit then starts from its own.
        Raises `DependentColumnsError` if zero weights have left a coefficient undetermined.
        """
        check_tails(taus)
        check_sweep(len(taus), self._shape, keep_sides=keep_sides)
        rows = self._samples[0]
        count, size, width = len(taus), len(rows.weight), len(rows.total)
        directions = np.ones((count, 1)) if directions is None else np.array(directions, order="C")
        positions, trend, pieces = self._plan(taus, directions, chained=guess is None)
        if guess is None:
            self._draw_samples()
        else:
            trend = np.ascontiguousarray(np.linalg.solve(rows.to_original, guess.reshape(count, width).T).T)
        whole = _empty_chain(directions, np.array(taus), positions, trend, size if keep_sides else 0)

        halt = np.zeros(1, dtype=np.int64)

        def run(piece: slice) -> None:
            chain = Chain(*(part[piece] for part in whole))  # type: ignore[arg-type]
            if not keep_sides:
                chain = chain._replace(sides=np.empty((1, size), dtype=np.int8))
            error = np.zeros(width)
            sampled = self._climb(chain, error, halt) if guess is None else size / 2
            wanted = _rows_in_doubt(rows, sampled, chain.taus[0])
            outcome = follow(rows, chain, self._typical, wanted, error, halt)
            if outcome == SINGULAR and not self._lopsided:
                raise DependentColumnsError(
                    "The rows with positive weight do not determine every coefficient."
                )
            if outcome != CERTIFIED:
                raise UncertifiedError

        def run_patiently(piece: slice) -> None:
            wait_for(partial(run, piece), "Fitting" if label and len(pieces) == 1 else None)

        try:
            run_tasks(run if width < _WIDE else run_patiently, pieces, label)
        finally:
            halt[0] = 1  # after an interruption, this ends the kernels that are still running
        if self._lopsided:
            _check_light_rows_count(rows, whole)
        basis, sides = whole.basis, whole.sides if keep_sides else None
        if self._order is not None:
            basis = self._order[basis]
            sides = None if sides is None else sides[:, np.argsort(self._order)]
        return Solutions(whole.coef @ rows.to_original.T, whole.loss, basis, whole.basic_dual, sides)

    def _plan(self, taus: Floats, directions: Floats, *, chained: bool) -> tuple[Floats, Floats, list[slice]]:
        """Positions along the sweep, the fits' expected trend, and the chains, whatever the threads."""
        rows, count = self._samples[0], len(taus)
        size, width = len(rows.weight), len(rows.total)
        if count == 1 or not chained:
            return np.zeros(count), np.zeros((count, width)), [slice(i, i + 1) for i in range(count)]
        levels, level_of = np.unique(taus, return_inverse=True)
        gaps = np.abs(np.diff(np.array([NormalDist().inv_cdf(tau) for tau in levels])[level_of]))
        trend = np.zeros((count, width))
        if directions.shape[1] > 1:
            means, scatter = _least_squares(rows)
            spread = np.sqrt(np.einsum("ij,jk,ik->i", directions, scatter, directions).clip(1e-300))
            turns = np.diff(directions / spread[:, None], axis=0)
            gaps += np.sqrt(np.einsum("ij,jk,ik->i", turns, scatter, turns).clip(0))
            trend = directions @ means
        # Across a wide gap, a fresh climb lands nearer than the last fit does.
        breaks = [
            0,
            *(np.flatnonzero(gaps > _NARROW_GAP + _GAP_IN_ERRORS * math.sqrt(width / size)) + 1),
            count,
        ]
        longest = min(max(_WORK_PER_CHAIN // size, 1), max(count // _LEAST_CHAINS, _SHORT_CHAIN), _LONG_CHAIN)
        pieces = []
        for start, stop in pairwise(breaks):
            cuts = np.linspace(start, stop, -(-(stop - start) // longest) + 1).astype(int)
            pieces += [slice(first, last) for first, last in pairwise(cuts)]
        return np.concatenate([[0], np.cumsum(gaps)]), trend, pieces

    def _draw_samples(self) -> None:
        """Ever smaller samples, down to one on which a fit from nothing is cheap."""
        samples = self._samples[:1] if len(self._samples) == 1 else self._samples
        while len(samples[-1].weight) > _SMALLEST_SAMPLE + _SAMPLE_PER_COLUMN * len(samples[0].total):
            samples.append(sampled_rows(samples[-1], len(samples[-1].weight) // _SAMPLE_RATIO))
        self._samples = samples

    def _climb(self, chain: Chain, error: Floats, halt: Ints) -> int:
        """Learn from the samples the error of a chain's first guess; return the largest sample's size."""
        sampled = 0
        for sample in self._samples[:0:-1]:
            size = len(sample.weight)
            first = _empty_chain(
                chain.directions[:1], chain.taus[:1], chain.positions[:1], chain.coef[:1].copy(), size
            )
            follow(sample, first, self._typical, _rows_in_doubt(sample, sampled, first.taus[0]), error, halt)
            sampled = size
        return sampled


def check_tails(taus: Floats) -> None:
    """Refuse levels too near 0 or 1."""
    levels = taus.tolist()
    if not LEAST_TAIL <= min(levels) <= max(levels) <= 1 - LEAST_TAIL:
        raise ValueError(f"Levels must be at least {LEAST_TAIL:g} from 0 and from 1; got {levels[:9]}.")


def check_sweep(fits: int, shape: tuple[int, ...], *, keep_sides: bool) -> None:
    """Refuse more fits of a design than memory should hold."""
    most = min(MOST_COEFFICIENTS // shape[1], MOST_SIDES // shape[0] if keep_sides else fits)
    if fits > most:
        raise ValueError(
            f"A design of this size allows {most:,} fits in one call; got {fits:,}. "
            "Ask for fewer levels or directions at a time."
        )


def _check_light_rows_count(rows: Rows, fits: Chain) -> None:
    """Refuse fits through a few rows so heavy that their rounding error outweighs all the others."""
    sample = rows.columns[:-1, :: len(rows.weight) // 200 + 1]
    typical = np.median(np.abs(np.hstack([-fits.coef, fits.directions]) @ sample), axis=1)
    # Unless the fit is exact, a loss far below what the usual residual implies rests on the heavy rows alone.
    inexact = typical > 1e-10 * np.abs(sample[len(rows.total) :]).max()
    if (
        inexact & (fits.loss < 1e-7 * rows.weight.sum() * np.minimum(fits.taus, 1 - fits.taus) * typical)
    ).any():
        raise ValueError(
            "A few sample weights are over ten million times all the others together, which is beyond "
            "double precision. Cap them."
        )


def _least_squares(rows: Rows) -> tuple[Floats, Floats]:
    """Coefficients of shape (d, k) for the stored columns, and the residuals' scatter."""
    width = len(rows.total)
    design, responses = rows.columns[:width], rows.columns[width:-1]
    weighted = design * rows.weight
    means = np.asarray(np.linalg.lstsq(weighted @ design.T, weighted @ responses.T)[0]).T
    residuals = responses - means @ design
    return means, (residuals * rows.weight) @ residuals.T


def _empty_chain(directions: Floats, taus: Floats, positions: Floats, coef: Floats, kept_sides: int) -> Chain:
    count = len(taus)
    basis, sides = np.empty(coef.shape, dtype=np.int64), np.empty((count, kept_sides), dtype=np.int8)
    return Chain(directions, taus, positions, coef, basis, np.empty(coef.shape), np.empty(count), sides)


def _rows_in_doubt(rows: Rows, sampled: float, tau: float) -> float:
    """How many rows lie within the sampling error of a fit to `sampled` of them."""
    size, width = len(rows.weight), len(rows.total)
    if sampled == 0:
        return math.inf
    return _DOUBT * size * math.sqrt((tau * (1 - tau) + width / sampled) * width * (1 / sampled - 1 / size))


def _typical_size(values: Floats) -> float:
    """A size that outliers and a mass of zeros do not sway; it scales the perturbation."""
    sizes = sorted(abs(value) for value in values[:: len(values) // 16 + 1].tolist() if value)
    if len(sizes) > 2:
        return sizes[(len(sizes) - 1) // 2]
    return float(np.median(np.abs(values[values != 0]))) if values.any() else 1.0

"""Refit on resamples of the rows, or of whole clusters."""

import numpy as np

from quantour.base.arrays import Floats, Ints, Seed
from quantour.base.threads import run_tasks, slices
from quantour.regression.ordering import canonical_order
from quantour.solver import DependentColumnsError, Problem

_ROWS_PER_TASK = 200_000


def bootstrap_fits(
    X: Floats,
    y: Floats,
    weight: Floats,
    taus: Floats,
    coef: Floats,
    cluster: Ints | None,
    n_boot: int,
    rng: Seed,
) -> tuple[Floats, int]:
    """Coefficients of shape (n_boot, levels, k), and how many resamples needed smooth weights.

    A resample that misses a rare category has no fit. It is replaced by exponential weights, which
    have the same mean and variance and leave no row out.
    """
    if cluster is None:
        cluster = np.empty(len(y), dtype=np.int64)
        cluster[canonical_order([y, *X.T, weight])] = np.arange(len(y))
    groups = int(cluster.max()) + 1
    problem = Problem(X, y[:, None], weight, many_fits=True)
    draws, smoothed = np.empty((n_boot, *coef.shape)), np.zeros(n_boot, dtype=bool)
    pieces = slices(n_boot, min(max(_ROWS_PER_TASK // (len(y) * len(taus)), 1), 50))

    def refit(counts: np.ndarray) -> Floats:
        return problem.reweighted(weight * counts.take(cluster)).solve(taus, guess=coef).coef

    def run(task: tuple[slice, np.random.Generator]) -> None:
        piece, generator = task
        for index in range(piece.start, piece.stop):
            try:
                draws[index] = refit(np.bincount(generator.integers(groups, size=groups), minlength=groups))
            except DependentColumnsError:
                draws[index], smoothed[index] = refit(generator.standard_exponential(groups)), True

    run_tasks(
        run, list(zip(pieces, np.random.default_rng(rng).spawn(len(pieces)), strict=True)), "Resampling"
    )
    return draws, int(smoothed.sum())

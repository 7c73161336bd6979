"""Refit on resamples of the rows, or of whole clusters."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from quantour.base.arrays import Bools, Floats, Ints, Seed
from quantour.base.progress import tracked
from quantour.base.threads import run_tasks, slices
from quantour.formulas.matrices import Matrix
from quantour.regression.inference.arrays import FitArrays
from quantour.regression.inference.categories import Categories
from quantour.regression.matrices import pieces
from quantour.regression.ordering import canonical_order
from quantour.solver import DependentColumnsError
from quantour.solver.problem import Problem

MOST_DRAWS = 20_000_000  # resamples times levels times coefficients
_ROWS_PER_TASK = 200_000


@dataclass(frozen=True, eq=False)
class Draws:
    """The spread of the refits. Every level sees the same resamples."""

    roots: Floats  # (levels, kept coefficients, resamples), centred and scaled
    kept: Bools  # all, unless the draws of the large factors would fill the memory

    @cached_property
    def _narrow(self) -> Floats:
        """Square roots with at most k columns, however many resamples there were."""
        _, width, depth = self.roots.shape
        return self.roots if depth <= width else np.matrix_transpose(np.linalg.qr(self.roots.mT, mode="r"))

    def _times(self, rows: Matrix, root: Floats) -> Floats:
        if self.kept.all():
            return rows @ root
        unknown = np.where(abs(rows) @ ~self.kept > 0, np.nan, 0)
        return rows[:, np.flatnonzero(self.kept)] @ root + unknown[:, None]

    def covariance(self, rows: Matrix, contrast: Floats) -> Floats:
        """Of the combinations `rows` of the coefficients, combined in turn over levels by `contrast`."""
        root = np.vstack([self._times(rows, np.tensordot(mix, self.roots, 1)) for mix in contrast])
        return root @ root.T

    def variances(self, level: int, rows: Matrix) -> Floats:
        """Of each combination of the coefficients."""
        found, root = np.empty(rows.shape[0]), self._narrow[level]
        for piece in pieces(len(found), root.shape[1]):
            found[piece] = np.square(self._times(rows[piece], root)).sum(axis=1)
        return found

    def freedom(self, level: int, rows: Matrix, *, jointly: bool) -> Floats:
        """The bootstrap sets no limit of its own on the degrees of freedom."""
        return np.full(1 if jointly else rows.shape[0], np.inf)


def _own_groups(sample: FitArrays, categories: Categories) -> Ints:
    """A number for each row that depends only on its values."""
    if sparse.issparse(sample.X):
        design = categories.design
        columns = [design.frame[name] for name in design.predictors.side.variables]
        keys = [(c.cat.codes if c.dtype == "category" else c).to_numpy() for c in columns]
    else:
        keys = list(sample.X.T)
    groups = np.empty(len(sample.y), dtype=np.int64)
    groups[canonical_order([sample.y, *keys, sample.weight])] = np.arange(len(groups))
    return groups


def _refitter(sample: FitArrays) -> Callable[[Floats], Floats]:
    taus = sample.fit.tau
    if sparse.issparse(sample.X):
        return lambda weight: sample.refit(taus, weight)
    problem = Problem(sample.X, sample.y[:, None], sample.weight, many_fits=True)
    return lambda weight: problem.reweighted(weight).solve(taus, guess=sample.fit.coef).coef


def needs_smooth_weights(sample: FitArrays, categories: Categories) -> bool:
    """Whether resamples would so often miss a category that random weights must stand in for them all."""
    return sparse.issparse(sample.X) or bool(categories.large)


def draw(sample: FitArrays, categories: Categories, cluster: Ints | None, n_boot: int, rng: Seed) -> Draws:
    """Refit `n_boot` times.

    A resample that misses a category has no fit. It is replaced by exponential weights, which have the
    same mean and variance and leave no row out (for panels, see Galvao, Parker and Xiao 2024).
    """
    levels, width = sample.fit.coef.shape
    kept = np.ones(width, dtype=bool) if n_boot * levels * width <= MOST_DRAWS else ~categories.absorbed
    if n_boot * levels * kept.sum() > MOST_DRAWS:
        raise ValueError(
            f"The bootstrap keeps at most {MOST_DRAWS:,} coefficients; got {n_boot:,} resamples of "
            f"{levels * kept.sum():,}. Lower n_boot, or use fewer levels."
        )
    units = _own_groups(sample, categories) if cluster is None else cluster
    groups, solve = int(units.max()) + 1, _refitter(sample)
    draws, smooth = np.empty((n_boot, levels, kept.sum())), needs_smooth_weights(sample, categories)
    # A task is short, so that progress shows and Ctrl-C is answered; a sparse fit costs ten dense ones.
    work = len(units) * levels * (10 if smooth else 1)
    tasks = slices(n_boot, min(max(_ROWS_PER_TASK // work, 1), 50))

    def refit(generator: np.random.Generator) -> Floats:
        if not smooth:
            counts = np.bincount(generator.integers(groups, size=groups), minlength=groups)
            with suppress(DependentColumnsError):
                return solve(sample.weight * counts.take(units))
        return solve(sample.weight * generator.standard_exponential(groups).take(units))

    def run(task: tuple[slice, np.random.Generator]) -> None:
        piece, generator = task
        for index in range(piece.start, piece.stop):
            draws[index] = refit(generator)[:, kept]

    seeded = list(zip(tasks, np.random.default_rng(rng).spawn(len(tasks)), strict=True))
    if smooth and len(units) * levels > _ROWS_PER_TASK:
        # Only the main thread hears Ctrl-C during a fit, and each of these fits needs much memory too.
        for task in tracked(seeded, "Resampling", len(seeded)):
            run(task)
    else:
        run_tasks(run, seeded, "Resampling")
    return Draws((draws - draws.mean(axis=0)).transpose(1, 2, 0) / np.sqrt(n_boot - 1), kept)

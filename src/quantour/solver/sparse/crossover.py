"""Turn the interior method's estimate into a vertex with a certificate, and break ties between optima."""

from typing import NamedTuple

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.solver.arithmetic import PERTURBATION, ROUNDING
from quantour.solver.conditioning import UncertifiedError
from quantour.solver.sparse.design import Entries, SparseDesign
from quantour.solver.sparse.factorisation import (
    Basis,
    Elimination,
    express,
    interpolate,
    new_accumulator,
    new_heap,
)
from quantour.solver.sparse.interior import Estimate, typical_size
from quantour.solver.sparse.pivots import BASIC, FREE, Order, Vertex, Workspace, pivot_many

_PROBES = 3  # random vectors, whose images under the basis's inverse estimate the edges' lengths


class Optimum(NamedTuple):
    """A certified vertex."""

    coef: Floats  # for the stored columns
    basis: Ints
    below: Floats  # tau minus the dual
    residual: Floats  # exactly zero for rows on the fit


@kernel(fastmath={"reassoc", "contract"})
def _term_sizes(entries: Entries, sizes: Floats) -> Floats:
    """``abs(X) @ sizes``."""
    (start, index, value), dense = entries.by_row, entries.dense
    total = np.zeros(len(start) - 1)
    for i in range(len(total)):
        for entry in range(start[i], start[i + 1]):
            total[i] += abs(value[entry]) * sizes[index[entry]]
    for j in range(len(dense)):
        column, size = dense[j], sizes[len(sizes) - len(dense) + j]
        for i in range(len(total)):
            total[i] += abs(column[i]) * size
    return total


class Simplex:
    """The pivoting for one design, response and set of weights, at any level."""

    def __init__(self, design: SparseDesign, y: Floats, weight: Floats) -> None:
        count, width = design.shape
        self._design, self._y, self._weight = design, y, weight
        self._random = random = np.random.default_rng(0)
        self._length = _term_sizes(design.entries, np.ones(width))
        self._total = design.column_sums(weight)
        self._noise = random.random(count) - 0.5
        self._probes = [design.column_sums(weight * np.roll(self._noise, 7 * j + 1)) for j in range(_PROBES)]
        self._order = Order(design.order, design.whitening)
        places, edge, rates = (new_accumulator(size) for size in (width, width, count))
        self._space = Workspace(
            places, edge, rates, new_heap(width), np.empty(count, np.int32), np.empty((3, count))
        )

    def finish(self, tau: float, estimate: Estimate, *, most_rounds: int, break_ties: bool) -> Optimum | None:
        """Pivot from the rows that the estimate finds closest; None if `most_rounds` do not suffice."""
        basis = self._closest_basis(estimate.closeness)
        below = np.where(estimate.closeness > 1, estimate.below, np.round(estimate.below))
        status = np.zeros(len(below), dtype=np.int8)
        coef, residual = self._fit_through(basis)
        size = PERTURBATION * typical_size(residual)
        for _ in range(8):
            below = np.where(residual == 0, below, residual < 0)
            sides = (below == 0).astype(np.float64) - (below == 1)
            vertex = Vertex(
                residual + sides * size * (1 + self._noise), below, status, self._weight, self._length
            )
            moved = self._minimise(basis, vertex, tau, size, most_rounds, break_ties)
            if moved is None:
                return None
            if moved is not basis:
                basis = moved
                coef, residual = self._fit_through(basis)
            # The duals do not depend on the response, so they certify the unperturbed fit if the sides hold.
            if not ((residual != 0) & (below != (residual < 0))).any():
                return Optimum(coef, basis.row, below, residual)
            size /= 100
        raise UncertifiedError

    def _closest_basis(self, closeness: Floats) -> Basis:
        """The independent rows that a greedy choice by closeness takes."""
        design, elimination = self._design, Elimination(self._design)
        width, waiting = design.shape[1], np.arange(len(closeness))
        for independent in (1e-6, 1e-11):
            while len(waiting):
                wanted = min(2 * width + 100, len(waiting))
                ranked = np.argpartition(-closeness[waiting], wanted - 1)
                best = waiting[ranked[:wanted]]
                elimination.offer(best[np.argsort(-closeness[best])], independent)
                if not elimination.missing:
                    return elimination.basis
                # A random fit that is zero on the basis so far is zero on just the rows that depend on it.
                null = interpolate(elimination.basis, np.zeros(width), 1 + self._random.random(width))
                waiting = waiting[ranked[wanted:]]
                outside = np.abs(design.times(null)) > independent * 1e-2 * np.abs(null).max() * self._length
                waiting = waiting[outside[waiting]]
            waiting = np.arange(len(closeness))
        raise UncertifiedError

    def _fit_through(self, basis: Basis) -> tuple[Floats, Floats]:
        """The coefficients, and the residuals with those that rounding can explain set to zero."""
        design, y, rows = self._design, self._y, basis.row
        width = len(rows)
        coef = interpolate(basis, y[rows], np.empty(width))
        residual = y - design.times(coef)
        if residual[rows].any():
            coef += interpolate(basis, residual[rows], np.empty(width))
            residual = y - design.times(coef)
        whitening_error = design.rounding @ np.abs(coef[design.n_sparse :]) * self._length
        sizes = np.abs(y) + _term_sizes(design.entries, np.abs(coef)) + whitening_error
        # Rounding in the basis rows moves the fit about as much as random errors of that size do.
        errors = sizes[rows] * self._random.uniform(-1, 1, (_PROBES, width))
        spread = np.max([np.abs(interpolate(basis, error, np.empty(width))) for error in errors], axis=0)
        residual[np.abs(residual) <= ROUNDING * (sizes + 2 * _term_sizes(design.entries, spread))] = 0
        residual[rows] = 0
        return coef, residual

    def _minimise(
        self, basis: Basis, vertex: Vertex, tau: float, jitter: float, most_rounds: int, break_ties: bool
    ) -> Basis | None:
        """Pivot until no edge gains, and leave the basic duals in the vertex. Each round refactorises."""
        for _ in range(most_rounds):
            rows = basis.row
            vertex.status[:] = FREE
            vertex.status[rows], vertex.below[rows], vertex.residual[rows] = BASIC, tau, 0
            subgradient = self._design.column_sums(self._weight * (tau - vertex.below))
            below = tau + express(basis, subgradient) / self._weight[rows]
            if not self._pivot(basis, vertex, below, tau, jitter, break_ties):
                vertex.below[rows] = below.clip(0, 1)
                return basis
            elimination = Elimination(self._design)
            elimination.offer(rows, 1e-14)
            if elimination.missing:
                raise UncertifiedError
            basis = elimination.basis
        return None

    def _pivot(
        self, basis: Basis, vertex: Vertex, below: Floats, tau: float, jitter: float, break_ties: bool
    ) -> bool:
        """Try the edges that lower the loss, steepest first, or else those that may break a tie."""
        weight = self._weight[basis.row]
        lengths = weight + np.linalg.norm([express(basis, probe) for probe in self._probes], axis=0)
        steepness = np.maximum(-below, below - 1) * weight / lengths
        level = 1e-12 * np.sqrt(len(self._weight))
        falling = np.flatnonzero(steepness > 1e-3 * level * min(tau, 1 - tau))
        batches = [(falling[np.argsort(-steepness[falling])], False)]
        if break_ties:
            rise = express(basis, self._total) * np.where(below > 0.5, 1, -1) / lengths
            tied = np.flatnonzero((steepness > -level) & (rise < 1e3 * level))
            batches.append((tied[np.argsort(lengths[tied])], True))
        for candidates, ties in batches:
            while len(candidates):
                arrays = (self._design.entries, basis, vertex, self._space, self._order)
                pivots, tried = pivot_many(*arrays, candidates, tau, jitter, ties)
                if pivots:
                    return True
                candidates = candidates[tried:]
        return False

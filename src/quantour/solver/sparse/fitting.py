"""Fit a sparse design: an interior method finds where the optimum is, and the simplex proves it."""

from threading import Event
from typing import NamedTuple

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.threads import run_tasks
from quantour.solver.passes import Sides
from quantour.solver.sparse.crossover import Simplex
from quantour.solver.sparse.design import SparseDesign, power_of_two
from quantour.solver.sparse.interior import approach, starting_residuals
from quantour.solver.waiting import pulse

# Ties go to the limit from below. Aiming this share of the tail lower settles most of them without a pivot.
_JUST_BELOW = 1e-6


class LevelFit(NamedTuple):
    """A certified fit at one level."""

    coef: Floats
    loss: float
    basis: Ints
    sides: Sides  # 1 above the fit, -1 below
    on_fit: Ints  # the rows whose dual lies between its bounds
    duals: Floats  # of those rows


def fit_levels(design: SparseDesign, y: Floats, weight: Floats, taus: Floats) -> list[LevelFit]:
    """The optimum at each level, with coefficients for the caller's columns."""
    unit, weight_unit = power_of_two(np.abs(y).max()), power_of_two(weight.max())
    y, weight = y / unit, weight / weight_unit
    start, stopped = starting_residuals(design, y, weight), Event()

    def fit(tau: float) -> LevelFit:
        with pulse(stopped, "Fitting" if len(taus) == 1 else None) as tick:
            estimate = approach(design, start, weight, tau - _JUST_BELOW * min(tau, 1 - tau), tick)
            coef, basis, below, residual = Simplex(design, y, weight).finish(tau, estimate, tick)
        loss = float((weight * residual) @ (tau - below) * unit * weight_unit)
        on_fit = np.flatnonzero((below > 0) & (below < 1))
        sides = np.where(below == 1, np.int8(-1), np.int8(1))
        return LevelFit(design.callers_coef(coef) * unit, loss, basis, sides, on_fit, tau - below[on_fit])

    try:
        return run_tasks(fit, taus.tolist(), "Fitting levels" if len(taus) > 1 else None)
    finally:
        stopped.set()

"""Effects that overlap: nested in each other, or in sets of categories that no row connects."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from quantour.base.arrays import Bools, Floats
from quantour.formulas.design import Design
from quantour.formulas.matrices import Matrix, spread_rows
from quantour.regression.matrices import least_squares


@dataclass(frozen=True, eq=False)
class Overlap:
    """Tells which combinations of the coefficients the data leave open."""

    design: Design

    @cached_property
    def _shifts(self) -> Floats:
        """Two random changes to the effects that alter no fitted value; they stand for all such."""
        effects = self.design.effects
        shifts = np.zeros((len(effects), 2))
        E = sparse.csr_array(self.design.X[:, np.flatnonzero(effects)])
        change = np.random.default_rng(0).normal(size=(E.shape[1], 2))
        for _ in range(2):  # the second pass removes the first's rounding error
            change -= least_squares(E, E @ change)[0]
        shifts[effects] = change
        return shifts

    @property
    def cause(self) -> str:
        """For a warning."""
        return (
            f"the effects of {' and '.join(self.design.predictors.effect_terms)} overlap, as when one is "
            "nested in another or no row connects two sets of categories"
        )

    def leaves_open(self, rows: Matrix) -> Bools:
        """Which combinations have a value that depends on an arbitrary choice."""
        if len(self.design.predictors.effect_terms) < 2:
            return np.zeros(rows.shape[0], dtype=bool)
        return np.abs(rows @ self._shifts).max(axis=1) > 1e-6

    def warn(self, unknown: Bools, what: str = "rows") -> None:
        """Say how many results are withheld, if any are."""
        if unknown.any():
            warnings.warn(
                f"{unknown.sum():,} of {len(unknown):,} {what} get no result, because the data do not "
                f"identify them: {self.cause}.",
                stacklevel=4,
            )

    def identified(self, rows: Matrix, what: str = "rows") -> Matrix:
        """The same rows, with NaN and a warning for those that are left open."""
        self.warn(unknown := self.leaves_open(rows), what)
        known = np.flatnonzero(~unknown)
        return spread_rows(rows[known], known, len(unknown)) if unknown.any() else rows

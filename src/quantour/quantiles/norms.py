"""The quantiles that minimise a norm of the residuals. A location is a regression on a column of ones."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quantour.base.arrays import Floats
from quantour.base.checks import as_floats, as_weights
from quantour.base.threads import run_tasks, slices
from quantour.quantiles.common import Method, as_number, independent_basis, rough_fit, unit
from quantour.quantiles.frames import choose_rows, frame_of
from quantour.quantiles.losses import HUBER, POWER, REVISED, Loss, sum_rows
from quantour.quantiles.newton import Sums, minimise
from quantour.solver import fit_quantile

MOST_UNKNOWNS = 1000
_WORK_PER_TASK = 500_000


def as_norm_order(r: float) -> float:
    """The order of an L_r norm."""
    return as_number(r, "r", 1, 100)


class NormMethod(Method):
    """Standardised data, ready for any loss. Norms are taken of ``residuals @ frame``."""

    def __init__(
        self, Y: Floats, X: Floats | None, sample_weight: ArrayLike | None, frame: Floats | None = None
    ) -> None:
        weights = as_weights(sample_weight, len(Y))
        if sample_weight is not None:
            kept = weights > 0
            Y, X, weights = Y[kept], None if X is None else X[kept], weights[kept] / weights.max()
        n, dimension = Y.shape
        if (unknowns := dimension * (1 if X is None else X.shape[1])) > MOST_UNKNOWNS:
            raise ValueError(
                f"A norm-based quantile can have at most {MOST_UNKNOWNS:,} unknowns; got {unknowns:,}."
            )
        self.Y, self.X, self.weights = Y, X, weights
        few = slice(None, None, n // 1000 + 1)
        if X is None:
            self.basis, self.design = np.ones((1, 1)), np.ones((1, n))
            self.origin = np.sort(Y[few], axis=0)[[len(Y[few]) // 2]]
            residuals = np.subtract(Y.T, self.origin.T, order="C")
        else:
            self.basis = independent_basis(X, sample=1000)
            self.design = self.basis.T @ X.T
            self.origin = self.basis @ rough_fit(self.design.T[few], Y[few])
            residuals = np.subtract(Y.T, self.origin.T @ X.T, order="C")
        if frame is not None:
            residuals = frame.T @ residuals
        sizes = np.sort(abs(residuals[:, few]).max(axis=0))
        self.scale = float(sizes[(np.searchsorted(sizes, 0, "right") + len(sizes) - 1) // 2]) or float(
            abs(residuals).max() or 1
        )
        residuals /= self.scale
        self.residuals, self.frame = residuals, np.eye(dimension) if frame is None else frame
        self.to_basis, self.from_frame = np.linalg.inv(self.basis), self.scale * np.linalg.inv(self.frame)
        self.pieces = slices(n, max(_WORK_PER_TASK // unknowns, 1024))

    def _minimum(self, loss: Loss, guess: Floats | None) -> Floats:
        terms = tuple(loss)

        def evaluate(coef: Floats, blur: float, curved: bool) -> Sums:
            def part(rows: slice) -> tuple[Any, ...]:
                return sum_rows(
                    self.design,
                    self.residuals,
                    self.weights,
                    rows.start,
                    rows.stop,
                    coef,
                    terms,
                    blur,
                    curved,
                )

            if len(self.pieces) == 1:
                return Sums(*part(self.pieces[0]))
            *sums, clearances = zip(*run_tasks(part, self.pieces), strict=True)
            return Sums._make([*map(sum, sums), min(clearances)])

        start = np.zeros(self.origin.shape)
        if guess is not None:
            start = self.to_basis @ (guess - self.origin) @ self.frame / self.scale
        coef, clearance = minimise(evaluate, start)
        estimate = self.origin + self.basis @ coef @ self.from_frame
        if self.X is None and clearance < 1e-7:  # the blur leaves an answer just beside its kink
            gaps = abs(self.residuals - coef.T)
            if gaps[:, (row := gaps.max(axis=0).argmin())].max() < 1e-7:
                return self.Y[[row]]
            if loss.skew.any():
                nearest = self.Y[gaps.argmin(axis=1), np.arange(len(gaps))]
                return np.where(gaps.min(axis=1) < 1e-9, nearest, estimate)
        return estimate

    def _marginal(self, index: Floats) -> Floats:
        """With one column, or the L_1 norm, each column is an ordinary quantile regression."""
        X = self.design.T if self.X is None else self.X
        fits = zip((self.Y @ self.frame).T, (1 + index) / 2, strict=True)
        coef = np.array([fit_quantile(X, y, tau, sample_weight=self.weights).coef for y, tau in fits])
        return np.linalg.solve(self.frame.T, coef).T


class Geometric(NormMethod):
    """Chaudhuri's (1996) geometric quantiles, and their L_r form."""

    def __init__(
        self, Y: Floats, X: Floats | None, *, r: float = 2, sample_weight: ArrayLike | None = None
    ) -> None:
        self.r = as_norm_order(r)
        super().__init__(Y, X, sample_weight)

    def solve(self, tau: float, direction: Floats, guess: Floats | None) -> Floats:
        dual_order = np.inf if self.r == 1 else self.r / (self.r - 1)
        index = (2 * tau - 1) * unit(direction @ self.frame, dual_order)
        if self.r == 1 or len(index) == 1:
            return self._marginal(index)
        kind, constant = (HUBER, 0.0) if self.r == 2 else (POWER, self.r)
        return self._minimum(Loss(kind, constant, index, 0 * index), guess)


class Chakraborty(Geometric):
    """Chakraborty's (2001, 2003) quantiles: geometric ones in coordinates that k + d rows define."""

    def __init__(self, Y: Floats, X: Floats | None, *, r: float = 2, rows: ArrayLike | None = None) -> None:
        self.r, design = as_norm_order(r), np.ones((len(Y), 1)) if X is None else X
        count = design.shape[1] + Y.shape[1]
        if len(Y) < count + design.shape[1]:
            raise ValueError(
                f"Chakraborty's method needs at least {count + design.shape[1]} rows here; got {len(Y)}."
            )
        chosen = choose_rows(design, Y) if rows is None else as_floats(rows, "rows")
        if chosen.shape != (count,) or np.isin(np.unique(chosen), np.arange(len(Y))).sum() != count:
            raise ValueError(
                f"rows needs {count} different indices from 0 to {len(Y) - 1}; got {rows!r:.80}."
            )
        self.rows = chosen.astype(np.int64)
        others = np.ones(len(Y))
        others[self.rows] = 0
        NormMethod.__init__(self, Y, X, others, frame_of(design[self.rows], Y[self.rows]))

    def spaced(self, directions: Floats) -> Floats:
        return directions @ self.from_frame


class AbdousTheodorescu(NormMethod):
    """Abdous and Theodorescu's (1992) quantiles: the L_r norm of the columns' check losses."""

    def __init__(
        self, Y: Floats, X: Floats | None, *, r: float = 2, sample_weight: ArrayLike | None = None
    ) -> None:
        self.r, self.usual_direction = as_norm_order(r), np.ones(Y.shape[1])
        super().__init__(Y, X, sample_weight)

    def solve(self, tau: float, direction: Floats, guess: Floats | None) -> Floats:
        skew = (2 * tau - 1) * unit(direction, np.inf)
        if self.r == 1 or len(skew) == 1:
            return self._marginal(skew)
        return self._minimum(Loss(POWER, self.r, 0 * skew, skew), guess)


class MQuantile(NormMethod):
    """Breckling and Chambers's (1988) M-quantiles."""

    kind = HUBER

    def __init__(
        self, Y: Floats, X: Floats | None, *, c: float = 0, sample_weight: ArrayLike | None = None
    ) -> None:
        self.c = as_number(c, "c", 0, np.inf)
        super().__init__(Y, X, sample_weight)

    def solve(self, tau: float, direction: Floats, guess: Floats | None) -> Floats:
        index = (2 * tau - 1) * unit(direction)
        if self.c == 0 and len(index) == 1:
            return self._marginal(index)
        return self._minimum(Loss(self.kind, min(self.c / self.scale, 1e50), index, 0 * index), guess)


class RevisedMQuantile(MQuantile):
    """Breckling, Kokic and Lübke's (2001) M-quantiles, which are weighted means and so lie in the hull."""

    kind = REVISED

"""The quantiles that minimise a norm of the residuals. A location is a regression on a column of ones."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from quantour.base.arrays import Floats
from quantour.base.checks import as_floats, as_weights
from quantour.base.threads import run_tasks, slices
from quantour.quantiles.common import Method, as_number, independent_basis, rough_fit, unit
from quantour.quantiles.distances import sum_by_row, sum_in_plane
from quantour.quantiles.frames import choose_rows, frame_of
from quantour.quantiles.losses import HUBER, POWER, REVISED, Loss, RowSums, sum_rows
from quantour.quantiles.newton import Evaluate, Sums, approach, minimise, suits_reweighting
from quantour.solver import fit_quantile
from quantour.solver.conditioning import quick_factor

MOST_UNKNOWNS = 1000
_WORK_PER_TASK = 500_000
_SAMPLE = 2000  # rows that give a large solve its start


def _as_norm_order(r: float) -> float:
    return as_number(r, "r", 1, 100)


class NormMethod(Method):
    """Standardised data, ready for any loss. Norms are taken of ``residuals @ frame``."""

    def __init__(self, Y: Floats, X: Floats | None, sample_weight: ArrayLike | None) -> None:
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
        self.few = slice(None, None, n // 1000 + 1)
        if X is None:
            self.basis, self.design = np.ones((1, 1)), np.ones((1, n))
            self.origin = np.sort(Y[self.few], axis=0)[[len(Y[self.few]) // 2]]
        else:
            self.basis = independent_basis(X, sample=1000)
            self.design = self.basis.T @ X.T
            self.origin = self.basis @ rough_fit(self.design.T[self.few], Y[self.few])
        self.to_basis = np.linalg.inv(self.basis)
        self.pieces = slices(n, max(_WORK_PER_TASK // unknowns, 1024))
        self._use_frame(np.eye(dimension))

    def _use_frame(self, frame: Floats) -> None:
        self.frame = frame
        sizes = np.sort(abs(self._unscaled(self.few)).max(axis=0))
        typical = sizes[(np.searchsorted(sizes, 0, "right") + len(sizes) - 1) // 2]
        self.scale = float(typical or abs(self._unscaled(slice(None))).max() or 1)
        self.from_frame = self.scale * (frame if self.rows is None else np.linalg.inv(frame))

    def _unscaled(self, rows: slice) -> Floats:
        fitted = self.origin.T if self.X is None else self.origin.T @ self.X[rows].T
        residuals = np.subtract(self.Y[rows].T, fitted, order="C")
        return residuals if self.rows is None else self.frame.T @ residuals

    def _scaled(self) -> Floats:
        residuals = self._unscaled(slice(None))
        return np.divide(residuals, self.scale, out=residuals)

    @cached_property
    def residuals(self) -> Floats:
        """About the origin, in the final frame and of about unit size, with shape (d, n)."""
        return self._scaled()

    def _summed(self, part: Callable[[slice], RowSums]) -> Sums:
        if len(self.pieces) == 1:
            return Sums(*part(self.pieces[0]))
        *sums, clearances = zip(*run_tasks(part, self.pieces), strict=True)
        return Sums._make([*map(sum, sums), min(clearances)])

    def _evaluator(self, loss: Loss) -> Evaluate:
        """The loss over all the rows, by the quickest kernel that applies."""
        terms, weights, dimension = tuple(loss), self.weights, len(loss.tilt)
        distances = self.X is None and loss.kind == HUBER and loss.constant == 0

        def evaluate(coef: Floats, smoothing: float, curved: bool) -> Sums:
            if distances and dimension == 2:
                Y = self.residuals
                return self._summed(
                    lambda rows: sum_in_plane(Y, weights, rows.start, rows.stop, coef, loss.tilt, smoothing)
                )
            if distances and not curved and self.rows is None and suits_reweighting(1, dimension):
                rest = (self.origin[0], self.scale, coef, loss.tilt, smoothing)
                return self._summed(lambda rows: sum_by_row(self.Y[rows], weights[rows], *rest))
            data = (self.design, self.residuals, weights)
            return self._summed(
                lambda rows: sum_rows(*data, rows.start, rows.stop, coef, terms, smoothing, curved)
            )

        return evaluate

    def _start(self, loss: Loss, guess: Floats | None) -> Floats:
        if guess is not None:
            return self.to_basis @ (guess - self.origin) @ self.frame / self.scale
        start, step = np.zeros(self.origin.shape), len(self.Y) // max(_SAMPLE, 100 * self.origin.size)
        if step < 8 or suits_reweighting(len(start), len(loss.tilt)):
            return start
        X, Y, weights = (whole[..., ::step].copy() for whole in (self.design, self.residuals, self.weights))
        if quick_factor((X * np.sqrt(weights)).T) is None:  # the sample missed a rare category
            return start
        return approach(
            lambda coef, *rest: Sums(*sum_rows(X, Y, weights, 0, len(weights), coef, tuple(loss), *rest)),
            start,
        )

    def _minimum(self, loss: Loss, guess: Floats | None) -> Floats:
        coef, clearance = minimise(self._evaluator(loss), self._start(loss, guess))
        estimate = self.origin + self.basis @ coef @ self.from_frame
        if self.X is None and clearance < 1e-7:  # the smoothing leaves an answer just beside its kink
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
        self.r = _as_norm_order(r)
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
        super().__init__(Y, X, r=r)
        design = self.design.T if X is None else X
        count = design.shape[1] + Y.shape[1]
        if len(Y) < count + design.shape[1]:
            raise ValueError(
                f"Chakraborty's method needs at least {count + design.shape[1]} rows here; got {len(Y)}."
            )
        if rows is None:
            self.rows = choose_rows(design, Y, self.design, self._scaled())
        else:
            chosen = as_floats(rows, "rows")
            valid = np.unique(chosen[(chosen >= 0) & (chosen < len(Y)) & (chosen == chosen.round())])
            if chosen.shape != (count,) or len(valid) != count:
                raise ValueError(
                    f"rows needs {count} different indices from 0 to {len(Y) - 1}; got {rows!r:.80}."
                )
            self.rows = chosen.astype(np.int64)
        self.weights[self.rows] = 0
        self._use_frame(frame_of(design[self.rows], Y[self.rows]))

    def spaced(self, directions: Floats) -> Floats:
        return directions @ self.from_frame


class AbdousTheodorescu(NormMethod):
    """Abdous and Theodorescu's (1992) quantiles: the L_r norm of the columns' check losses."""

    def __init__(
        self, Y: Floats, X: Floats | None, *, r: float = 2, sample_weight: ArrayLike | None = None
    ) -> None:
        self.r, self.usual_direction = _as_norm_order(r), np.ones(Y.shape[1])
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

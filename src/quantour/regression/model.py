"""A fitted quantile regression, and the questions that it answers."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from quantour.base.arrays import Floats, Ints
from quantour.base.checks import as_count, as_level, check_choice
from quantour.base.weighted import weighted_quantile
from quantour.formulas.design import Design, warn_of_gaps
from quantour.formulas.inverse import Inverse
from quantour.formulas.terms import INTERCEPT
from quantour.regression import inference
from quantour.regression.inference import Interval, Resampling, Sample, SlopeTest, Uncertainty
from quantour.regression.leverage import LeveragePoints, design_leverage
from quantour.regression.optimality import Certificate, SignCounts, is_unique, rounding_error
from quantour.regression.prediction import find_crossings, rearrange, term_slopes
from quantour.regression.summary import Summary
from quantour.solver import QuantileFit
from quantour.solver.fit import check_losses

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class QuantileRegression:
    """A fitted quantile regression. With a list of levels, results gain an axis in the order of `tau`.

    Methods that take `method` accept "adaptive" (the default), "nid", "ker", "iid" and "boot".
    The bootstrap's options are `n_boot` (200), `rng` (0) and `cluster`, a column's name or one label
    per row; giving any of them selects it.

    Attributes
    ----------
    tau : float or ndarray
    leverage : LeveragePoints or None
        With `leverage=`, the diagnostics of the complete rows.
    """

    tau: Any
    leverage: LeveragePoints | None
    _design: Design
    _complete: Design  # before leverage weights
    _weighting: str | None
    _fit: QuantileFit
    _known: dict[Any, Uncertainty] = field(default_factory=dict)

    @cached_property
    def _sample(self) -> Sample:
        design, fit = self._design, self._fit
        return Sample(
            design.X, design.Y[:, 0], design.weight / design.weight.max(), fit.tau, fit.coef, fit.basis
        )

    def _per_level(self, values: Any) -> Any:
        """Drop the leading axis of levels if `tau` was a single number."""
        values = np.asarray(values)
        return values if np.ndim(self.tau) else values[0] if values.ndim > 1 else values[0].item()

    def _labelled(self, values: Floats) -> Any:
        if np.ndim(self.tau):
            return pd.DataFrame(values, pd.Index(self.tau, name="tau"), self.terms, copy=True)
        return pd.Series(values[0], self.terms, name=self.tau, copy=True)

    @property
    def formula(self) -> str:
        """The formula as it was given."""
        return self._design.formula

    @property
    def terms(self) -> list[str]:
        """The name of each coefficient."""
        return list(self._design.predictors.names)

    @property
    def coef(self) -> Any:
        """A pandas Series by term; for a list of levels, a frame with one row per level."""
        return self._labelled(self._fit.coef)

    @property
    def objective(self) -> Any:
        """The weighted sum of check losses."""
        return self._per_level(self._fit.objective)

    @property
    def rows(self) -> Ints:
        """The positions in the data of the rows used: those that are complete and have positive weight."""
        return self._design.rows.copy()

    @property
    def left_out(self) -> int:
        """How many rows were left out for a missing value."""
        return self._design.left_out

    @property
    def residuals(self) -> Floats:
        """Of the rows used, about the raw fits, with one column per level."""
        return self._per_level(list(self._sample.residuals())).T

    @cached_property
    def pseudo_r2(self) -> Any:
        """One minus the loss over that of a constant (Koenker and Machado 1999)."""
        y, weight, taus = self._design.Y[:, 0], self._design.weight, self._fit.tau
        centres = weighted_quantile(y, taus, None if (weight == weight[0]).all() else weight)
        null = np.array([weight @ check_losses(y - c, tau) for tau, c in zip(taus, centres, strict=True)])
        return self._per_level(1 - self._fit.objective / np.where(null > 0, null, np.nan))

    def _uncertainty(self, method: str | None, options: Resampling, *, warn: bool = True) -> Uncertainty:
        for name in options.keys() - Resampling.__annotations__:
            raise ValueError(
                f"There is no option {name!r}; standard errors take method, n_boot, rng and cluster."
            )
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        cluster, rng = given.get("cluster"), given.get("rng", 0)
        method = method or ("boot" if given else "adaptive")
        check_choice(method, "method", inference.METHODS)
        if given and method != "boot":
            raise ValueError(
                f"Only the bootstrap takes {' and '.join(given)}; got method {method!r}. Use 'boot'."
            )
        count, width = self._design.X.shape
        if count <= width:
            raise ValueError(f"Standard errors need more rows than the {width} coefficients; got {count}.")
        n_boot = as_count(given.get("n_boot", 200), "n_boot", least=2, most=inference.MOST_RESAMPLES)
        groups = None if cluster is None else self._design.labels(cluster, "cluster")
        key = (n_boot, rng, None if groups is None else groups.tobytes()) if method == "boot" else method
        if key not in self._known:
            found = self._known[key] = (
                inference.bootstrap(self._sample, groups, n_boot, rng)
                if method == "boot"
                else inference.sandwich(self._sample, method)
            )
            if warn and np.isnan(found.roots).any():
                warnings.warn(found.notes[0], stacklevel=3)
        return self._known[key]

    def std_errors(self, method: str | None = None, **options: Unpack[Resampling]) -> Any:
        """Standard errors, in the shape of `coef`. The default holds under heteroscedasticity."""
        return self._labelled(self._uncertainty(method, options).std_errors())

    def covariance(self, method: str | None = None, **options: Unpack[Resampling]) -> Floats:
        """The coefficients' covariance matrix, one per level."""
        roots = self._uncertainty(method, options).roots
        return self._per_level(roots @ roots.mT)

    def conf_int(
        self, method: str | None = None, *, confidence: float = 0.95, **options: Unpack[Resampling]
    ) -> Interval:
        """Confidence limits for the coefficients, from their standard errors and Student's t."""
        margins = self._uncertainty(method, options).margins(confidence)
        return Interval(self._labelled(self._fit.coef - margins), self._labelled(self._fit.coef + margins))

    def test_equal_slopes(
        self,
        method: str | None = None,
        *,
        terms: str | list[str] | None = None,
        **options: Unpack[Resampling],
    ) -> SlopeTest:
        """Test that the slopes, or only those of some `terms`, are the same at all the fitted levels.

        With method "nid" this is quantreg's ``anova``.
        """
        if np.size(self.tau) < 2:
            raise ValueError("Comparing slopes needs several levels; fit with, say, tau=[0.25, 0.5, 0.75].")
        spans = self._design.predictors.spans
        if terms is None and INTERCEPT in self.terms:
            terms = [name for name in self.terms if name != INTERCEPT]
        if not terms:
            raise ValueError("The model needs an intercept and a slope; otherwise name the terms to compare.")
        names = [terms] if isinstance(terms, str) else terms
        for name in names:
            check_choice(name, "A term", spans)
        columns = sorted({place for name in names for place in spans[name]})
        return self._uncertainty(method, options).compare_levels(self._fit.coef, columns, len(self._design.X))

    def summary(
        self, method: str | None = None, *, confidence: float = 0.95, **options: Unpack[Resampling]
    ) -> Summary:
        """The table of coefficients, with notes on anything that needs care."""
        design, fit = self._design, self._fit
        confidence = as_level(confidence, "confidence")
        uncertainty = self._uncertainty(method, options, warn=False)
        rows = f"{len(design.X):,} rows" + ("" if (self._complete.weight == 1).all() else ", weighted")
        heading = [
            f"Quantile regression: {self.formula}",
            f"{rows}. Standard errors: {uncertainty.description}.",
        ]
        notes = [f"Rows left out for a missing value: {self.left_out:,}."] if self.left_out else []
        if self.leverage is not None:
            lowered = np.count_nonzero(self.leverage.weighting(str(self._weighting)) < 1)
            action = "left out" if self._weighting == "idrgp" else "weighed down"
            notes.append(f"Rows {action} for their leverage ({self._weighting}): {lowered:,}.")
        if crossed := len(np.unique(self._crossings(design.X)[0])):
            notes.append(f"The raw fits cross at {crossed:,} of the rows. Predictions are put in order.")
        notes += uncertainty.notes
        fits = np.atleast_1d(self.pseudo_r2)
        return Summary(
            heading,
            notes,
            self.terms,
            fit.tau,
            fit.coef,
            fits,
            uncertainty,
            confidence,
            design.as_callers_frame,
        )

    def _undo_transform(self) -> Inverse:
        if (inverse := self._design.inverse()) is None:
            raise ValueError(
                f"Cannot undo {self._design.responses.names[0]}: it must be an increasing function of one "
                "column, built from logs, roots and constants. Apply the inverse to the predictions yourself."
            )
        return inverse

    def _finish(self, values: Floats, ordered: bool, original_scale: bool) -> Floats:
        """From one row per level to the caller's shape, order and scale."""
        values = rearrange(values.T, self.tau).T if ordered and len(values) > 1 else values
        return self._per_level(self._undo_transform()(values) if original_scale else values).T

    def predict(self, data: Any = None, *, ordered: bool = True, original_scale: bool = False) -> Floats:
        """Fitted quantiles, of shape (n,) or (n, len(tau)).

        A row with a missing value, an unseen category or a value beyond a spline's range gets NaN,
        and one warning says which and why.

        Parameters
        ----------
        data : table, optional
            By default, the rows used in the fit.
        ordered : bool
            Sort each row's quantiles by level. False gives the raw fits, which may cross.
        original_scale : bool
            Undo a transform of the response, such as ``log(y)``. This is exact for quantiles.
        """
        X = self._design.X if data is None else self._design.at(data)
        return self._finish((X @ self._fit.coef.T).T, ordered, original_scale)

    def predict_interval(
        self,
        data: Any = None,
        method: str | None = None,
        *,
        confidence: float = 0.95,
        ordered: bool = True,
        original_scale: bool = False,
        **options: Unpack[Resampling],
    ) -> Interval:
        """Pointwise confidence limits for the quantiles from `predict`; not a range for new responses."""
        X = self._design.X if data is None else self._design.at(data)
        fitted, margins = self._fit.coef @ X.T, self._uncertainty(method, options).margins(confidence, X)
        ordered = ordered and not np.isnan(margins).all(axis=1).any()  # sorting would move a level's NaN
        return Interval(*(self._finish(fitted + sign * margins, ordered, original_scale) for sign in (-1, 1)))

    def marginal_effects(self, variable: str, data: Any = None, *, original_scale: bool = False) -> Floats:
        """The slope of each raw fit in a numeric variable, at each row, in the shape of `predict`.

        It follows the variable through splines, transforms and interactions, and is NaN at a jump.
        """
        design, coef = self._design, self._fit.coef
        if variable in design.predictors.side.variables and variable not in design.covariates:
            raise ValueError(f"{variable!r} holds categories and has no slope; predict at each one instead.")
        check_choice(variable, "variable", design.covariates)
        frame, gaps = (design.frame, {}) if data is None else design.read(data, design.predictors)
        X, all_gaps = design.columns_at(frame, gaps, design.predictors)
        warn_of_gaps(all_gaps)
        slopes = coef @ term_slopes(design, frame, gaps, variable, X).T
        if original_scale:
            undo, fitted, step = self._undo_transform(), coef @ X.T, 1e-5 * (design.Y.std() or 1)
            slopes *= (undo(fitted + step) - undo(fitted - step)) / (2 * step)
        return self._per_level(slopes).T

    def _crossings(self, X: Floats) -> tuple[Ints, Floats, Floats, Floats]:
        tolerance = 100 * rounding_error(self._design.X, np.abs(self._fit.coef).max(axis=0))
        return find_crossings(X, self._fit.coef, self._fit.tau, tolerance)

    def crossings(self, data: Any = None) -> Any:
        """A frame of where a raw fit lies above that of the next level; empty if there is no such place.

        It holds `row` (the position in the data), the predictors, `lower_tau`, `upper_tau` and `gap`.
        """
        design = self._design
        rows, lower, upper, gap = self._crossings(design.X if data is None else design.at(data))
        frame = design.frame if data is None else design.read(data, design.predictors)[0]
        found = {"row": design.rows[rows] if data is None else rows}
        levels = {"lower_tau": lower, "upper_tau": upper, "gap": gap}
        names = [name for name in design.predictors.side.variables if name not in (*found, *levels)]
        return design.as_callers_frame(
            found | {name: frame[name].to_numpy()[rows] for name in names} | levels
        )

    def sign_counts(self) -> SignCounts:
        """How many of the rows used lie below, on and above the fit."""
        counts = [np.bincount(np.sign(r).astype(int) + 1, minlength=3) for r in self._sample.residuals()]
        return SignCounts(*map(self._per_level, np.transpose(counts)))

    def certificate(self) -> Certificate:
        """The dual solution that proves the fit optimal, and whether it is the only optimum."""
        sample, dual = self._sample, self._fit.dual
        levels = zip(sample.residuals(), dual, sample.basis, sample.taus, strict=True)
        unique = [is_unique(sample.X, *level) for level in levels]
        imbalance = np.abs(dual * sample.weight @ sample.X) / (sample.weight @ np.abs(sample.X))
        parts = (unique, imbalance.max(axis=1), dual, self._design.rows[sample.basis])
        return Certificate(*map(self._per_level, parts))

    def influence(self, data: Any = None, method: str = "adaptive") -> Floats:
        """The influence function Q^-1 x (tau - 1{y < x'b}) at each row, of shape (n, k) per level.

        Adding a row to n others moves the coefficients by about its influence over n.
        `data` needs the response too. Q is the mean of f x x', with the density f from `method`.
        """
        check_choice(method, "method", [name for name in inference.METHODS if name != "boot"])
        design, sample = self._design, self._sample
        if data is None:
            X, residuals = design.X, np.array(list(sample.residuals()))
        else:
            X, Y = design.with_responses_at(data)
            residuals = Y.T - sample.coef @ X.T
        inverses, whiten, *_ = inference.inverse_hessians(sample, method)
        signs = sample.taus[:, None] - np.heaviside(-residuals, 0)
        return self._per_level(signs[..., None] * (X @ whiten @ inverses @ whiten.T) * sample.weight.sum())

    def plot(self, ax: "Axes | None" = None, *, x: str | None = None, at: dict | None = None) -> "Axes":
        """Draw the fitted curves over the data, on the response's own scale where that is known.

        The horizontal axis is `x`, by default the first numeric predictor. The other predictors are
        held at the values in `at`, or else at their median or commonest category.
        """
        from quantour.plots.regression import plot_curves

        return plot_curves(self, self._design, self._complete, ax, x, at or {})

    def plot_coefficients(
        self,
        method: str | None = None,
        *,
        terms: list[str] | None = None,
        confidence: float = 0.95,
        **options: Unpack[Resampling],
    ) -> "Figure":
        """Draw each coefficient, or those in `terms`, against tau, with a pointwise confidence band."""
        from quantour.plots.regression import plot_coefficients

        return plot_coefficients(self, self.conf_int(method, confidence=confidence, **options), terms)

    def plot_leverage(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each row's residual, at the level nearest the median, against its generalised potential."""
        from quantour.plots.regression import plot_leverage

        complete, level = self._complete, int(np.abs(self._fit.tau - 0.5).argmin())
        X = self._design.columns_at(complete.frame, {}, self._design.predictors)[0]
        residual = complete.Y[:, 0] - X @ self._fit.coef[level]
        points = self.leverage or design_leverage(complete)
        return plot_leverage(points, residual, complete.rows, self._fit.tau[level], ax)

    def __repr__(self) -> str:
        taus = self._fit.tau
        levels = ", ".join(f"{tau:g}" for tau in taus) if len(taus) < 8 else f"{len(taus)} levels"
        return f"QuantileRegression({self.formula!r}, tau: {levels}; {self._design.row_count})"

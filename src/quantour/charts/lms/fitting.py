"""Fit L, M and S curves to a sample."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline

from quantour.base.arrays import Floats, Ints
from quantour.base.checks import as_floats, as_vector, as_weights, check_choice, row_name
from quantour.base.files import PathLike
from quantour.charts.lms.curves import (
    LMSCurves,
    check_positive,
    check_uncensored,
    entry_errors,
    name_of,
    shares_below,
)
from quantour.charts.lms.families import FAMILIES, Distribution
from quantour.charts.lms.likelihood import Sample
from quantour.charts.lms.smoothing import lognormal_start, maximise
from quantour.charts.screening.ages import age_step
from quantour.charts.screening.vocabulary import AGE_UNITS, CENTILES, unit_in_name
from quantour.charts.splines import AGE_POWERS, KNOTS, TO_SPLINE, position

_LEAST_ROWS = 20
_CURVES = "MSLT"


@dataclass(frozen=True, eq=False)
class LMSFit(LMSCurves):
    """Fitted curves. They hold spline coefficients and summaries, and no one's measurements.

    Attributes
    ----------
    family : {"bccg", "bct", "bcpe"}
    n : int
        The number of rows with a positive weight.
    age_range : tuple of float
        The ages covered, ends included.
    age_unit : str or None
    age_step : float
        The year or month of which the sample's ages were completed counts; 0 if they were exact.
    age_power : float
        The curves are splines in age to this power.
    df : dict
        The effective degrees of freedom of "L", "M", "S" and any "T".
    deviance : float
        Minus twice the log-likelihood, with weights scaled to sum to the effective sample size.
    calibration : dict
        For each usual centile's level, the share of the sample below that curve.
    measure : str or None
        The name of the column that was fitted.
    """

    family: str
    n: int
    age_range: tuple[float, float]
    age_unit: str | None
    age_step: float = field(repr=False)
    age_power: float
    df: dict[str, float] = field(repr=False)
    deviance: float = field(repr=False)
    calibration: dict[float, float] = field(repr=False)
    coef: Floats = field(repr=False)
    exact_ages: bool = field(repr=False)
    measure: str | None = field(default=None, repr=False)

    def _evaluate(self, age: Floats) -> Distribution:
        spline, youngest = BSpline(KNOTS, self.coef.T, 3), self.age_range[0]
        curves = spline(_position(age, self.age_range, self.age_power))
        if self.age_step and (early := age < youngest + self.age_step).any():
            # A power of age stretches the first interval, where no row holds the spline down.
            first, second = spline(
                _position(youngest + np.array([0, self.age_step]), self.age_range, self.age_power)
            )
            curves[early] = first + np.outer((age[early] - youngest) / self.age_step, second - first)
        T = (
            curves[..., 2]
            if self.family == "bccg"
            else FAMILIES[self.family].usual * np.exp(curves[..., -1].clip(-3, 8))
        )
        return Distribution(curves[..., 2], np.exp(curves[..., 0]), np.exp(curves[..., 1]), T, self.family)

    @property
    def bic(self) -> float:
        """The deviance plus log n for each degree of freedom. The family with the least is the best."""
        return self.deviance + float(np.log(self.n)) * sum(self.df.values())

    def clinical_chart(self, path: PathLike, data: Any = None, **options: Any) -> None:
        """Write a PDF to plot on by hand; see `LMSReference.clinical_chart`."""
        from quantour.charts.lms.screening import lms_reference

        lms_reference(self, measure=self.measure or "y").clinical_chart(path, data, **options)

    def screen(self, data: Any, **options: Any) -> Any:
        """Score a table's column of the name that was fitted; see `screen_lms`."""
        from quantour.charts.lms.screening import screen_lms

        return screen_lms(self, data, measure=options.pop("measure", self.measure or "y"), **options)

    def save(self, path: PathLike) -> None:
        """Write the curves as JSON, atomically. `qt.load_chart` reads them back."""
        from quantour.charts.lms.storage import write_curves

        write_curves(path, {None: self}, None, self.measure)

    def summary(self) -> str:
        """The size and smoothness of the fit, and the share of the sample below each centile."""
        youngest, oldest = self.age_range
        lines = [
            f"LMS fit ({self.family.upper()}) to {self.n:,} rows, ages {youngest:g} to {oldest:g}, "
            f"on age^{self.age_power:g}",
            f"Deviance {self.deviance:,.1f}; BIC {self.bic:,.1f}; degrees of freedom "
            + ", ".join(f"{curve} {df:.1f}" for curve, df in self.df.items()),
            "Centile " + "".join(f"{100 * level:6g}" for level in self.calibration),
            "% below " + "".join(f"{100 * share:6.1f}" for share in self.calibration.values()),
        ]
        return "\n".join(lines)


def _position(age: Floats, age_range: tuple[float, float], power: float) -> Floats:
    """Age to a power, scaled to [0, 1]. Ages count from 0, or from the youngest if that is negative."""
    return position(age, *age_range, power, min(age_range[0], 0.0))


def fit_lms(
    age: ArrayLike,
    y: ArrayLike,
    *,
    family: str = "bccg",
    L: float | None = None,
    df: Mapping[str, float] | None = None,
    sample_weight: ArrayLike | None = None,
    age_unit: str | None = None,
    exact_ages: bool = False,
    age_power: float | None = None,
) -> LMSFit:
    """Fit Cole and Green's (1992) LMS curves by penalised likelihood.

    The starting values, the smoothness of each curve and the age scale are all found from the data, and
    none depends on the units.

    Parameters
    ----------
    age : array_like of shape (n,)
        Age, or any other ordered covariate such as height.
    y : array_like of shape (n,)
        The measurement, which must be positive.
    family : {"bccg", "bct", "bcpe", "auto"}
        Cole and Green's normal, or the Box-Cox t or power exponential, which add a curve T for the weight
        of the tails. "auto" fits all three and keeps the one with the least BIC.
    L : float, optional
        Hold L at this value: 1 for no skewness, or 0 for a lognormal.
    df : dict, optional
        The degrees of freedom of any of "L", "M", "S" and "T": 1 for a constant, 2 for a line, and up to 20.
    sample_weight : array_like of shape (n,), optional
        Relative weights, such as survey weights. Zero leaves a row out.
    age_unit : {"days", "weeks", "months", "years"}, optional
        Recorded, so that `screen_lms` can convert ages from other units. By default, what the name of
        the `age` column says.
    exact_ages : bool
        Whether whole years or months are exact ages, rather than completed ones.
    age_power : float, optional
        Smooth on age to this power, instead of the best of 1, 0.75, 0.55, 0.4 and 0.25.

    Returns
    -------
    LMSFit
    """
    return fit_and_rows(
        age,
        y,
        family=family,
        L=L,
        df=df,
        sample_weight=sample_weight,
        age_unit=age_unit,
        exact_ages=exact_ages,
        age_power=age_power,
    )[0]


def fit_and_rows(
    age: ArrayLike,
    y: ArrayLike,
    *,
    family: str,
    L: float | None,
    df: Mapping[str, float] | None,
    sample_weight: ArrayLike | None,
    age_unit: str | None,
    exact_ages: bool,
    age_power: float | None = None,
) -> tuple[LMSFit, Ints]:
    """As `fit_lms`, with the places of the rows that it kept."""
    age_unit = age_unit or unit_in_name(str(getattr(age, "name", "")), AGE_UNITS)
    check_choice(family, "family", [*FAMILIES, "auto"])
    asked, measure, name = _asked_df(df, L, family), name_of(y, ""), name_of(y)
    check_uncensored(y)
    age = as_vector(age, "age")
    y = as_vector(y, "y", rows=len(age))
    weights = as_weights(sample_weight, len(age))
    check_positive(np.where(weights > 0, y, 1.0), name)
    check_choice(age_unit, "age_unit", [*AGE_UNITS, None])
    if age_power is not None and not (np.ndim(age_power) == 0 and 0 < as_floats(age_power, "age_power") <= 2):
        raise ValueError(f"age_power must be a number above 0 and at most 2; got {age_power!r}.")
    rows = np.flatnonzero(weights)
    rows = rows[np.argsort(age[rows])]
    options = _Options(
        asked, L, age_unit, bool(exact_ages), AGE_POWERS if age_power is None else (float(age_power),)
    )
    while True:
        fitter = _Fitter(age[rows], y[rows], weights[rows], options)
        fit = fitter.fit("bccg")
        found = fitter.at_rows(fit)
        if not (errors := entry_errors(y[rows], found)).any():
            break
        warnings.warn(
            f"{name} looks like an entry error in {errors.sum():,} of its rows, first in "
            f"{row_name(rows[errors].min())}; the curves are fitted without them.",
            stacklevel=3,
        )
        rows = rows[~errors]
    if family != "bccg":
        others = [fitter.fit(other) for other in FAMILIES if other != "bccg" and family in (other, "auto")]
        fit = min([fit] * (family == "auto") + others, key=lambda candidate: candidate.bic)
        found = fitter.at_rows(fit)
    calibration = shares_below(found.zscore(y[rows]), np.array(CENTILES), fitter.sample.weights)
    if abs(calibration[0.5] - 0.5) > 0.3 and np.isnan(asked[0]):
        raise ValueError(
            f"No LMS curves describe these data: the best have {calibration[0.5]:.0%} of the rows below the "
            f"median. Check {name} for entry errors and repeated placeholder values."
        )
    return replace(fit, calibration=calibration, measure=measure or None), np.sort(rows)


class _Options(NamedTuple):
    df: Floats  # of M, S, L and T; NaN where they are to be chosen
    L: float | None
    age_unit: str | None
    exact_ages: bool
    powers: tuple[float, ...]


class _Fitter:
    """Rows in order of age, on their best age scale. The other families start from Cole and Green's fit."""

    def __init__(self, age: Floats, y: Floats, weights: Floats, options: _Options) -> None:
        weights = weights / weights.max()
        weights *= weights.sum() / (weights @ weights)  # Kish's effective size sets how much to smooth
        _check_enough(age, y, weights)
        starts, log_y = np.flatnonzero(np.r_[True, age[1:] > age[:-1], True]), np.log(y)
        self.options, self.ages, self.age_range = options, age[starts[:-1]], (float(age[0]), float(age[-1]))
        self.step = 0.0 if options.exact_ages else age_step(age)
        self.centre = np.average(log_y, weights=weights)
        positions = [_position(self.ages, self.age_range, power).clip(0, 1) for power in options.powers]
        sample = Sample(positions[0], starts, log_y - self.centre, weights)
        best, self.start = lognormal_start(sample, positions)
        self.sample, self.power = replace(sample, position=positions[best]), options.powers[best]
        if options.df[0] <= 2:
            self.start[0, int(options.df[0]) :], self.start[1, 0] = 0, np.log(log_y.std())
        self.start[2, 0] = options.L or 0.0

    def fit(self, family: str) -> LMSFit:
        start = self.start if family == "bccg" else np.vstack([self.start, np.zeros_like(self.start[0])])
        sample = replace(self.sample, family=FAMILIES[family])
        terms, df, value = maximise(sample, start, self.options.df[: len(start)])
        if family == "bccg":
            self.start = terms
        coef = terms @ TO_SPLINE.T
        coef[0] += self.centre
        return LMSFit(
            family=family,
            n=len(sample.log_y),
            age_range=self.age_range,
            age_unit=self.options.age_unit,
            age_step=self.step,
            age_power=self.power,
            df={name: float(df[_CURVES.index(name)]) for name in "LMST"[: len(df)]},
            deviance=float(2 * sample.weights.sum() * self.centre - 2 * value),
            calibration={},
            coef=coef,
            exact_ages=self.options.exact_ages,
        )

    def at_rows(self, fit: LMSFit) -> Distribution:
        L, M, S, T = np.repeat(fit._evaluate(self.ages)[:4], np.diff(self.sample.starts), axis=1)
        return Distribution(L, M, S, T, fit.family)


def _asked_df(df: Mapping[str, float] | None, L: float | None, family: str) -> Floats:
    asked = np.full(len(_CURVES), np.nan)
    for name, count in (df or {}).items():
        check_choice(name, "Each curve in df", "LMS" if family == "bccg" else "LMST")
        if not (count == 1 or 2 <= as_floats(count, "df") <= 20):
            raise ValueError(f"The degrees of freedom of {name} must be 1, or from 2 to 20; got {count!r}.")
        asked[_CURVES.index(name)] = count
    if L is not None:
        if "L" in (df or {}) or not abs(as_floats(L, "L")) <= 10:
            raise ValueError(
                f"L must be a number from -10 to 10, and then has no degrees of freedom; got {L!r}."
            )
        asked[_CURVES.index("L")] = 0
    return asked


def _check_enough(age: Floats, y: Floats, weights: Floats) -> None:
    if weights.sum() < _LEAST_ROWS - 1e-9:
        unequal = "" if np.ptp(weights) == 0 else f", whose unequal weights are worth {weights.sum():.1f}"
        raise ValueError(f"LMS curves need at least {_LEAST_ROWS} rows; got {len(y)}{unequal}.")
    for name, values in (("age", age), ("y", y)):
        if np.ptp(values) <= 1e-9 * abs(values[0]):
            raise ValueError(f"LMS curves need {name} to vary; it is {values[0]:g} in every row.")

"""Fit L, M and S curves to a sample."""

import warnings
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline

from quantour.base.arrays import Floats
from quantour.base.checks import as_floats, as_vector, as_weights, check_choice, row_name
from quantour.charts.lms.curves import LMSCurves, check_positive, shares_below
from quantour.charts.lms.likelihood import Sample
from quantour.charts.lms.smoothing import lognormal_start, maximise
from quantour.charts.lms.transform import to_zscore
from quantour.charts.screening.ages import age_step
from quantour.charts.screening.vocabulary import AGE_UNITS, CENTILES, CREDIBLE_DISTANCE, unit_in_name
from quantour.charts.splines import AGE_POWERS, KNOTS, position

_LEAST_ROWS = 20


@dataclass(frozen=True, eq=False)
class LMSFit(LMSCurves):
    """Fitted curves. They hold spline coefficients and summaries, and no one's measurements.

    Attributes
    ----------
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
        The effective degrees of freedom of "L", "M" and "S".
    deviance : float
        Minus twice the log-likelihood, with weights scaled to sum to the effective sample size.
    calibration : dict
        For each usual centile's level, the share of the sample below that curve.
    """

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

    def _evaluate(self, age: Floats) -> tuple[Floats, Floats, Floats]:
        curves = BSpline(KNOTS, self.coef.T, 3)(_position(age, self.age_range, self.age_power))
        return curves[..., 2], np.exp(curves[..., 0]), np.exp(curves[..., 1])

    def summary(self) -> str:
        """The size and smoothness of the fit, and the share of the sample below each centile."""
        youngest, oldest = self.age_range
        lines = [
            f"LMS fit to {self.n:,} rows, ages {youngest:g} to {oldest:g}, on age^{self.age_power:g}",
            f"Deviance {self.deviance:,.1f}; degrees of freedom "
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
    age_unit = age_unit or unit_in_name(str(getattr(age, "name", "")), AGE_UNITS)
    age = as_vector(age, "age")
    y = as_vector(y, "y", rows=len(age))
    weights = as_weights(sample_weight, len(age))
    check_positive(np.where(weights > 0, y, 1.0))
    check_choice(age_unit, "age_unit", [*AGE_UNITS, None])
    if age_power is not None and not (np.ndim(age_power) == 0 and 0 < as_floats(age_power, "age_power") <= 2):
        raise ValueError(f"age_power must be a number above 0 and at most 2; got {age_power!r}.")
    given, rows = (age, y, weights.copy()), np.flatnonzero(weights)
    rows = rows[np.argsort(age[rows])]
    age, y, weights = age[rows], y[rows], weights[rows] / weights.max()
    weights *= weights.sum() / (weights @ weights)  # Kish's effective size sets how much to smooth
    _check_enough(age, y, weights)

    starts = np.flatnonzero(np.r_[True, age[1:] > age[:-1], True])
    ages, age_range = age[starts[:-1]], (float(age[0]), float(age[-1]))
    log_y = np.log(y)
    centre = np.average(log_y, weights=weights)
    powers = AGE_POWERS if age_power is None else (float(age_power),)
    positions = [_position(ages, age_range, power).clip(0, 1) for power in powers]
    sample = Sample(positions[0], starts, log_y - centre, weights)
    best, start = lognormal_start(sample, positions)
    coef, (df_m, df_s, df_l), value = maximise(replace(sample, position=positions[best]), start)
    coef[0] += centre

    deviance = float(weights.sum() * (np.log(2 * np.pi) + 2 * centre) - 2 * value)
    df = {"L": float(df_l), "M": float(df_m), "S": float(df_s)}
    step = 0.0 if exact_ages else age_step(age)
    fit = LMSFit(len(y), age_range, age_unit, step, powers[best], df, deviance, {}, coef, bool(exact_ages))
    L, M, S = np.repeat(fit._evaluate(ages), np.diff(starts), axis=1)
    distance = np.abs(np.log(y / M) / S)
    slips = rows[distance > CREDIBLE_DISTANCE * 1.4826 * np.median(distance)]
    if 0 < len(slips) < 0.1 * len(rows):
        warnings.warn(
            f"y looks like a slip in {len(slips):,} of its rows, first in {row_name(slips.min())}; "
            "the curves are fitted without them.",
            stacklevel=2,
        )
        every_age, every_y, kept = given
        kept[slips] = 0
        return fit_lms(
            every_age,
            every_y,
            sample_weight=kept,
            age_unit=age_unit,
            exact_ages=exact_ages,
            age_power=age_power,
        )
    z = to_zscore(y, L, M, S)
    calibration = shares_below(z, np.array(CENTILES), weights)
    if abs(calibration[0.5] - 0.5) > 0.3:
        raise ValueError(
            f"No LMS curves describe these data: the best have {calibration[0.5]:.0%} of the rows below the "
            "median. Check y for entry errors and repeated placeholder values."
        )
    return replace(fit, calibration=calibration)


def _check_enough(age: Floats, y: Floats, weights: Floats) -> None:
    if weights.sum() < _LEAST_ROWS - 1e-9:
        unequal = "" if np.ptp(weights) == 0 else f", whose unequal weights are worth {weights.sum():.1f}"
        raise ValueError(f"LMS curves need at least {_LEAST_ROWS} rows; got {len(y)}{unequal}.")
    for name, values in (("age", age), ("y", y)):
        if np.ptp(values) <= 1e-9 * abs(values[0]):
            raise ValueError(f"LMS curves need {name} to vary; it is {values[0]:g} in every row.")

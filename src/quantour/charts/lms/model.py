"""The curves behind the public LMS classes: splines that were fitted, or the rows of a table."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

from quantour.base.arrays import Floats
from quantour.charts.lms.families import Distribution, from_splines
from quantour.charts.splines import KNOTS, position


@dataclass(frozen=True, eq=False)
class CurveModel(ABC):
    """A measurement's distribution by age.

    Attributes
    ----------
    age_step : float
        The year or month of which the sample's ages were completed counts; 0 if they were exact.
    exact_ages : bool
        Whether whole ages are exact, unless the caller says otherwise.
    family : str or None
        None is Cole and Green's, as tables publish it.
    """

    age_range: tuple[float, float]
    age_unit: str | None
    age_step: float
    exact_ages: bool
    family: str | None

    @abstractmethod
    def evaluate(self, age: Floats) -> Distribution:
        """The curves at ages within the range, counted as the sample's were; NaN where the age is NaN."""

    @property
    def covered(self) -> tuple[float, float]:
        """The youngest and oldest exact age that can be scored."""
        return self.age_range[0], self.age_range[1] + self.age_step

    def at(self, ages: Floats, interval: Floats | float = 0.0) -> Distribution:
        """The curves at exact ages, or at the middles of completed intervals; NaN out of range."""
        nearest, length = np.clip(ages, *self.covered), np.ptp(self.covered)
        # An end stays in range after a change of units, and so does a short interval that starts there.
        slack = 1e-9 * length + np.where(interval < 0.05 * length, interval / 2, 0) * (not self.age_step)
        ages = np.where(abs(ages - nearest) <= slack, nearest, np.nan)
        if not self.age_step:
            return self.evaluate(ages)
        step, counted = self.age_step, ages - self.age_step / 2
        within = counted.clip(*self.age_range)
        L, M, S, T, family = self.evaluate(within)
        start = (within - step / 2).clip(self.age_range[0], self.age_range[1] - step)
        growth = np.log(self.evaluate(start + step).M / self.evaluate(start).M)
        # S includes the growth within a completed interval, which a child of exact age does not share.
        shared = growth**2 / 12 * np.maximum(1 - (interval / step) ** 2, 0)
        M, S = M * np.exp(growth * (counted - within) / step), np.sqrt(np.maximum(S**2 - shared, S**2 / 4))
        return Distribution(L, M, S, T, family)


@dataclass(frozen=True, eq=False)
class TabledCurves(CurveModel):
    """Curves that are linear between a table's rows."""

    rows: Floats  # age, L, M, S and any T, each along the second axis

    def evaluate(self, age: Floats) -> Distribution:
        ages, *curves = self.rows
        row = np.searchsorted(ages, age, "right") - 1
        past, gaps = age - ages[row], np.diff(ages, append=np.inf)
        L, M, S, *T = (curve[row] + past * (np.diff(curve, append=0) / gaps)[row] for curve in curves)
        return Distribution(L, M, S, T[0] if T else S, self.family)


@dataclass(frozen=True, eq=False)
class SplineCurves(CurveModel):
    """Fitted curves, with the summaries that `LMSFit` describes."""

    family: str
    n: int
    age_power: float
    df: dict[str, float]
    deviance: float
    calibration: dict[float, float]
    coef: Floats  # the splines of log M, log S, L and any log T

    def evaluate(self, age: Floats) -> Distribution:
        spline, youngest = BSpline(KNOTS, self.coef.T, 3), self.age_range[0]
        curves = spline(age_position(age, self.age_range, self.age_power))
        if self.age_step and (early := age < youngest + self.age_step).any():
            # A power of age stretches the first interval, where no row holds the spline down.
            first, second = spline(
                age_position(youngest + np.array([0, self.age_step]), self.age_range, self.age_power)
            )
            curves[early] = first + np.outer((age[early] - youngest) / self.age_step, second - first)
        return from_splines(curves, self.family)

    @property
    def bic(self) -> float:
        """The deviance plus log n for each degree of freedom. The family with the least is the best."""
        return self.deviance + float(np.log(self.n)) * sum(self.df.values())


def age_position(age: Floats, age_range: tuple[float, float], power: float) -> Floats:
    """Age to a power, scaled to [0, 1]. Ages count from 0, or from the youngest if that is negative."""
    return position(age, *age_range, power, min(age_range[0], 0.0))

"""What every set of L, M and S curves can do, whether fitted or published."""

import warnings
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from quantour.base.arrays import Bools, Floats
from quantour.base.checks import (
    as_count,
    as_floats,
    as_levels,
    as_vector,
    as_weights,
    check_choice,
    check_finite,
    row_name,
)
from quantour.charts.lms.families import Distribution
from quantour.charts.lms.transform import TAILS
from quantour.charts.screening.ages import intervals
from quantour.charts.screening.panels import SD_LEVELS, centile_heading, sd_heading
from quantour.charts.screening.vocabulary import CENTILES, CREDIBLE_DISTANCE

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def name_of(column: object, otherwise: str = "y") -> str:
    """What a message calls a column."""
    return name if isinstance(name := getattr(column, "name", None), str) and name else otherwise


def check_uncensored(y: ArrayLike) -> None:
    """Refuse cells such as ``<0.1``. Leaving them out would shift every centile."""
    try:
        as_floats(y, "y")
    except ValueError:
        import pandas as pd

        from quantour.tables.numerals import parse_bounds

        cells = pd.Series(np.asarray(y, dtype=object).ravel(), name=name_of(y))
        if (rows := np.flatnonzero(parse_bounds(cells)[1])).size:
            raise ValueError(
                f"{cells.name} is censored in {rows.size:,} of {len(cells):,} rows, first {cells[rows[0]]!r} "
                f"in {row_name(rows[0])}. LMS curves cannot take censored values, and leaving them out would "
                "shift every centile. Use quantour chart (qt.growth_chart), which keeps them."
            ) from None


def entry_errors(y: Floats, found: Distribution) -> Bools:
    """The few values that lie too far from the curves to be believed."""
    distance = np.abs(np.log(y / found.M) / found.S)
    errors = distance > CREDIBLE_DISTANCE * 1.4826 * np.median(distance)
    return errors & (errors.sum() < 0.1 * len(y))


def check_positive(y: Floats, name: str = "y") -> None:
    """Refuse a measurement that has no logarithm, naming its row."""
    if (bad := np.flatnonzero(y <= 0)).size:
        raise ValueError(
            f"LMS needs positive measurements; {name} is zero or negative in {bad.size} of {y.size} "
            f"rows, first {y.flat[bad[0]]:g} in {row_name(bad[0])}. Drop or correct those rows."
        )


def shares_below(z: Floats, levels: Floats, weights: Floats) -> dict[float, float]:
    """The weighted share of z-scores below each level's."""
    return {float(level): float(weights @ (z < ndtri(level)) / weights.sum()) for level in levels}


def _as_finite(values: ArrayLike, name: str) -> Floats:
    array = as_floats(values, name)
    check_finite(np.atleast_1d(array), name)
    return array


def _paired(age: ArrayLike, values: ArrayLike, name: str) -> tuple[Floats, Floats]:
    if name == "y":
        check_uncensored(values)
    ages, others = _as_finite(age, "age"), _as_finite(values, name)
    sizes = zip(ages.shape[::-1], others.shape[::-1], strict=False)
    if any(first != second and 1 not in (first, second) for first, second in sizes):
        raise ValueError(
            f"{name} needs one value, or one per age; got shape {others.shape} for {ages.shape}."
        )
    return ages, others


class LMSCurves(ABC):
    """The skewness L, median M and coefficient of variation S of a measurement, as curves in age.

    Ages and values broadcast as in NumPy. Nothing is extrapolated: an age outside `age_range` gives NaN
    and a warning. Curves made from completed years or months read ages as screening does: whole numbers are
    completed unless `exact_ages` is set, and a list with fractions is exact.
    """

    age_range: tuple[float, float]
    age_unit: str | None
    age_step: float
    exact_ages: bool

    family: str | None

    @abstractmethod
    def _evaluate(self, age: Floats) -> Distribution:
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
            return self._evaluate(ages)
        step, counted = self.age_step, ages - self.age_step / 2
        within = counted.clip(*self.age_range)
        L, M, S, T, family = self._evaluate(within)
        start = (within - step / 2).clip(self.age_range[0], self.age_range[1] - step)
        growth = np.log(self._evaluate(start + step).M / self._evaluate(start).M)
        # S includes the growth within a completed interval, which a child of exact age does not share.
        shared = growth**2 / 12 * np.maximum(1 - (interval / step) ** 2, 0)
        M, S = M * np.exp(growth * (counted - within) / step), np.sqrt(np.maximum(S**2 - shared, S**2 / 4))
        return Distribution(L, M, S, T, family)

    def lms(self, age: ArrayLike, *, exact_ages: bool = False) -> tuple[Floats, Floats, Floats]:
        """The arrays L, M and S, each in the shape of `age`."""
        L, M, S, *_ = self._distribution(age, exact_ages)
        return L[()], M[()], S[()]

    def _distribution(self, age: ArrayLike, exact_ages: bool = False) -> Distribution:
        ages = _as_finite(age, "age")
        interval = intervals(ages, self.age_step, exact_ages)
        found = self.at(ages + interval / 2, interval)
        if (outside := ages[np.isnan(found.M)]).size:
            warnings.warn(
                f"The curves cover ages {self.age_range[0]:g} to {self.age_range[1]:g}, so the result is NaN "
                f"for {outside.size} of {ages.size} ages, first {outside[0]:g}. Check the unit of age.",
                stacklevel=3,
            )
        return found

    def zscore(
        self, age: ArrayLike, y: ArrayLike, *, tails: str = "plain", exact_ages: bool = False
    ) -> Floats:
        """The z-score of each measurement `y`.

        With ``tails="who"``, scores beyond -3 and 3 are rescaled as WHO does for weight and BMI. A table's
        plain scores never pass -1 / (L S), so use `screen_lms` to catch entry errors.
        """
        check_choice(tails, "tails", TAILS)
        ages, values = _paired(age, y, "y")
        check_positive(values)
        return self._distribution(ages, exact_ages).zscore(values, tails)[()]

    def log_density(self, age: ArrayLike, y: ArrayLike) -> Floats:
        """The log of each measurement's density, by which fits can be compared on new rows."""
        ages, values = _paired(age, y, "y")
        check_positive(values)
        return self._distribution(ages).log_density(values)[()]

    def at_zscore(self, age: ArrayLike, z: ArrayLike) -> Floats:
        """The measurement whose plain z-score is `z`; NaN, with a warning, where there is none."""
        ages, scores = _paired(age, z, "z")
        L, M, S, *_ = found = self._distribution(ages)
        values = found.value(scores)
        if (absent := np.isnan(values) & ~np.isnan(M)).any():
            score, product = (np.broadcast_to(part, absent.shape)[absent][0] for part in (scores, L * S))
            warnings.warn(
                f"The centile at z = {score:.4g} does not exist where z-scores end at {-1 / product:.4g}; "
                f"the result is NaN in {absent.sum()} of {absent.size} places.",
                stacklevel=2,
            )
        return values[()]

    def quantile(self, age: ArrayLike, tau: ArrayLike) -> Floats:
        """The measurement at level `tau`. For a grid of ages by levels, see `centiles`."""
        ages, levels = _paired(age, tau, "tau")
        as_levels(np.unique(levels))
        return self.at_zscore(ages, ndtri(levels))

    def centiles(self, ages: ArrayLike, tau: ArrayLike = CENTILES) -> "pd.DataFrame":
        """A frame of centile curves, indexed by age, with one column per level."""
        import pandas as pd

        ages, levels = as_vector(ages, "ages"), as_levels(tau)
        return pd.DataFrame(self.quantile(ages[:, None], levels), pd.Index(ages, name="age"), levels)

    def table(self, ages: ArrayLike, tau: ArrayLike = CENTILES) -> "pd.DataFrame":
        """A table to publish, with columns age, L, M, S, P3, P10 and so on. `lms_table` reads it back.

        Where L, M and S alone would not give these centiles, it also has the ``family`` and any T.
        """
        return self._table(self.centiles(ages, tau).rename(columns=centile_heading))

    def sd_table(self, ages: ArrayLike) -> "pd.DataFrame":
        """As `table`, with the lines from -3 to +3 standard deviations in place of centiles."""
        return self._table(self.centiles(ages, SD_LEVELS).rename(columns=sd_heading))

    def _table(self, lines: "pd.DataFrame") -> "pd.DataFrame":
        ages = lines.index.to_numpy()
        found = self._distribution(ages)
        curves: dict[str, Any] = dict(
            zip("LMS" if self.family in (None, "bccg") else "LMST", found, strict=False)
        )
        if not np.allclose(found.value(4.0), found._replace(family=None).value(4.0), rtol=1e-12, atol=0):
            curves["family"] = self.family
        table = (
            lines[[]]
            .assign(**curves)
            .assign(**{name: lines[name].to_numpy() for name in lines})
            .reset_index()
        )
        completed = self.age_step == 1 and intervals(ages, 1).any()
        words = ["age", "completed" if completed else None, self.age_unit]
        return table.rename(columns={"age": "_".join(filter(None, words))})

    def _scored(
        self, age: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """The ages, values, z-scores and weights of a sample's rows that are in range."""
        check_uncensored(y)
        ages = as_vector(age, "age")
        values = as_vector(y, "y", rows=len(ages))
        z, weights = self.zscore(ages, values), as_weights(sample_weight, len(ages))
        scored = ~np.isnan(z) & (weights > 0)
        if not scored.any():
            raise ValueError("No age is within the range of the curves; check the unit of age.")
        return ages[scored], values[scored], z[scored], weights[scored]

    def _credible(
        self, age: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Ages, z-scores and weights without the entry errors, one of which would swamp any check."""
        ages, values, z, weights = self._scored(age, y, sample_weight)
        kept = ~entry_errors(values, self._distribution(ages))
        if not kept.all() and kept.sum() != getattr(self, "n", None):  # the fit has told of its own
            warnings.warn(
                f"{name_of(y)} looks like an entry error in {(~kept).sum():,} of its rows; the curves are "
                "checked without them.",
                stacklevel=3,
            )
        return ages[kept], z[kept], weights[kept]

    def q_statistics(
        self, age: ArrayLike, y: ArrayLike, *, bands: int | None = None, fitted: bool = True
    ) -> "pd.DataFrame":
        """Royston and Wright's (2000) tests that a sample's z-scores are standard normal at every age.

        Parameters
        ----------
        age, y : array_like of shape (n,)
        bands : int, optional
            How many bands of age. By default up to 20, of 50 rows or more.
        fitted : bool
            Whether these are the rows that the curves were fitted to, which costs degrees of freedom.

        Returns
        -------
        DataFrame
            A row per band, with a normal score for its mean, variance, skewness and kurtosis; one beyond 2
            points to M, S, L or T there. Then the rows ``Q`` (their sum of squares), ``df`` and ``p``.
            Entry errors are left out, as in a fit. ``attrs["verdict"]`` says the result in words.
        """
        from quantour.charts.lms.diagnostics import q_statistics

        ages, z, _ = self._credible(age, y)
        count = int(np.clip(len(z) // 50, 1, 20)) if bands is None else as_count(bands, "bands")
        return q_statistics(ages, z, count, getattr(self, "df", {}) if fitted else {})

    def plot_worms(self, age: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> "Figure":
        """Draw a sample's worm plots by band of age. Flat worms within the grey mean a good fit."""
        from quantour.plots.chart_checks import plot_lms_worms

        return plot_lms_worms({name_of(y): self._credible(age, y, sample_weight)}, self.age_unit)

    def shares_below(
        self,
        age: ArrayLike,
        y: ArrayLike,
        tau: ArrayLike = CENTILES,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> dict[float, float]:
        """For each level, the share of a sample below its centile curve, among the ages in range."""
        *_, z, weights = self._scored(age, y, sample_weight)
        return shares_below(z, as_levels(tau), weights)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        compare: "pd.DataFrame | None" = None,
        points: tuple[ArrayLike, ArrayLike] | None = None,
        tau: ArrayLike | None = None,
    ) -> "Axes":
        """Draw the centile curves.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
        compare : DataFrame, optional
            Quantile curves to draw dashed, indexed by age with one column per level, as
            `GrowthChart.centiles` gives them.
        points : tuple of (age, y), optional
            A sample to draw behind the curves.
        tau : array_like, optional
            The levels; by default those of `compare`, or else the usual centiles from 3 to 97.
        """
        from quantour.plots.lms import plot_lms

        return plot_lms(self, ax, compare=compare, points=points, tau=tau)

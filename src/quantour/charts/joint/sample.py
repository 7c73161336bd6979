"""One group's reference children, in a fixed order and dealt into folds."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from quantour.base.arrays import Bools, Floats, Ints
from quantour.charts.joint.ages import ROWS_AT_EACH_END, long_gaps
from quantour.charts.joint.terms import Terms
from quantour.charts.splines import KNOTS

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Sample:
    """One group's rows, in an order that does not depend on the frame's."""

    name: str  # how messages refer to the group
    predictors: Floats  # (n, c + 2), as `Terms` takes them
    values: Floats  # (n, d), transformed
    weight: Floats  # with mean 1
    subject: Ints  # numbered in order of first visit
    source_row: Ints
    censored: Floats  # (n, d): -1 where the value is only known to be under its number, and 1 over

    @property
    def ages(self) -> Floats:
        """Exact, or the middles of completed intervals."""
        return self.predictors[:, 0]

    @property
    def fold(self) -> Ints:
        """Subjects are dealt in order of age, so every fold spans all ages and keeps visits together."""
        return self.subject % FOLDS

    @property
    def effective_size(self) -> float:
        """The number of equally weighted rows that would be as informative (Kish 1965)."""
        return float(len(self.weight) ** 2 / (self.weight @ self.weight))

    @classmethod
    def ordered(
        cls,
        name: str,
        predictors: Floats,
        values: Floats,
        weight: Floats,
        subject: Ints,
        source_row: Ints,
        censored: Floats,
    ) -> Self:
        """Sort by age and measures, then shuffle tied ages so that folds do not take turns by size."""
        order = np.lexsort(
            (subject, weight, *censored.T, *predictors.T[-2:0:-1], *values.T[::-1], predictors[:, 0])
        )
        order = order[np.lexsort((np.random.default_rng(0).random(len(order)), predictors[order, 0]))]
        weight = weight[order] / weight.max()
        numbered = pd.factorize(subject[order])[0].astype(np.int64)
        return cls(
            name,
            predictors[order],
            values[order],
            weight / weight.mean(),
            numbered,
            source_row[order],
            censored[order],
        )

    def only(self, kept: Bools) -> Self:
        """The sample that these rows alone would have made."""
        parts: tuple[Any, ...] = (
            self.predictors,
            self.values,
            self.weight,
            self.subject,
            self.source_row,
            self.censored,
        )
        return self if kept.all() else self.ordered(self.name, *(part[kept] for part in parts))

    def terms(self) -> Terms:
        """The design for this sample's ages and covariates, with smooth splines in age itself."""
        ages, step = self.ages, float(self.predictors[0, -1])
        covariates = np.array([_padded_range(column) for column in self.predictors.T[1:-1]]).reshape(-1, 4)
        if ages[0] == ages[-1]:  # a reference without ages
            span = ages[0] + np.array([-1.0, 1.0])
            return Terms(span, 1.0, span[0], KNOTS, span, np.empty((0, 2)), covariates, step)
        # A lone youngest or oldest child falls a little short of the range sampled, such as from birth.
        reach = (ages[-1] - ages[0]) * min(5 / len(ages), 0.01) * (ages[[0, -1]] != ages[[1, -2]])
        reach = np.full(2, step / 2) if step else reach
        span = np.array([max(ages[0] - reach[0], 0 if ages[0] >= 0 else -np.inf), ages[-1] + reach[1]])
        # Growth began before birth, so a power of the time since birth would be too steep there.
        origin = min(span[0], 0) - np.clip(2 * step, np.ptp(span) / 120, np.ptp(span) / 30)
        gaps = long_gaps(ages) + np.array([step, -step]) / 2
        return Terms(span, 1.0, float(origin), KNOTS, span, gaps, covariates, step)

    def steady_ages(self) -> Floats:
        """The ages beyond which too few children remain for unshrunken quantiles."""
        return self.ages[[ROWS_AT_EACH_END - 1, -ROWS_AT_EACH_END]]


def _padded_range(values: Floats) -> Floats:
    """Mean, standard deviation, and limits just beyond the extremes that are nobody's own values."""
    mean, spread = values.mean(), values.std()
    low, high = (np.array([values.min(), values.max()]) - mean) / spread * 10
    return np.array(
        [mean, spread, mean + spread * np.floor(low - 0.3) / 10, mean + spread * np.ceil(high + 0.3) / 10]
    )

"""A group's design: its range of ages and covariates, and the splines in age.

Predictors come as the columns of one array: the exact age or the middle of a completed one, the covariates,
and last the length of the completed interval, which is 0 for an exact age.
"""

from dataclasses import dataclass

import numpy as np

from quantour.base.arrays import Bools, Floats
from quantour.charts.splines import basis, position


@dataclass(frozen=True, eq=False)
class Terms:
    """The design: cubic B-splines in a power of age, then standardised covariates.

    Attributes
    ----------
    span : ndarray of shape (2,)
        The youngest and oldest exact age.
    power, origin : float
        The splines are in the time since `origin` to this power, scaled so that `span` runs from 0 to 1.
    knots : ndarray
        All their knots, on that scale.
    steady : ndarray of shape (2,)
        Beyond these ages the quantiles' offsets are held constant.
    gaps : ndarray of shape (g, 2)
        Long stretches of age with no children, ends excluded.
    covariates : ndarray of shape (c, 4)
        Each covariate's mean, standard deviation, and lowest and highest value that may be scored.
    step : float
        The completed interval in which the sample's ages were counted, or 0.
    """

    span: Floats
    power: float
    origin: float
    knots: Floats
    steady: Floats
    gaps: Floats
    covariates: Floats
    step: float

    @property
    def splines(self) -> int:
        """The number of columns for age."""
        return len(self.knots) - 4

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.splines + len(self.covariates)

    @property
    def is_plain(self) -> bool:
        """Whether these are the clamped splines of a fit with given knots."""
        return bool(self.knots[0] == self.knots[3])

    def position(self, ages: Floats) -> Floats:
        """Ages on the splines' scale."""
        return position(np.clip(ages, *self.span), self.span[0], self.span[1], self.power, self.origin)

    def standardised(self, predictors: Floats) -> Floats:
        """The covariates' columns."""
        return (predictors[:, 1:-1] - self.covariates[:, 0]) / self.covariates[:, 1]

    def design(self, predictors: Floats, *, held: bool = False) -> Floats:
        """The columns for the centre or, if `held`, for the offsets from it."""
        splines = basis(
            self.position(np.clip(predictors[:, 0], *(self.steady if held else self.span))), self.knots
        )
        return np.hstack([splines, self.standardised(predictors)]) if len(self.covariates) else splines

    def average_child(self, ages: Floats, interval: Floats | float = 0.0) -> Floats:
        """The predictors of children with average covariates."""
        means = np.tile(self.covariates[:, 0], (len(ages), 1))
        return np.column_stack([ages, means, np.broadcast_to(interval, len(ages))])

    def outside(self, predictors: Floats) -> Bools:
        """Which ages and covariates lie beyond what the reference supports."""
        slack, given = 1e-9 * (self.span[1] - self.span[0]), predictors[:, :-1]
        lowest, highest = np.vstack([self.span + np.array([-slack, slack]), self.covariates[:, 2:]]).T
        outside = ~((lowest <= given) & (given <= highest))
        for start, stop in self.gaps:
            outside[:, 0] |= (start + slack < given[:, 0]) & (given[:, 0] < stop - slack)
        return outside

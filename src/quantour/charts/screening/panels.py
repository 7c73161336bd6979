"""A single-measure chart as numbers, which reports and plots draw alike for any reference."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import ndtri

from quantour.base.arrays import Floats
from quantour.charts.screening.ages import YEAR
from quantour.charts.screening.vocabulary import AGE_UNITS, PLOTTED_CENTILES

if TYPE_CHECKING:
    from quantour.charts.screening.visits import Visits

SD_LINES = {f"{score:+d}" if score else "0": float(score) for score in range(-3, 4)}
CENTILE_LINES = {f"{100 * level:g}": float(ndtri(level)) for level in PLOTTED_CENTILES}


class Panel(NamedTuple):
    """The curves of one quantity, for one group.

    Attributes
    ----------
    x : ndarray of shape (m,)
        In `x_unit`, which is a unit of age or else None.
    at : callable
        From k z-scores to their curves, of shape (m, k). NaN breaks a line.
    lines : dict
        The labels and z-scores of the curves that are usually drawn.
    points : callable
        Where visits lie, as an array of shape (n, 2), with NaN for those that do not belong here.
    """

    x_label: str
    x_unit: str | None
    y_label: str
    x: Floats
    at: Callable[[Floats], Floats]
    lines: dict[str, float]
    points: Callable[["Visits"], Floats]

    def in_years_if_long(self) -> "Panel":
        """With ages in years once they pass three, and otherwise in months unless they are very few."""
        if self.x_unit is None or (years := self.x[-1] * AGE_UNITS[self.x_unit] / YEAR) < 0.9:
            return self
        unit = "years" if years > 3.1 else "months"
        factor = np.array([AGE_UNITS[self.x_unit] / AGE_UNITS[unit], 1])
        return self._replace(
            x_label=f"Age ({unit})",
            x_unit=unit,
            x=self.x * factor[0],
            points=lambda visits: self.points(visits) * factor,
        )

"""Which table scores which child under each standard, and how."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from quantour.base.arrays import Bools, Floats, Ints
from quantour.charts.lms.transform import from_zscore, modified_zscore, to_zscore
from quantour.charts.screening.ages import MONTH, SECOND_BIRTHDAY, YEAR
from quantour.charts.screening.posture import usually_lying
from quantour.charts.screening.vocabulary import WEIGHT_FOR_HEIGHT
from quantour.charts.standards.tables import load_tables

WEIGHT_FOR_LENGTH = "weight_for_length"
FIFTH_BIRTHDAY = 5 * YEAR
ROUNDING = 0.005  # WHO applies its cut-offs to z rounded to two decimals

# Each indicator's measure, in the order of the screened table.
MEASURES = {
    "height_for_age": "height_cm",
    "weight_for_age": "weight_kg",
    "bmi_for_age": "bmi",
    WEIGHT_FOR_HEIGHT: "weight_kg",
    "head_for_age": "head_cm",
    "arm_for_age": "arm_cm",
    "triceps_for_age": "triceps_mm",
    "subscapular_for_age": "subscapular_mm",
}
_WHO_PLAUSIBLE = {"height_for_age": (-6, 6), "weight_for_age": (-6, 5)}  # any other is (-5, 5)
_CDC_PLAUSIBLE = {"height_for_age": (-5, 4), "weight_for_age": (-5, 8)}  # any other is (-4, 8)
_SIGMA = np.array([[0.8334, 0.3712, -0.0011], [0.3728, 0.5196, -0.0091]])  # by sex; Wei and others (2020)
_Z95 = ndtri(0.95)


class Piece(NamedTuple):
    """Some rows' L, M and S for one indicator, from one edition of a standard."""

    indicator: str
    edition: str
    rows: Ints | slice
    lms: tuple[Floats, Floats, Floats]
    days: Floats
    sex: Ints

    @property
    def is_extended(self) -> bool:
        return (self.edition, self.indicator) == ("cdc2000", "bmi_for_age")

    @property
    def tails(self) -> str:
        plain = self.edition == "cdc2000" or self.indicator in ("height_for_age", "head_for_age")
        return "plain" if plain else "who"

    def extension(self) -> tuple[Floats, Floats]:
        """CDC's 95th centile of BMI, and the spread of the half-normal that goes on from it."""
        years, (constant, linear, square) = self.days / YEAR, _SIGMA[self.sex].T
        return from_zscore(_Z95, *self.lms), constant + years * (linear + years * square)

    def zscore(self, y: Floats) -> Floats:
        """The z-scores of one measurement per row."""
        z = to_zscore(y, *self.lms, tails=self.tails)
        if self.is_extended and (high := np.flatnonzero(z >= _Z95)).size:
            p95, sigma = (part[high] for part in self.extension())
            # CDC's program stops at 8.21, where the centile is 100 in double precision.
            z[high] = np.minimum(-ndtri(0.1 * ndtr((p95 - y[high]) / sigma)), 8.21)
        return z

    def at_zscore(self, z: float) -> Floats:
        """The inverse of `zscore`."""
        if self.is_extended and z > _Z95:
            p95, sigma = self.extension()
            return p95 - sigma * ndtri(10 * ndtr(-z))
        return from_zscore(z, *self.lms, tails=self.tails)

    def is_implausible(self, y: Floats, z: Floats) -> Bools:
        """Whether the standard takes a value for an entry error."""
        if self.edition != "cdc2000":
            least, most = _WHO_PLAUSIBLE.get(self.indicator, (-5, 5))
            return (z < least - ROUNDING) | (z > most + ROUNDING)
        least, most = _CDC_PLAUSIBLE.get(self.indicator, (-4, 8))
        implausible, far = np.zeros(len(y), bool), np.flatnonzero(np.abs(z) > 2)
        modified = modified_zscore(y[far], *(curve[far] for curve in self.lms))
        implausible[far] = (modified < least) | (modified > most)
        return implausible


def oldest(standard: str) -> float:
    """The age in days at which a standard ends."""
    return (240 if standard == "cdc" else 229) * MONTH


def pieces(
    standard: str,
    indicator: str,
    days: Floats,
    height: Floats,
    sex: Ints,
    usable: Bools,
    *,
    nearest_day: bool = True,
) -> Iterator[Piece]:
    """The tables that cover the `usable` rows. Weight for height also covers a child of unknown age.

    WHO scores a child at the `nearest_day`, but publishes its monthly tables between days.
    """
    later, handover = ("cdc2000", SECOND_BIRTHDAY) if standard == "cdc" else ("who2007", FIFTH_BIRTHDAY)
    young, old = usable & (days >= 0) & (days < handover), usable & (days >= handover)

    def piece(
        edition: str, table: str, rows: Bools, x: Floats, *, end_included: bool = True
    ) -> Iterator[Piece]:
        if not rows.any() or (found := load_tables(edition).get(table)) is None:
            return
        by_day = edition == "who2006" and x is days
        least, most = (found.first - 0.5, found.last + 0.4) if by_day else (found.first - 1e-9, found.last)
        rows = rows & (x >= least) & (x <= most + 1e-9 if end_included else x < most)
        chosen = slice(None) if rows.all() else np.flatnonzero(rows)
        their_sex = sex[chosen]
        yield Piece(
            indicator,
            edition,
            chosen,
            found.at(x[chosen], their_sex, nearest=by_day and nearest_day),
            days[chosen],
            their_sex,
        )

    if indicator != WEIGHT_FOR_HEIGHT:
        yield from piece("who2006", indicator, young, days)
        yield from piece(later, indicator, old, days / MONTH, end_included=later == "cdc2000")
        return
    young |= usable & np.isnan(days)
    lying = usually_lying(days, height / 100)
    yield from piece("who2006", "weight_for_length", young & lying, height)
    yield from piece("who2006", indicator, young & ~lying, height)
    yield from piece(later, indicator, old & (days <= oldest(standard)), height, end_included=False)

"""Lying length and standing height, by WHO's rule that the first exceeds the second by 0.7 cm."""

import numpy as np

from quantour.base.arrays import Bools, Floats
from quantour.charts.screening.ages import MONTH, SECOND_BIRTHDAY

LYING_EXCESS = 0.007  # metres
_TALLEST_LYING = 0.87  # metres: without an age, WHO takes a shorter child to be under two


def usually_lying(days: Floats, metres: Floats) -> Bools:
    """Whether a child is of an age, or failing that a size, to be measured lying."""
    return (days < SECOND_BIRTHDAY) | (np.isnan(days) & (metres < _TALLEST_LYING))


def in_usual_posture(
    days: Floats, height: Floats | None, length: Floats | None, lying: Floats | None, unit_in_metres: float
) -> tuple[Floats, int]:
    """Each child's length under two years and height from then on, and how many had to be converted.

    `lying` is 1, 0 or NaN as a column of positions says. Without that, a column of lengths was taken
    lying, and a column of heights standing if there are both; otherwise the posture is the usual one.
    """
    if height is None or length is None:
        values = height if length is None else length
        assert values is not None
        measured = np.full(len(days), np.nan if length is None else 1.0)
        alone = np.ones(len(days), bool)
    else:
        from_length = ~np.isnan(length) & (np.isnan(height) | (days < SECOND_BIRTHDAY))
        values, measured = np.where(from_length, length, height), from_length.astype(float)
        alone = np.isnan(length) | np.isnan(height)
    if lying is not None:
        measured = np.where(alone & ~np.isnan(lying), lying, measured)
    too_young_to_stand = days < 9 * MONTH
    shift = ((measured == 0) & (days < SECOND_BIRTHDAY) & ~too_young_to_stand).astype(float)
    shift -= (measured == 1) & (days >= SECOND_BIRTHDAY)
    return values + shift * (LYING_EXCESS / unit_in_metres), int(np.count_nonzero(shift[~np.isnan(values)]))

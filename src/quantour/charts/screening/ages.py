"""Completed ages. A child recorded as 4 years old is anywhere from 4 to 5, and is scored at 4.5."""

from typing import TYPE_CHECKING

import numpy as np

from quantour.base.arrays import Bools, Floats
from quantour.charts.screening.vocabulary import AGE_UNITS, role

if TYPE_CHECKING:
    from quantour.charts.screening.reference import Needs
    from quantour.charts.screening.status import RowStatus
    from quantour.charts.screening.visits import Visits

MONTH, YEAR = AGE_UNITS["months"], AGE_UNITS["years"]
SECOND_BIRTHDAY = 2 * YEAR
TOO_COARSE = "whole years are too coarse under five, so give months or dates"

_NEARLY_ALL = 0.9  # so that one baby entered as 0.5 months does not move every other child
_STEPS = (YEAR, MONTH, 12.0, 1.0, 1 / 12)  # a year or a month, in days, months or years
_UNKNOWN_CODES = (98, 99, 998, 999, 9998, 9999, 99.9, 999.9, -9, -99, -999)
_NEIGHBOURS = 5  # distinct ages on each side


def is_whole(ages: Floats, step: float) -> Bools:
    """Which ages are whole multiples of `step`."""
    counts = ages / step
    return np.abs(counts - np.rint(counts)) < 1e-9


def mostly_whole(ages: Floats, step: float) -> bool:
    """Whether nearly all the known ages are whole multiples of `step`."""
    whole = np.count_nonzero(is_whole(ages, step))
    return bool(whole and whole >= _NEARLY_ALL * np.count_nonzero(~np.isnan(ages)))


def intervals(ages: Floats, step: float, exact_ages: bool = False) -> Floats:
    """For a reference in completed `step`s, the interval that each age starts; 0 where it is exact."""
    completed = step and not exact_ages and mostly_whole(ages, step)
    return np.where(is_whole(ages, step), step, 0.0) if completed else np.zeros(np.shape(ages))


def _has_neighbours(ages: Floats, step: float) -> bool:
    return bool((np.diff(np.rint(np.unique(ages[is_whole(ages, step)]) / step)) == 1).any())


def column_step(ages: Floats, unit: str | None, reference_step: float) -> float:
    """The year or month of which a column to be screened holds completed counts, in its own unit; or 0."""
    steps = {reference_step, float(unit in ("months", "years"))} - {0.0}
    for step in sorted(steps, reverse=True):
        if mostly_whole(ages, step):
            return step
    in_months = unit == "years" and mostly_whole(ages, 1 / 12) and _has_neighbours(ages, 1 / 12)
    return 1 / 12 if in_months else 0.0


def age_step(ages: Floats) -> float:
    """The year or month that a reference's ages count, or 0. Visits scheduled further apart are exact."""
    for step in _STEPS:
        whole = is_whole(ages, step)
        if whole.mean() >= 0.95 and _has_neighbours(ages, step):
            if whole.all():
                return step
            raise ValueError(
                f"Ages look like completed years or months, except for {np.sum(~whole):,} such as "
                f"{ages[~whole].min():g}. Round those down or, if the others are exact too, pass "
                "exact_ages=True (--exact-ages)."
            )
    return 0.0


def coded_ages(ages: Floats) -> Bools:
    """Which of a reference's ages, given in order, are a code for "unknown" such as 99.

    Such a value is a code if it lies far beyond the real ages, or is far commoner than those around it. In
    the second case a few real children go too, which a smooth curve does not miss.
    """
    starts, ends = (np.searchsorted(ages, _UNKNOWN_CODES, side) for side in ("left", "right"))
    coded = np.zeros(len(ages), bool)
    if (starts == ends).all():
        return coded
    distinct, counts = np.unique(ages, return_counts=True)
    usual = ~np.isin(distinct, _UNKNOWN_CODES)
    if len(real := distinct[usual]) <= _NEIGHBOURS:  # too few to say what is usual
        return coded
    far = max(4 * np.diff(real).max(), 0.1 * np.ptp(real))
    for code, start, end in zip(_UNKNOWN_CODES, starts, ends, strict=True):
        place = int(np.searchsorted(real, code))
        around = np.abs(real - code) <= 2  # people round, so 99.0 cm is compared with 100.0 as well as 99.1
        around[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS] = True
        heaped = 0 < place < len(real) and end - start > 2 * counts[usual][around].max() + 5
        coded[start:end] = heaped or max(real[0] - code, code - real[-1]) > far
    return coded


def step_name(step: float, unit: str | None) -> str:
    """The plural of what completed ages are counted in."""
    days = step * AGE_UNITS.get(unit or "", np.nan)
    return next((name for name, length in AGE_UNITS.items() if np.isclose(days, length)), "units")


def too_coarse(days: Floats, interval_days: Floats) -> Bools:
    """Which rows are in completed years at ages where a year's growth outweighs the spread."""
    return (interval_days > 2 * MONTH) & (days < 5 * YEAR)


def refuse_coarse_ages(visits: "Visits", needs: "Needs", status: "RowStatus") -> Bools:
    """Mark the rows whose whole years a finer reference of body measures cannot score."""
    days = AGE_UNITS.get(needs.age_unit or "", np.nan)
    if needs.age_step * days > 2 * MONTH or not any(map(role, needs.measures)):
        return np.zeros(len(visits.age), bool)
    coarse = too_coarse(visits.age * days, visits.interval * days)
    status.give(coarse, "out_of_range", TOO_COARSE)
    return coarse


def age_text(age: float, interval: float, unit: str | None) -> str:
    """An age as people say it: in days, then months, and past two in years and months."""
    if unit is not None and -140 < age * AGE_UNITS[unit] < 0:  # as corrected for prematurity
        return f"{age * AGE_UNITS[unit]:.0f} d"
    if age != age or unit is None or not 0 <= age < 1e6:
        return "" if age != age else f"{age - interval / 2:.4g}"
    days = age * AGE_UNITS[unit] + 1e-6
    years, months = divmod(int(days / MONTH), 12)
    if interval * AGE_UNITS[unit] > YEAR - 1:
        return f"{years} y"
    if days < 2 * MONTH and not interval:
        return f"{days:.0f} d"
    return f"{years} y {months} mo" if years >= 2 else f"{12 * years + months} mo"

"""Recognise measurements, ages and groups that are recorded otherwise than in the reference."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.charts.spec import ChartSpec
from quantour.charts.verdicts import Verdicts
from quantour.charts.visits import Visits
from quantour.charts.vocabulary import AGE_UNITS, LENGTH_UNITS, MASS_UNITS, role, unit_in_name

_FEWEST_IN_BATCH, _MOST_EXAMINED = 5, 400
_ORDINARY_SCORE = -2.5

# From predictors and measurements to, for the rows in range, each measurement over the reference's centre
# and a normal score that falls as the child gets more unusual.
Judge = Callable[[Floats, Floats], tuple[Floats, Floats]]


class Slip(NamedTuple):
    """Numbers typed in `used` are `ratio` times what they would be in `expected`."""

    used: str
    expected: str
    ratio: float


def _slips(units: dict[str, float], expected: str | None) -> list[Slip]:
    targets = [expected] if expected else units
    return [Slip(used, to, units[to] / units[used]) for to in targets for used in units if used != to]


def _measure_slips(name: str) -> list[Slip]:
    """The other units that a measure could have been typed in, the likeliest first."""
    for units, roles in ((LENGTH_UNITS, ("height", "length")), (MASS_UNITS, ("weight",))):
        if (expected := unit_in_name(name, units)) or role(name) in roles:
            return _slips(units, expected)
    return _slips(LENGTH_UNITS, "centimetres") + _slips(MASS_UNITS, "kilograms")


def _nearest_slip(slips: list[Slip], ratios: Floats) -> Ints:
    """For each ratio to the reference's median, the place of the slip that explains it, or -1."""
    misses = np.abs(np.log(np.maximum(ratios, 1e-300))[:, None] - np.log([slip.ratio for slip in slips]))
    return np.where(misses.min(axis=1) < 0.25, misses.round(9).argmin(axis=1), -1)


def name_slips(
    spec: ChartSpec, visits: Visits, rows: Ints, ratios: Floats, phrase: str, verdicts: Verdicts
) -> None:
    """Mark rows as implausible, with the unit that would explain their `ratios` to the centre, if any."""
    verdicts.give(rows, "implausible", f"{phrase}; check the entry")
    for place in reversed(range(len(spec.measures))):
        slips, name = _measure_slips(spec.measures[place]), visits.names[place - len(spec.measures)]
        nearest = _nearest_slip(slips, ratios[:, place])
        for which in np.unique(nearest[nearest >= 0]):
            verdicts.give(
                rows[nearest == which], "implausible", f"{phrase}; {name} may be in {slips[which].used}"
            )


def check_batch_units(spec: ChartSpec, judges: Sequence[Judge], visits: Visits) -> None:
    """Refuse a batch that is mostly absurd as given, and mostly ordinary in other units."""
    rows = np.flatnonzero(~np.isnan(visits.table).any(axis=1) & (visits.group >= 0))
    if len(rows) < _FEWEST_IN_BATCH:
        return
    rows = rows[:: len(rows) // _MOST_EXAMINED + 1]
    table, group = visits.table[rows], visits.group[rows]
    as_given = _trial(spec, judges, table, group, convert=False)[0]
    if as_given > 0.6:
        return
    best, explanation = max(0.7, as_given + 0.3), ""
    for age_slip in [None, *_slips(AGE_UNITS, visits.age_unit)]:
        trial = table.copy()
        trial[:, 0] /= age_slip.ratio if age_slip else 1
        ordinary, slips = _trial(spec, judges, trial, group, convert=True)
        if ordinary > best:
            named = zip([visits.names[0], *visits.names[-len(slips) :]], [age_slip, *slips], strict=True)
            found = [f"{name} looks like {slip.used}, not {slip.expected}" for name, slip in named if slip]
            remedy = (
                f'Pass age_unit="{age_slip.used}" (--age-unit {age_slip.used})' if age_slip else "Convert it"
            )
            remedy += " and convert the rest" if age_slip and any(slips) else ""
            best, explanation = ordinary + 0.05, f"{'; '.join(found)}. {remedy}"
    if explanation:
        raise ValueError(
            f"This batch seems to be in other units than the reference: {explanation}. "
            "If the children really are that unusual, pass check_units=False (--no-check-units)."
        )


def _trial(
    spec: ChartSpec, judges: Sequence[Judge], table: Floats, group: Ints, *, convert: bool
) -> tuple[float, list[Slip | None]]:
    """The share of rows that are ordinary, after undoing any slip that the measures' medians suggest."""
    dimension = len(spec.measures)
    predictors = np.column_stack([spec.counted(table[:, 0]), table[:, 1:-dimension]])

    def judged(values: Floats) -> list[Floats]:
        parts = [
            judge(predictors[group == place], values[group == place]) for place, judge in enumerate(judges)
        ]
        return [np.concatenate(part) for part in zip(*parts, strict=True)]

    ratios, scores = judged(table[:, -dimension:])
    slips: list[Slip | None] = [None] * dimension
    if convert and len(scores):
        for place, name in enumerate(spec.measures):
            possible = _measure_slips(name)
            slips[place] = [*possible, None][_nearest_slip(possible, np.median(ratios, axis=0)[[place]])[0]]
        scores = judged(table[:, -dimension:] / [slip.ratio if slip else 1.0 for slip in slips])[1]
    return (scores > _ORDINARY_SCORE).sum() / len(table), slips


def warn_of_doubts(spec: ChartSpec, visits: Visits, groups: Sequence[object]) -> None:
    """Point out what only the caller can settle: codes for groups, and ages cut to whole years."""
    if visits.unknown_labels and not (visits.group >= 0).any():
        shown, first = ", ".join(map(repr, visits.unknown_labels[:5])), visits.unknown_labels[0]
        warnings.warn(
            f"{spec.by} holds {shown}, but the groups are {', '.join(map(repr, groups))}. Say what "
            f"each code means, as in groups={{{first!r}: ...}} (--group {first}=...).",
            stacklevel=4,
        )
    if visits.age_unit == "years" and spec.age_unit and spec.step_name != "years":
        years = visits.table[:, 0] * AGE_UNITS[spec.age_unit] / AGE_UNITS["years"]
        years = years[~np.isnan(years)]
        if len(years) >= 20 and np.ptp(years) >= 2 and np.allclose(years, np.rint(years)):
            warnings.warn(
                f"Every {visits.names[0]} is a whole number, and was taken as that birthday. If these are "
                "completed years, children will look tall and heavy: give exact ages or dates.",
                stacklevel=4,
            )

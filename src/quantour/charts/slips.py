"""Recognise measurements and ages that are in another unit than the chart's."""

from typing import NamedTuple

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.charts.reference import Reference
from quantour.charts.spec import ChartSpec
from quantour.charts.visits import Visits
from quantour.charts.vocabulary import AGE_UNITS, LENGTH_UNITS, MASS_UNITS, role, unit_in_name

_FEWEST_IN_BATCH, _MOST_EXAMINED = 5, 400
_ORDINARY_SCORE = -2.5


class Slip(NamedTuple):
    """Numbers typed in `used` are `ratio` times what they would be in `expected`."""

    used: str
    expected: str
    ratio: float


def _slips(units: dict[str, float], expected: str | None) -> list[Slip]:
    targets = [expected] if expected else units
    return [Slip(used, to, units[to] / units[used]) for to in targets for used in units if used != to]


def measure_slips(name: str) -> list[Slip]:
    """The other units that a measure could have been typed in, the likeliest first."""
    for units, roles in ((LENGTH_UNITS, ("height", "length")), (MASS_UNITS, ("weight",))):
        if (expected := unit_in_name(name, units)) or role(name) in roles:
            return _slips(units, expected)
    return _slips(LENGTH_UNITS, "centimetres") + _slips(MASS_UNITS, "kilograms")


def nearest_slip(slips: list[Slip], ratios: Floats, within: float) -> Ints:
    """For each ratio to the reference's median, the place of the slip that explains it, or -1."""
    misses = np.abs(np.log(np.maximum(ratios, 1e-300))[:, None] - np.log([slip.ratio for slip in slips]))
    return np.where(misses.min(axis=1) < within, misses.round(9).argmin(axis=1), -1)


def median_ratios(spec: ChartSpec, reference: Reference, predictors: Floats, values: Floats) -> Floats:
    """Each measurement over the centre of the reference at its age."""
    with np.errstate(all="ignore"):
        centre = spec.restore(reference.curves.terms.design(predictors) @ reference.curves.centre)
        return np.nan_to_num(values / centre, nan=1.0)


def check_batch_units(spec: ChartSpec, references: list[Reference], visits: Visits) -> None:
    """Refuse a batch that is mostly absurd as given, and mostly ordinary in other units."""
    rows = np.flatnonzero(~np.isnan(visits.table).any(axis=1) & (visits.group >= 0))
    if len(rows) < _FEWEST_IN_BATCH:
        return
    rows = rows[:: len(rows) // _MOST_EXAMINED + 1]
    table, group = visits.table[rows], visits.group[rows]
    if _trial(spec, references, table, group, convert=False)[0] >= 0.3:
        return
    best, explanation = 0.7, ""
    for age_slip in [None, *_slips(AGE_UNITS, visits.age_unit)]:
        trial = table.copy()
        trial[:, 0] /= age_slip.ratio if age_slip else 1
        ordinary, slips = _trial(spec, references, trial, group, convert=True)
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
            f"This batch seems to be in other units than the chart: {explanation}. "
            "If the children really are that unusual, pass check_units=False (--no-check-units)."
        )


def _trial(
    spec: ChartSpec, references: list[Reference], table: Floats, group: Ints, *, convert: bool
) -> tuple[float, list[Slip | None]]:
    """The share of rows that are ordinary, after undoing any slip that the measures' medians suggest."""
    dimension = len(spec.measures)
    predictors, values = (
        np.column_stack([spec.counted(table[:, 0]), table[:, 1:-dimension]]),
        table[:, -dimension:],
    )
    parts = []
    for place, reference in enumerate(references):
        rows = (group == place) & ~reference.curves.terms.outside(predictors).any(axis=1)
        if rows.any():
            parts.append((reference, predictors[rows], values[rows]))
    slips: list[Slip | None] = [None] * dimension
    if convert and parts:
        ratios = np.median(np.vstack([median_ratios(spec, *part) for part in parts]), axis=0)
        for place, name in enumerate(spec.measures):
            possible = measure_slips(name)
            slips[place] = [*possible, None][nearest_slip(possible, ratios[[place]], 0.25)[0]]
    scale = np.array([slip.ratio if slip else 1.0 for slip in slips])
    ordinary = 0
    for reference, their_predictors, their_values in parts:
        scores = reference.curves.score(
            their_predictors, spec.transform(their_values / scale), np.eye(dimension)
        )
        ordinary += int((scores.joint > _ORDINARY_SCORE).sum())
    return ordinary / len(table), slips

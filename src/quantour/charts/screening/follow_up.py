"""Findings between a child's visits. They need no model, and so apply to every reference."""

import numpy as np
from scipy.special import ndtri

from quantour.base.arrays import Bools, Floats, Ints
from quantour.charts.screening.ages import SECOND_BIRTHDAY, YEAR
from quantour.charts.screening.posture import LYING_EXCESS
from quantour.charts.screening.reference import Finding, Needs, Scores
from quantour.charts.screening.status import RowStatus
from quantour.charts.screening.units import could_not_be_living, typical_size
from quantour.charts.screening.visits import Visits
from quantour.charts.screening.vocabulary import AGE_UNITS, LENGTH_UNITS, MASS_UNITS, role, unit_in_name

_CENTILE_SPACE = 2 / 3  # in z, between the lines of the UK's charts
_WILD = 1.3  # a weight this many times that of the visits on both sides, beyond growth, is an entry error
_TYPED = 1e-9


def in_order_of_visit(rows: Ints, subject: Ints, age: Floats) -> Ints:
    """Some rows, by child and then by age."""
    ages = age.take(rows)
    share = (ages - ages.min(initial=0)) / (2 * np.ptp(ages) + 2 * abs(ages.min()) + 1) if rows.size else ages
    return rows.take(np.argsort(subject.take(rows) + share))


def previous_visit(subject: Ints, age: Floats, usable: Bools | None = None) -> Ints:
    """For rows in order of visit, the place of the child's last usable one at an earlier age; or -1."""
    places = np.arange(len(age))
    starts = np.r_[True, (subject[1:] != subject[:-1]) | (age[1:] != age[:-1])][: len(age)]
    before = np.maximum.accumulate(np.where(starts, places, 0)) - 1
    if usable is not None:
        before = np.append(np.maximum.accumulate(np.where(usable, places, -1)), -1).take(before)
    return np.where((before >= 0) & (subject.take(before) == subject), before, -1)


def _greatest_of_ties(subject: Ints, age: Floats, values: Floats) -> Floats:
    """Each row's value, or the greatest of the child's at that age, so that row order plays no part."""
    tied = (subject[1:] == subject[:-1]) & (age[1:] == age[:-1])
    if not tied.any():
        return values
    starts = np.flatnonzero(np.r_[True, ~tied])
    return np.repeat(np.fmax.reduceat(values, starts), np.diff(starts, append=len(values)))


def between_visits(
    needs: Needs, visits: Visits, scores: Scores, subject: Ints, status: RowStatus
) -> list[tuple[Finding, Ints]]:
    """The findings, each with its rows."""
    names = {role(name): name for name in reversed(needs.measures) if name in visits.numbers}
    known = np.flatnonzero((subject >= 0) & ~np.isnan(visits.age))
    days = visits.age * AGE_UNITS.get(needs.age_unit or "", np.nan)
    order, found = in_order_of_visit(known, subject, visits.age + visits.prematurity), []
    if (height := names.get("height") or names.get("length")) and (
        unit := unit_in_name(height, LENGTH_UNITS)
    ):
        metres = visits.numbers[height] * LENGTH_UNITS[unit]
        if height == needs.stature:
            metres -= LYING_EXCESS * (days < SECOND_BIRTHDAY)
        rows = order[~np.isnan(metres.take(order))]
        theirs, ages, metres = subject.take(rows), visits.age.take(rows), metres.take(rows)
        before = previous_visit(theirs, ages)
        fell = rows[
            (before >= 0) & (_greatest_of_ties(theirs, ages, metres).take(before) - metres > 0.02 + _TYPED)
        ]
        status.give(fell, "ok", "check the entry of this height and of the last")
        found.append((Finding("height fell", "review"), fell))
    if weight := names.get("weight"):
        rows = order[~(np.isnan(visits.numbers[weight]) | visits.oedema).take(order)]  # oedema adds water
        z = scores.z.get("weight_for_age", scores.z.get(weight))
        found += _weight_findings(weight, visits, days, z, subject, rows, status)
    return found


def _weight_findings(
    name: str, visits: Visits, days: Floats, z: Floats | None, subject: Ints, rows: Ints, status: RowStatus
) -> list[tuple[Finding, Ints]]:
    theirs, (ages, days, weight) = (
        subject.take(rows),
        (c.take(rows) for c in (visits.age, days, visits.numbers[name])),
    )
    wrong = _wrong_weights(name, weight, days / YEAR, previous_visit(theirs, ages))
    status.give(rows[wrong], "ok", "the weight is out of line with the child's others, so check the entry")
    before = previous_visit(theirs, ages, ~wrong if wrong.any() else None)
    loss = np.where(
        before >= 0, 1 - weight / _greatest_of_ties(theirs, ages, np.where(wrong, 0, weight)).take(before), 0
    )
    young, lost = ~(days >= 5 * YEAR), np.flatnonzero(loss >= 0.05 - _TYPED)
    newborn = days[lost] + visits.prematurity[rows[lost]] <= 14
    lost = lost[~newborn | (loss[lost] >= 0.1 - _TYPED)]
    found = [
        (Finding("lost weight", "high"), rows[lost[young[lost]]]),
        (Finding("lost weight", "review"), rows[lost[~young[lost]]]),
    ]
    if z is not None:
        # A first weight that is followed by the loss of a quarter is blamed there, not on every later visit.
        wrong[before[loss > 1 - 1 / _WILD]] = True
        z = z.take(rows)
        usable = np.flatnonzero(~wrong & ~np.isnan(z))
        first = np.full(subject.max(initial=0) + 1, np.nan)
        first[theirs[usable[::-1]]] = _greatest_of_ties(theirs[usable], ages[usable], z[usable])[::-1]
        start = first.take(theirs)
        spaces = 2 - (start < ndtri(0.09)) + (start > ndtri(0.91))
        faltering = (days < 5 * YEAR) & (before >= 0) & (start - z >= spaces * _CENTILE_SPACE)
        found.append((Finding("faltering weight", "high"), rows[faltering]))
    return found


def _wrong_weights(name: str, weight: Floats, years: Floats, before: Ints) -> Bools:
    """Weights that are too high to be the child's, after which the next visit would seem to have lost."""
    wrong, later = np.zeros(len(weight), bool), np.flatnonzero(before >= 0)
    later = later[weight[before[later]] > 1.05 * weight[later]]
    peak = before[later]
    earlier = np.where(before[peak] >= 0, before[peak], peak)
    first, middle, last = (
        weight[at] / typical_size("weight_kg", np.nan_to_num(years[at])) for at in (earlier, peak, later)
    )
    wrong[peak] = (middle > _WILD * first) & (middle > _WILD * last)
    if unit_in_name(name, MASS_UNITS):
        wrong[peak] |= could_not_be_living(name, weight[peak], years[peak]) & (middle > _WILD * last)
    return wrong

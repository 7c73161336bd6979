"""Read the children to be screened, as a reference's columns in the reference's units."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.checks import suggest
from quantour.charts.screening.ages import SECOND_BIRTHDAY, column_step, is_whole, step_name
from quantour.charts.screening.headings import Column, Layout
from quantour.charts.screening.posture import in_usual_posture
from quantour.charts.screening.reference import Needs
from quantour.charts.screening.sheet import Sheet
from quantour.charts.screening.status import RowStatus
from quantour.charts.screening.vocabulary import (
    AGE_UNITS,
    LENGTH_UNITS,
    UNITS,
    in_words,
    sex_of,
    unit_in_name,
)
from quantour.tables import label_key

NO_GROUP, UNKNOWN_GROUP = -1, -2
AGE_FROM_DATES = "the age from the dates"  # a report holds no dates, and not even their headings

_LYING = dict.fromkeys(["lying", "l", "length", "recumbent", "supine", "lying down"], 1.0)
_LYING |= dict.fromkeys(["standing", "h", "s", "height", "upright"], 0.0)
_YES = dict.fromkeys(["y", "yes", "true", "1", "present", "+", "++", "+++"], 1.0)
_YES |= dict.fromkeys(["n", "no", "false", "0", "absent", "none", "nil", "-"], 0.0)
_PRETERM_WEEKS, _TERM_WEEKS = 37, 40


@dataclass(frozen=True, eq=False)
class Visits:
    """One value per row of the table; NaN where a cell is missing or invalid.

    Attributes
    ----------
    age : ndarray
        In the reference's unit: exact, or the middle of a completed year or month.
    interval : ndarray
        The length of that year or month; 0 for an exact age.
    group : ndarray of int
        A place among the reference's groups, `NO_GROUP` or `UNKNOWN_GROUP`.
    numbers : dict
        The covariates and measures that the table has, by the reference's names.
    censored : dict
        For a measure that allows it, -1 where it is only known to be under its number, and 1 over.
    """

    age: Floats
    interval: Floats
    group: Ints
    numbers: dict[str, Floats]
    censored: dict[str, Floats]
    oedema: Bools
    layout: Layout

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return replace(
            self,
            age=self.age[rows],
            interval=self.interval[rows],
            group=self.group[rows],
            numbers={name: values[rows] for name, values in self.numbers.items()},
            censored={name: sides[rows] for name, sides in self.censored.items()},
            oedema=self.oedema[rows],
        )

    def table(self, names: tuple[str, ...]) -> Floats:
        """Some covariates or measures as columns."""
        table = np.full((len(self.age), len(names)), np.nan)
        for place, name in enumerate(names):
            table[:, place] = self.numbers.get(name, np.nan)
        return table

    def heading(self, name: str) -> str:
        """The table's own name for a covariate or measure."""
        return self.layout.numbers[name].heading

    @property
    def age_heading(self) -> str:
        """What a reason calls the age."""
        ages = self.layout.ages
        return AGE_FROM_DATES if self.layout.dates else ages[0].heading if len(ages) == 1 else "the age"


def read_visits(sheet: Sheet, layout: Layout, needs: Needs, status: RowStatus) -> Visits:
    """Take what a reference needs from a table, keeping every row and telling `status` what is wrong."""
    size = len(sheet.data)
    group = _read_groups(sheet, layout, needs, status)
    age, interval = np.zeros((2, size)) if needs.age is None else _read_ages(sheet, layout, needs, status)
    if "gestation" in layout.extras:
        age = _corrected_for_prematurity(sheet, layout.extras["gestation"], age, status)
    numbers, censored = {}, {}
    for name, column in layout.numbers.items():
        if name == needs.stature:
            days = age * AGE_UNITS[needs.age_unit or ""]
            numbers[name], invalid = read_stature(sheet, layout, name, days, status)
        else:
            positive = needs.positive and name in needs.measures
            numbers[name], invalid = _read_number(
                sheet, column, name, status, positive=positive, bounded=name in needs.censored
            )
        if name in needs.censored:
            censored[name] = sheet.bounded_numbers(column.heading)[1]
        if not needs.is_standard:  # which knows the ages at which each measure matters
            status.give(np.isnan(numbers[name]) & ~invalid, "missing", f"{column.heading} is missing")
    oedema = np.zeros(size, bool)
    if "oedema" in layout.extras:
        oedema = _read_answers(sheet, layout.extras["oedema"].heading, _YES, "y or n", status) == 1
    return Visits(age, interval, group, numbers, censored, oedema, layout)


def _read_number(
    sheet: Sheet, column: Column, name: str, status: RowStatus, *, positive: bool, bounded: bool = False
) -> tuple[Floats, Bools]:
    values, invalid = sheet.numbers(column.heading)
    if bounded:
        values, sides = sheet.bounded_numbers(column.heading)
        invalid = invalid & (sides == 0)
    if positive and (not_positive := values <= 0).any():
        values, invalid = np.where(not_positive, np.nan, values), invalid | not_positive
    status.give(invalid, "invalid", f"{column.heading} is not {'a positive number' if positive else 'valid'}")
    unit = unit_in_name(name)
    factor = UNITS[column.unit] / UNITS[unit] if column.unit and unit else 1.0
    return values if factor == 1 else values * factor, invalid


def read_stature(
    sheet: Sheet, layout: Layout, name: str, days: Floats, status: RowStatus
) -> tuple[Floats, Bools]:
    """Length under two years and height from then on, and the rows with an invalid cell."""
    lengths, heights = layout.extras.get("length"), layout.numbers[name]
    read = {
        column: _read_number(sheet, column, name, status, positive=True)
        for column in filter(None, [heights, lengths])
    }
    invalid = np.logical_or.reduce([invalid for _, invalid in read.values()])
    height, length = None if heights == lengths else read[heights][0], read[lengths][0] if lengths else None
    lying = None
    if "position" in layout.extras:
        heading = layout.extras["position"].heading
        if sheet.convention(
            heading, lambda: any(label_key(label) in _LYING for label in sheet.labels(heading)[1])
        ):
            lying = _read_answers(sheet, heading, _LYING, "lying or standing", status)
        else:
            status.notes.append(f"{heading} was not used, since it says neither lying nor standing.")
    if length is None and lying is None:
        return read[heights][0], invalid
    values, converted = in_usual_posture(days, height, length, lying, LENGTH_UNITS[unit_in_name(name) or ""])
    if converted:
        status.notes.append(
            f"Rows moved by 0.7 cm, to lying length under two years and standing height after: {converted:,}."
        )
    return values, invalid


def _read_answers(
    sheet: Sheet, heading: str, meanings: dict[str, float], expected: str, status: RowStatus
) -> Floats:
    """A column of two answers as 1 and 0, or NaN."""
    codes, found = sheet.labels(heading)
    keys = [label_key(label) for label in found]
    if sheet.convention(("coded", heading), lambda: "2" in keys and "0" not in keys):  # 1 may be yes or no
        meanings = {key: answer for key, answer in meanings.items() if not key.isdigit()}
    answers = np.array([*(meanings.get(key, np.nan) for key in keys), np.nan])[codes]
    status.give(np.isnan(answers) & (codes >= 0), "invalid", f"{heading} is not {expected}")
    return answers


def _corrected_for_prematurity(sheet: Sheet, column: Column, days: Floats, status: RowStatus) -> Floats:
    weeks = _read_number(sheet, column, "gestation_weeks", status, positive=True)[0]
    possible = (weeks >= 20) & (weeks <= 46)
    status.give(~possible & ~np.isnan(weeks), "invalid", f"{column.heading} is not from 20 to 46 weeks")
    preterm = possible & (weeks < _PRETERM_WEEKS) & (days < SECOND_BIRTHDAY)
    status.give(preterm, "ok", "age corrected for prematurity")
    if preterm.any():
        status.notes.append(f"Ages corrected for birth before 37 weeks: {preterm.sum():,}.")
    return np.where(preterm, days - 7 * (_TERM_WEEKS - weeks), days)


def _read_ages(sheet: Sheet, layout: Layout, needs: Needs, status: RowStatus) -> tuple[Floats, Floats]:
    """Each row's age and interval, from the finest source that the row has."""
    size, own_unit = len(sheet.data), AGE_UNITS.get(needs.age_unit or "", 1.0)
    age, interval, invalid = np.full(size, np.nan), np.zeros(size), np.zeros(size, bool)
    if layout.dates:
        days, bad_birth, bad_visit = sheet.days_between(layout.dates)
        status.give(bad_birth, "invalid", "the birth date is not valid")
        status.give(bad_visit, "invalid", "the visit date is not valid")
        status.give(days < 0, "invalid", "the visit is before the birth")
        age, invalid = np.where(days < 0, np.nan, days / own_unit), bad_birth | bad_visit | (days < 0)
    for column, values, unreadable in _age_columns(sheet, layout, status):
        # Only a reference's own range can say whether ages may be negative, as before term.
        unreadable = unreadable | (values < 0) if needs.is_standard else unreadable
        factor = AGE_UNITS[column.unit] / own_unit if column.unit else 1.0
        step = _completed_step(sheet, column, values, needs, factor)
        needed = np.isnan(age) & ~invalid
        status.give(needed & unreadable, "invalid", f"{column.heading} is not valid")
        invalid = invalid | (needed & unreadable)
        needed &= ~unreadable
        if step:
            np.copyto(interval, is_whole(values, step) * (step * factor), where=needed)
        np.copyto(age, values * factor + interval / 2, where=needed)
        if step and (needed & ~np.isnan(values)).any():
            name = step_name(step, column.unit or needs.age_unit)
            status.notes.append(
                f"{column.heading} holds whole {name}, which are taken as completed and scored at the middle "
                "of each. If they are exact, pass exact_ages=True (--exact-ages)."
            )
    headings = [column.heading for column in layout.ages]
    absent = "a date" if layout.dates else headings[0] if len(headings) == 1 else "the age"
    status.give(np.isnan(age) & ~invalid, "missing", f"{absent} is missing")
    return age, interval


def _age_columns(sheet: Sheet, layout: Layout, status: RowStatus) -> list[tuple[Column, Floats, Bools]]:
    """The columns of ages, parsed. Years and months may be two parts of one age, as in 3 years 4 months."""
    columns = [(column, *sheet.numbers(column.heading)) for column in layout.ages]
    if [column.unit for column in layout.ages][-2:] != ["months", "years"]:
        return columns
    (in_months, months, bad_months), (in_years, years, bad_years) = columns[-2:]
    if sheet.convention(
        "years and months", lambda: bool(((years >= 1) & (months < 11.5)).sum() > (months > 12).sum())
    ):
        status.notes.append(f"{in_years.heading} and {in_months.heading} are added together.")
        total = np.where(np.isnan(years), 0, 12 * years) + months
        return [*columns[:-2], (in_months, total, bad_months | bad_years), columns[-1]]
    disagree = np.abs(months / 12 - years - 0.5) > 1.01
    status.give(disagree, "invalid", f"{in_months.heading} and {in_years.heading} disagree")
    return columns


def _completed_step(sheet: Sheet, column: Column, values: Floats, needs: Needs, factor: float) -> float:
    exact = sheet.source.exact_ages
    if needs.exact_ages if exact is None else exact:
        return 0.0
    # A column that states no unit is taken to count as the reference does.
    unit = column.unit or (needs.age_unit if exact is False else None)
    alike = needs.age_step if factor == 1 else 0.0  # 24 months are no sign of completed years
    return sheet.convention(("step", column, unit, alike), lambda: column_step(values, unit, alike))


def _read_groups(sheet: Sheet, layout: Layout, needs: Needs, status: RowStatus) -> Ints:
    if layout.by is None:
        return np.zeros(len(sheet.data), np.int64)
    codes, found = sheet.labels(layout.by)
    own = {label_key(group): place for place, group in enumerate(needs.groups)}
    sexes = [sex_of(group) for group in needs.groups]
    meanings = {label_key(code): meaning for code, meaning in (sheet.source.groups or {}).items()}
    # Beside H for hombre or homem, M is a woman.
    spanish = sheet.convention(
        ("H and M", layout.by), lambda: {"h", "m"} == set(map(label_key, found)) & {"h", "m", "f"}
    )

    def place(label: object) -> int | None:
        sex = None if spanish and label_key(label) == "m" else sex_of(label)
        return own.get(
            label_key(label), sexes.index(sex) if sex is not None and sexes.count(sex) == 1 else None
        )

    for meaning in meanings.values():
        if place(meaning) is None and sex_of(meaning) is None:
            raise ValueError(f"The reference has no group {meaning!r}. {suggest(meaning, needs.groups)}")
    matched = []
    for label in found:
        known = [place(meanings.get(label_key(label), label)), own.get(label_key(label)), UNKNOWN_GROUP]
        matched.append(next(at for at in known if at is not None))
    group, names = np.array([*matched, NO_GROUP]).take(codes), ", ".join(map(str, needs.groups))
    status.give(group == NO_GROUP, "missing", f"{layout.by} is missing")
    status.give(group == UNKNOWN_GROUP, "unknown_group", f"{layout.by} is not one of: {names}")
    if found and max(matched) < 0:
        status.doubts.append(
            f"{layout.by} holds {', '.join(map(repr, found[:5]))}, but the groups are {names}. Say what each "
            f"code means, as in groups={{{found[0]!r}: ...}} (--group {found[0]}=...)."
        )
    return group


def how_read(layout: Layout, needs: Needs) -> str:
    """One sentence on which column was taken for what."""
    parts = [f"{layout.by} as {needs.by}"] if layout.by else []
    parts += ["the dates of birth and visit as age"] * bool(layout.dates)
    parts += [f"{c.heading} as age in {c.unit or needs.age_unit or 'the same unit'}" for c in layout.ages]
    read = {column: in_words(name) for name, column in layout.numbers.items()}
    read |= {column: meaning for meaning, column in layout.extras.items()}
    parts += [f"{c.heading} as {what}" + (f" in {c.unit}" if c.unit else "") for c, what in read.items()]
    return f"Read {'; '.join(parts)}."

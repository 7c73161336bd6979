"""Read the children to be screened from a frame, as the chart's columns in the chart's units."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.checks import UnknownColumnError, check_choice, suggest
from quantour.charts.spec import ChartSpec
from quantour.charts.vocabulary import AGE_UNITS, LENGTH_UNITS, MASS_UNITS, role, unit_in_name
from quantour.tables import dates, find_column, label_key, labels, numbers

NO_GROUP, UNKNOWN_GROUP = -1, -2


@dataclass(frozen=True)
class Source:
    """Where a frame keeps what the chart needs. `GrowthChart.screen` describes the fields."""

    columns: Mapping[str, str] | None = None
    groups: Mapping[Any, str] | None = None
    age_unit: str | None = None
    birth_date: str | None = None
    visit_date: str | None = None
    date_order: str | None = None

    def column(self, name: str) -> str:
        """The frame's name for one of the chart's columns."""
        return {label_key(ours): theirs for ours, theirs in (self.columns or {}).items()}.get(
            label_key(name), name
        )

    def needed(self, spec: ChartSpec) -> tuple[list[str], list[str]]:
        """The frame's columns that hold labels or dates, and those that hold numbers."""
        own = [spec.age, *spec.covariates, *spec.measures, *filter(None, [spec.by])]
        for name in self.columns or ():
            if label_key(name) not in map(label_key, own):
                raise ValueError(f"The chart has no column {name!r} to rename. {suggest(name, own)}")
        if (self.birth_date is None) != (self.visit_date is None):
            raise ValueError("To work out ages from dates, name both the birth date and the visit date.")
        text = [self.birth_date, self.visit_date, spec.by and self.column(spec.by)]
        numeric = [*([] if self.birth_date else [spec.age]), *spec.covariates, *spec.measures]
        return list(filter(None, text)), [self.column(name) for name in numeric]

    @contextmanager
    def explaining_unknown_columns(self, spec: ChartSpec) -> Iterator[None]:
        """Add to "there is no such column" the option that settles it."""
        try:
            yield
        except UnknownColumnError as error:
            name, roles = str(error.name), {role(str(other)): other for other in error.choices}
            posture = {"height": "length", "length": "height"}.get(role(name) or "")
            if posture and posture in roles and role(name) not in roles:
                raise _other_posture(name, str(roles[posture])) from None
            if name not in (spec.age, spec.by, *spec.covariates, *spec.measures):
                raise
            remedy = f"Name your own with columns={{{name!r}: ...}} (--column {name}=...)"
            dated = ", or give birth_date and visit_date (--birth-date, --visit-date)" * (name == spec.age)
            raise ValueError(f"{error} {remedy}{dated}.") from None


@dataclass(frozen=True, eq=False)
class Visits:
    """One row per row of the frame."""

    names: list[str]  # the frame's names for the columns of `table`
    table: Floats  # exact age, covariates, measures; NaN where missing or invalid
    invalid: Bools
    group: Ints  # a place among the chart's groups, NO_GROUP or UNKNOWN_GROUP
    unknown_labels: list[str]
    age_unit: str | None  # of the frame's ages

    def predictors(self, spec: ChartSpec) -> Floats:
        """Age as the chart counts it, and the covariates."""
        return np.column_stack([spec.counted(self.table[:, 0]), self.table[:, 1 : -len(spec.measures)]])

    def values(self, spec: ChartSpec) -> Floats:
        """The measures, untransformed."""
        return self.table[:, -len(spec.measures) :]


def read_visits(frame: pd.DataFrame, spec: ChartSpec, groups: Sequence[object], source: Source) -> Visits:
    """Take what the chart needs from a frame, keeping every row."""
    text, numeric = source.needed(spec)
    with source.explaining_unknown_columns(spec):
        names = [str(find_column(frame, name)) for name in text + numeric][len(text) :]
    read = [numbers(frame, name) for name in names]
    unit: str | None
    if source.birth_date and source.visit_date:
        (born, bad_birth), (seen, bad_visit) = (
            dates(frame, name, date_order=source.date_order)
            for name in (source.birth_date, source.visit_date)
        )
        days = (seen - born) / np.timedelta64(1, "D")
        if spec.age_step and spec.step_name in ("months", "years"):  # 1 March is a month after 1 February
            months = seen.astype("M8[M]") - born.astype("M8[M]")
            short = (seen - seen.astype("M8[M]")) < (born - born.astype("M8[M]"))
            days = np.maximum(days, (months / np.timedelta64(1, "M") - short) * AGE_UNITS["months"])
        unit, names = "days", [f"the time from {source.birth_date} to {source.visit_date}", *names]
        read.insert(0, (days, bad_birth | bad_visit | (days < 0)))
    else:
        renamed = label_key(names[0]) != label_key(spec.age)
        unit = source.age_unit or (unit_in_name(names[0], AGE_UNITS) if renamed else None) or spec.age_unit
    table, invalid = (np.column_stack(part) for part in zip(*read, strict=True))
    if unit is not None and unit != spec.age_unit:
        check_choice(unit, "age_unit", AGE_UNITS)
        if spec.age_unit is None:
            raise ValueError(
                f"Ages in {unit} cannot be converted, since the chart does not know the unit of "
                f"{spec.age!r}. Make it with age_unit (--age-unit)."
            )
        table[:, 0] *= AGE_UNITS[unit] / AGE_UNITS[spec.age_unit]
    table[:, 1:] *= [
        _conversion(*pair) for pair in zip(names[1:], spec.covariates + spec.measures, strict=True)
    ]
    if spec.log:
        invalid[:, -len(spec.measures) :] |= table[:, -len(spec.measures) :] <= 0
    table[invalid] = np.nan
    return Visits(names, table, invalid, *_read_groups(frame, spec, groups, source), unit)


def _other_posture(ours: str, theirs: str) -> ValueError:
    return ValueError(
        f"The chart uses {ours!r}, but the data have {theirs!r}. Lying length exceeds standing height by "
        f"about 0.7 cm, so convert it into a column {ours!r}."
    )


def _conversion(theirs: str, ours: str) -> float:
    """The factor from one column's unit to another's, where both names state one."""
    if {role(theirs), role(ours)} == {"height", "length"}:
        raise _other_posture(ours, theirs)
    for units in (LENGTH_UNITS, MASS_UNITS):
        if (used := unit_in_name(theirs, units)) and (expected := unit_in_name(ours, units)):
            return units[used] / units[expected]
    return 1.0


def _read_groups(
    frame: pd.DataFrame, spec: ChartSpec, groups: Sequence[object], source: Source
) -> tuple[Ints, list[str]]:
    if spec.by is None:
        return np.zeros(len(frame), np.int64), []
    places = {label_key(group): place for place, group in enumerate(groups)}
    meanings = source.groups or {}
    for meaning in meanings.values():
        if label_key(meaning) not in places:
            raise ValueError(f"The chart has no group {meaning!r}. {suggest(meaning, groups)}")
    places |= {label_key(code): places[label_key(meaning)] for code, meaning in meanings.items()}
    codes, found = labels(frame, source.column(spec.by))
    matched = [places.get(label_key(label), UNKNOWN_GROUP) for label in found]
    unknown = [label for label, place in zip(found, matched, strict=True) if place == UNKNOWN_GROUP]
    return np.array([*matched, NO_GROUP])[codes], unknown

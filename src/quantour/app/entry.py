"""The form for one child: its fields, and its entries as a table of one row."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from quantour.app.menus import OFFERED_UNITS, TITLES
from quantour.charts.screening.driver import Screener, Screening
from quantour.charts.screening.vocabulary import SYMBOLS, heading_meaning, unit_in_name

_BORN, _SEEN = TITLES["birth_date"], TITLES["visit_date"]
_SELDOM_TAKEN = ("triceps", "subscapular")
# How the library's reasons speak of fields that they do not name by heading.
_ALSO_CALLED = {_BORN: ("birth date",), _SEEN: ("visit date", "the visit is"), "Age": ("the age", "a date")}


@dataclass(frozen=True)
class Field:
    """A box, or a menu if it has `choices`. One that is not `needed` is left out while it is empty."""

    name: str
    kind: str = "number"
    units: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    needed: bool = False
    hint: str = ""

    def heading(self, units: Mapping[str, str]) -> str:
        """The column's heading, with the unit that was chosen."""
        return f"{self.name} ({units.get(self.name, self.units[0])})" if self.units else self.name


def _number(name: str, *, needed: bool) -> Field:
    meaning = heading_meaning(name)
    if meaning not in OFFERED_UNITS or not unit_in_name(name):
        return Field(name, needed=needed)
    units = [SYMBOLS.get(unit, unit) for unit in OFFERED_UNITS[meaning]]
    return Field(TITLES[meaning], units=units, needed=needed)


def fields_for(screener: Screener) -> list[Field]:
    """What a reference, and the standard beside it, can use of one child."""
    needs, fields = screener.reference.needs, []
    if needs.by is not None:
        name = "Sex" if heading_meaning(needs.by) == "sex" else needs.by
        fields.append(Field(name, choices=[str(group) for group in needs.groups], needed=True))
    if needs.age is not None and needs.age_unit is not None and heading_meaning(needs.age) == "age":
        age = Field("Age", units=OFFERED_UNITS["age"], hint="or give both dates")
        fields += [age, Field(_BORN, "date"), Field(_SEEN, "date")]
    elif needs.age is not None:
        fields.append(Field(needs.age, needed=True))
    standard = screener.reference if needs.is_standard else screener.standard
    own = [] if needs.is_standard else [*needs.measures, *needs.covariates]
    fields += [_number(name, needed=True) for name in own]
    if needs.stature is not None:
        posture = [Field("Position", choices=["lying", "standing"], hint="if unusual for the age")]
    else:
        posture = []
    if standard is None:
        return fields + posture
    taken = {*map(heading_meaning, own), *_SELDOM_TAKEN}
    taken |= {"height"} if "length" in taken else set()
    for name in standard.needs.measures:
        if (meaning := heading_meaning(name)) not in taken:
            fields.append(_number(name, needed=needs.is_standard and meaning in ("height", "weight")))
    oedema = Field("Oedema", choices=["no", "yes"], hint="of both feet")
    return [*fields, oedema, *posture, Field("Gestation", "text", ["weeks"], hint="if born early")]


def as_table(fields: list[Field], values: Mapping[str, str], units: Mapping[str, str]) -> pd.DataFrame:
    """The entries, as typed, under headings that state their units."""
    typed = {item.name: values.get(item.name, "").strip() for item in fields}
    dated = bool(typed.get(_BORN)) and bool(typed.get(_SEEN) or not typed.get("Age"))
    kept = {_BORN: dated, _SEEN: dated, "Age": not dated or bool(typed.get("Age"))}
    return pd.DataFrame(
        {
            item.heading(units): pd.Series([typed[item.name] or np.nan], dtype=object)
            for item in fields
            if kept.get(item.name, item.needed or bool(typed[item.name]))
        }
    )


def field_of(sentence: str, fields: list[Field], units: Mapping[str, str]) -> str | None:
    """The field that one of the library's sentences names first."""
    places = {
        (sentence.index(called), -len(called)): item.name
        for item in fields
        for called in (item.heading(units), *_ALSO_CALLED.get(item.name, ()))
        if called in sentence
    }
    return places[min(places)] if places else None


def problems(screening: Screening, fields: list[Field], units: Mapping[str, str]) -> dict[str, str]:
    """What is wrong with each entry."""
    found: dict[str, dict[str, None]] = {}
    for answer in (screening.main, screening.standard or screening.main):
        for _, status, phrase in answer.status.problems:
            if status != "ok" and (name := field_of(phrase, fields, units)):
                found.setdefault(name, {})[phrase] = None
    return {name: "; ".join(phrases) for name, phrases in found.items()}

"""The menus by which a nurse says what a sheet's columns and codes mean."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from quantour.base.checks import OpenChoiceError
from quantour.charts.screening.driver import Screener, Screening
from quantour.charts.screening.visits import UNKNOWN_GROUP
from quantour.charts.screening.vocabulary import (
    BODY_MEASURES,
    SYMBOLS,
    heading_meaning,
    might_hold,
    role,
    unit_in_name,
    units_for,
)
from quantour.tables import label_key, labels
from quantour.tables.names import label_text

UNUSED, ID, SUBJECT = "(unused)", "(id)", "(subject)"
MOST_MENUS = 200  # of columns, and a tenth as many of codes
WHERE = "under “How the spreadsheet is read”"
# For each option that a screening's notes may advise, what a reader with only these menus does instead.
REMEDIES = {
    "columns": f"Say what each column holds {WHERE}.",
    "exact_ages": f"If they are exact, say so {WHERE}.",
    "groups": f"Say what each code means {WHERE}.",
    "id": f"To see names here, choose “Id or name” for their column {WHERE}.",
}
TITLES = {
    "sex": "Sex",
    "age": "Age",
    "birth_date": "Date of birth",
    "visit_date": "Date of visit",
    "height": "Height",
    "length": "Lying length",
    "weight": "Weight",
    "arm": "MUAC",
    "head": "Head circumference",
    "triceps": "Triceps skinfold",
    "subscapular": "Subscapular skinfold",
    "position": "Position",
    "oedema": "Oedema",
    "gestation": "Gestation",
}
# The units that people record, the commonest first.
OFFERED_UNITS = {
    "age": ["months", "years", "weeks", "days"],
    "height": ["centimetres", "inches", "metres", "millimetres"],
    "length": ["centimetres", "inches", "metres", "millimetres"],
    "weight": ["kilograms", "pounds", "grams"],
    "arm": ["centimetres", "millimetres"],
    "head": ["centimetres", "inches", "millimetres"],
    "triceps": ["millimetres"],
    "subscapular": ["millimetres"],
    "gestation": ["weeks", "days"],
}


def renamed(chosen: Mapping[str, str]) -> dict[str, str]:
    """The choice for each heading, as the `columns` option of a screening."""
    seen: dict[str, str] = {}
    for heading, choice in chosen.items():
        if choice != UNUSED and seen.setdefault(choice, heading) != heading:
            cause = f"The columns {seen[choice]!r} and {heading!r} cannot both hold the same thing."
            raise OpenChoiceError(cause, "", "columns")
    return {choice: heading for choice, heading in seen.items() if choice not in (ID, SUBJECT)}


def _choices(screener: Screener, heading: str) -> dict[str, str]:
    """What a column could hold. A unit in its heading overrules any other, so no other is offered."""
    needs, choices = screener.reference.needs, {}
    for name in filter(None, [needs.by, needs.age, *needs.covariates, *needs.measures]):
        meaning = heading_meaning(name)
        if meaning is None or (units_for(meaning) and not unit_in_name(name)):
            choices[name] = name
    for meaning, title in TITLES.items():
        stated = unit_in_name(heading, units_for(meaning))
        for unit in [stated] if stated else OFFERED_UNITS.get(meaning, []):
            choices[f"{meaning}_{SYMBOLS.get(unit, unit)}"] = f"{title} in {unit}"
        if meaning not in OFFERED_UNITS:
            choices[meaning] = title
    return choices | {ID: "Id or name", SUBJECT: "Id, to compare a child's visits", UNUSED: "Not used"}


def column_menus(
    screener: Screener, frame: pd.DataFrame, screening: Screening | None
) -> list[dict[str, Any]]:
    """For each column, its first cells, how it is read unless the nurse says otherwise, and the choices."""
    read = set(frame) - set(screening.unread(list(frame))) if screening else set()
    menus = []
    for heading in frame.columns[:MOST_MENUS]:
        meaning = heading_meaning(heading)
        unit = unit_in_name(heading, units_for(meaning))
        unclear = bool(units_for(meaning)) and unit is None and meaning != "gestation"
        unclear |= any(might_hold(heading, measure) for measure in BODY_MEASURES)
        if meaning in TITLES and not unclear and (heading in read or screening is None):
            default = TITLES[meaning] + (f" in {unit}" if unit else "")
        elif heading in read:
            default = "As headed"
        elif meaning == "id":
            default = "Id or name"
        else:
            default = "Choose…" if screening is None and (unclear or role(heading)) else "Not understood"
        cells = frame[heading].head(50).dropna().head(3)
        menus.append(
            {
                "name": heading,
                "hint": ", ".join(label_text(cell)[:24] for cell in cells),
                "choices": [["", default], *_choices(screener, heading).items()],
                "open": default == "Choose…",
            }
        )
    return menus


def code_menus(screening: Screening, frame: pd.DataFrame, chosen: Mapping[str, str]) -> list[dict[str, Any]]:
    """A menu for each code of sex or group that the reference does not know by itself."""
    visits, groups = screening.main.visits, screening.main.reference.needs.groups
    if visits.layout.by is None:
        return []
    codes, names = labels(frame, visits.layout.by)
    unknown, settled = set(codes[visits.group == UNKNOWN_GROUP].tolist()), set(map(label_key, chosen))
    choices = [["", "Choose…"], *([group, group] for group in groups)]
    return [
        {"name": name, "hint": f"in {visits.layout.by}", "choices": choices, "open": code in unknown}
        for code, name in enumerate(names)
        if code in unknown or label_key(name) in settled
    ][: MOST_MENUS // 10]

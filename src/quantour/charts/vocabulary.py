"""What a column's name says about its content: height or weight, and in which unit."""

import re

# Each unit in days, metres or kilograms. The commonest comes first.
AGE_UNITS = {"months": 30.4375, "years": 365.25, "days": 1.0, "weeks": 7.0}
LENGTH_UNITS = {"centimetres": 0.01, "metres": 1.0, "inches": 0.0254, "millimetres": 0.001}
MASS_UNITS = {"kilograms": 1.0, "pounds": 0.45359237, "grams": 0.001, "ounces": 0.028349523125}

_SPELLINGS = {
    "months": "months?|mos?|mths?|agemos|agemons|agemonths?",
    "years": "years?|yrs?|ageyrs|ageyears?",
    "days": "days?|agedays?",
    "weeks": "weeks?|wks?|ageweeks?",
    "centimetres": "cms?",
    "metres": "m|metres|meters",
    "inches": "in|inch|inches",
    "millimetres": "mm",
    "kilograms": "kgs?",
    "pounds": "lbs?|pounds",
    "grams": "g|grams",
    "ounces": "oz",
    "height": "height|stature|ht|hgt|htcm|heightcm|bmxht",
    "length": "length|len|lenhei|bmxrecum",
    "weight": "weight|wt|wgt|wtkg|weightkg|bmxwt",
}
_SYMBOLS = {"centimetres": "cm", "metres": "m", "inches": "in", "millimetres": "mm"}
_SYMBOLS |= {"kilograms": "kg", "pounds": "lb", "grams": "g", "ounces": "oz"}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).casefold())


def _mentions(name: str, meaning: str) -> bool:
    return any(re.fullmatch(_SPELLINGS[meaning], word) for word in _words(name))


def unit_in_name(name: str, units: dict[str, float]) -> str | None:
    """The one of `units` that a name such as ``age_months`` or ``Height (cm)`` spells out."""
    words = _words(name)
    return next((unit for unit in units if words and re.fullmatch(_SPELLINGS[unit], words[-1])), None)


def role(name: str) -> str | None:
    """Whether a column holds the body's "height", "length" or "weight"; a femur's length is not one."""
    parts = {"arm", "leg", "femur", "foot", "sitting", "knee", "head", "birth", "parent", "mother", "father"}
    if parts & set(_words(name)):
        return None
    return next((meaning for meaning in ("height", "length", "weight") if _mentions(name, meaning)), None)


def axis_label(name: str) -> str:
    """``height_cm`` as ``Height (cm)``; any other name as it is."""
    parts = re.fullmatch(r"([a-z]+)_([a-z]+)", name)
    unit = unit_in_name(name, AGE_UNITS | LENGTH_UNITS | MASS_UNITS)
    return f"{parts[1].capitalize()} ({_SYMBOLS.get(unit, unit)})" if parts and unit else name


def reason_phrases(measures: tuple[str, ...]) -> list[str]:
    """For each measure in turn, the words for being low and being high given the earlier measures."""
    adjectives = {"height": ("short", "tall"), "length": ("short", "tall"), "weight": ("light", "heavy")}
    phrases = []
    for place, name in enumerate(measures):
        given = " and ".join(role(earlier) or earlier for earlier in measures[:place])
        for words in adjectives.get(role(name) or "", (f"low {name}", f"high {name}")):
            phrases.append(f"{words} for {given}" if given else words)
    return phrases

"""The conditions that each standard's cut-offs name. The priorities are this project's own ordering."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from quantour.base.arrays import Bools, Floats, Ints
from quantour.charts.screening.ages import MONTH, SECOND_BIRTHDAY
from quantour.charts.screening.reference import Finding
from quantour.charts.screening.vocabulary import WEIGHT_FOR_HEIGHT
from quantour.charts.standards.indicators import FIFTH_BIRTHDAY, ROUNDING

Rule = tuple[str, str, Bools]  # words, priority, and the rows that meet it
_TYPED = 1e-9  # 115 mm is not under 11.5 cm, whatever the conversion rounds to


def arm_counts(days: Floats) -> Bools:
    """The ages at which arm circumference has cut-offs."""
    return (days >= 6 * MONTH) & (days < FIFTH_BIRTHDAY)


def findings(
    standard: str, z: dict[str, Floats], values: dict[str, Floats], days: Floats, oedema: Bools, coarse: Bools
) -> list[tuple[Finding, Ints]]:
    """Each finding with its rows, the gravest only of each kind.

    `values` holds the measures, ``bmi`` and ``bmi_percent_of_95th``. Where ages are `coarse`, only the
    rules for wasting and excess weight apply, and they are WHO's under either standard.
    """
    found = []
    for rules in _kinds(standard, z, values, days, oedema, coarse):
        named = np.zeros(len(days), bool)
        for words, priority, meets in rules:
            if (rows := np.flatnonzero(meets & ~named)).size:
                found.append((Finding(words, priority), rows))
                named |= meets
    return found


def _kinds(
    standard: str, z: dict[str, Floats], values: dict[str, Floats], days: Floats, oedema: Bools, coarse: Bools
) -> Iterator[list[Rule]]:
    """The rules of each kind of finding, the gravest first."""
    absent = np.broadcast_to(np.nan, len(days))
    height, weight, bmi, for_height, head = (
        z.get(name, absent)
        for name in ("height_for_age", "weight_for_age", "bmi_for_age", WEIGHT_FOR_HEIGHT, "head_for_age")
    )
    cdc = (days >= SECOND_BIRTHDAY) & ~coarse & (standard == "cdc")
    who, older = ~cdc & ~coarse, ~cdc & (days >= FIFTH_BIRTHDAY)
    young, for_height = ~cdc & ~older, np.where(np.isnan(for_height), bmi, for_height)
    arm = np.where(arm_counts(days), values["arm_cm"], np.nan) if "arm_cm" in values else absent

    def under(scores: Floats, cutoff: float) -> Bools:
        return scores < cutoff - ROUNDING

    def over(scores: Floats, cutoff: float) -> Bools:
        return scores > cutoff + ROUNDING

    yield [
        ("severely wasted", "urgent", young & under(for_height, -3) | (arm < 11.5 - _TYPED) | oedema),
        ("severely thin", "urgent", older & under(bmi, -3)),
        ("wasted", "high", young & under(for_height, -2) | (arm < 12.5 - _TYPED)),
        ("thin", "high", older & under(bmi, -2)),
    ]
    yield [
        ("severely stunted", "high", who & under(height, -3)),
        ("stunted", "review", who & under(height, -2)),
        ("short", "review", cdc & (height < ndtri(0.05))),
        ("very tall", "review", who & over(height, 3)),
    ]
    yield [
        ("severely underweight", "high", who & under(weight, -3) | oedema),
        ("underweight", "urgent", cdc & (bmi < -3)),
        ("underweight", "review", who & under(weight, -2) | cdc & (bmi < ndtri(0.05))),
    ]
    extreme = (values.get("bmi_percent_of_95th", absent) >= 120) | (values.get("bmi", absent) >= 35)
    yield [
        ("severely obese", "high", older & over(bmi, 3) | cdc & extreme & ~np.isnan(bmi)),
        ("obese", "review", young & over(for_height, 3) | older & over(bmi, 2) | cdc & (bmi >= ndtri(0.95))),
        (
            "overweight",
            "review",
            young & over(for_height, 2) | older & over(bmi, 1) | cdc & (bmi >= ndtri(0.85)),
        ),
    ]
    if "head_for_age" in z:
        yield [("small head", "review", who & under(head, -2)), ("large head", "review", who & over(head, 2))]

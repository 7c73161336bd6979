"""Who counts towards each prevalence, and who has the condition. Each includes its graver form."""

import numpy as np
from scipy.special import ndtri

from quantour.base.arrays import Bools, Floats
from quantour.charts.screening.ages import SECOND_BIRTHDAY, too_coarse
from quantour.charts.screening.driver import Answer
from quantour.charts.screening.vocabulary import WEIGHT_FOR_HEIGHT
from quantour.charts.standards.indicators import FIFTH_BIRTHDAY, ROUNDING
from quantour.charts.standards.scoring import measured


def plausible_scores(answer: Answer) -> dict[str, Floats]:
    """The z-scores, with implausible ones left out one indicator at a time."""
    return {name: np.where(answer.scores.implausible[name], np.nan, z) for name, z in answer.scores.z.items()}


def conditions(standard: str, answer: Answer) -> dict[str, Floats]:
    """For each condition that anyone can be judged on: 1 or 0 for each child, or NaN."""
    visits, z = answer.visits, plausible_scores(answer)
    found: dict[str, Floats] = {}
    days, absent = visits.age, np.full(len(visits.age), np.nan)
    height, weight, bmi, for_height = (
        z.get(name, absent) for name in ("height_for_age", "weight_for_age", "bmi_for_age", WEIGHT_FOR_HEIGHT)
    )
    cdc = (days >= SECOND_BIRTHDAY) & ~too_coarse(days, visits.interval) & (standard == "cdc")
    older = ~cdc & (days >= FIFTH_BIRTHDAY)
    young = ~cdc & ~older
    # Oedema makes weight misleading, and counts as the graver form.
    for_height, weight = (np.where(visits.oedema, -np.inf, scores) for scores in (for_height, weight))

    def count(name: str, scope: Bools, scores: Floats, meets: Bools) -> None:
        if (judged := scope & ~np.isnan(scores)).any():
            found[name] = np.where(judged, meets, found.get(name, absent))

    for name, scope, scores in [
        ("stunted", ~cdc, height),
        ("wasted", young, for_height),
        ("thin", older, bmi),
        ("underweight", ~cdc & (~np.isinf(weight) | young), weight),
    ]:
        count(name, scope, scores, scores < -2 - ROUNDING)
        count(f"severely {name}", scope, scores, scores < -3 - ROUNDING)
    count("short", cdc, height, height < ndtri(0.05))
    count("underweight", cdc, bmi, bmi < ndtri(0.05))
    for name, cutoff, centile in (("overweight", 2, 0.85), ("obese", 3, 0.95)):
        count(name, young, for_height, for_height > cutoff + ROUNDING)
        count(name, older, bmi, bmi > cutoff - 1 + ROUNDING)
        count(name, cdc, bmi, bmi >= ndtri(centile))
    percent = answer.scores.columns.get("bmi_percent_of_95th", absent)
    count("severely obese", older, bmi, bmi > 3 + ROUNDING)
    count("severely obese", cdc, bmi, (percent >= 120) | (measured(visits).get("bmi", absent) >= 35))
    return found

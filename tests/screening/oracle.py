"""The clinical rules for one child at a time, sharing no code with quantour."""

import math
from bisect import bisect_right
from functools import cache
from statistics import NormalDist

from tests.datasets import load

NORMAL, MONTH = NormalDist(), 30.4375
RANK = {"urgent": 0, "high": 1, "review": 2}


@cache
def table(file, indicator, sex):
    rows = load(f"standards/{file}").query("indicator == @indicator and sex == @sex")
    return rows.x.tolist(), rows[["L", "M", "S"]].to_numpy().tolist()


def lms(file, indicator, sex, x):
    grid, rows = table(file, indicator, sex)
    if x is None or not grid or not grid[0] <= x <= grid[-1]:
        return None
    below = min(bisect_right(grid, x), len(grid) - 1) - 1
    share = (x - grid[below]) / (grid[below + 1] - grid[below])
    return [low + share * (high - low) for low, high in zip(rows[below], rows[below + 1], strict=True)]


def value_at(z, L, M, S):
    return M * (1 + L * S * z) ** (1 / L)


def z_of(y, curves, rescaled=False):
    if y is None or curves is None:
        return None
    L, M, S = curves
    z = ((y / M) ** L - 1) / (L * S)
    if rescaled and abs(z) > 3:
        side = math.copysign(1, z)
        third, second = value_at(3 * side, *curves), value_at(2 * side, *curves)
        return 3 * side + (y - third) / abs(third - second)
    return z


def first_met(value, *rules):
    """The first rule (cut-off, words, priority) that a rounded z lies beyond."""
    for cutoff, *finding in rules if value is not None else ():
        if round(value, 2) < cutoff < 0 or round(value, 2) > cutoff > 0:
            return [tuple(finding)]
    return []


def findings(standard, sex, months, height=None, length=None, weight=None, arm=None):
    """A child's findings and priority. `length` is None if the table has no such column."""
    days = math.floor(months * MONTH + 0.5)
    if length is not None and days < 731:
        stature = length if length == length else height + 0.7 * (months >= 9)
    elif length is not None:
        stature = height if height == height else length - 0.7
    else:
        stature = height
    stature, weight, arm = (x if x is not None and x == x else None for x in (stature, weight, arm))
    bmi = weight / (stature / 100) ** 2 if weight and stature else None
    found = (
        _cdc(sex, months, stature, bmi)
        if standard == "cdc" and months >= 24
        else _who(sex, months, days, stature, weight, bmi)
    )
    if arm is not None and 6 <= months < 60 and arm < 12.5 and ("severely wasted", "urgent") not in found:
        found = [item for item in found if item[0] != "wasted"]
        found.append(("severely wasted", "urgent") if arm < 11.5 else ("wasted", "high"))
    return {words for words, _ in found}, min((priority for _, priority in found), key=RANK.get, default=None)


def _who(sex, months, days, stature, weight, bmi):
    if months >= 229:
        return []
    file, x = ("who2006.csv.gz", days) if months < 60 else ("who2007.csv", months)
    height_z = z_of(stature, lms(file, "height_for_age", sex, x))
    weight_z = z_of(weight, lms(file, "weight_for_age", sex, x) if months < 121 else None, True)
    bmi_z = z_of(bmi, lms(file, "bmi_for_age", sex, x), True)
    found = first_met(
        height_z, (-3, "severely stunted", "high"), (-2, "stunted", "review"), (3, "very tall", "review")
    )
    found += first_met(weight_z, (-3, "severely underweight", "high"), (-2, "underweight", "review"))
    if months >= 60:
        thin = [(-3, "severely thin", "urgent"), (-2, "thin", "high")]
        heavy = [(3, "severely obese", "high"), (2, "obese", "review"), (1, "overweight", "review")]
        return found + first_met(bmi_z, *thin, *heavy)
    z = z_of(
        weight, lms(file, "weight_for_length" if days < 731 else "weight_for_height", sex, stature), True
    )
    thin = [(-3, "severely wasted", "urgent"), (-2, "wasted", "high")]
    return found + first_met(
        bmi_z if z is None else z, *thin, (3, "obese", "review"), (2, "overweight", "review")
    )


def _cdc(sex, months, stature, bmi):
    height_z, found = z_of(stature, lms("cdc2000.csv", "height_for_age", sex, months)), []
    if height_z is not None and NORMAL.cdf(height_z) < 0.05:
        found.append(("short", "review"))
    if bmi is None:
        return found
    curves = lms("cdc2000.csv", "bmi_for_age", sex, months)
    p5, p85, p95 = (value_at(NORMAL.inv_cdf(level), *curves) for level in (0.05, 0.85, 0.95))
    for meets, finding in [
        (z_of(bmi, curves) < -3, ("underweight", "urgent")),
        (bmi < p5, ("underweight", "review")),
        (bmi >= min(1.2 * p95, 35), ("severely obese", "high")),
        (bmi >= p95, ("obese", "review")),
        (bmi >= p85, ("overweight", "review")),
    ]:
        if meets:
            return [*found, finding]
    return found


def expected(standard, survey):
    """The findings of a survey's children, whose ages are completed months."""
    return [
        findings(
            standard,
            row["sex"],
            row["age_months"] + 0.5,
            *map(row.get, ["height_cm", "length_cm", "weight_kg", "arm_cm"]),
        )
        for row in survey.to_dict("records")
    ]

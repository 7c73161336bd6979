"""Calibration of growth charts.

Charts have the default settings and a coverage of 0.95. Each child is screened on a chart fitted by sex to
the other four fifths. Small charts are fitted 20 times to 600 children (of one sex in NHANES) and screen all
the rest. A spoilt reference has rows in other units, coded or swapped, in eight ways, and its flags are
compared with those of a chart fitted without those rows. Change centiles come from charts fitted to other
children.
"""

import numpy as np
import pandas as pd

import quantour as qt
from benchmarks.harness import Result, load, share
from tests.charts.test_dirty_references import FAULTS, flags
from tests.growth import (
    COLUMNS,
    cross_validate,
    cross_validate_years,
    flagged_by_sixth,
    held_out_changes,
    rows_given_away,
    small_fits,
    with_lengths,
)


def at_least(work, value, lowest, aim=None):
    target = f"at least {100 * lowest:g}%" + (f" (aim {aim:.0%})" if aim else "")
    return Result(work, f"{value:.2%}", target=target, met=value >= lowest)


def held_out(name, children, pool):
    screened, mass = cross_validate(children, by="sex")
    yield share(f"{name}: flagged", screened.flagged.mean(), 0.04, 0.06)
    yield share(f"{name}: flagged in each sixth of the ages", flagged_by_sixth(screened), 0.025, 0.08)
    infants = screened.flagged[screened.age_months < 3]
    work = f"{name}: flagged in the first three months, of {len(infants)} children"
    yield Result(work, f"{infants.mean():.2%}", target="under 9%", met=infants.mean() < 0.09)
    yield share(f"{name}: mass beyond the p = 0.05 lines", mass, 0.045, 0.056)
    fits = list(small_fits(pool))
    yield share(
        f"{name}, 600 children: flagged", np.mean([fit[2].flagged.mean() for fit in fits]), 0.03, 0.065
    )
    leaked = sum(rows_given_away(chart, few) for chart, few, _ in fits) / (600 * len(fits))
    yield share(f"{name}, 600 children: rows that the file's lines give back", leaked, 0, 0.001)


def completed_years(name, children):
    screened = cross_validate_years(children)
    by_quarter = screened.flagged.groupby(screened.age_months % 12 // 3).mean()
    for which, quarter in [("first", 0), ("last", 3)]:
        work = f"{name} in completed years, screened in days: flagged in a year's {which} quarter"
        yield share(work, by_quarter[quarter], 0.025, 0.08)


def spoilt_references(children):
    for part in (0.05, 0.1, 0.2):
        bad = children.sample(frac=part, random_state=1)
        good = children.drop(bad.index)
        clean, agreed = flags(qt.growth_chart(good, **COLUMNS, by="sex"), children), []
        for spoil in FAULTS.values():
            chart = qt.growth_chart(pd.concat([good, spoil(bad)]), **COLUMNS, by="sex")
            agreed.append((flags(chart, children) == clean).mean())
        yield at_least(f"Nepal, {part:.0%} of rows spoilt: flags that agree, at worst", min(agreed), 0.985)


def changes():
    real, lighter, shorter = held_out_changes(load("nepal_visits.csv"))
    yield share("Nepal: visits with `change_centile` over 95", real, 0.03, 0.08)
    yield at_least("The same for visits made 10% lighter", lighter, 0.45, aim=0.65)
    yield at_least("The same for visits made 4 cm shorter", shorter, 0.85)
    real, _, _ = held_out_changes(load("berkeley_growth.csv"))
    yield share("Berkeley: visits with `change_centile` over 95", real, 0.03, 0.08)


def run():
    nepal = load("nepal_children.csv").dropna(subset=COLUMNS["measures"]).reset_index(drop=True)
    nhanes = load("nhanes_2011_2018_children.csv")
    heights = with_lengths(nhanes).drop(columns="length_cm")
    yield from held_out("Nepal", nepal, nepal)
    yield from held_out("NHANES", heights, heights.query("sex == 'female'"))
    yield from completed_years("Nepal", nepal)
    yield from completed_years("NHANES", nhanes)
    yield from spoilt_references(nepal)
    yield from changes()

"""Calibration of growth charts.

Default settings, coverage 0.95. Each child is screened on a chart fitted to the other four fifths, by sex.
Small charts are fitted 20 times to 600 children (of one sex in NHANES) and screen all the rest.
"""

import numpy as np

from benchmarks.harness import Result, load
from tests.growth import cross_validate, flagged_by_sixth, rows_given_away, small_fits, with_lengths


def share(work, values, lowest, highest):
    values = np.atleast_1d(values)
    shown = f"{values.min():.2%}" + (f" to {values.max():.2%}" if len(values) > 1 else "")
    met = lowest <= values.min() and values.max() <= highest
    return Result(work, shown, target=f"{lowest:.1%} to {highest:.1%}", met=met)


def run():
    nepal = load("nepal_children.csv").dropna(subset=["height_cm", "weight_kg"])
    nhanes = with_lengths(load("nhanes_2011_2018_children.csv"))
    for name, children, pool in [
        ("Nepal", nepal, nepal),
        ("NHANES", nhanes, nhanes.query("sex == 'female'")),
    ]:
        screened, mass = cross_validate(children, by="sex")
        yield share(f"{name}: flagged", screened.flagged.mean(), 0.035, 0.06)
        yield share(f"{name}: flagged in each sixth of the ages", flagged_by_sixth(screened), 0.025, 0.08)
        yield share(f"{name}: mass beyond the p = 0.05 lines", mass, 0.045, 0.056)
        fits = list(small_fits(pool))
        yield share(
            f"{name}, 600 children: flagged", np.mean([fit[2].flagged.mean() for fit in fits]), 0.03, 0.065
        )
        leaked = sum(rows_given_away(chart, few) for chart, few, _ in fits) / (600 * len(fits))
        yield share(f"{name}, 600 children: rows that the file's lines give back", leaked, 0, 0.001)

"""Growth charts beside the first release.

No peer fits this chart, so the baseline is quantour 0.1.0 (commit 332ed64), which the suite takes from git.
The two versions take turns on the same rows, each in its own process. Each screens on a chart that it fitted
by sex to 8,000 simulated children, whose ages are exact unless the row says otherwise. Default screening
includes WHO's findings, which the release does not give, and `standard=None` leaves them out. On a chart of
completed months the release rounds exact ages down, so it evaluates its curves at only 61 of them.
"""

from functools import partial

import numpy as np
import pandas as pd

import quantour as qt
from benchmarks import chart_accuracy
from benchmarks.harness import Result, cost, duration, load, our_time, speedup
from benchmarks.release import ROOT, fit, in_turns, released_source, screen, timer
from tests.growth import COLUMNS, simulated_children, with_lengths


def screenings():
    """The reference and the million rows to screen, for each kind of age."""
    exact, completed = (simulated_children(8000, whole_months=whole) for whole in (False, True))
    different, months = (simulated_children(10**6, 1, whole) for whole in (False, True))
    days = different.assign(age_months=(different.age_months * 30.4375).round() / 30.4375)
    return {
        "all ages different": (exact, different),
        "ages to the day": (exact, days),
        "completed months, on a chart of completed months": (completed, months),
        "all ages different, on a chart of completed months": (completed, different),
    }


def beside_release():
    girls = with_lengths(load("nhanes_2011_2018_children.csv")).query("sex == 'female'")
    with (
        released_source() as source,
        timer(source) as old,
        timer(ROOT / "src") as new,
        timer(ROOT / "src") as joint_only,
    ):
        job = partial(fit, girls.drop(columns="length_cm"), **COLUMNS)
        released, ours = in_turns((old, job), (new, job))
        yield speedup(f"Fit {len(girls):,} NHANES girls", ours, "the release", released, at_least=2, aim=4)
        for ages, (reference, rows) in screenings().items():
            job, without = (
                partial(screen, reference, rows, options, **COLUMNS, by="sex")
                for options in ({}, {"standard": None})
            )
            released, ours, alone = in_turns((old, job), (new, job), (joint_only, without))
            baseline = f"the release, {duration(released)}"
            work, ratio = f"Screen a million rows, {ages}", released / ours
            yield Result(work, duration(ours), baseline, f"{ratio:.2f}x", "1x", ratio >= 1)
            yield Result(
                "The same with `standard=None`", duration(alone), baseline, f"{released / alone:.2f}x"
            )


def ten_times_the_children(count=7652):
    curves, rng = pd.read_csv(chart_accuracy.CURVES), np.random.default_rng(0)

    def mixed(count):
        children = chart_accuracy.draw(curves, "mixed", rng.uniform(0.05, 19.9, count), rng)
        return children.assign(age_months=12 * children.pop("age_years"))

    for population, draw in {
        "under five, in completed months": simulated_children,
        "under five, in exact ages": partial(simulated_children, whole_months=False),
        "under twenty, in exact ages": mixed,
    }.items():
        few, many = (our_time(partial(qt.growth_chart, draw(n), **COLUMNS), 3) for n in (count, 10 * count))
        yield cost(f"Fit {10 * count:,} simulated children {population}", many, "a tenth of them", few, 12)


def run():
    yield from beside_release()
    yield from ten_times_the_children()

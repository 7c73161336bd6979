"""Growth charts and start-up.

No peer fits this chart, so a fit stands beside the time that the fastest quantile solver would need for
the final fold fits alone. Commands are timed as whole processes, with the kernels already compiled
unless the row says otherwise.
"""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import quantour as qt
from benchmarks.harness import Result, best_time, cost, duration, load, our_time, process, speedup
from benchmarks.quantile_peers import fastest_peer
from tests.growth import COLUMNS, simulated_children, with_lengths


def fitting():
    girls = with_lengths(load("nhanes_2011_2018_children.csv")).query("sex == 'female'")
    curves = qt.growth_chart(girls, **COLUMNS).reference().curves
    fold = girls.sample(frac=0.8, random_state=0)
    X, Y = (
        curves.terms.design(fold[["age_months"]].to_numpy(float)),
        np.log(fold[COLUMNS["measures"]].to_numpy()),
    )
    name, each = fastest_peer(
        X, Y @ curves.joint.normals[3::17].T, [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5]
    )
    ours = our_time(lambda: qt.growth_chart(girls, **COLUMNS), 2)
    yield speedup(f"Fit with knot search, {len(girls):,} NHANES girls", ours, name, each * 5 * 7 * 120)
    many = simulated_children(10 * len(girls), whole_months=False)
    yield cost(
        "Fit, ten times the children",
        best_time(lambda: qt.growth_chart(many, **COLUMNS)),
        "the row above",
        ours,
        14,
    )


def screening(folder):
    chart = qt.growth_chart(simulated_children(8000, whole_months=False), **COLUMNS, by="sex")
    chart.save(folder / "chart.json")
    million = simulated_children(10**6, seed=1, whole_months=False).round(6)
    million.to_csv(folder / "million.csv", index=False)
    to_the_day = (million.age_months * 30.4375).round() / 30.4375
    million.assign(age_months=to_the_day.round(3)).to_csv(folder / "days.csv", index=False)
    for threads, on in [(1, "one thread"), (2, "two threads")]:
        with qt.use_threads(threads), pd.option_context("mode.max_threads", threads):
            for name, ages in [("days.csv", "ages to the day"), ("million.csv", "all ages different")]:
                reading = best_time(lambda name=name: pd.read_csv(folder / name))
                frame, work = pd.read_csv(folder / name), f"a million rows, {ages}, {on} each"
                for kind, rows in [("pandas", frame), ("polars", pl.from_pandas(frame))]:
                    ours = our_time(lambda rows=rows: chart.screen(rows))
                    yield cost(f"`screen` on {kind}: {work}", ours, "`read_csv`", reading, 20)
                arguments = ["-m", "quantour", "screen", "chart.json", name, "--out", "out.csv"]
                ours = best_time(process(*arguments, folder=folder, NUMBA_NUM_THREADS=str(threads)), 5)
                yield cost(f"`quantour screen`, CSV to CSV: {work}", ours, "`read_csv`", reading, 20)
    tracemalloc.start()
    chart.screen(million)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield Result("Memory to screen them", f"{peak / 1e6:.0f} MB", target="under 1 GB", met=peak < 1e9)
    yield Result("Screen one child", duration(our_time(lambda: chart.screen(million[:1]))))


def start_up(folder):
    imports = best_time(process("-c", "import numba, pandas, matplotlib.pyplot", folder=folder), 3)
    cache = str(folder / "cache")
    first = best_time(process("-m", "quantour", "demo", folder=folder, NUMBA_CACHE_DIR=cache))
    yield Result(
        "First `quantour demo`, which compiles", duration(first), target="about 30 s", met=first < 35
    )
    warm = best_time(process("-m", "quantour", "demo", folder=folder, NUMBA_CACHE_DIR=cache), 8)
    yield cost("`quantour demo`", warm, "importing numba, pandas and pyplot", imports, 5)
    yield Result("`quantour --help`", duration(best_time(process("-m", "quantour", "--help", folder=folder))))


def run():
    with tempfile.TemporaryDirectory() as folder:
        yield from start_up(Path(folder))
        yield from screening(Path(folder))
    yield from fitting()

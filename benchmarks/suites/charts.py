"""Screening on a chart, and start-up.

Screening has its default options, so it includes WHO's findings. Commands are timed as whole processes, with
the kernels already compiled unless the row says otherwise.
"""

import tempfile
import tracemalloc
from pathlib import Path

import pandas as pd
import polars as pl

import quantour as qt
from benchmarks.harness import Result, best_time, cost, duration, our_time, process
from tests.growth import COLUMNS, simulated_children


def screening(folder):
    chart = qt.growth_chart(simulated_children(8000, whole_months=False), **COLUMNS, by="sex")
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

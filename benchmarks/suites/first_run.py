"""The first run, which compiles.

Each row is a whole process that starts with an empty cache. The baseline is quantour 0.1.0 (commit 332ed64),
which the suite takes from git. The two take turns, and each time is the better of two.
"""

import tempfile

from benchmarks.harness import best_time, cost, process
from benchmarks.release import ROOT, released_source

POINTS = "import numpy as np, quantour as qt; x = np.random.default_rng(0).normal(size=(2000, 3)); "
CHART = """
import quantour as qt
children = qt.charts.example_children().dropna(subset="height_cm")
qt.growth_chart(children, measures=["height_cm", "weight_kg"], age="age_years", by="sex").screen(children)
"""
WORK = {
    "Fit a joint chart to 3,000 children and screen them": (CHART, 0.6),
    "A quantile regression": (POINTS + "qt.fit_quantile(x[:, :2], x[:, 2], 0.5)", 1),
    "An envelope": (POINTS + "qt.envelope(x[:, :2], 0.1)", 1),
    "Peeling in the plane": (POINTS + "qt.peel_hulls(x[:, :2])", 1),
}


def first_run(script, source):
    with tempfile.TemporaryDirectory() as folder:
        return best_time(process("-c", script, folder=folder, NUMBA_CACHE_DIR=folder, PYTHONPATH=str(source)))


def run():
    with released_source() as released:
        for work, (script, at_most) in WORK.items():
            turns = [[first_run(script, source) for source in (ROOT / "src", released)] for _ in range(2)]
            ours, theirs = map(min, zip(*turns, strict=True))
            yield cost(work, ours, "0.1.0", theirs, at_most)

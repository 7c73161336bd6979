"""Screening against WHO.

The bare formulas look up L, M and S and compute four z-scores in NumPy, for clean arrays with sex already
coded. They check nothing, and give no centiles or findings. Their scores are compared with ours.
"""

import itertools
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import quantour as qt
from benchmarks.harness import Result, best_time, cost, duration, our_time, process
from tests.growth import simulated_children

INDICATORS = ["height_for_age", "weight_for_age", "bmi_for_age", "weight_for_height"]


def bare_formulas():
    published = pd.read_csv(files("quantour") / "data/standards/who2006.csv.gz").sort_values(["sex", "x"])
    tables = {
        name: rows[["L", "M", "S"]].to_numpy().T.copy() for name, rows in published.groupby("indicator")
    }
    by_size = np.hstack([tables["weight_for_length"], tables["weight_for_height"]])

    def zscore(y, L, M, S, rescale=True):
        z = ((y / M) ** L - 1) / (L * S)
        if rescale:
            far = np.flatnonzero(np.abs(z) > 3)
            side, L, M, S = np.sign(z[far]), L[far], M[far], S[far]
            second, third = (M * (1 + L * S * side * at) ** (1 / L) for at in (2, 3))
            z[far] = 3 * side + (y[far] - third) / np.abs(third - second)
        return z

    def score(male, days, height, weight):
        row, lying = days + 1827 * male, days < 731
        position = 10 * (height - np.where(lying, 45, 65))
        inside = (position >= 0) & (position <= np.where(lying, 650, 550))
        below = np.where(inside, position, 0).astype(int)
        place = below + np.where(lying, 651 * male, 1302 + 551 * male)
        low, high = by_size.take(place, axis=1), by_size.take(place + 1, axis=1, mode="clip")
        return [
            zscore(height, *tables["height_for_age"].take(row, axis=1), rescale=False),
            zscore(weight, *tables["weight_for_age"].take(row, axis=1)),
            zscore(weight / (height / 100) ** 2, *tables["bmi_for_age"].take(row, axis=1)),
            np.where(inside, zscore(weight, *(low + (position - below) * inside * (high - low))), np.nan),
        ]

    return score


def run():
    who, score = qt.standard("who"), bare_formulas()
    children = simulated_children(10**6, whole_months=False)
    children.insert(2, "age_days", (children.pop("age_months") * 30.43).astype(int))
    starved = children.eval("weight_kg = 0.7 * weight_kg").round(1)
    for name, rows in [("healthy", children), ("all malnourished", starved)]:
        arrays = [(rows.sex == "male").to_numpy(int), *(rows[c].to_numpy() for c in rows.columns[2:])]
        ours = who.screen(rows)[[f"{indicator}_z" for indicator in INDICATORS]]
        np.testing.assert_allclose(ours.T, score(*arrays), atol=1e-8)
        bare = best_time(lambda arrays=arrays: score(*arrays), 2)
        for kind, frame in [("pandas", rows), ("polars", pl.from_pandas(rows))]:
            time = our_time(lambda frame=frame: who.screen(frame), 2)
            yield cost(f"A million children, {name}, in {kind}", time, "the bare formulas", bare, 3)
    yield Result("One child", duration(our_time(lambda: who.screen(children[:1]))))

    with tempfile.TemporaryDirectory() as folder:
        children[:500].to_csv(Path(folder, "clinic.csv"), index=False)
        caches = (f"{folder}/cache{run}" for run in itertools.count())
        arguments = ["-m", "quantour", "screen", "who", "clinic.csv", "--out", "out.csv"]
        first = best_time(lambda: process(*arguments, folder=folder, NUMBA_CACHE_DIR=next(caches))(), 4)
        imports = best_time(process("-c", "import pandas", folder=folder), 3)
        yield cost("The first `quantour screen who`, 500 rows", first, "`import pandas`", imports, 2.5)

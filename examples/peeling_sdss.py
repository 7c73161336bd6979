"""Lee's analysis of quasar and galaxy colours in the Sloan Digital Sky Survey, on other SDSS samples.

The slides' quasars (DR4) have median (0.25, 0.16, 0.19, 0.07) and volumes 474, 14.4 and 4.4; their galaxies
have (1.79, 0.96, 0.42, 0.37) and 4,919, 4.3 and 1.1. The galaxies here are fewer, and brighter than 20.
"""

import os
import sys
from pathlib import Path

import numpy as np

import quantour as qt
from quantour.plots.style import save_picture

if not os.environ.get("QUANTOUR_DATA"):
    print(
        "Skipped: set QUANTOUR_DATA to the folder with sdss_quasars.csv.gz and sdss_galaxies_quasars.csv.gz."
    )
    sys.exit()

BANDS, COLOURS, folder = list("ugriz"), ["u-g", "g-r", "r-i", "i-z"], Path(os.environ["QUANTOUR_DATA"])
np.set_printoptions(precision=3, suppress=True)
mixed = qt.read_table(folder / "sdss_galaxies_quasars.csv.gz", numeric=BANDS)
tables = {
    "quasars": qt.read_table(folder / "sdss_quasars.csv.gz", numeric=BANDS),
    "galaxies": mixed[mixed["class"] == "galaxy"],
}
for name, table in tables.items():
    magnitudes = table[BANDS].to_numpy()
    colours = -np.diff(magnitudes[(magnitudes != 0).all(axis=1)])  # a magnitude of 0 is not a measurement
    peeling, stream = qt.peel_hulls(colours, names=COLOURS), qt.peeling.PeelingStream()
    stream.add(colours)
    level = peeling.level_outliers(0.01)
    print(f"{name}: {peeling}, in {', '.join(COLOURS)}")
    print("  mean             ", colours.mean(axis=0))
    print("  median by column ", np.median(colours, axis=0))
    print("  peeling median   ", peeling.median)
    print("  sequential median", stream.peel(depths=[]).median)
    print("  volume at depths 0, 0.01, 0.05   ", peeling.volume([0, 0.01, 0.05]))
    print("  skewness at depths 0.1, 0.5, 0.75", peeling.skewness([0.1, 0.5, 0.75]))
    print(f"  kurtosis {peeling.kurtosis():.2f}, tailweight {peeling.tailweight():.3f}")
    print(f"  level 0.01: {level}; {peeling.balloon_outliers()}")
    if name == "quasars":
        figure = peeling.plot(depths=[0, 0.01, 0.05, 0.5])
        figure.set_size_inches(6, 5)
        save_picture(figure, "peeling_sdss.png")

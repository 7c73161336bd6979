"""Seedlings against flowers in 256 quadrats (Cade, Terrell and Schroeder 1999), as in Xi's lecture.

The line at 0.75 is flat, and those above it fall ever more steeply. Predictions are put in order, which
bends the drawn lines where the raw ones cross.
"""

import os
import sys
from pathlib import Path

import quantour as qt
from quantour.plots.style import save_picture

if not os.environ.get("QUANTOUR_DATA"):
    print("Skipped: set QUANTOUR_DATA to the folder that holds glacier_lily.csv.")
    sys.exit()

lilies = qt.read_table(Path(os.environ["QUANTOUR_DATA"], "glacier_lily.csv"))
fit = qt.quantile_regression("seedlings ~ flowers", lilies, [0.75, 0.9, 0.95, 0.99])
print(fit.summary("boot"))
save_picture(fit.plot(), "glacier_lily.png")

"""How sure an extreme contour of sea states is, and how it depends on the threshold."""

import os
import sys
from pathlib import Path

import quantour as qt
from quantour.plots.depth import plot_points
from quantour.plots.style import new_panels, save_picture

if not os.environ.get("QUANTOUR_DATA"):
    print("Skipped: set QUANTOUR_DATA to the folder that holds wavesurge.csv.")
    sys.exit()

sea = qt.read_table(Path(os.environ["QUANTOUR_DATA"], "wavesurge.csv"))[["wave", "surge"]]
ax = new_panels(size=(4.6, 3.5))[0, 0]
plot_points(sea.to_numpy(), ax)
qt.depth.extreme_band(sea, 1e-4).plot(ax).set(xlabel="Wave (m)", ylabel="Surge (m)")
save_picture(ax, "extreme_band.png")
save_picture(qt.depth.threshold_stability(sea, 1e-4).plot(), "extreme_thresholds.png")

"""Extreme contours of sea states and insurance claims, in the manner of Kong's (2009) Figure 5.1."""

import os
import sys
from pathlib import Path

import pandas as pd

import quantour as qt
from quantour.plots.depth import plot_points
from quantour.plots.regions import plot_regions
from quantour.plots.style import ACCENT, new_panels, save_picture

if not os.environ.get("QUANTOUR_DATA"):
    print("Skipped: set QUANTOUR_DATA to the folder that holds wavesurge.csv and lossalae.csv.")
    sys.exit()

folder = Path(os.environ["QUANTOUR_DATA"])
samples = {
    ("Wave (m)", "Surge (m)"): pd.read_csv(folder / "wavesurge.csv")[["wave", "surge"]],
    ("Loss ($1,000)", "Expenses ($1,000)"): pd.read_csv(folder / "lossalae.csv")[["loss", "alae"]] / 1000,
}
LEVELS = [1e-4, 1e-3, 1e-2]

panels = new_panels(1, 2, size=(4.2, 3.5))[0]
for ax, (names, data) in zip(panels, samples.items(), strict=True):
    regions = qt.extreme_envelope(data, LEVELS)
    shapes = ", ".join(f"{name} {qt.depth.fit_pareto_tail(data[name]).shape:.2f}" for name in data)
    print(
        f"Tail shapes: {shapes}. Rows outside: {[int((~region.contains(data)).sum()) for region in regions]}"
    )

    plot_points(data.to_numpy(), ax)
    plot_regions(regions, ax, labels=[f"p = {p:g}" for p in LEVELS])
    qt.geometry.convex_hull(data).plot(ax, color=ACCENT, linewidth=0.8, linestyle="--", label="convex hull")
    ax.set(xlabel=names[0], ylabel=names[1])
panels[1].legend(frameon=False, fontsize="x-small", loc="upper right", ncols=2)
panels[1].set_ylim(top=1.25 * regions[0].vertices[:, 1].max())
panels[0].get_legend().remove()
save_picture(panels[0], "extreme_contours.png")

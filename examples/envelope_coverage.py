"""Envelopes that cover 10%, 20%, ..., 90% of the children, after Kong's (2009) Figure 5.11."""

from importlib.resources import files

import numpy as np
import pandas as pd

import quantour as qt
from quantour.plots.depth import plot_points
from quantour.plots.regions import plot_regions
from quantour.plots.style import axes_or_new, save_picture

children = pd.read_csv(str(files("quantour") / "data" / "nhanes_2017_2018_children.csv"))
logs = np.log(children[["height_cm", "weight_kg"]].dropna().to_numpy())
coverages = np.arange(9, 0, -1) / 10
regions, depths = qt.envelope(logs, coverage=coverages), qt.halfspace_depth(logs)
for coverage, region in zip(coverages, regions, strict=True):
    inside = region.contains(logs)
    print(f"Coverage {coverage:.1f}: {inside.mean():.3f} inside, at tangent mass {depths[inside].min():.3f}")

ax = axes_or_new(None)
plot_points(logs, ax)
plot_regions(regions, ax, labels=[f"{coverage:.0%}" for coverage in coverages], linewidth=1.1)
ax.set(title="Envelopes by the share they enclose", xlabel="log height (cm)", ylabel="log weight (kg)")
save_picture(ax, "envelope_coverage.png")

"""Only contours indexed by tangent mass touch the quantile lines: Kong's (2009) Figures 4.1 to 4.3."""

from importlib.resources import files

import numpy as np
import pandas as pd

import quantour as qt
from quantour.plots.depth import plot_points
from quantour.plots.regions import plot_regions
from quantour.plots.style import ACCENT, new_panels, save_picture

children = pd.read_csv(str(files("quantour") / "data" / "nhanes_2017_2018_children.csv"))
logs = np.log(children.query("age_years < 8")[["height_cm", "weight_kg"]].dropna().to_numpy())
p = np.array([0.1, 0.2, 0.3, 0.4])
contours = {
    "Normal, by enclosed mass": qt.depth.normal_contour(logs, coverage=1 - 2 * p),
    "Normal, by tangent mass": qt.depth.normal_contour(logs, p),
    "Envelopes": qt.envelope(logs, p),
}
height_and_bmi = [[1, 0], [-1, 0], [-2, 1], [2, -1]]

panels = new_panels(1, 3, size=(2.8, 2.8))[0]
for ax, (title, regions) in zip(panels, contours.items(), strict=True):
    plot_points(logs, ax)
    for lines in qt.depth.directional_quantiles(logs, p, height_and_bmi):
        lines.plot(ax, color=ACCENT, linewidth=0.4)
    plot_regions(regions, ax, linewidth=1.1)
    ax.set(title=title, ylim=(2.3, 3.6), xlabel="log height (cm)", ylabel="log weight (kg)")
save_picture(panels[0], "contour_indexing.png")

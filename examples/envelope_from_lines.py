"""An envelope lies within its quantile lines, and envelopes nest: Kong's (2009) Figures 3.5 and 3.6."""

from importlib.resources import files

import numpy as np
import pandas as pd

import quantour as qt
from quantour.plots.depth import plot_points
from quantour.plots.regions import plot_regions
from quantour.plots.style import POINTS, new_panels, save_picture

children = pd.read_csv(str(files("quantour") / "data" / "nhanes_2017_2018_children.csv"))
logs = np.log(children.query("age_years < 8")[["height_cm", "weight_kg"]].dropna().to_numpy())
levels = [0.001, 0.005, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4]

panels = new_panels(1, 2, size=(3.3, 2.9))[0]
for ax, title in zip(panels, ["The lines at p = 0.1", "From p = 0.001 to 0.4"], strict=True):
    plot_points(logs, ax)
    ax.set(title=title, xlabel="log height (cm)", ylabel="log weight (kg)")
lines = qt.depth.directional_quantiles(logs, 0.1, n_directions=40)
lines.plot(panels[0], color=POINTS, linewidth=0.4)
lines.envelope().plot(panels[0])
plot_regions(qt.envelope(logs, levels), panels[1], linewidth=1)
save_picture(panels[0], "envelope_from_lines.png")

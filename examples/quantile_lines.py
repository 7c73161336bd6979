"""Directional quantile lines inform, until there are too many: Kong's (2009) Figures 3.1 and 3.2."""

from importlib.resources import files

import numpy as np
import pandas as pd

import quantour as qt
from quantour.plots.depth import plot_points
from quantour.plots.style import LINE, new_panels, save_picture

children = pd.read_csv(str(files("quantour") / "data" / "nhanes_2017_2018_children.csv"))
logs = np.log(children.query("age_years < 8")[["height_cm", "weight_kg"]].dropna().to_numpy())
directions = {
    "Deciles of height, weight and BMI": [[1, 0], [0, 1], [-2, 1]],
    "Deciles in 20 directions": qt.geometry.unit_directions(40)[:20] / logs.std(axis=0),
}

panels = new_panels(1, 2, size=(3.3, 2.9))[0]
for ax, (title, chosen) in zip(panels, directions.items(), strict=True):
    plot_points(logs, ax)
    for lines in qt.depth.directional_quantiles(logs, np.arange(1, 10) / 10, chosen):
        lines.plot(ax, color=LINE, linewidth=0.4)
    ax.set(title=title, xlabel="log height (cm)", ylabel="log weight (kg)")
save_picture(panels[0], "quantile_lines.png")

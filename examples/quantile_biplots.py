"""A quantile biplot depends on its origin, after Kong's (2009) Figures 3.3 and 3.4."""

from importlib.resources import files

import numpy as np
import pandas as pd

import quantour as qt
from quantour.plots.depth import plot_points
from quantour.plots.style import new_panels, save_picture

children = pd.read_csv(str(files("quantour") / "data" / "nhanes_2017_2018_children.csv"))
logs = np.log(children.query("age_years < 8")[["height_cm", "weight_kg"]].dropna().to_numpy())
origins = {"Origin outside the data": [4.3, 3.4], "Origin at the medians": np.median(logs, axis=0)}

panels = new_panels(1, 2, size=(3.3, 2.9))[0]
for ax, (title, origin) in zip(panels, origins.items(), strict=True):
    plot_points(logs, ax)
    qt.depth.quantile_biplot(logs, 0.1, origin=origin).plot(ax)
    ax.set(title=title, xlabel="log height (cm)", ylabel="log weight (kg)")
save_picture(panels[0], "quantile_biplots.png")

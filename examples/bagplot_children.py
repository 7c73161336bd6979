"""Two boxplots miss what one bagplot shows, after Kong's (2009) Figure 1.1."""

from importlib.resources import files

import pandas as pd

import quantour as qt
from quantour.plots.style import new_panels, save_picture

children = pd.read_csv(str(files("quantour") / "data" / "nhanes_2017_2018_children.csv"))
young = children.query("age_years < 6")[["height_cm", "weight_kg"]].dropna()

panels = new_panels(1, 2, size=(3.3, 2.9))[0]
panels[0].boxplot(young, tick_labels=["Height (cm)", "Weight (kg)"])
qt.bagplot(young).plot(panels[1])
panels[1].set(xlabel="Height (cm)", ylabel="Weight (kg)")
save_picture(panels[0], "bagplot_children.png")

"""The quantile lines that bound an envelope, and those that do not, after Kong's (2009) Figure 6.3."""

from importlib.resources import files

import numpy as np
import pandas as pd

import quantour as qt
from quantour.plots.depth import plot_points, plot_quantile_lines
from quantour.plots.style import ACCENT, LINE, new_panels, save_picture

children = pd.read_csv(str(files("quantour") / "data" / "nhanes_2017_2018_children.csv"))
logs = np.log(children[["height_cm", "weight_kg"]].dropna().to_numpy())
exact = qt.envelope(logs, 0.1)
choices = {
    "Evenly spaced, as in the thesis": {"directions": qt.geometry.unit_directions(100)},
    "Evenly spaced after whitening": {"n_directions": 100},
}

panels = new_panels(1, 2, size=(3.4, 3.0))[0]
for ax, (name, options) in zip(panels, choices.items(), strict=True):
    lines = qt.depth.directional_quantiles(logs, 0.1, **options)
    active, region = lines.active, lines.envelope()
    excess = region.volume / exact.volume - 1
    print(f"{name}: {active.sum()} of 100 lines are active; the area is {excess:.1%} above the exact one.")

    plot_points(logs, ax, markersize=1.2)
    plot_quantile_lines(
        lines.directions[active], lines.values[active], ax, color=LINE, linewidth=0.3, label="active"
    )
    plot_quantile_lines(
        lines.directions[~active], lines.values[~active], ax, linewidth=0.3, label="eliminated"
    )
    region.plot(ax, color=ACCENT, label="envelope, p = 0.1")
    ax.set(xlabel="log height (cm)", ylabel="log weight (kg)")
    ax.set_title(name, fontsize="medium")
panels[0].legend(fontsize="x-small", loc="upper left", framealpha=1)
save_picture(panels[0], "envelope_elimination.png")

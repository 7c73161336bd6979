"""Quantile lines show the spread that least squares hides, after Kong's (2009) Figure 2.1."""

from pathlib import Path

import numpy as np

import quantour as qt
from quantour.plots.style import ACCENT, new_panels, save_picture

engel = qt.read_table(Path(__file__).parents[1] / "tests" / "data" / "engel.csv")
ax = new_panels(size=(4.4, 3.3))[0, 0]
qt.quantile_regression("foodexp ~ income", engel, [0.05, 0.25, 0.5, 0.75, 0.95]).plot(ax=ax)
slope, intercept = np.polyfit(engel["income"], engel["foodexp"], 1)
ax.axline((1000, intercept + 1000 * slope), slope=slope, color=ACCENT, linestyle="--", label="Least squares")
ax.legend(frameon=False, fontsize="small")
save_picture(ax, "regression_lines.png")

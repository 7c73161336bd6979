"""Through the origin, depth quantiles fan out where check loss gives one line: Kong's (2009) Figure 8.1."""

import numpy as np

import quantour as qt
from quantour.plots.style import POINTS, new_panels, save_picture, shades

x, y = np.repeat([-1, 1], 5), np.tile([-1.6, -0.8, 0, 0.8, 1.6], 2)

panels = new_panels(1, 2, size=(3.0, 2.6))[0]
for ax, title in zip(panels, ["Quantile regression", "Depth quantiles"], strict=True):
    ax.plot(x, y, "o", color=POINTS)
    ax.set_title(title)
for p, color in zip([0.25, 0.5, 0.75], shades(3), strict=True):
    panels[0].axline((0, 0), slope=qt.fit_quantile(x, y, p).coef[0], color=color, label=f"p = {p}")
    panels[1].axline((0, 0), slope=qt.regression_depth_quantile(x, y, p).estimate[0], color=color)
panels[0].legend(frameon=False, fontsize="small", loc="upper center")
save_picture(panels[0], "depth_regression_slopes.png")

"""Crossing quantiles as a sign of the wrong model, after Xi's lecture.

In y = 1 + x + x v, the spread changes sign at x = 0, so each true quantile has a kink there.
"""

import numpy as np

import quantour as qt
from quantour.plots.style import ACCENT, POINTS, new_panels, save_picture, shades

LEVELS = [0.1, 0.25, 0.5, 0.75, 0.9]
MODELS = {"Linear": "y ~ x", "Quadratic": "y ~ x + I(x**2)", "Kinked, the true form": "y ~ x + abs(x)"}

rng = np.random.default_rng(0)
x = rng.normal(1.5, 1.5, 300)
data = {"x": x, "y": 1 + x + x * rng.normal(size=len(x))}
grid = {"x": np.linspace(x.min(), x.max(), 300)}

panels = new_panels(1, 3, size=(3.5, 3.3))[0]
for ax, (name, formula) in zip(panels, MODELS.items(), strict=True):
    fit = qt.quantile_regression(formula, data, LEVELS)
    crossed = fit.crossings().drop_duplicates("row")
    where = f", from x = {crossed.x.min():.2f} to {crossed.x.max():.2f}" if len(crossed) else ""
    print(f"{name}: the raw fits cross at {len(crossed)} of {len(x)} rows{where}.")

    ax.plot(data["x"], data["y"], "o", ms=2.5, mew=0, color=POINTS)
    for curve, tau, colour in zip(fit.predict(grid, ordered=False).T, LEVELS, shades(5), strict=True):
        ax.plot(grid["x"], curve, color=colour, label=f"tau = {tau}")
    ax.plot(crossed.x, np.full(len(crossed), -5), "|", color=ACCENT, label="fits cross")
    ax.set(title=name, xlabel="x", ylabel="y", ylim=(-5.5, 13))
panels[0].legend(frameon=False, fontsize="small")
save_picture(panels[0], "crossing_quantiles.png")

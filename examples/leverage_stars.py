"""Four giant stars in the cluster CYG OB1 turn the median line round (Rousseeuw and Leroy 1987)."""

from pathlib import Path

import numpy as np

import quantour as qt
from quantour.plots.style import ACCENT, new_panels, save_picture

FORMULA = "log_light ~ log_te"
stars = qt.read_table(Path(__file__).parents[1] / "tests" / "data" / "stars_cyg.csv")

points = qt.leverage_points(stars[["log_te"]])
print(f"Flagged rows, from 1: {np.flatnonzero(points.flagged) + 1}; cut-off {points.cutoff:.6f}\n")
fits = {
    name: qt.quantile_regression(FORMULA, stars, leverage=name)
    for name in (None, "hat", "idrgp-soft", "idrgp")
}
for name, fit in fits.items():
    print(f"{name or 'plain':<11} intercept {fit.coef.iloc[0]:8.4f}  slope {fit.coef.iloc[1]:7.4f}")

swapped = qt.quantile_regression("log_te ~ log_light", stars, [0.1, 0.3, 0.5, 0.7, 0.9])
print("\nThe paper's mean squared errors for plain fits need the axes swapped:")
print(np.mean(swapped.residuals**2, axis=0))

left, right = new_panels(1, 2)[0]
ends = {"log_te": [3.45, 4.65]}
left.plot(ends["log_te"], fits[None].predict(ends), "--", color=ACCENT, label="without leverage weights")
fits["idrgp"].plot(left).set_ylim(3, 6.6)
fits["idrgp"].plot_leverage(right)
save_picture(left, "leverage_stars.png")

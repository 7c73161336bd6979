"""Lee's density plot: 100,000 normal points, their hulls, and the density between successive hulls."""

import numpy as np

import quantour as qt
from quantour.plots.style import ACCENT, LINE, new_panels, save_picture

peeling = qt.peel_hulls(np.random.default_rng(0).normal(size=(100_000, 2)))
density = peeling.density([0.01, 0.05, *np.arange(1, 10) / 10, 0.95, 0.99])
print(peeling, "with median", peeling.median.round(4))
print(f"The density at the centre is {density.at([0, 0])[0]:.4f}; the truth is {1 / (2 * np.pi):.4f}.")

above, across = new_panels(1, 2)[0]
density.plot(above).set(aspect="equal", title="From above", xlabel="x", ylabel="y")
x = np.linspace(-4.5, 4.5, 900)
across.plot(x, density.at(np.c_[x, 0 * x]), color=LINE, label="From the hulls")
across.plot(x, np.exp(-(x**2) / 2) / (2 * np.pi), "--", color=ACCENT, linewidth=1, label="True")
across.set(title="Along y = 0", xlabel="x", ylabel="Density")
across.legend(frameon=False, fontsize="small")
save_picture(above, "peeling_density.png")

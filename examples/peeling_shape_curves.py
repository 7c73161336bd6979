"""Lee's volume, skewness and kurtosis curves, for 10,000 points from each of five distributions."""

import numpy as np

import quantour as qt
from quantour.plots.style import SERIES, new_panels, save_picture

N, rng = 10_000, np.random.default_rng(0)
normal = rng.normal(size=(N, 2))
samples = {
    "Uniform disc": normal * np.sqrt(rng.random(N) / (normal**2).sum(axis=1))[:, None],
    "Normal": normal,
    "t, 5 degrees": normal / np.sqrt(rng.chisquare(5, (N, 1)) / 5),
    "Cauchy": normal / np.abs(rng.normal(size=(N, 1))),
    "Exponential": rng.exponential(size=(N, 2)),
}

volume, skewness, kurtosis = new_panels(1, 3, size=(3.2, 3.0))[0]
print(f"{'':14}{'K(0.5)':>8}{'V(.5)/V(.1)':>13}  skewness at depths 0.1, 0.25, 0.5, 0.75")
for (name, points), color in zip(samples.items(), SERIES, strict=False):
    peeling = qt.peel_hulls(points)
    skews = peeling.skewness([0.1, 0.25, 0.5, 0.75]).round(2)
    print(f"{name:14}{peeling.kurtosis():>8.2f}{peeling.tailweight():>13.3f}  {skews}")
    peeling.plot_volumes(volume, color=color, label=name)
    peeling.plot_skewness(skewness, color=color)
    peeling.plot_kurtosis(kurtosis, color=color)
volume.legend(frameon=False, fontsize="small")
skewness.set_ylim(0, 6)
save_picture(volume, "peeling_shape_curves.png")

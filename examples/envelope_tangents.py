"""A tangent along an edge is the quantile line; at a corner it is not: Kong's (2009) Figure 4.4."""

import numpy as np

import quantour as qt
from quantour.plots.depth import plot_points
from quantour.plots.regions import plot_regions
from quantour.plots.style import ACCENT, new_panels, save_picture

points = np.random.default_rng(0).dirichlet([0.3, 0.3, 0.3], 400)[:, :2]
outer, region = qt.envelope(points, [0.125, 0.25])
edges = np.diff(region.vertices, axis=0)
run, rise = edges[np.hypot(*edges.T).argmax()]

panels = new_panels(1, 2, size=(3.3, 2.9))[0]
for ax, direction in zip(panels, ([-rise, run], [1, 0.1]), strict=True):
    plot_points(points, ax)
    plot_regions([outer, region], ax)
    tangent = qt.depth.retrieve_quantile(region, direction, p=0.25)
    tangent.plot(ax, color=ACCENT, linewidth=1.5)
    qt.depth.directional_quantiles(points, 0.25, [direction]).plot(
        ax, color="black", linestyle=":", linewidth=1.5
    )
    ax.set_title("Along an edge" if tangent.unique else "At a corner")
panels[1].legend(panels[1].lines[-2:], ["Tangent", "Quantile line"], frameon=False, fontsize="small")
save_picture(panels[0], "envelope_tangents.png")

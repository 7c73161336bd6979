"""M-quantiles leave a thin cloud and the revised ones do not, after Figure 2.2 of Kong (2009)."""

import numpy as np

import quantour as qt
from quantour.plots.style import POINTS, new_panels, save_picture, shades

cigar = np.column_stack([np.linspace(-1, 1, 200), np.random.default_rng(0).normal(0, 0.1, 200)])
hull = qt.geometry.convex_hull(cigar)

panels = new_panels(1, 2, size=(3.8, 3.0))[0]
for ax, method in zip(panels, ("m-quantile", "revised-m-quantile"), strict=True):
    ax.plot(*cigar.T, ".", color=POINTS, markersize=3)
    for tau, colour in zip((0.1, 0.2, 0.3), shades(3), strict=True):
        contour = qt.quantiles.quantile_contour(cigar, tau, method=method)
        contour.plot(ax, color=colour, label=f"tau = {tau}")
        print(f"{method}, tau = {tau}: {hull.contains(contour.vertices).mean():.0%} inside the hull")
    ax.set(title=method, xlim=(-1.1, 1.1), ylim=(-0.9, 0.9))
panels[1].legend(frameon=False, fontsize=8)
save_picture(panels[0], "m_quantiles_cigar.png")

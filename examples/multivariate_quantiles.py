"""Every kind of multivariate quantile on one skewed cloud, after chapters 2, 7 and 8 of Kong (2009)."""

import numpy as np

import quantour as qt
from quantour.plots.style import ACCENT, POINTS, new_panels, save_picture, shades

LEVELS = [0.9, 0.75, 0.6]
rng = np.random.default_rng(3)
data = np.column_stack([rng.gamma(3, 1, 200), rng.normal(0, 0.7, 200)]) @ [[1, 0.5], [0, 1]]


def soft_distance(point, rows):
    """Smooth near zero and like the distance far away."""
    return np.sqrt(((rows - point) ** 2).sum(axis=1) + 1)


METHODS = {
    "geometric": {},
    "chakraborty": {},
    "abdous-theodorescu": {},
    "m-quantile": {"c": 1},
    "revised-m-quantile": {"c": 1},
    "koltchinskii": {"function": soft_distance},
    "oja": {},
    "depth": {},
}
panels = new_panels(3, 3, size=(2.4, 2.0)).ravel()
for ax, title in zip(panels, [*METHODS, "directional regression"], strict=True):
    ax.plot(*data.T, ".", color=POINTS, markersize=2)
    ax.set(xlim=(-1.5, 10), ylim=(-2.5, 6), xticks=[], yticks=[])
    ax.set_title(title, fontsize=10)
hull = qt.geometry.convex_hull(data)
for ax, (method, options) in zip(panels, METHODS.items(), strict=False):
    contours = [
        qt.quantiles.quantile_contour(data, tau, method=method, n_directions=72, **options) for tau in LEVELS
    ]
    for contour, colour in zip(contours, shades(3), strict=True):
        contour.plot(ax, color=colour, linewidth=1.2)
    median = qt.quantiles.multivariate_quantile(data, method=method, **options).estimate
    ax.plot(*median, "D", color=ACCENT, markersize=3)
    inside = hull.contains(contours[0].vertices).mean()
    print(f"{method:20}median {median.round(2)}; {inside:.0%} of the 0.9 contour is inside the data's hull")
for tau, colour in zip(LEVELS, shades(3), strict=True):
    qt.quantiles.directional_regression_region(data, 1 - tau).plot(panels[-1], color=colour, linewidth=1.2)
save_picture(panels[0], "multivariate_quantiles.png")

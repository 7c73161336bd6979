"""Outlines of regions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from quantour.base.arrays import Floats
from quantour.geometry import Region
from quantour.plots.style import LINE, axes_or_new, plain, shades


def plot_outline(vertices: Floats, ax: Axes | None = None, *, fill: float = 0.0, **style: Any) -> Axes:
    """Draw the closed curve through `vertices`, filled at opacity `fill`. A lone vertex is a dot."""
    ax = axes_or_new(ax)
    defaults: dict[str, Any] = {} if "c" in style else {"color": LINE}
    if len(vertices) == 1:
        defaults["marker"] = "o"
    (line,) = ax.plot(*np.vstack([vertices, vertices[:1]]).T, **defaults | style)
    if fill and len(vertices) > 2:
        ax.fill(
            *vertices.T, color=line.get_color(), alpha=0.2 if fill is True else fill, linewidth=0, zorder=1.8
        )
    return ax


def plot_region(region: Region, ax: Axes | None = None, **style: Any) -> Axes:
    """Draw a region in the plane as an outline, an interval on the x axis, or a polytope's surface."""
    if region.dimension > 3:
        raise ValueError(f"Only regions of up to 3 dimensions can be drawn; this has {region.dimension}.")
    if region.dimension == 3:
        return _plot_solid(region, ax, **style)
    return plot_outline(np.pad(region.vertices, ((0, 0), (0, 2 - region.dimension))), ax, **style)


def plot_regions(
    regions: Sequence[Region], ax: Axes | None = None, *, labels: Sequence[object] | None = None, **style: Any
) -> Axes:
    """Draw nested regions from light to dark, with a legend if they have `labels`."""
    for index, (region, color) in enumerate(zip(regions, shades(len(regions)), strict=True)):
        label = None if labels is None else plain(labels[index]) + " (empty)" * region.is_empty
        ax = plot_region(region, ax, **{"color": color, "label": label} | style)
    ax = axes_or_new(ax)
    if labels is not None:
        ax.legend(frameon=False)
    return ax


def _plot_solid(region: Region, ax: Any, *, fill: float = 0.25, color: Any = LINE, **style: Any) -> Axes:
    import matplotlib.pyplot as plt
    from scipy.spatial import ConvexHull

    if ax is None:
        ax = plt.figure(layout="constrained").add_subplot(projection="3d")
    if ax.name != "3d":
        raise ValueError('A region in 3 dimensions needs axes made with projection="3d".')
    vertices = region.vertices
    if region.volume > 0:
        triangles = ConvexHull(
            (vertices - vertices[0]) / np.ptp(vertices, axis=0), qhull_options="QJ"
        ).simplices
        ax.plot_trisurf(*vertices.T, triangles=triangles, color=color, alpha=float(fill), **style)
    else:
        ax.plot(*vertices.T, "o", color=color, **style)
    return ax

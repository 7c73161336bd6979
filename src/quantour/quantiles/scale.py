"""The scale curve: how the volume of a central region grows with its coverage."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from quantour.base.arrays import Floats
from quantour.base.checks import as_levels, as_points, as_vector
from quantour.base.weighted import weighted_quantile
from quantour.geometry import convex_hull

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COVERAGES = tuple(step / 20 for step in range(1, 21))


@dataclass(frozen=True, eq=False)
class ScaleCurve:
    """The `volume` of the central region at each `coverage`."""

    coverage: Floats = field(repr=False)
    volume: Floats = field(repr=False)

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw volume against coverage; `style` takes matplotlib's line options."""
        from quantour.plots.quantiles import plot_scale_curve

        return plot_scale_curve(self.coverage, self.volume, ax, **style)


def scale_curve(
    data: ArrayLike, coverage: ArrayLike = _COVERAGES, *, depth: ArrayLike | None = None
) -> ScaleCurve:
    """Liu, Parelius and Singh's (1999) scale curve: the volume of the hull of the deepest rows.

    Parameters
    ----------
    data : array_like of shape (n, d)
    coverage : list of floats
        The shares of rows to hold. Rows tied in depth enter together.
    depth : array_like of shape (n,), optional
        Each row's depth, of any kind, larger being deeper. By default its halfspace depth.
    """
    points, coverages = as_points(data), as_levels(coverage, "coverage", allow_one=True)
    if depth is None:
        from quantour.depth import halfspace_depth

        depth = halfspace_depth(points)
    outlyingness = -as_vector(depth, "depth", rows=len(points))
    cuts = weighted_quantile(outlyingness, coverages)
    volumes, corners, last = {}, points[:0], -np.inf
    for cut in np.unique(cuts):  # each hull needs only the last one's corners and the rows added since
        hull = convex_hull(np.vstack([corners, points[(last < outlyingness) & (outlyingness <= cut)]]))
        volumes[cut], corners, last = hull.volume, hull.vertices, cut
    return ScaleCurve(coverages, np.array([volumes[cut] for cut in cuts]))

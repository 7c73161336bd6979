"""Confidence bands of extreme contours, and the curves for choosing a threshold."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from quantour.depth.extreme_checks import ExtremeBand, ThresholdStability
from quantour.plots.style import ACCENT, LINE, axes_or_new, new_panels, plain


def plot_band(band: ExtremeBand, ax: Axes | None = None, color: str | None = None) -> Axes:
    """Draw a contour in the plane, and shade the ring between its limits."""
    if band.contour.dimension != 2:
        raise ValueError(f"Only a band in the plane can be drawn; this has {band.contour.dimension} columns.")
    ax, color = axes_or_new(ax), color or LINE
    band.contour.plot(ax, color=color, label=f"p = {band.p:.3g}")
    outer, inner = band.outer.vertices, band.inner.vertices[::-1]  # opposite turns leave a hole
    ring = np.vstack([outer, outer[:1], inner, inner[:1]])
    ax.fill(*ring.T, color=color, alpha=0.2, linewidth=0, label=f"{100 * band.confidence:g}% band")
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_stability(found: ThresholdStability) -> Figure:
    """Draw a column of panels for each variable: its shape above, and its level below."""
    panels, shares = new_panels(2, len(found.names), size=(3.2, 2.4)), found.tail_shares
    for number, (above, below) in enumerate(panels.T):
        shape, reach = found.shapes[number], 1.96 * found.std_errors[number]
        above.fill_between(shares, shape - reach, shape + reach, color=LINE, alpha=0.2, linewidth=0)
        above.plot(shares, shape, color=LINE)
        above.set_title(plain(found.names[number]))
        below.plot(shares, found.levels[number], color=LINE)
        below.set_xlabel("Tail share")
        below.sharex(above)
        for panel in (above, below):
            panel.axvline(found.default_share, color=ACCENT, linestyle="--", linewidth=1, label="Default")
            panel.set_xscale("log")
            panel.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    panels[0, 0].set_ylabel("Shape, with 95% interval")
    panels[1, 0].set_ylabel(f"Level at p = {found.p:.2g}")
    panels[0, 0].legend(frameon=False, fontsize="small")
    return panels[0, 0].figure

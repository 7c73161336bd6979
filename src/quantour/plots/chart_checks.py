"""Plots that check a chart against children: worm plots."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from quantour.base.arrays import Floats
from quantour.charts.joint.calibration import WORM_LEVELS, AgeBands
from quantour.charts.joint.chart import GrowthChart
from quantour.plots.charts import subtitle
from quantour.plots.style import LINE, POINTS, new_panels, plain


def plot_worms(chart: GrowthChart, bands: AgeBands, group: object) -> Figure:
    """A joint chart's worms, one row per measure."""
    rows = {name: (bands, place) for place, name in enumerate(chart.measures)}
    return _worms(rows, [subtitle(chart, group, None), f"{chart.spec.age_label} in bands"])


def plot_lms_worms(samples: dict[str, tuple[Floats, Floats, Floats]], unit: str | None) -> Figure:
    """One row of worms for each sample's ages, z-scores and weights."""
    rows = {
        name: (AgeBands.of(ages, np.abs(z) > 2, z[:, None], weights), 0)
        for name, (ages, z, weights) in samples.items()
    }
    return _worms(rows, [f"Age ({unit}) in bands" if unit else "Age in bands"])


def _worms(rows: dict[str, tuple[AgeBands, int]], title: list[str]) -> Figure:
    """Detrended normal Q-Q plots of z-scores (van Buuren and Fredriks 2001): flat worms mean a good fit."""
    panels = new_panels(len(rows), max(len(bands.rows) for bands, _ in rows.values()), size=(2.1, 2.1))
    expected = ndtri(WORM_LEVELS)
    error = 1.96 * np.sqrt(WORM_LEVELS * (1 - WORM_LEVELS) * 2 * np.pi) * np.exp(expected**2 / 2)
    reaches = [
        max(np.abs(bands.worms - expected).max(), error.max() / np.sqrt(bands.rows.min()))
        for bands, _ in rows.values()
    ]
    limit = min(1.1 * max(reaches), 3)
    for (name, (bands, measure)), axes in zip(rows.items(), panels, strict=True):
        for ages, count, worms, ax in zip(bands.ages, bands.rows, bands.worms, axes, strict=False):
            ax.fill_between(
                expected,
                -error / np.sqrt(count),
                error / np.sqrt(count),
                color=POINTS,
                alpha=0.25,
                linewidth=0,
            )
            ax.plot(expected, worms[measure] - expected, ".-", color=LINE, markersize=4, linewidth=1)
            ax.set(ylim=(-limit, limit), xlabel="Expected z", ylabel=plain(f"{name}\nz minus expected"))
            ax.set_title("{:.4g} to {:.4g}".format(*ages), fontsize=10)
            ax.label_outer()
    panels[0, 0].figure.suptitle(
        plain("; ".join(filter(None, [*title, "grey is the 95% range of chance"]))), fontsize=10
    )
    return panels[0, 0].figure

"""Plots that check a chart against children: worm plots."""

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from quantour.base.arrays import Floats
from quantour.charts.joint.calibration import WORM_LEVELS, AgeBands
from quantour.charts.joint.model import ChartModel
from quantour.plots.charts import subtitle
from quantour.plots.style import LINE, POINTS, new_panels, plain

_LMS_LEVELS = ndtr(np.linspace(-3.5, 3.5, 29))  # the tails decide between the families


def plot_worms(chart: ChartModel, bands: AgeBands, group: object) -> Figure:
    """A joint chart's worms, one row per measure."""
    rows = {name: (bands, place) for place, name in enumerate(chart.measures)}
    return _worms(rows, [subtitle(chart, group, None), f"{chart.spec.age_label} in bands"], WORM_LEVELS)


def plot_lms_worms(samples: dict[str, tuple[Floats, Floats, Floats]], unit: str | None) -> Figure:
    """One row of worms for each sample's ages, z-scores and weights."""
    rows = {
        name: (AgeBands.of(ages, np.abs(z) > 2, z[:, None], weights, _LMS_LEVELS), 0)
        for name, (ages, z, weights) in samples.items()
    }
    return _worms(rows, [f"Age ({unit}) in bands" if unit else "Age in bands"], _LMS_LEVELS)


def _worms(rows: dict[str, tuple[AgeBands, int]], title: list[str], levels: Floats) -> Figure:
    """Detrended normal Q-Q plots of z-scores (van Buuren and Fredriks 2001): flat worms mean a good fit."""
    panels = new_panels(len(rows), max(len(bands.rows) for bands, _ in rows.values()), size=(2.1, 2.1))
    expected, limit = ndtri(levels), 0.0
    error = 1.96 * np.sqrt(levels * (1 - levels) * 2 * np.pi) * np.exp(expected**2 / 2)
    for (name, (bands, measure)), axes in zip(rows.items(), panels, strict=True):
        for ages, count, worms, ax in zip(bands.ages, bands.rows, bands.worms, axes, strict=False):
            seen = np.minimum(levels, 1 - levels) >= 1 / (count + 1)  # no child lies further out
            x, worm, chance = expected[seen], (worms[measure] - expected)[seen], error[seen] / np.sqrt(count)
            limit = max(limit, np.abs(worm).max(), chance.max())
            ax.fill_between(x, -chance, chance, color=POINTS, alpha=0.25, linewidth=0)
            ax.plot(x, worm, ".-", color=LINE, markersize=4, linewidth=1)
            ax.set(xlabel="Expected z", ylabel=plain(f"{name}\nz minus expected"))
            ax.set_title("{:.4g} to {:.4g}".format(*ages), fontsize=10)
            ax.label_outer()
    for ax in panels.flat:
        ax.set(xlim=1.05 * expected[[0, -1]], ylim=np.array([-1, 1]) * min(1.1 * limit, 3))
    panels[0, 0].figure.suptitle(
        plain("; ".join(filter(None, [*title, "grey is the 95% range of chance"]))), fontsize=10
    )
    return panels[0, 0].figure

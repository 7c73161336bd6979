"""Plots that check a chart against children: worm plots, and one child's path."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from quantour.charts.joint.calibration import WORM_LEVELS, AgeBands
from quantour.charts.joint.chart import GrowthChart
from quantour.plots.charts import plot_centiles, subtitle
from quantour.plots.style import ACCENT, LINE, POINTS, new_panels, plain


def plot_worms(chart: GrowthChart, bands: AgeBands, group: object) -> Figure:
    """Detrended normal Q-Q plots of z-scores (van Buuren and Fredriks 2001): flat worms mean a good fit."""
    panels = new_panels(len(chart.measures), len(bands.rows), size=(2.1, 2.1))
    expected = ndtri(WORM_LEVELS)
    error = 1.96 * np.sqrt(WORM_LEVELS * (1 - WORM_LEVELS) * 2 * np.pi) * np.exp(expected**2 / 2)
    limit = min(max(np.abs(bands.worms - expected).max(), error.max() / np.sqrt(bands.rows.min())) * 1.1, 3)
    for (measure, band), ax in np.ndenumerate(panels):
        width = error / np.sqrt(bands.rows[band])
        ax.fill_between(expected, -width, width, color=POINTS, alpha=0.25, linewidth=0)
        ax.plot(expected, bands.worms[band, measure] - expected, ".-", color=LINE, markersize=4, linewidth=1)
        ax.set(
            ylim=(-limit, limit),
            xlabel="Expected z",
            ylabel=plain(f"{chart.measures[measure]}\nz minus expected"),
        )
        if measure == 0:
            ax.set_title("{:.4g} to {:.4g}".format(*bands.ages[band]), fontsize=10)
        ax.label_outer()
    title = [
        subtitle(chart, group, None),
        f"{chart.spec.age_label} in bands",
        "grey is the 95% range of chance",
    ]
    panels[0, 0].figure.suptitle(plain("; ".join(filter(None, title))), fontsize=10)
    return panels[0, 0].figure


def plot_path(chart: GrowthChart, data: Any, coverage: float, **source: Any) -> Figure:
    """One child's visits on each measure's centiles, and the joint centile over time."""
    spec, (_, visits, scores, status) = chart.spec, chart.answer(data, coverage, **source)
    screened = status.around(scores.columns)
    rows = np.flatnonzero(~screened["flagged"].isna())
    if len(set(visits.group[rows])) != 1:
        raise ValueError(
            f"A path needs one child's visits, at least one of which can be scored; got {len(rows)} that "
            f"can, in {len(set(visits.group[rows]))} groups."
        )
    rows = rows[np.argsort(visits.age[rows], kind="stable")]
    group, predictors = chart.groups[visits.group[rows[0]]], spec.predictors(visits)[rows]
    ages, flagged = predictors[:, 0], screened["flagged"][rows].to_numpy(bool)
    covariates = dict(zip(spec.covariates, predictors[-1, 1:-1], strict=True))
    panels = new_panels(1, len(chart.measures) + 1)[0]
    for measure, ax in zip(chart.measures, panels, strict=False):
        plot_centiles(chart, measure, ax=ax, group=group, covariates=covariates)
    for heights, ax in zip(
        [*visits.table(spec.measures)[rows].T, screened["joint_centile"][rows]], panels, strict=True
    ):
        ax.plot(ages, heights, "o-", color="black", markersize=4, linewidth=1)
        ax.plot(ages[flagged], heights[flagged], "X", color=ACCENT, markersize=8)
    panels[-1].axhspan(100 * coverage, 103, color=ACCENT, alpha=0.12, linewidth=0)
    panels[-1].set(ylim=(0, 103), xlabel=plain(chart.spec.age_label), ylabel="Joint centile")
    reasons = dict.fromkeys(screened["reason"][rows][flagged])
    panels[-1].set_title(
        plain(f"Flagged: {', '.join(reasons)}" if reasons else "No visit is flagged"),
        loc="left",
        fontsize=10,
        wrap=True,
    )
    return panels[0].figure

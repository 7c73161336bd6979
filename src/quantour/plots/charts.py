"""Growth charts in the user's units: centile curves, and envelopes at chosen ages."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator
from numpy.typing import ArrayLike

from quantour.base.arrays import Bools, Floats
from quantour.base.checks import as_levels, as_tangent_masses, as_vector, check_one_index
from quantour.charts.joint.model import ChartModel, Covariates
from quantour.charts.joint.regions import shadow
from quantour.charts.joint.scoring import own_answer
from quantour.charts.screening.reference import Source
from quantour.charts.screening.vocabulary import PLOTTED_CENTILES, WEIGHT_FOR_HEIGHT, axis_label
from quantour.plots.curves import finish, label_ends, mark_children
from quantour.plots.regions import plot_outline
from quantour.plots.style import ACCENT, LINE, SERIES, axes_or_new, new_panels

if TYPE_CHECKING:
    from quantour.charts.joint.bootstrap import ChartBands

_DASHES: tuple[Any, ...] = ("solid", "dashed", "dotted", "dashdot")


def subtitle(chart: ChartModel, group: object, covariates: Covariates) -> str:
    """Which children a panel is about."""
    parts = [] if chart.spec.by is None else [f"{chart.spec.by} = {chart.group_name(group)}"]
    return ", ".join(parts + [f"{name} = {value:.4g}" for name, value in (covariates or {}).items()])


class View(NamedTuple):
    """Whom a picture is about, and what is drawn over its curves. `source` says how to read `data`."""

    chart: ChartModel
    group: object
    covariates: Covariates
    bands: "ChartBands | None"
    data: Any
    source: Source


class Envelopes(NamedTuple):
    """Which envelopes to draw; None is the default of `GrowthChart.plot_envelopes`."""

    ages: ArrayLike | None
    p: ArrayLike | None
    coverage: ArrayLike | None
    measures: Sequence[str] | None


def plot_chart(view: View, envelopes: Envelopes) -> Figure:
    """One row per group: each measure's centiles, then the envelopes."""
    groups = view.chart.groups if view.group is None else [view.group]
    panels = new_panels(len(groups), len(view.chart.measures) + 1, size=(4.4, 4.0))
    for group, row in zip(groups, panels, strict=True):
        for measure, ax in zip(view.chart.measures, row, strict=False):
            plot_centiles(view._replace(group=group), measure, PLOTTED_CENTILES, ax)
        plot_envelopes(view._replace(group=group), envelopes, row[-1])
    return panels[0, 0].figure


class _Children(NamedTuple):
    ages: Floats
    values: Floats
    flagged: Bools


def _children(view: View, coverage: float) -> _Children | None:
    """The group's children who can be scored."""
    if view.data is None:
        if given := view.source.given():
            raise ValueError(f"{given[0]} says how to read data; give data too, or leave it out.")
        return None
    chart = view.chart
    _, visits, scores, _ = own_answer(chart, view.data, view.source, coverage)
    rows = scores.scored & (visits.group == chart.groups.index(chart.group_name(view.group)))
    return _Children(visits.age[rows], visits.table(chart.measures)[rows], scores.flagged[rows])


def plot_centiles(view: View, measure: str | float, tau: ArrayLike, ax: Axes | None) -> Axes:
    """One measure's or index's centile curves. Children whom the joint chart flags are crosses."""
    chart, group, covariates, bands, *_ = view
    spec, children, ax = chart.spec, _children(view, 0.95), axes_or_new(ax)
    if measure == WEIGHT_FOR_HEIGHT:
        if bands is not None:
            raise ValueError("Bootstrap bands cover curves by age, not weight for height; leave them out.")
        shortest, tallest = chart.curves_by_height(group).terms.span
        heights = spec.restore(np.linspace(shortest, tallest, 200))
        curves, covariates = chart.weight_for_height(heights, group=group, tau=tau), None
        places = list(spec.height_and_weight or ())
        x_label, y_label = (axis_label(chart.measures[place]) for place in places)
        if children is not None:
            mark_children(ax, children.values[:, places], children.flagged)
    else:
        quantity, gaps = spec.quantity(measure), chart.fit(group).curves.terms.gaps
        ages = np.setdiff1d(chart.drawn_ages(group), gaps.mean(axis=1))
        covariates = covariates or chart.mean_covariates(group)
        asked: dict[str, Any] = {"group": group, "tau": tau, "covariates": covariates}
        curves, x_label, y_label = (
            chart.centiles(measure, ages, **asked),
            chart.spec.age_label,
            quantity.label,
        )
        if children is not None:
            values = quantity.factor * spec.restore(spec.transform(children.values) @ quantity.contrast)
            mark_children(ax, np.column_stack([children.ages, values]), children.flagged)
        if bands is not None:
            lower, upper = bands.centiles(measure, ages, **asked)
            for level in curves:
                ax.fill_between(ages, lower[level], upper[level], color=LINE, alpha=0.18, linewidth=0)
        for start, stop in gaps:
            curves = curves.reindex(curves.index.union([(start + stop) / 2]))  # a break in each line
    for level in curves:
        ax.plot(curves.index, curves[level], color=LINE, linewidth=1.8 if level == 0.5 else 0.9)
    if children is not None:
        cross = Line2D([], [], color=ACCENT, marker="x", markersize=5, linestyle="")
        ax.legend([cross], ["Flagged by the joint chart"], frameon=False, fontsize=8, loc="upper left")
    ax.locator_params(axis="x", integer=True, steps=[1, 2, 5, 10])
    label_ends(ax, curves.rename(columns=lambda level: f"{100 * level:g}"))
    finish(ax, x_label, y_label, subtitle(chart, group, covariates))
    return ax


def shown_ages(chart: ChartModel, group: object) -> Floats:
    """A few round ages across the range."""
    grid = chart.age_grid(group)
    ticks = MaxNLocator(4, steps=[1, 2, 3, 4, 5, 6, 10]).tick_values(grid[0], grid[-1])
    ages = np.unique(grid[np.abs(grid[:, None] - ticks).argmin(axis=0)])
    return ages[np.append(np.diff(ages) > 0.1 * np.ptp(grid), True)]


def plot_envelopes(view: View, envelopes: Envelopes, ax: Axes | None) -> Axes:
    """Envelopes at a few ages, with the children who are of those ages."""
    (chart, group, covariates, bands, *_), (ages, p, coverage, measures) = view, envelopes
    contours = _contours(p, coverage)
    places = [int(chart.spec.quantity(name).contrast.argmax()) for name in measures or chart.measures[:2]]
    if len(set(places)) != 2:
        raise ValueError(f"measures must name two of the chart's measures; got {measures}.")
    ages = shown_ages(chart, group) if ages is None else as_vector(ages, "ages")
    covariates, ax = covariates or chart.mean_covariates(group), axes_or_new(ax)
    children = _children(view, contours[0]["coverage"] or 0.95)
    window = chart.spec.age_step / 2 or np.ptp(chart.age_grid(group)) / 200
    legend: list[Patch | Line2D] = []
    for age, color in zip(ages, cycle(SERIES)):
        unit = chart.spec.age_unit or ""
        legend.append(Patch(color=color, label=f"{age:.3g} {unit.removesuffix('s') if age == 1 else unit}"))
        for rank, (contour, dashes) in enumerate(zip(contours, cycle(_DASHES))):
            corners = shadow(chart.region(age, group=group, covariates=covariates, **contour), places)
            width, fill = (1.0, 0.0) if rank else (1.5, 0.06)
            plot_outline(corners, ax, fill=fill, color=color, linewidth=width, linestyle=dashes)
        if bands is not None:
            for limit in bands.region(age, group=group, covariates=covariates, **contours[0]):
                plot_outline(shadow(limit, places), ax, color=color, linewidth=0.5)
        if children is not None:
            near = np.abs(children.ages - chart.predictors(age, group, covariates)[0, 0]) <= window
            mark_children(ax, children.values[near][:, places], children.flagged[near], color, color)
    for contour, dashes in zip(contours, cycle(_DASHES)):
        label = f"p = {contour['p']:g}" if contour["p"] else f"Holds {100 * contour['coverage']:g}%"
        legend.append(Line2D([], [], color="0.3", linewidth=1.2, linestyle=dashes, label=label))
    if children is not None:
        legend.append(Line2D([], [], color="0.3", marker="x", markersize=5, linestyle="", label="Flagged"))
    ax.legend(handles=legend, frameon=False, fontsize=8, loc="best")
    if chart.spec.log and ax.dataLim.y1 > 10 * ax.dataLim.y0:  # else the youngest would be specks
        ax.set_yscale("log")
        ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter="")
    seen = "seen along the other measures" if len(chart.measures) > 2 else None
    title = ", ".join(filter(None, [subtitle(chart, group, covariates), seen]))
    finish(ax, axis_label(chart.measures[places[0]]), axis_label(chart.measures[places[1]]), title)
    return ax


def _contours(p: ArrayLike | None, coverage: ArrayLike | None) -> list[dict[str, Any]]:
    """The arguments of `GrowthChart.region` for each contour, outermost first."""
    if p is None:
        shares = as_levels((0.95, 0.5) if coverage is None else coverage, "coverage")
        return [{"p": None, "coverage": share} for share in np.sort(shares)[::-1]]
    check_one_index(p, coverage)
    return [{"p": mass, "coverage": None} for mass in np.sort(as_tangent_masses(p))]

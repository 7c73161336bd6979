"""The numbers that the page's scripts draw, as plain lists and dicts."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from quantour.base.arrays import Floats, Ints
from quantour.base.progress import tracked
from quantour.charts.chart import GrowthChart
from quantour.charts.spec import PLOTTED_CENTILES, Quantity
from quantour.report.children import Children, age_text
from quantour.report.envelopes import measure_pairs, shadows, slices

# By the number of measures: a region in four dimensions costs fifty times one in two.
_SLIDER_AGES = {2: 120, 3: 24, 4: 9}
_BOX = ndtri(np.array([0.03, 0.97]))

Json = dict[str, Any]


def figure_data(chart: GrowthChart, coverage: float, children: Children | None) -> Json:
    """Every group's envelopes and curves, and the children to mark on them."""
    coverages = [coverage, 0.5] if coverage > 0.5 else [coverage]
    quantities = [chart.spec.quantity(name) for name in chart.measures + chart.spec.indices[:1]]
    return {
        "ageLabel": chart.spec.age_label,
        "labels": [quantity.label for quantity in quantities],
        "pairs": measure_pairs(chart),
        "coverages": coverages,
        "centiles": PLOTTED_CENTILES,
        "groups": [_group(chart, group, coverages, quantities) for group in chart.groups],
        "dots": [] if children is None else _points(children, children.dots, quantities),
        "flagged": [] if children is None else _points(children, children.listed, quantities),
    }


def own_envelopes(children: Children, coverages: list[float]) -> list[Json]:
    """For each listed child, the envelopes at exactly that child's age, covariates and other measures."""
    chart, rows = children.chart, children.listed
    listed = zip(children.visits.group[rows], *children.at(rows), strict=True)
    views, drawn = [], {}
    for place, predictors, values in tracked(listed, "Drawing flagged children", len(rows)):
        key = (place, *predictors, *(values if len(values) > 2 else ()))  # two measures need no cut
        if key not in drawn:
            drawn[key] = _view(chart, chart.groups[place], predictors, coverages, values)
        views.append(drawn[key])
    return views


def _group(chart: GrowthChart, group: str | None, coverages: list[float], quantities: list[Quantity]) -> Json:
    spec, reference, means = chart.spec, chart.reference(group), chart.mean_covariates(group)
    gaps = reference.curves.terms.gaps
    stops, ages = (
        np.union1d(chart.age_grid(group, most), gaps) for most in (_SLIDER_AGES[len(spec.measures)], 120)
    )
    curves = [
        _curves(
            chart.centiles(quantity.name, ages, group=group, tau=PLOTTED_CENTILES, covariates=means),
            0,
            place + 1,
            gaps,
        )
        for place, quantity in enumerate(quantities)
    ]
    if reference.weight_for_height is not None and spec.height_and_weight is not None:
        shortest, tallest = reference.weight_for_height.terms.span
        heights = spec.restore(np.linspace(shortest, tallest, 100))
        by_height = chart.weight_for_height(heights, group=group, tau=PLOTTED_CENTILES)
        curves.append(
            _curves(by_height, spec.height_and_weight[0] + 1, spec.height_and_weight[1] + 1, gaps[:0])
        )
    rows = tracked(chart.predictors(stops, group, means), "Drawing envelopes", len(stops))
    return {
        "averages": ", ".join(f"{name} = {mean:.4g}" for name, mean in means.items()),
        "tangentMasses": [float(ndtr(chart.score_of(None, share, group))) for share in coverages],
        "gaps": gaps.tolist(),
        "stops": [_view(chart, group, predictors, coverages) for predictors in rows],
        "curves": curves,
    }


def _view(
    chart: GrowthChart,
    group: str | None,
    predictors: Floats,
    coverages: list[float],
    child: Floats | None = None,
) -> Json:
    """The envelopes at one age, by coverage and then by pair of measures, and each measure's usual range."""
    curves, row, outlines = chart.reference(group).curves, predictors[None], []
    for share in coverages:
        halfspaces = curves.halfspaces(row, chart.score_of(None, share, group))
        flat = shadows(chart, *halfspaces) if child is None else slices(chart, *halfspaces, child)
        outlines.append([[_rounded(column) for column in corners.T] for corners in flat])
    box = [curves.quantiles(row, contrast, _BOX)[0] for contrast in np.eye(len(chart.measures))]
    return {
        "age": predictors[0],
        "ageText": age_text(predictors[0]),
        "outlines": outlines,
        "box": [_rounded(chart.spec.restore(limits)) for limits in box],
    }


def _curves(table: pd.DataFrame, across: int, up: int, gaps: Floats) -> Json:
    """One panel of centiles, broken at gaps. `across` and `up` are places in a child's `values`."""
    table = table.reindex(table.index.union(gaps.mean(axis=1)))
    levels = [_rounded(table[level].to_numpy()) for level in table]
    return {"across": across, "up": up, "x": _rounded(table.index.to_numpy()), "y": levels}


def _points(children: Children, rows: Ints, quantities: list[Quantity]) -> list[Json]:
    """Each child's group, and `values`: the age, the measures, then any index."""
    spec, (predictors, values) = children.chart.spec, children.at(rows)
    with np.errstate(over="ignore"):
        indices = [
            quantity.factor * spec.restore(spec.transform(values) @ quantity.contrast)
            for quantity in quantities[len(spec.measures) :]
        ]
    table = np.nan_to_num(np.column_stack([predictors[:, 0], values, *indices]))
    implausible = (children.scores["status"].iloc[rows] == "implausible").tolist()
    return [
        {"group": group, "values": [float(f"{value:.7g}") for value in row]}
        | ({"implausible": True} if odd else {})
        for group, row, odd in zip(children.visits.group[rows].tolist(), table, implausible, strict=True)
    ]


def _rounded(values: Floats) -> list[float | None]:
    """To a ten-thousandth of their spread or so, which keeps the page small. NaN breaks a line."""
    spread = np.nanmax(values) - np.nanmin(values) if values.size else 0
    decimals = 4 - int(np.floor(np.log10(spread))) if spread > 0 else 300
    return [None if value != value else round(value, decimals) for value in values.tolist()]

"""A joint chart's single-measure curves as panels."""

import numpy as np

from quantour.base.arrays import Floats
from quantour.charts.joint.model import ChartModel
from quantour.charts.joint.spec import Quantity
from quantour.charts.screening.panels import BMI_LINES, CENTILE_LINES, Panel
from quantour.charts.screening.visits import Visits
from quantour.charts.screening.vocabulary import WEIGHT_FOR_HEIGHT, axis_label


def chart_panels(chart: ChartModel, group: str | None) -> list[Panel]:
    """Each measure by age and, with height and weight, BMI by age and weight by height."""
    spec, fit = chart.spec, chart.fits[group]

    def by_age(quantity: Quantity) -> Panel:
        def at(ages: Floats, scores: Floats) -> Floats:
            predictors = fit.curves.terms.average_child(ages)
            values = spec.measured(quantity, fit.curves.quantiles(predictors, quantity.contrast, scores))
            return np.where(fit.curves.terms.outside(predictors)[:, :1], np.nan, values)

        @np.errstate(over="ignore")
        def points(visits: Visits) -> Floats:
            used = np.flatnonzero(quantity.contrast)
            values = spec.transform(visits.table(spec.measures)[:, used]) @ quantity.contrast[used]
            theirs = spec.predictors(visits)
            covered = np.where(fit.curves.terms.outside(theirs)[:, 0], np.nan, theirs[:, 0])
            return np.column_stack([covered, quantity.factor * spec.restore(values)])

        return Panel(
            quantity.name,
            spec.age or "",
            spec.age_label,
            spec.age_unit,
            quantity.label,
            chart.drawn_ages(group),
            at,
            BMI_LINES if quantity.name == "bmi" else CENTILE_LINES,
            points,
            tuple(chart.mean_covariates(group).items()),
        )

    panels = [by_age(spec.quantity(name)) for name in spec.measures + spec.indices[:1]]
    if (curves := fit.weight_for_height) is not None and spec.height_and_weight is not None:
        names = tuple(spec.measures[place] for place in spec.height_and_weight)
        heights = np.linspace(curves.terms.span[0], curves.terms.span[1], 100)
        panels.append(
            Panel(
                WEIGHT_FOR_HEIGHT,
                names[0],
                axis_label(names[0]),
                None,
                axis_label(names[1]),
                spec.restore(heights),
                lambda x, scores: spec.restore(
                    curves.quantiles(curves.terms.average_child(spec.transform(x)), np.ones(1), scores)
                ),
                CENTILE_LINES,
                lambda visits: visits.table(names),
            )
        )
    return panels

"""`growth_chart`: from a frame to a fitted chart."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quantour.base.checks import check_choice
from quantour.charts.joint.chart import GrowthChart
from quantour.charts.joint.group import fit_reference
from quantour.charts.joint.sample import reference_samples
from quantour.charts.joint.spec import MOST_MEASURES, ChartSpec
from quantour.charts.screening.ages import age_step
from quantour.charts.screening.vocabulary import AGE_UNITS, unit_in_name
from quantour.tables import as_frame, find_column

MOST_COVARIATES = 10


def growth_chart(
    data: Any,
    *,
    measures: Sequence[str],
    age: str,
    by: str | None = None,
    sample_weight: str | None = None,
    subject: str | None = None,
    covariates: Sequence[str] = (),
    knots: int | ArrayLike | None = None,
    log: bool = True,
    age_unit: str | None = None,
    exact_ages: bool = False,
) -> GrowthChart:
    """Fit a joint reference for several measures by age. Incomplete rows are left out and counted.

    Parameters
    ----------
    data : frame
        pandas, polars, or a dict of columns.
    measures : list of str
        Two to four columns. Put height first: each is judged given those before it, as in
        "heavy for height".
    age : str
    by : str, optional
        A column such as sex, whose groups are fitted separately.
    sample_weight : str, optional
        A column of survey weights.
    subject : str, optional
        A column that identifies each child, when some have several visits.
    covariates : list of str
        Numeric columns, such as mid-parent height, that shift the curves linearly.
    knots : int or list of ages, optional
        A number of interior knots, or their places. By default they are chosen by cross-validation.
    log : bool
        Fit on logs, so that every index weight / height^a is a direction. Turn it off for measures
        that can be zero or negative.
    age_unit : {"days", "weeks", "months", "years"}, optional
        By default, what the name of the age column ends in, if anything.
    exact_ages : bool
        Ages that are all whole years or months are taken as completed ones, and the chart rounds down
        the ages that it is asked about. Set this if they are exact, or rounded to the nearest.
    """
    frame, optional = as_frame(data), ("by", "subject", "sample_weight")

    def column(name: str | None, argument: str) -> Any:
        if not isinstance(name, str) and (name is not None or argument not in optional):
            raise ValueError(f"{argument} must be the name of one column; got {type(name).__name__}.")
        return None if name is None else str(find_column(frame, name))

    def columns(names: Sequence[str], argument: str) -> tuple[str, ...]:
        return tuple(column(name, argument) for name in ([names] if isinstance(names, str) else names))

    if age_unit is not None:
        check_choice(age_unit, "age_unit", AGE_UNITS)
    spec = ChartSpec(
        columns(measures, "Each measure"),
        column(age, "age"),
        column(by, "by"),
        columns(() if covariates is None else covariates, "Each covariate"),
        column(subject, "subject"),
        column(sample_weight, "sample_weight"),
        bool(log),
        age_unit or unit_in_name(column(age, "age"), AGE_UNITS),
        0.0,
    )
    _check_roles(spec)
    samples, left_out = reference_samples(frame, spec)
    if not exact_ages:
        spec = replace(
            spec, age_step=age_step(np.concatenate([s.predictors[:, 0] for s in samples.values()]))
        )
    references = {group: fit_reference(sample, spec, knots) for group, sample in samples.items()}
    return GrowthChart(spec, references, left_out)


def _check_roles(spec: ChartSpec) -> None:
    if not 2 <= len(spec.measures) <= MOST_MEASURES:
        raise ValueError(
            f"A chart needs 2 to {MOST_MEASURES} measures, such as height and weight; "
            f"got {len(spec.measures)}. For a single measure, use fit_lms or quantile_regression."
        )
    if len(spec.covariates) > MOST_COVARIATES:
        raise ValueError(f"A chart takes at most {MOST_COVARIATES} covariates; got {len(spec.covariates)}.")
    if spec.sample_weight in spec.measures:
        raise ValueError(
            f"{spec.sample_weight!r} cannot be both a measure and the sample weight. Sample weights are a "
            "survey's, not body weights; leave the option out if you have none."
        )
    used = [*spec.measures, spec.age, *spec.covariates, spec.by, spec.subject, spec.sample_weight]
    for name in filter(None, used):
        if used.count(name) > 1:
            raise ValueError(f"Each column has one role in a chart, but {name!r} is given twice.")

"""Score a table of children against LMS curves, keeping every row."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from quantour.base.arrays import Floats
from quantour.base.checks import check_choice
from quantour.charts.lms.curves import LMSCurves
from quantour.charts.lms.transform import TAILS, is_implausible, to_zscore
from quantour.charts.slips import check_batch_units, name_slips, warn_of_doubts
from quantour.charts.spec import ChartSpec
from quantour.charts.verdicts import Verdicts
from quantour.charts.visits import Source, read_visits
from quantour.charts.vocabulary import AGE_UNITS, reason_phrases, role, unit_in_name
from quantour.tables import as_frame, find_column, with_columns


def screen_lms(
    reference: LMSCurves | Mapping[str, LMSCurves],
    data: Any,
    *,
    age: str,
    measure: str,
    by: str | None = None,
    age_unit: str | None = None,
    groups: Mapping[Any, str] | None = None,
    check_units: bool = True,
    tails: str = "plain",
) -> Any:
    """Every row of `data` with its z-score and centile, or with the reason that it has none.

    Parameters
    ----------
    reference : LMSCurves, or dict of label to LMSCurves
        From `fit_lms`, `lms_table` or `lms_tables`.
    data : DataFrame
    age, measure : str
        Columns of `data`. For a weight-for-length table, `age` is the column of lengths.
    by : str, optional
        The column of `data` whose labels pick the curves from a dict.
    age_unit : {"days", "weeks", "months", "years"}, optional
        The unit of the ages in `data`. By default what their column's name says, or else the reference's.
    groups : dict, optional
        The group that each code in `by` stands for, as in ``{1: "male", 2: "female"}``.
    check_units : bool
        Refuse a batch that seems to be in other units, such as pounds or days.
    tails : {"plain", "who"}
        Whether to rescale z-scores beyond -3 and 3, as WHO does for weight and BMI.

    Returns
    -------
    DataFrame
        The caller's kind of frame, plus ``status``, ``<measure>_z``, ``<measure>_centile`` (0 to 100),
        ``tails`` and ``reason``. If a name is taken, all five get the prefix ``lms_``.
    """
    check_choice(tails, "tails", TAILS)
    frame, by_group = as_frame(data), _curves_by_group(reference, by)
    measure, first = find_column(frame, measure), next(iter(by_group.values()))
    names = (measure,), find_column(frame, age), by and find_column(frame, by)
    step = 0.0 if role(age) else first.age_step  # whole centimetres are not completed ones
    spec = ChartSpec(*names, (), None, None, log=True, age_unit=first.age_unit, age_step=step)
    unit = age_unit or (first.age_unit and unit_in_name(age, AGE_UNITS))
    visits = read_visits(frame, spec, list(by_group), Source(groups=groups, age_unit=unit))
    if check_units:
        check_batch_units(spec, [partial(_judge, curves) for curves in by_group.values()], visits)
    warn_of_doubts(spec, visits, list(by_group))

    verdicts, z = Verdicts(spec, visits, list(by_group)), np.full(len(frame), np.nan)
    for place, curves in enumerate(by_group.values()):
        rows = verdicts.usable(place)
        y, (L, M, S) = visits.table[rows, 1], curves.at(spec.counted(visits.table[rows, 0]))
        z[rows] = to_zscore(y, L, M, S, tails)
        absurd = is_implausible(y, L, M, S) | np.isnan(z[rows])  # WHO's rule needs z = 3 to exist
        for side, phrase in zip(
            (absurd & (y < M), absurd & (y > M)), reason_phrases(spec.measures), strict=True
        ):
            name_slips(spec, visits, rows[side], (y[side] / M[side])[:, None], phrase, verdicts)
        youngest, oldest = curves.age_range
        verdicts.give(
            rows[np.isnan(M)], "out_of_range", f"{age} is outside the reference's {youngest:g} to {oldest:g}"
        )
    rule = pd.Categorical.from_codes(np.zeros(len(frame), dtype=np.int8), [tails])
    scores = {f"{measure}_centile": 100 * ndtr(z), f"{measure}_z": z, "tails": rule}
    return with_columns(data, verdicts.around(scores), prefix="lms_")


def _curves_by_group(
    reference: LMSCurves | Mapping[str, LMSCurves], by: str | None
) -> Mapping[Any, LMSCurves]:
    if isinstance(reference, LMSCurves):
        if by is not None:
            raise ValueError(f"by={by!r} needs a dict with curves for each group, such as lms_tables gives.")
        return {None: reference}
    sets = list(reference.values()) if isinstance(reference, Mapping) else []
    if not sets or not all(isinstance(curves, LMSCurves) for curves in sets):
        raise ValueError(
            f"reference must come from fit_lms, lms_table or lms_tables; got {type(reference).__name__}."
        )
    if by is None:
        raise ValueError(
            f"The reference has the groups {list(reference)}; name their column in data with by=."
        )
    if len({(curves.age_unit, curves.age_step) for curves in sets}) > 1:
        raise ValueError("The groups' curves count age in different ways; screen each group on its own.")
    return reference


def _judge(curves: LMSCurves, predictors: Floats, values: Floats) -> tuple[Floats, Floats]:
    L, M, S = curves.at(predictors[:, 0])
    covered = ~np.isnan(M)
    return (values / M[:, None])[covered], -np.abs(to_zscore(values[:, 0], L, M, S))[covered]

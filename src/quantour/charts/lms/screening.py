"""Score a table of children against LMS curves, keeping every row."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.checks import check_choice, suggest
from quantour.charts.lms.curves import LMSCurves
from quantour.charts.lms.transform import TAILS, is_implausible, to_zscore
from quantour.charts.slips import measure_slips, nearest_slip
from quantour.charts.vocabulary import AGE_UNITS, unit_in_name
from quantour.tables import as_frame, find_column, label_key, labels, numbers, with_columns

_STATUSES = ("ok", "implausible", "missing", "invalid", "out_of_range", "unknown_group")
_LEAST_BATCH = 5


def screen_lms(
    reference: LMSCurves | Mapping[str, LMSCurves],
    data: Any,
    *,
    age: Hashable,
    measure: Hashable,
    by: Hashable | None = None,
    age_unit: str | None = None,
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
    tails : {"plain", "who"}
        Whether to rescale z-scores beyond -3 and 3, as WHO does for weight and BMI.

    Returns
    -------
    DataFrame
        The caller's kind of frame, plus ``status``, ``<measure>_z``, ``<measure>_centile`` (0 to 100),
        ``tails`` and ``reason``. If a name is taken, all five get the prefix ``lms_``.
    """
    check_choice(tails, "tails", TAILS)
    frame = as_frame(data)
    measure = find_column(frame, measure)
    (ages, bad_age), (y, bad_y) = numbers(frame, age), numbers(frame, measure)
    curves, group, no_label = _assign(reference, frame, by)
    L, M, S = np.full((3, len(frame)), np.nan)
    for place, one in enumerate(curves):
        rows = np.flatnonzero(group == place)
        L[rows], M[rows], S[rows] = one._evaluate(
            one._within_range(_counted(one, ages[rows], str(age), age_unit))
        )
    positive = np.where(y > 0, y, np.nan)
    z = to_zscore(positive, L, M, S, tails)

    _warn_of_units(np.isnan(M[(group >= 0) & ~np.isnan(ages)]), positive / M, z, age, measure)

    findings = [  # the first that holds is the row's
        (bad_age, "invalid", f"{age} is not a number"),
        (bad_y | (y <= 0), "invalid", f"{measure} is not a positive number"),
        (np.isnan(ages), "missing", f"{age} is missing"),
        (np.isnan(y), "missing", f"{measure} is missing"),
        (no_label, "missing", f"{by} is missing"),
        (group < 0, "unknown_group", f"{by} is not a group of the reference"),
        (np.isnan(M), "out_of_range", f"{age} is outside the range of the reference"),
        (np.isnan(z), "implausible", f"{measure} is beyond z = 3, where the reference has no WHO score"),
        (
            is_implausible(positive, L, M, S),
            "implausible",
            f"{measure} is so far from the median that it may be a slip",
        ),
        (np.ones(len(frame), dtype=bool), "ok", ""),
    ]
    finding = np.select([holds for holds, _, _ in findings], list(range(len(findings))))
    status = np.array([_STATUSES.index(name) for _, name, _ in findings])[finding]
    reasons, reason = np.unique([reason for _, _, reason in findings], return_inverse=True)
    added = {
        "status": pd.Categorical.from_codes(status, _STATUSES),
        f"{measure}_z": z,
        f"{measure}_centile": 100 * ndtr(z),
        "tails": pd.Categorical.from_codes(np.zeros(len(frame), dtype=np.int8), [tails]),
        "reason": pd.Categorical.from_codes(reason[finding], reasons.tolist()),
    }
    while not set(added).isdisjoint(frame.columns):
        added = {f"lms_{name}": column for name, column in added.items()}
    return with_columns(data, added)


def _assign(
    reference: LMSCurves | Mapping[str, LMSCurves], frame: pd.DataFrame, by: Hashable | None
) -> tuple[list[LMSCurves], Ints, Bools]:
    """The sets of curves, each row's place among them or -1, and the rows without a label."""
    if isinstance(reference, LMSCurves):
        if by is not None:
            raise ValueError(f"by={by!r} needs a dict with curves for each group, such as lms_tables gives.")
        return [reference], np.zeros(len(frame), dtype=np.int64), np.zeros(len(frame), dtype=bool)
    if not (isinstance(reference, Mapping) and all(isinstance(one, LMSCurves) for one in reference.values())):
        raise ValueError(
            f"reference must come from fit_lms, lms_table or lms_tables; got {type(reference).__name__}."
        )
    if by is None:
        raise ValueError(
            f"The reference has the groups {list(reference)}; name their column in data with by=."
        )
    codes, names = labels(frame, by)
    known = {label_key(label): place for place, label in enumerate(reference)}
    places = np.array([*(known.get(label_key(name), -1) for name in names), -1])
    if names and places.max() < 0 and len(frame) > 1:
        raise ValueError(
            f"No label in {by!r}, such as {names[0]!r}, is a group of the reference. "
            f"{suggest(names[0], reference)} To say what a table's codes mean, pass names= to lms_tables."
        )
    return list(reference.values()), places[codes], codes < 0


def _warn_of_units(outside: Bools, ratio: Floats, z: Floats, age: Hashable, measure: Hashable) -> None:
    """Speak up when most of a batch is far off, as one extreme child would not make it."""
    scored = ~np.isnan(z)
    if len(outside) >= _LEAST_BATCH and outside.mean() > 0.5:
        message = (
            f"{outside.mean():.0%} of {age} is outside the reference's range. "
            "If it is in another unit, such as days, pass age_unit."
        )
    elif scored.sum() >= _LEAST_BATCH and (abs(z[scored]) > 2.5).mean() > 0.75:
        typical = np.median(ratio[scored])
        slips = measure_slips(str(measure))
        place = nearest_slip(slips, np.array([typical]), 0.25)[0]
        hint = f"Is it in {slips[place].used}?" if place >= 0 else f"Check its unit, and that of {age}."
        message = f"{measure} is typically {typical:.3g} times the reference's median. {hint}"
    else:
        return
    warnings.warn(message, stacklevel=3)


def _counted(curves: LMSCurves, ages: Floats, column: str, age_unit: str | None) -> Floats:
    """Ages in the reference's unit, and rounded down if its own are completed years or months."""
    if age_unit is None and curves.age_unit is not None:
        age_unit = unit_in_name(column, AGE_UNITS)
    if age_unit is not None:
        check_choice(age_unit, "age_unit", AGE_UNITS)
        if curves.age_unit is None:
            raise ValueError(
                f"Cannot convert ages from {age_unit}, since the reference does not know its own unit; "
                "pass age_unit= to lms_table or fit_lms too."
            )
        ages = ages * AGE_UNITS[age_unit] / AGE_UNITS[curves.age_unit]
    if curves.completed_ages:  # with a day's grace, since a first birthday can fall at 365 days
        return np.floor(ages + 1 / AGE_UNITS[str(curves.age_unit)])
    return ages

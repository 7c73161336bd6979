"""Score every row of a frame against a chart, and say why any is flagged or cannot be scored."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from quantour.base.arrays import Bools, Floats, Ints
from quantour.charts.calibration import IMPLAUSIBLE_SCORE, ON_BOUNDARY, AgeBands
from quantour.charts.curves import Curves
from quantour.charts.reference import Reference
from quantour.charts.slips import measure_slips, median_ratios, nearest_slip
from quantour.charts.spec import WEIGHT_FOR_HEIGHT, ChartSpec
from quantour.charts.visits import NO_GROUP, UNKNOWN_GROUP, Visits
from quantour.charts.vocabulary import AGE_UNITS, reason_phrases
from quantour.tables import label_key

STATUSES = ["ok", "implausible", "missing", "invalid", "out_of_range", "unknown_group"]


class _Verdicts:
    """Each row's status and reason, as codes, so that a million rows share a few strings."""

    def __init__(self, size: int) -> None:
        self.status, self.reason = np.zeros(size, np.int8), np.zeros(size, np.int32)
        self.phrases = {"": 0}

    def give(self, rows: Bools | Ints, status: str, reason: str) -> None:
        self.status[rows] = STATUSES.index(status)
        self.reason[rows] = self.phrases.setdefault(reason, len(self.phrases))

    def reasons(self) -> pd.Categorical:
        used = np.bincount(self.reason, minlength=len(self.phrases)) > 0
        return pd.Categorical.from_codes(
            (np.cumsum(used) - 1)[self.reason], np.array(list(self.phrases))[used]
        )


def screen_visits(
    spec: ChartSpec,
    references: dict[str | None, Reference],
    visits: Visits,
    coverage: float,
    indices: Sequence[str | float],
) -> dict[str, Any]:
    """The columns that screening adds."""
    cutoffs = [reference.calibration.cutoff(coverage) for reference in references.values()]
    by_height = WEIGHT_FOR_HEIGHT in indices
    quantities = [spec.quantity(key) for key in [*spec.measures, *indices] if key != WEIGHT_FOR_HEIGHT]
    contrasts = np.array([quantity.contrast for quantity in quantities])
    names = [quantity.name for quantity in quantities] + [WEIGHT_FOR_HEIGHT] * by_height
    size, predictors, values = len(visits.group), visits.predictors(spec), visits.values(spec)
    verdicts = _unusable_rows(spec, visits, list(references))
    joint, centile = np.full(size, np.nan), np.full(size, np.nan)
    z, flagged = np.full((len(names), size), np.nan), np.zeros(size, dtype=bool)

    for place, (reference, cutoff) in enumerate(zip(references.values(), cutoffs, strict=True)):
        rows = _in_range(spec, reference, visits, predictors, visits.group == place, verdicts)
        transformed = spec.transform(values[rows])
        scores = reference.curves.score(predictors[rows], transformed, contrasts, "Screening")
        joint[rows], centile[rows] = scores.joint, reference.calibration.joint_centile(scores.joint)
        z[: len(quantities), rows] = scores.single.T
        if by_height:
            z[-1, rows] = _weight_for_height_z(spec, reference, transformed)
        outside = scores.joint < cutoff - ON_BOUNDARY
        rows = rows[outside]
        axis = reference.curves.lowest_axis(predictors[rows], transformed[outside])
        flagged[rows] = True
        for which, phrase in enumerate(reason_phrases(spec.measures)):
            verdicts.give(rows[axis == which], "ok", phrase)
            absurd = rows[(axis == which) & (joint[rows] < IMPLAUSIBLE_SCORE)]
            verdicts.give(absurd, "implausible", f"{phrase}; check the entry")
            if absurd.size:
                ratios = median_ratios(spec, reference, predictors[absurd], values[absurd])
                _name_units(spec, visits, absurd, ratios, phrase, verdicts)

    added = {
        "status": pd.Categorical.from_codes(verdicts.status, STATUSES),
        "flagged": pd.arrays.BooleanArray(flagged, np.isnan(joint)),
        "joint_centile": centile,
        "depth": ndtr(joint),
    }
    for name, column in zip(names, z, strict=True):
        added |= {f"{name}_centile": 100 * ndtr(column), f"{name}_z": column}
    return added | {"reason": verdicts.reasons()}


def column_prefix(added: Sequence[str], existing: Sequence[object]) -> str:
    """What the added columns' names must start with so that none replaces one of the frame's."""
    prefix, taken = "", set(map(label_key, existing))
    while any(label_key(prefix + name) in taken for name in added):
        prefix += "chart_"
    return prefix


def _unusable_rows(spec: ChartSpec, visits: Visits, groups: list[str | None]) -> _Verdicts:
    verdicts = _Verdicts(len(visits.group))
    known = ", ".join(map(str, groups))
    verdicts.give(visits.group == UNKNOWN_GROUP, "unknown_group", f"{spec.by} is not one of: {known}")
    if spec.by is not None:
        verdicts.give(visits.group == NO_GROUP, "missing", f"{spec.by} is missing")
    for place, name in reversed(list(enumerate(visits.names))):
        verdicts.give(np.isnan(visits.table[:, place]), "missing", f"{name} is missing")
    for place, name in reversed(list(enumerate(visits.names))):
        is_measure = place >= len(visits.names) - len(spec.measures)
        fault = "is not a positive number" if spec.log and is_measure else "is not valid"
        verdicts.give(visits.invalid[:, place], "invalid", f"{name} {fault}")
    return verdicts


def _in_range(
    spec: ChartSpec,
    reference: Reference,
    visits: Visits,
    predictors: Floats,
    group: Bools,
    verdicts: _Verdicts,
) -> Ints:
    """Mark the group's usable rows that the reference does not cover, and return the others."""
    rows, terms = np.flatnonzero(group & (verdicts.status == 0)), reference.curves.terms
    outside = terms.outside(predictors[rows])
    for place in reversed(range(outside.shape[1])):
        verdicts.give(
            rows[outside[:, place]],
            "out_of_range",
            f"{visits.names[place]} {range_text(spec, reference, place)}",
        )
    return rows[~outside.any(axis=1)]


def range_text(spec: ChartSpec, reference: Reference, predictor: int) -> str:
    """The end of a sentence about a value of age (predictor 0) or a covariate that cannot be scored."""
    terms = reference.curves.terms
    if predictor:
        return "is outside the chart's {:.4g} to {:.4g}".format(*terms.covariates[predictor - 1, 2:])
    ends = np.concatenate([terms.span[:1], terms.gaps.ravel(), terms.span[1:]]).reshape(-1, 2)
    stretches = " and ".join(f"{start:.4g} to {stop:.4g}" for start, stop in ends)
    return f"is outside the chart's {stretches} {spec.age_unit or ''}".strip()


def _name_units(
    spec: ChartSpec, visits: Visits, rows: Ints, ratios: Floats, phrase: str, verdicts: _Verdicts
) -> None:
    for place in reversed(range(len(spec.measures))):
        slips, name = measure_slips(spec.measures[place]), visits.names[place - len(spec.measures)]
        nearest = nearest_slip(slips, ratios[:, place], 0.25)
        for which in np.unique(nearest[nearest >= 0]):
            verdicts.give(
                rows[nearest == which], "implausible", f"{phrase}; {name} may be in {slips[which].used}"
            )


def weight_for_height_curves(reference: Reference) -> Curves:
    """A group's curves of weight against height, or a sentence on why it has none."""
    if reference.weight_for_height is None:
        raise ValueError("Weight-for-height centiles need measures whose names say height and weight.")
    return reference.weight_for_height


def _weight_for_height_z(spec: ChartSpec, reference: Reference, transformed: Floats) -> Floats:
    curves = weight_for_height_curves(reference)
    heights, weights = (transformed[:, [place]] for place in spec.height_and_weight or ())
    return np.where(curves.terms.outside(heights), np.nan, curves.score(heights, weights, np.eye(1)).single)[
        :, 0
    ]


def warn_of_doubts(spec: ChartSpec, visits: Visits, groups: list[str | None]) -> None:
    """Point out what only the caller can settle: codes for groups, and ages cut to whole years."""
    if visits.unknown_labels and not (visits.group >= 0).any():
        shown, first = ", ".join(map(repr, visits.unknown_labels[:5])), visits.unknown_labels[0]
        warnings.warn(
            f"{spec.by} holds {shown}, but the chart's groups are {', '.join(map(repr, groups))}. Say what "
            f"each code means, as in groups={{{first!r}: ...}} (--group {first}=...).",
            stacklevel=4,
        )
    if visits.age_unit == "years" and spec.age_unit and spec.step_name != "years":
        years = visits.table[:, 0] * AGE_UNITS[spec.age_unit] / AGE_UNITS["years"]
        years = years[~np.isnan(years)]
        if len(years) >= 20 and np.ptp(years) >= 2 and np.allclose(years, np.rint(years)):
            warnings.warn(
                f"Every {visits.names[0]} is a whole number, and was taken as that birthday. If these are "
                "completed years, children will look tall and heavy: give exact ages or dates.",
                stacklevel=4,
            )


def age_bands(
    spec: ChartSpec, references: dict[str | None, Reference], visits: Visits, weight: Floats
) -> dict[str | None, AgeBands]:
    """The calibration that new children show, for the groups that have any."""
    predictors, usable = visits.predictors(spec), ~np.isnan(visits.table).any(axis=1) & (weight > 0)
    bands = {}
    for place, (group, reference) in enumerate(references.items()):
        rows = usable & (visits.group == place) & ~reference.curves.terms.outside(predictors).any(axis=1)
        if rows.any():
            values = spec.transform(visits.values(spec)[rows])
            scores = reference.curves.score(predictors[rows], values, np.eye(len(spec.measures)))
            bands[group] = AgeBands.of(
                predictors[rows, 0], scores, weight[rows], reference.calibration.cutoff(0.95)
            )
    if not bands:
        raise ValueError("None of these rows can be scored; screen them to see why.")
    return bands


def tally(flagged: pd.Series, reason: pd.Series) -> str:
    """A screening in a few lines: how many were flagged or left unscored, and why."""

    def counted(rows: pd.Series) -> str:
        return "".join(f"\n{count:>9,}  {why}" for why, count in reason[rows].value_counts().items() if count)

    unscored, marked = flagged.isna(), flagged.fillna(False)
    scored = len(flagged) - unscored.sum()
    share = marked.sum() / max(scored, 1)
    text = f"Flagged {marked.sum():,} of {scored:,} scored ({share:.1%}){counted(marked)}"
    return text + (f"\nNot scored: {unscored.sum():,}{counted(unscored)}" if unscored.any() else "")

"""Score every row of a frame against a chart, and say why any is flagged or cannot be scored."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from quantour.base.arrays import Floats, Ints
from quantour.charts.calibration import IMPLAUSIBLE_SCORE, AgeBands, is_flagged
from quantour.charts.curves import Curves
from quantour.charts.reference import Reference
from quantour.charts.slips import name_slips
from quantour.charts.spec import WEIGHT_FOR_HEIGHT, ChartSpec
from quantour.charts.verdicts import Verdicts
from quantour.charts.visits import Visits
from quantour.charts.vocabulary import reason_phrases
from quantour.tables.names import name_key


def screen_visits(
    spec: ChartSpec,
    references: dict[str | None, Reference],
    visits: Visits,
    coverage: float,
    indices: Sequence[str | float],
) -> dict[str, Any]:
    """The columns that screening adds."""
    cutoffs = [reference.calibration.cutoff(coverage) for reference in references.values()]
    others = [key for key in indices if name_key(key) != name_key(WEIGHT_FOR_HEIGHT)]
    by_height = len(others) < len(indices)
    quantities = [spec.quantity(key) for key in [*spec.measures, *others]]
    contrasts = np.array([quantity.contrast for quantity in quantities])
    names = [quantity.name for quantity in quantities] + [WEIGHT_FOR_HEIGHT] * by_height
    size, predictors, values = len(visits.group), visits.predictors(spec), visits.values(spec)
    verdicts = Verdicts(spec, visits, list(references))
    joint, centile = np.full(size, np.nan), np.full(size, np.nan)
    z, flagged = np.full((len(names), size), np.nan), np.zeros(size, dtype=bool)

    for place, (reference, cutoff) in enumerate(zip(references.values(), cutoffs, strict=True)):
        rows = _in_range(spec, reference, visits, predictors, verdicts.usable(place), verdicts)
        transformed = spec.transform(values[rows])
        scores = reference.curves.score(predictors[rows], transformed, contrasts, "Screening")
        joint[rows], centile[rows] = scores.joint, reference.calibration.joint_centile(scores.joint)
        z[: len(quantities), rows] = scores.single.T
        if by_height:
            z[-1, rows] = _weight_for_height_z(spec, reference, transformed)
        outside = is_flagged(scores.joint, cutoff)
        rows = rows[outside]
        axis = reference.curves.lowest_axis(predictors[rows], transformed[outside])
        flagged[rows] = True
        for which, phrase in enumerate(reason_phrases(spec.measures)):
            verdicts.give(rows[axis == which], "ok", phrase)
            absurd = rows[(axis == which) & (joint[rows] < IMPLAUSIBLE_SCORE)]
            if absurd.size:
                ratios = _over_centre(spec, reference, predictors[absurd], values[absurd])
                name_slips(spec, visits, absurd, ratios, phrase, verdicts)

    added = {
        "flagged": pd.arrays.BooleanArray(flagged, np.isnan(joint)),
        "joint_centile": centile,
        "depth": ndtr(joint),
    }
    for name, column in zip(names, z, strict=True):
        added |= {f"{name}_centile": 100 * ndtr(column), f"{name}_z": column}
    return verdicts.around(added)


def _in_range(
    spec: ChartSpec,
    reference: Reference,
    visits: Visits,
    predictors: Floats,
    rows: Ints,
    verdicts: Verdicts,
) -> Ints:
    """Mark the rows that the reference does not cover, and return the others."""
    outside = reference.curves.terms.outside(predictors[rows])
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


def _over_centre(spec: ChartSpec, reference: Reference, predictors: Floats, values: Floats) -> Floats:
    with np.errstate(all="ignore"):
        centre = spec.restore(reference.curves.terms.design(predictors) @ reference.curves.centre)
        return np.nan_to_num(values / centre, nan=1.0)


def judge(spec: ChartSpec, reference: Reference, predictors: Floats, values: Floats) -> tuple[Floats, Floats]:
    """A `slips.Judge`, once its first two arguments are given."""
    covered = ~reference.curves.terms.outside(predictors).any(axis=1)
    predictors, values = predictors[covered], values[covered]
    scores = reference.curves.score(predictors, spec.transform(values), np.eye(len(spec.measures)))
    return _over_centre(spec, reference, predictors, values), scores.joint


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

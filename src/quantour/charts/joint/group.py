"""Fit one group: its curves, five fold fits, and what the held-out children show."""

from dataclasses import dataclass, replace

import numpy as np

from quantour.base.arrays import Floats
from quantour.charts.joint.calibration import AgeBands, Calibration, is_flagged
from quantour.charts.joint.change import ChangeModel, fit_change
from quantour.charts.joint.cleaning import with_censored_drawn
from quantour.charts.joint.curves import Curves
from quantour.charts.joint.plain_fit import PlainFitter
from quantour.charts.joint.reading import Cleaned
from quantour.charts.joint.sample import FOLDS, Sample
from quantour.charts.joint.smooth_fit import SmoothFitter
from quantour.charts.joint.spec import ChartSpec
from quantour.charts.joint.terms import Terms
from quantour.charts.screening.units import is_growing_height
from quantour.charts.screening.vocabulary import role


@dataclass(frozen=True, eq=False)
class GroupFit:
    """All that a chart keeps of one group.

    Attributes
    ----------
    weight_for_height : Curves or None
        Weight against height, whatever the age.
    bands : AgeBands
        Held-out results at a coverage of 0.95.
    children_by_age : ndarray of shape (10,)
        The number of subjects seen in each tenth of the range of ages.
    subjects : int
    entry_errors, isolated, repeated : int
        How many rows were left out: as entry errors, at ages that too few children share, and as copies.
    change : ChangeModel or None
        From one visit to the next, if there were enough of them.
    """

    curves: Curves
    calibration: Calibration
    weight_for_height: Curves | None
    bands: AgeBands
    children_by_age: Floats
    subjects: int
    entry_errors: int
    isolated: int
    repeated: int
    change: ChangeModel | None


def curve_fitter(sample: Sample, spec: ChartSpec, plain: Terms | None) -> PlainFitter | SmoothFitter:
    """The plain fit on the given design, or else the default model."""
    contrasts = np.array([spec.quantity(name).contrast for name in spec.measures + spec.indices])
    if plain is not None:
        return PlainFitter.of(with_censored_drawn(sample), plain, contrasts)
    return SmoothFitter.of(
        with_censored_drawn(sample), sample.terms(), contrasts, _growing_height(sample, spec)
    )


def _growing_height(sample: Sample, spec: ChartSpec) -> int | None:
    """The place of a height or length, if these are children who grow."""
    place = next((at for at, name in enumerate(spec.measures) if role(name) in ("height", "length")), None)
    if place is None or spec.age is None:
        return None
    heights = spec.restore(sample.values[:, place])
    return place if is_growing_height(spec.measures[place], sample.ages, heights, spec.age_unit) else None


def fit_group(rows: Cleaned, spec: ChartSpec, plain: Terms | None) -> GroupFit:
    """Fit and calibrate one group."""
    sample, measures = rows.sample, np.eye(len(spec.measures))
    weights = [sample.weight * (sample.fold != fold) for fold in range(FOLDS)]
    curves, folds = curve_fitter(sample, spec, plain).cross_fit(weights, f"Fitting {sample.name}")
    joint, z = np.empty(len(sample.ages)), np.empty(sample.values.shape)
    for fold, theirs in enumerate(folds):
        held_out = sample.fold == fold
        predictors = sample.predictors[held_out]
        values = theirs.likeliest(predictors, sample.values[held_out], sample.censored[held_out])
        joint[held_out], z[held_out] = theirs.score(predictors, values, measures)
    # A score is too low by its fit's error when held out, and too high by as much when not. The folds' error
    # is 5/4 of the kept curves', so a new child's score lies a ninth of the way from the one to the other.
    inside = curves.score(
        sample.predictors, curves.likeliest(sample.predictors, sample.values, sample.censored), measures[:1]
    )
    joint += (inside.joint - joint) / (2 * FOLDS - 1)
    calibration = Calibration.of(joint, sample.weight, len(spec.measures))
    ages = sample.ages - spec.age_step / 2
    tenth = np.minimum((ages - ages[0]) / (np.ptp(ages) or 1) * 10 + 1e-9, 9).astype(np.int64)
    return GroupFit(
        curves,
        calibration,
        _weight_for_height(sample, spec),
        AgeBands.of(ages, is_flagged(joint, calibration.cutoff(0.95)), z, sample.weight),
        np.bincount(np.unique(sample.subject * 10 + tenth) % 10, minlength=10).astype(np.float64),
        int(sample.subject.max() + 1),
        *rows[1:],
        fit_change(sample, curves) if spec.subject and spec.age else None,
    )


def _weight_for_height(sample: Sample, spec: ChartSpec) -> Curves | None:
    """The same fit with height in the place of age, less the few shortest and tallest."""
    if spec.height_and_weight is None:
        return None
    heights, weights = (sample.values[:, place] for place in spec.height_and_weight)
    ranked, trimmed = np.sort(heights), min(len(heights) // 100, 15)
    rows = np.flatnonzero((ranked[trimmed] <= heights) & (heights <= ranked[-1 - trimmed]))
    if len(np.unique(heights[rows])) < 10 or len(rows) < 60:
        return None
    none = np.zeros((len(rows), 1))
    by_height = Sample.ordered(
        sample.name,
        np.hstack([heights[rows, None], none]),
        weights[rows, None],
        sample.weight[rows],
        sample.subject[rows],
        rows,
        none,
    )
    span = by_height.ages[[0, -1]] + np.array([-1, 1]) * np.ptp(by_height.ages) / 997  # nobody's own height
    terms = replace(by_height.terms(), span=span, steady=span, origin=float(span[0]), gaps=np.empty((0, 2)))
    fitter = SmoothFitter.of(by_height, terms, np.eye(1), None, powers=(1.0,))
    return fitter.whole_fit(by_height.weight)

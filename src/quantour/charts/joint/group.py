"""Fit one group's reference: five fold fits, their mean, and what the held-out children show."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from quantour.base.arrays import Bools, Floats
from quantour.base.progress import tracked
from quantour.charts.joint.calibration import IMPLAUSIBLE_SCORE, AgeBands, Calibration, is_flagged
from quantour.charts.joint.curves import Curves, Scores, Terms, two_sided
from quantour.charts.joint.knots import (
    bare_terms,
    best_knots,
    fit_centre,
    given_knots,
    trust,
)
from quantour.charts.joint.ladders import Ladders
from quantour.charts.joint.sample import FOLDS, Sample
from quantour.charts.joint.spec import ChartSpec
from quantour.charts.screening.vocabulary import CREDIBLE_DISTANCE
from quantour.geometry import unit_directions
from quantour.geometry.directions import unit_rows
from quantour.solver import Problem

_LEVELS = np.array([0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5])
_DIRECTIONS = {1: 2, 2: 120, 3: 400, 4: 1000}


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
    subjects, implausible, isolated : int
        How many subjects there were, how many rows looked like slips, and how many were left out at ages
        that too few children share.
    """

    curves: Curves
    calibration: Calibration
    weight_for_height: Curves | None
    bands: AgeBands
    children_by_age: Floats
    subjects: int
    implausible: int
    isolated: int


class CurveFitter(NamedTuple):
    """A sample, prepared for fitting the same curves under many weightings."""

    problem: Problem  # of the whitened residuals from `centre`
    terms: Terms
    centre: Floats
    factor: Floats
    trusted: Floats  # the share of its weight that each row keeps in the centre's fit
    credible: Bools  # the rows that the quantiles are fitted to
    levels: Floats
    joint_normals: Floats
    single_normals: Floats

    def fit(self, weight: Floats) -> Curves:
        """The curves under these weights."""
        shift = self.problem.reweighted(weight * self.trusted).least_squares()
        normals = np.vstack([self.joint_normals, self.single_normals, -self.single_normals])
        fits = self.problem.reweighted(weight * self.credible).solve_grid(self.levels, normals)
        offsets = (fits - normals @ shift.T).transpose(2, 0, 1)
        joint, along, against = np.split(
            offsets, np.cumsum([len(self.joint_normals), len(self.single_normals)]), 2
        )
        scores = ndtri(self.levels)
        return Curves(
            self.terms,
            self.centre + shift @ self.factor.T,
            self.factor,
            Ladders(scores, self.joint_normals, np.ascontiguousarray(joint)),
            Ladders(
                np.concatenate([scores, -scores[-2::-1]]), self.single_normals, two_sided(along, against)
            ),
        )


def curve_fitter(
    sample: Sample, terms: Terms, contrasts: Floats, names: tuple[str, ...], *, log: bool
) -> CurveFitter:
    """Centre and whiten a sample once, for all its folds. `names` are those of its measures."""
    design = terms.design(sample.predictors)
    centre, whitening, distance = fit_centre(Problem(design, sample.values, sample.weight), design, sample)
    for place, name in enumerate(names):
        if place in whitening.flat or whitening.factor[place, place] < 1e-7 * sample.values[:, place].std():
            raise ValueError(
                f"In {sample.name}, {name} follows exactly from age and the other columns, so it has no "
                "spread to chart. Choose measures that were taken separately."
            )
    residuals = (sample.values - design @ centre) @ whitening.inverse.T
    supported = (_LEVELS >= 0.1) | (sample.effective_size * _LEVELS >= 3 * terms.width - 1e-6)
    return CurveFitter(
        Problem(design, residuals, sample.weight, many_fits=True),
        terms,
        centre,
        whitening.factor,
        trust(distance),
        distance < (CREDIBLE_DISTANCE if log else np.inf),
        _LEVELS[supported],
        unit_directions(_DIRECTIONS[len(names)], len(names)),
        unit_rows(contrasts @ whitening.factor),
    )


def _fold_curves(sample: Sample, fitter: CurveFitter, label: str | None) -> list[Curves]:
    return [fitter.fit(sample.weight * (sample.fold != fold)) for fold in tracked(range(FOLDS), label, FOLDS)]


def _mean_curves(folds: list[Curves]) -> Curves:
    """A single fit passes through real children, whom its lines would give away; the mean does not."""
    return replace(
        folds[0],
        centre=np.mean([fold.centre for fold in folds], axis=0),
        joint=replace(folds[0].joint, coef=np.mean([fold.joint.coef for fold in folds], axis=0)),
        single=replace(folds[0].single, coef=np.mean([fold.single.coef for fold in folds], axis=0)),
    )


def fitted_contrasts(spec: ChartSpec) -> Floats:
    """The combinations of measures that get curves of their own."""
    return np.array([spec.quantity(name).contrast for name in spec.measures + spec.indices])


def fit_reference(sample: Sample, spec: ChartSpec, knots: object) -> GroupFit:
    """Fit and calibrate one group."""
    terms = bare_terms(sample, exact=not spec.age_step)
    if spec.covariates:  # dependent ones are refused by name
        columns = np.column_stack([np.ones(len(sample.weight)), sample.predictors])
        Problem(columns, sample.values, sample.weight, names=["a constant", spec.age, *spec.covariates])
    if knots is None:
        terms = best_knots(sample, terms, label=f"Choosing knots for {sample.name}")
    else:
        terms = given_knots(sample, terms, knots)
    fitter = curve_fitter(sample, terms, fitted_contrasts(spec), spec.measures, log=spec.log)
    folds = _fold_curves(sample, fitter, f"Fitting {sample.name}")

    rows = [np.flatnonzero(sample.fold == fold) for fold in range(FOLDS)]
    measures = np.eye(len(spec.measures))
    parts = [
        curves.score(sample.predictors[held_out], sample.values[held_out], measures)
        for curves, held_out in zip(folds, rows, strict=True)
    ]
    back = np.argsort(np.concatenate(rows))
    scores = Scores(*(np.concatenate(part)[back] for part in zip(*parts, strict=True)))
    calibration = Calibration.of(scores.joint, sample.weight)
    mean, ages = _mean_curves(folds), sample.predictors[:, 0]
    plausible = mean.score(sample.predictors, sample.values, measures).joint >= IMPLAUSIBLE_SCORE
    tenth = np.minimum((ages - ages[0]) / (ages[-1] - ages[0]) * 10 + 1e-9, 9).astype(np.int64)
    return GroupFit(
        mean,
        calibration,
        _weight_for_height(sample, spec, np.flatnonzero(plausible)),
        AgeBands.of(ages, is_flagged(scores.joint, calibration.cutoff(0.95)), scores.single, sample.weight),
        np.bincount(np.unique(sample.subject * 10 + tenth) % 10, minlength=10).astype(np.float64),
        int(sample.subject.max() + 1),
        int((~plausible).sum()),
        sample.isolated,
    )


def _weight_for_height(sample: Sample, spec: ChartSpec, rows: np.ndarray) -> Curves | None:
    """The same fit with height in the place of age, less the few shortest and tallest, who would bend it."""
    if spec.height_and_weight is None:
        return None
    heights, weights = (sample.values[:, [place]] for place in spec.height_and_weight)
    ranked, trimmed = np.sort(heights[rows, 0]), min(len(rows) // 100, 15)
    rows = rows[(ranked[trimmed] <= heights[rows, 0]) & (heights[rows, 0] <= ranked[-1 - trimmed])]
    if len(np.unique(heights[rows])) < 10 or len(rows) < 60:
        return None
    by_height = Sample.ordered(
        sample.name, heights[rows], weights[rows], sample.weight[rows], sample.subject[rows], rows
    )
    terms = bare_terms(by_height, exact=False)
    nudge = np.array([-1, 1]) * np.ptp(terms.span) / 997  # so that no stored limit is somebody's height
    terms = replace(terms, span=terms.span + nudge, steady=terms.steady + nudge / 2, gaps=np.empty((0, 2)))
    names = (spec.measures[spec.height_and_weight[1]],)
    fitter = curve_fitter(
        by_height, best_knots(by_height, terms, only_even=True), np.eye(1), names, log=spec.log
    )
    return _mean_curves(_fold_curves(by_height, fitter, None))

"""Kong's (2009) plain fit: every level in every direction on one unpenalised spline basis."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from quantour.base.arrays import Floats
from quantour.base.checks import as_count
from quantour.base.progress import tracked
from quantour.charts.joint.curves import Curves, two_sided
from quantour.charts.joint.harmonics import ENVELOPE_DIRECTIONS, LEVELS, SCORES
from quantour.charts.joint.moments import constant_factor
from quantour.charts.joint.quantile_curves import QuantileCurves
from quantour.charts.joint.sample import FOLDS, Sample
from quantour.charts.joint.terms import Terms
from quantour.charts.splines import knots_at_quantiles, knots_within
from quantour.geometry import unit_directions
from quantour.geometry.directions import Whitening, unit_rows, whiten
from quantour.solver.problem import Problem

MOST_KNOTS = 40


def clamped(terms: Terms, inner: Floats) -> Terms:
    """`terms` with clamped splines in age itself, on interior knots that are exact ages."""
    ends = terms.span + np.array([terms.step, -terms.step]) / 2
    knots = (np.r_[[ends[0]] * 4, inner, [ends[1]] * 4] - terms.span[0]) / np.ptp(terms.span)
    return replace(terms, power=1.0, origin=float(terms.span[0]), knots=knots)


def plain_terms(sample: Sample, knots: int | ArrayLike) -> Terms:
    """The design with the caller's knots: a count, placed at quantiles of age, or the ages themselves."""
    terms, ages = replace(sample.terms(), steady=sample.steady_ages()), sample.ages
    youngest, oldest = terms.span - [0, terms.step]
    if np.ndim(knots) == 0:
        count = as_count(knots, "A number of knots", least=0, most=MOST_KNOTS)
        inner = knots_at_quantiles(ages, count, sample.weight)
    else:
        inner = knots_within(knots, youngest, oldest, sample.name) + terms.step / 2
        as_count(len(inner), "The number of knots", least=0, most=MOST_KNOTS)
    terms = clamped(terms, inner)
    design = terms.design(sample.predictors)
    grams = np.array([(rows := design[sample.fold == fold]).T @ rows for fold in range(FOLDS)])
    sizes = np.linalg.eigvalsh(grams.sum(axis=0) - grams)
    if (sizes[:, 0] < 1e-9 * sizes[:, -1]).any():
        raise ValueError(
            f"There are too few distinct ages in {sample.name} for a curve with {len(inner)} knots. Use "
            "fewer, or leave knots out."
        )
    return terms


@dataclass(frozen=True, eq=False)
class PlainFitter:
    """A sample, centred and whitened once, for fitting the same curves under many weightings."""

    problem: Problem  # of the whitened residuals from `centre`
    terms: Terms
    centre: Floats
    whitening: Whitening
    count: int  # of levels, from the median outward
    single_normals: Floats

    @classmethod
    def of(cls, sample: Sample, terms: Terms, contrasts: Floats) -> Self:
        design = terms.design(sample.predictors)
        centre = Problem(design, sample.values, sample.weight).least_squares()
        residuals = sample.values - design @ centre
        whitening = whiten(residuals, sample.weight, robust=True)
        problem = Problem(design, residuals @ whitening.inverse.T, sample.weight, many_fits=True)
        supported = (LEVELS >= 0.1) | (sample.effective_size * LEVELS >= 3 * terms.width - 1e-6)
        return cls(
            problem, terms, centre, whitening, int(supported.sum()), unit_rows(contrasts @ whitening.factor)
        )

    def cross_fit(self, weights: list[Floats], label: str | None) -> tuple[Curves, list[Curves]]:
        """The mean of these weightings' curves, and each one's own."""
        folds = [self._fit(weight) for weight in tracked(weights, label, len(weights))]
        return _mean_curves(folds), folds

    def resampler(self, weight: Floats) -> Callable[[Floats], Curves]:
        """From a weighting to its curves."""
        return self._fit

    def _fit(self, weight: Floats) -> Curves:
        problem, dimension = self.problem.reweighted(weight), self.centre.shape[1]
        shift, joint_normals = (
            problem.least_squares(),
            unit_directions(ENVELOPE_DIRECTIONS[dimension], dimension),
        )
        normals = np.vstack([joint_normals, self.single_normals, -self.single_normals])
        offsets = (problem.solve_grid(LEVELS[-self.count :], normals) - normals @ shift.T).transpose(2, 0, 1)
        joint, along, against = np.split(
            offsets, np.cumsum([len(joint_normals), len(self.single_normals)]), 2
        )
        scores = SCORES[-self.count :]
        return Curves(
            self.terms,
            self.centre + shift @ self.whitening.factor.T,
            constant_factor(self.whitening.factor, self.terms.splines),
            QuantileCurves(scores, joint_normals, np.ascontiguousarray(joint)),
            QuantileCurves(
                np.r_[scores, -scores[-2::-1]],
                self.single_normals @ self.whitening.inverse,
                two_sided(along, against),
            ),
        )


def _mean_curves(folds: list[Curves]) -> Curves:
    """A single fit passes through real children, whom its lines would give away; the mean does not."""
    return replace(
        folds[0],
        centre=np.mean([fold.centre for fold in folds], axis=0),
        joint=replace(folds[0].joint, coef=np.mean([fold.joint.coef for fold in folds], axis=0)),
        single=replace(folds[0].single, coef=np.mean([fold.single.coef for fold in folds], axis=0)),
    )

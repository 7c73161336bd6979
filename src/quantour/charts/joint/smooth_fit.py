"""The default model: a smooth centre and whitening by age, with shrunken directional quantiles on top."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import isotonic_regression

from quantour.base.arrays import Floats, Ints
from quantour.base.threads import run_tasks
from quantour.charts.joint.curves import Curves
from quantour.charts.joint.harmonics import SCORES
from quantour.charts.joint.quantile_curves import QuantileCurves
from quantour.charts.joint.sample import Sample
from quantour.charts.joint.shape import ShapeFitter, age_columns
from quantour.charts.joint.terms import Terms
from quantour.charts.joint.whitening import Whitened, Whitener, running_spread
from quantour.charts.splines import AGE_POWERS, COLUMNS, FROM_SPLINE, basis

_FAR_SCORE = 4.0  # single curves reach this far, so that height centiles out to it can be kept from falling
_SINGLE_SCORES = np.r_[-_FAR_SCORE, SCORES, -SCORES[-2::-1], _FAR_SCORE]


def _design_effects(columns: Floats, residuals: Floats, weight: Floats, subject: Ints) -> Floats:
    """For each column, how many times more a weighted mean varies than with independent rows of weight 1."""
    scores = residuals.clip(-4, 4)
    if subject.max() + 1 == len(subject):
        return np.full(columns.shape[1], (weight @ weight) / len(weight))
    effects = []
    for column in columns.T:
        terms = [weight * column * score for score in scores.T]
        together = sum((np.bincount(subject, term) ** 2).sum() for term in terms)
        effects.append(max(together / (sum(term @ term for term in terms) + 1e-300), 1))
    return np.array(effects) * (weight @ weight) / len(weight)


def _whiten(
    sample: Sample, terms: Terms, powers: tuple[float, ...]
) -> tuple[Terms, Whitener, Whitened, float]:
    """The best age scale, the fit on it, and the share of a row's weight that is independent information."""
    spread, share = running_spread(sample)[1], sample.effective_size / len(sample.ages)
    scales = [replace(terms, power=power) for power in (powers if np.ptp(sample.ages) else powers[:1])]
    trials = [Whitener.of(sample, scale) for scale in scales]
    best = int(np.argmax(np.round([trial.evidence(sample.weight * share, spread) for trial in trials], 4)))
    terms, whitener = scales[best], trials[best]
    fit = whitener.fit(sample.weight * share, spread, 4)
    if sample.subject.max() + 1 < len(sample.ages):
        splines = basis(terms.position(sample.ages))
        effects = _design_effects(splines, fit.residuals, sample.weight, sample.subject)
        share = 1 / np.average(effects, weights=splines.sum(axis=0))
        fit = whitener.fit(sample.weight * share, whitener.spread(fit), 3)
    return terms, whitener, fit, share


@dataclass(frozen=True, eq=False)
class SmoothFitter:
    """A sample, prepared for fitting the same curves under many weightings.

    Attributes
    ----------
    whole : Whitened
        The whole sample's fit. Its smoothness serves every other, and its residuals are those of the
        quantiles, whose prior leaves the mean and spread to the whitening.
    rising : int or None
        The place of a height that must not fall with age.
    """

    terms: Terms
    whitener: Whitener
    whole: Whitened
    share: float
    columns: Floats
    shape: ShapeFitter
    contrasts: Floats
    rising: int | None
    mass: Floats

    @classmethod
    def of(
        cls,
        sample: Sample,
        terms: Terms,
        contrasts: Floats,
        rising: int | None,
        powers: tuple[float, ...] = AGE_POWERS,
    ) -> Self:
        terms, whitener, whole, share = _whiten(sample, terms, powers)
        splines, mass = whitener.terms @ FROM_SPLINE, whitener.bins.sum(sample.weight)
        columns, roughness = age_columns(splines, mass)
        design = basis(terms.position(sample.ages)) @ columns
        effects = _design_effects(design, whole.residuals, sample.weight, sample.subject)
        shape = ShapeFitter.of(design, roughness, whole.residuals, sample.weight, len(design) / effects)
        return cls(terms, whitener, whole, share, columns, shape, contrasts, rising, mass @ splines)

    def cross_fit(self, weights: list[Floats], label: str | None) -> tuple[Curves, list[Curves]]:
        """The curves to keep, which have the mean of these weightings' quantiles, and each one's own."""
        pieces = run_tasks(self.shape.exact, weights, label)
        shrink, measures = (
            self.shape.shrinkage(mean := np.mean(pieces, axis=0)),
            np.eye(self.contrasts.shape[1]),
        )
        folds = [
            self._curves(self._rewhiten(weight), shrink(piece), measures)
            for weight, piece in zip(weights, pieces, strict=True)
        ]
        return self._curves(self.whole, shrink(mean), self.contrasts), folds

    def whole_fit(self, weight: Floats) -> Curves:
        """The curves of the whole sample, where no calibration is wanted."""
        pieces = self.shape.exact(weight)
        return self._curves(self.whole, self.shape.shrinkage(pieces)(pieces), self.contrasts)

    def resampler(self, weight: Floats) -> Callable[[Floats], Curves]:
        """From a weighting to its curves, as smooth as under the sample's own `weight`."""
        shrink = self.shape.shrinkage(self.shape.exact(weight))
        return lambda other: self._curves(
            self._rewhiten(other), shrink(self.shape.exact(other)), self.contrasts
        )

    def _rewhiten(self, weight: Floats) -> Whitened:
        return self.whitener.fit(weight * self.share, self.whitener.spread(self.whole), 2, self.whole)

    def _curves(self, whitened: Whitened, pieces: Floats, contrasts: Floats) -> Curves:
        moments, offsets = whitened.moments(self.terms), pieces @ self.shape.sphere.synthesis
        offsets[0] += SCORES[:, None]
        centre = moments.centre
        columns = np.vstack([self.columns, np.zeros((len(centre) - COLUMNS, len(offsets)))])
        joint = QuantileCurves.from_factors(SCORES, self.shape.sphere.normals, columns, offsets)
        if self.rising is not None:
            centre[:COLUMNS, self.rising] = self._rising(centre[:COLUMNS, self.rising])
        curves = Curves(self.terms, centre, moments.factor, joint, joint).with_singles(
            contrasts, _SINGLE_SCORES
        )
        if self.rising is not None:
            middle = centre[:COLUMNS, self.rising] * curves.single.normals[self.rising, self.rising]
            for offset in curves.single.coef[:COLUMNS, :, self.rising].T:
                offset[:] = self._rising(middle + offset) - middle
        return curves

    def _rising(self, coef: Floats) -> Floats:
        """A spline never falls if its coefficients do not."""
        return isotonic_regression(coef, weights=self.mass + 1e-6 * self.mass.sum()).x

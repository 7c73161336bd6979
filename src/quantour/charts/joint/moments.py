"""The centre and the covariance of a group's transformed measures, at any age."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from quantour.base.arrays import Floats
from quantour.charts.joint.terms import Terms

_MOST_GROWTH = 0.75  # of the variance at an age, that growth within a completed interval may explain


class Local(NamedTuple):
    """The curves at some predictors, with the rows along the last axis.

    Attributes
    ----------
    centre : ndarray of shape (d, n)
    factor : ndarray of shape (d, d, n)
        The Cholesky factor of the covariance among the sample's children.
    growth : ndarray of shape (d, n)
        The spread that growth within a completed interval adds to theirs, but not to these rows'.
    sign : ndarray of shape (n,)
        -1 where it is the other way round, for an age that is coarser than the sample's.
    """

    centre: Floats
    factor: Floats
    growth: Floats
    sign: Floats

    def inverse(self) -> Floats:
        """The map from residuals to whitened ones, of shape (d, d, n)."""
        dimension = len(self.centre)
        inverse = np.zeros_like(self.factor)
        for j in range(dimension):
            inverse[j, j] = 1
            for k in range(j):
                inverse[j] -= self.factor[j, k] * inverse[k]
            inverse[j] /= self.factor[j, j]
        if not self.sign.any():
            return inverse
        along = np.einsum("ijn,jn->in", inverse, self.growth)
        share = (along**2).sum(axis=0)
        stretch = (1 / np.sqrt(1 - np.minimum(self.sign * share, _MOST_GROWTH)) - 1) / (share + 1e-300)
        return inverse + (stretch * along)[:, None] * np.einsum("in,ijn->jn", along, inverse)

    def spread(self, contrasts: Floats) -> Floats:
        """The sample's spread in each combination of the measures, of shape (len(contrasts), n)."""
        loadings = np.tensordot(contrasts, self.factor, 1)
        return np.sqrt(np.einsum("cjn,cjn->cn", loadings, loadings))

    def narrowing(self, contrasts: Floats) -> Floats:
        """These rows' spread in each combination, over the sample's."""
        if not self.sign.any():
            return np.ones((len(contrasts), len(self.sign)))
        return np.sqrt(
            1 - np.minimum(self.sign * (contrasts @ self.growth / self.spread(contrasts)) ** 2, _MOST_GROWTH)
        )


@dataclass(frozen=True, eq=False)
class Moments:
    """A centre and a whitening, as splines.

    Attributes
    ----------
    centre : ndarray of shape (k, d)
    factor : ndarray of shape (splines, d, d)
        On the diagonal, the log spread of each measure given the earlier ones. Below it, the slope of each
        on the part of an earlier one that its own predecessors do not explain.
    """

    terms: Terms
    centre: Floats
    factor: Floats

    def at(self, predictors: Floats, design: Floats | None = None) -> Local:
        """The centre and the whitening. `design` is that of the predictors, if it is at hand."""
        terms, dimension = self.terms, self.centre.shape[1]
        design = terms.design(predictors) if design is None else design
        factor = (self.factor.reshape(terms.splines, -1).T @ design[:, : terms.splines].T).reshape(
            dimension, dimension, -1
        )
        for j in range(dimension):
            spread, factor[j, j] = np.exp(factor[j, j]), 1
            factor[j:, j] *= spread
        excess = (terms.step**2 - predictors[:, -1] ** 2) / 12
        excess[np.abs(excess) < 1e-9 * terms.step**2] = 0
        growth = np.zeros((dimension, len(design)))
        if excess.any():
            rates = np.array(
                [np.interp(predictors[:, 0], *self._growth_rates[[0, j + 1]]) for j in range(dimension)]
            )
            growth = rates * np.sqrt(np.abs(excess))
        return Local(self.centre.T @ design.T, factor, growth, np.sign(excess))

    @cached_property
    def _growth_rates(self) -> Floats:
        """Ages, and then each measure's growth per unit of age over the interval around them."""
        terms = self.terms
        ages = terms.span[0] + np.ptp(terms.span) * np.linspace(0, 1, 400) ** 2
        reach = max(terms.step, np.ptp(terms.span) / 240) / 2
        before, after = (np.clip(ages + way * reach, *terms.span) for way in (-1, 1))
        rise = (
            terms.design(terms.average_child(after)) - terms.design(terms.average_child(before))
        ) @ self.centre
        return np.vstack([ages, rise.T / (after - before)])

    def whitened(self, predictors: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Each row's whitened residuals, and its map to them, of shapes (n, d) and (n, d, d)."""
        local = self.at(predictors)
        inverse = local.inverse()
        return (inverse * (values.T - local.centre).clip(-1e100, 1e100)).sum(axis=1).T, inverse.transpose(
            2, 0, 1
        )

    def conditional(self, predictors: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Each measure's mean and spread given all the others, for normal data."""
        points, inverse = self.whitened(predictors, values)
        precision = (inverse**2).sum(axis=1)
        return values - np.einsum("nij,ni->nj", inverse, points) / precision, precision**-0.5

    def likeliest(self, predictors: Floats, values: Floats, censored: Floats) -> Floats:
        """`values` with each censored one, known only to be under (-1) or over (1), at its most ordinary."""
        values, rows = values.copy(), np.flatnonzero(censored.any(axis=1))
        limits, sides = values[rows], censored[rows]
        for _ in range(3 if rows.size else 0):  # in case a row has several
            mean = self.conditional(predictors[rows], values[rows])[0]
            values[rows] = np.where(sides * (mean - limits) > 0, mean, limits)
        return values


def constant_factor(cholesky: Floats, splines: int) -> Floats:
    """The `Moments.factor` of a whitening that is the same at every age."""
    factor = cholesky / cholesky.diagonal()
    np.fill_diagonal(factor, np.log(cholesky.diagonal()))
    return np.tile(factor, (splines, 1, 1))

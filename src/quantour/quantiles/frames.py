"""Coordinates made from rows of the data, for Chakraborty's transformation and retransformation."""

from contextlib import suppress

import numpy as np

from quantour.base.arrays import Floats, Ints
from quantour.base.threads import slices
from quantour.quantiles.common import independent_basis, round_basis, tie_groups, whiten_solid
from quantour.solver.conditioning import inverse_factor

_FIRST_AXES = 8
_SHORTLIST_PER_AXIS = 200
_SAMPLE_PER_COLUMN = 300


def frame_of(X: Floats, Y: Floats) -> Floats:
    """The map that takes the last d rows' residuals, from the fit through the first k, to unit vectors."""
    k = X.shape[1]
    if round_basis(X[:k]).shape[1] == k:
        axes = Y[k:] - X[k:] @ np.linalg.solve(X[:k], Y[:k])
        if round_basis(axes).shape[1] == len(axes):
            return np.asarray(np.linalg.inv(axes))
    raise ValueError("These rows do not span a coordinate system; give others, or leave rows out.")


def _lengths(columns: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->j", columns, columns))


def _whitened(X: Floats, Y: Floats) -> tuple[Floats, Floats]:
    """X and the residuals as (k, n) and (d, n), with unit scatter. Far residuals are weighed down."""
    design, residuals, weights = independent_basis(X, sample=1000).T @ X.T, Y.T, np.ones(len(Y))
    design = np.linalg.inv(np.linalg.cholesky(design @ design.T / len(X))) @ design
    for _ in range(6):
        weighted = design * weights
        residuals = residuals - np.linalg.solve(weighted @ design.T, weighted @ residuals.T).T @ design
        residuals = whiten_solid(residuals.T, weights).inverse @ residuals
        before, weights = weights, np.maximum(_lengths(residuals) ** 2 / (4 * Y.shape[1]), 1) ** -2
        if (weights > before / 4).all() or weights.mean() < 0.75:  # it has settled, or is closing in on a tie
            break
    return design, residuals


def _without(columns: Floats, axis: Floats) -> Floats:
    return columns - np.outer(axis / (axis @ axis), axis @ columns)


def _spread_sample(columns: Floats, step: int) -> Ints:
    """Every `step`-th row by leverage, with its ties: a sample that neither order nor linear maps change."""
    inverse = inverse_factor(columns.T).T
    leverage = np.concatenate(
        [_lengths(inverse @ columns[:, rows]) for rows in slices(columns.shape[1], 4096)]
    )
    ordered = leverage[order := np.argsort(leverage)]
    groups = tie_groups(ordered, 1e-9 * ordered)
    picked = np.zeros(len(groups), dtype=bool)
    picked[groups[::-step]] = True
    return order[picked[groups]]


def choose_rows(X: Floats, Y: Floats, design: Floats, residuals: Floats) -> Ints:
    """k rows near the central fit, then d whose residuals are nearly orthogonal and equal in length.

    Lengths are Mahalanobis's, so the choice is the same after any affine map and in any row order.
    `design` (k, n) and `residuals` (d, n) are X and Y in any well-conditioned coordinates.
    """
    if (step := len(Y) // (_SAMPLE_PER_COLUMN * (len(design) + len(residuals)))) > 2:
        with suppress(ValueError):  # the sample may miss a rare category, or be swamped by one tie
            sample = _spread_sample(np.vstack([design, residuals]), step)
            rows = sample[_choose_among(X[sample], Y[sample])]
            frame_of(X[rows], Y[rows])
            return rows
    return _choose_among(X, Y)


def _choose_among(X: Floats, Y: Floats) -> Ints:
    design, residuals = _whitened(X, Y)

    def least(costs: Floats, among: Ints, count: int = 1) -> Ints:
        """The places of the least costs. Ties go by the rows' values, not by their order."""
        costs = costs.round(9)
        near = np.flatnonzero(costs <= (costs.min() if count == 1 else np.sort(costs)[:count][-1]))
        rows = among[near]
        return near[np.lexsort((*Y[rows].T, *X[rows].T, costs[near]))[:count]]

    everyone, fitted, remainder, distance = np.arange(len(Y)), [], design, _lengths(residuals)
    for _ in range(X.shape[1]):
        fitted += [least(-_lengths(remainder) / (distance + 0.1), everyone)[0]]
        remainder = _without(remainder, remainder[:, fitted[-1]])
    residuals = residuals - residuals[:, fitted] @ np.linalg.inv(design[:, fitted]) @ design
    distance = _lengths(residuals)
    oddness = abs(np.log(distance.clip(1e-9) / np.quantile(distance[distance > 1e-9], 0.5, method="lower")))
    shortlist = least(oddness, everyone, _SHORTLIST_PER_AXIS * Y.shape[1])

    def complete(first: int, pool: Ints) -> tuple[float, list[int]]:
        axes, remainder, whole = (
            [first],
            _without(residuals[:, pool], residuals[:, first]),
            distance[pool] ** 2,
        )
        for _ in range(Y.shape[1] - 1):
            new = _lengths(remainder).clip(1e-9)
            place = least((whole - new**2) / new**2 + np.log(new / distance[first]) ** 2, pool)[0]
            if new[place] < 1e-8:
                return np.inf, axes
            axes, remainder = [*axes, pool[place]], _without(remainder, remainder[:, place])
        return round(float(np.linalg.cond(residuals[:, axes])), 9), axes

    condition, axes = min(
        (complete(first, shortlist) for first in shortlist[:_FIRST_AXES] if distance[first] > 1e-8),
        key=lambda pair: pair[0],
    )
    if condition > 2:  # ties can fill the shortlist with copies of a few rows
        axes = min((condition, axes), complete(axes[0], everyone), key=lambda pair: pair[0])[1]
    return np.array([*fitted, *axes])

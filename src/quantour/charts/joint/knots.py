"""Choose a group's design: its range of ages and covariates, and the knots that predict best."""

from dataclasses import replace

import numpy as np

from quantour.base.arrays import Floats
from quantour.base.checks import as_count, as_floats
from quantour.base.threads import run_tasks
from quantour.base.weighted import weighted_quantile
from quantour.charts.joint.ages import ROWS_AT_EACH_END, long_gaps
from quantour.charts.joint.curves import Terms
from quantour.charts.joint.sample import FOLDS, Sample
from quantour.geometry import Whitening, unit_directions, whiten
from quantour.solver import Problem
from quantour.solver.fit import check_losses

MOST_KNOTS = 40
_KNOTS_TRIED = 12


def _padded_range(values: Floats) -> Floats:
    """Mean, standard deviation, and limits just beyond the extremes that are nobody's own values."""
    mean, spread = values.mean(), values.std()
    low, high = (np.array([values.min(), values.max()]) - mean) / spread * 10
    return np.array(
        [mean, spread, mean + spread * np.floor(low - 0.3) / 10, mean + spread * np.ceil(high + 0.3) / 10]
    )


def bare_terms(sample: Sample, *, exact: bool) -> Terms:
    """A design without knots for the sample's covariates and ages, which are `exact` or counted."""
    ages = sample.predictors[:, 0]
    covariates = np.array([_padded_range(column) for column in sample.predictors.T[1:]]).reshape(-1, 4)
    steady = ages[[ROWS_AT_EACH_END - 1, -ROWS_AT_EACH_END]]
    # A lone youngest or oldest child falls a little short of the range that was sampled, such as from birth.
    reach = (ages[-1] - ages[0]) * min(5 / len(ages), 0.01) * (ages[[0, -1]] != ages[[1, -2]]) * exact
    span = np.array([max(ages[0] - reach[0], 0 if ages[0] >= 0 else -np.inf), ages[-1] + reach[1]])
    return Terms(span, np.empty(0), steady, long_gaps(ages), covariates)


def trust(distance: Floats) -> Floats:
    """The share of its weight that a row keeps in the centre's fit, at a whitened distance from it."""
    return (6 / np.maximum(distance, 6)) ** 4


def fit_centre(problem: Problem, design: Floats, sample: Sample) -> tuple[Floats, Whitening, Floats]:
    """Least squares with gross errors weighed down: coefficients, the residuals' whitening and distances."""
    weight = sample.weight
    for _ in range(3):
        coef = problem.reweighted(weight).least_squares()
        residuals = sample.values - design @ coef
        whitening = whiten(residuals, sample.weight, robust=True)
        distance = np.linalg.norm(whitening.apply(residuals), axis=1)
        weight = sample.weight * trust(distance)
    return coef, whitening, distance


def _worst_leverage(sample: Sample, terms: Terms) -> float:
    """How uncertain the least certain fold is at the least certain age, in units of one child's noise."""
    probes = np.zeros((400, sample.predictors.shape[1]))
    probes[:, 0], probes[:, 1:] = np.linspace(terms.span[0], terms.span[1], 400), terms.covariates[:, 0]
    probed = terms.design(probes[~terms.outside(probes)[:, 0]], held=True)
    design = terms.design(sample.predictors)
    grams = np.array([(rows := design[sample.fold == fold]).T @ rows for fold in range(FOLDS)])
    sizes, axes = np.linalg.eigh(grams.sum(axis=0) - grams)
    if (sizes[:, 0] < 1e-9 * sizes[:, -1]).any():
        return np.inf
    return float((np.square(probed @ axes) / sizes[:, None]).sum(axis=2).max())


def _at_quantiles(sample: Sample, count: int) -> Floats:
    ages = sample.predictors[:, 0]
    knots = np.unique(weighted_quantile(ages, np.arange(1, count + 1) / (count + 1), sample.weight))
    return knots[(ages[0] < knots) & (knots < ages[-1])]


def given_knots(sample: Sample, terms: Terms, knots: object) -> Terms:
    """The design with the caller's knots: a count, placed at quantiles of age, or the ages themselves."""
    if np.ndim(knots) == 0:  # type: ignore[arg-type]
        inner = _at_quantiles(sample, as_count(knots, "A number of knots", least=0, most=MOST_KNOTS))
    else:
        inner = np.unique(as_floats(knots, "knots"))  # type: ignore[arg-type]
        if len(inner) > MOST_KNOTS or not ((terms.span[0] < inner) & (inner < terms.span[1])).all():
            raise ValueError(
                f"knots must be at most {MOST_KNOTS} ages strictly between {terms.span[0]:g} and "
                f"{terms.span[1]:g}, the range of {sample.name}; got {inner.tolist()}."
            )
    terms = replace(terms, knots=inner)
    if _worst_leverage(sample, terms) == np.inf:
        remedy = "Use fewer knots, or let the chart choose." if len(inner) else "Add children of other ages."
        raise ValueError(
            f"There are too few distinct ages in {sample.name} for a curve with {len(inner)} knots. {remedy}"
        )
    return terms


def best_knots(sample: Sample, terms: Terms, *, only_even: bool = False, label: str | None = None) -> Terms:
    """The design with the least held-out check loss, of those that every fold can support.

    Knots are tried at quantiles of age and evenly in its root, where growth is fastest; or just evenly.
    """
    youngest, length = terms.span[0], terms.span[1] - terms.span[0]
    candidates = [given_knots(sample, terms, 0)]
    for count in range(1, _KNOTS_TRIED // (2 if only_even else 1) + 1):
        even = np.arange(1, count + 1) / (count + 1)
        layouts = (
            [youngest + length * even]
            if only_even
            else [_at_quantiles(sample, count), youngest + length * even**2]
        )
        for knots in layouts:
            trial = replace(terms, knots=knots)
            if len(knots) == count and _worst_leverage(sample, trial) < 1:
                candidates.append(trial)

    design = candidates[len(candidates) // 2].design(sample.predictors)
    whitening = fit_centre(Problem(design, sample.values, sample.weight), design, sample)[1]
    responses = (sample.values - sample.values.mean(axis=0)) @ whitening.inverse.T
    losses = np.array(run_tasks(lambda trial: _held_out_loss(sample, trial, responses), candidates, label))
    return candidates[np.argmax(losses <= losses.min() * (1 + 1e-9))]  # rounding must not pick among equals


def _held_out_loss(sample: Sample, terms: Terms, responses: Floats) -> float:
    """The check loss at levels 0.1 and 0.5 in eight directions, each fold predicted by the others."""
    around = unit_directions(8, responses.shape[1])
    # The median in one direction is the median in its opposite, so half of them count twice.
    half = around[np.triu(around @ around.T < -0.999).any(axis=1)]
    directions = np.vstack([around, half])
    taus, times = np.repeat([[0.1, 0.5], [1, 2]], [len(around), len(half)], axis=1)
    design = terms.design(sample.predictors)
    problem = Problem(design, responses, sample.weight)
    loss, coef = 0.0, None
    for fold in range(FOLDS):
        held_out = sample.fold == fold
        coef = problem.reweighted(sample.weight * ~held_out).solve(taus, directions, guess=coef).coef
        residuals = responses[held_out] @ directions.T - design[held_out] @ coef.T
        loss += sample.weight[held_out] @ check_losses(residuals, taus) @ times
    return loss

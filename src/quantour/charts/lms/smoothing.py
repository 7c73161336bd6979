"""Maximise the penalised likelihood of LMS curves, choosing each one's smoothness as it goes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from quantour.base.arrays import Bools, Floats
from quantour.charts.lms.likelihood import Expansion, RowsByAge, expand
from quantour.charts.splines import COLUMNS, FROM_SPLINE, TO_SPLINE, choose_smoothness, penalty_diagonal

# A small sample says almost nothing about L or log T, so their lines get priors, of spread 10 and 2.
_LINE_PENALTY = np.array([0.0, 0.0, 0.01, 0.25])
_HELD = 1e12  # a penalty under which a term stays where it is
_TOLERANCE = 1e-3  # of log-likelihood still to gain, which is under 0.05 standard errors
_FREE_STEPS = 40  # then the smoothness is held, in case it alternates between two equally good values
_MOST_STEPS = 200
_LEAST_LOG_S = -14


def _expand_terms(sample: RowsByAge, terms: Floats) -> Expansion:
    raw = expand(sample, terms @ TO_SPLINE.T)
    observed, expected = (TO_SPLINE.T @ blocks @ TO_SPLINE for blocks in (raw.observed, raw.expected))
    return Expansion(raw.value, raw.gradient @ TO_SPLINE, observed, expected, raw.dispersion)


def lognormal_start(sample: RowsByAge, positions: list[Floats]) -> tuple[int, Floats]:
    """Which of several age scales suits a lognormal model with constant S best, and that model's terms.

    Expects `log_y` to have mean 0 and a positive variance.
    """
    mass = np.add.reduceat(sample.weights, sample.starts[:-1])
    means = np.add.reduceat(sample.weights * sample.log_y, sample.starts[:-1]) / mass
    by_age = RowsByAge(sample.position, np.arange(len(mass) + 1), means, mass)
    terms = np.zeros((3, COLUMNS))
    # At L = 0 and S = 1 the expansion in log M is that of least squares.
    fits = [expand(replace(by_age, position=position), terms) for position in positions]
    gram = TO_SPLINE.T @ np.array([fit.expected[0] for fit in fits]) @ TO_SPLINE
    moment = np.array([fit.gradient[0] for fit in fits]) @ TO_SPLINE
    total, no_prior = sample.weights @ sample.log_y**2, np.zeros(len(fits))

    def medians_and_variances(penalty: Floats) -> tuple[Floats, Floats]:
        system = gram + penalty_diagonal(penalty, no_prior)[:, None] * np.eye(COLUMNS)
        median = np.linalg.solve(system, moment[:, :, None])[:, :, 0]
        explained = (median * (2 * moment - np.einsum("sij,sj->si", gram, median))).sum(axis=1)
        return median, np.maximum(total - explained, 1e-10 * total) / mass.sum()

    variance = medians_and_variances(no_prior + 1)[1].min()
    smoothness = choose_smoothness(gram / variance, moment / variance, no_prior)
    best = int(smoothness.evidence.round(4).argmax())  # rounding error must not break a tie
    medians, variances = medians_and_variances(smoothness.penalty * variance)
    terms[0], terms[1, 0] = medians[best], np.log(variances[best]) / 2
    return best, terms


@dataclass(frozen=True, eq=False)
class _Penalty:
    """What is taken from the log-likelihood: each curve's roughness, and the uncertainty of M.

    The latter counts as extra residual variance, like the n - 1 of a sample variance. Without it, M can
    pass through a child of an isolated age while S there falls to zero.
    """

    roughness: Floats  # (curves, COLUMNS)
    median_variance: Floats  # per spline coefficient: the degrees of freedom that M uses there, times S^2
    df: Floats
    free: Bools  # the terms that move

    @classmethod
    def chosen_at(cls, terms: Floats, here: Expansion, asked: Floats) -> "_Penalty":
        """`asked` holds each curve's degrees of freedom, or NaN where they are to be chosen."""
        line = _LINE_PENALTY[: len(terms)]
        target = here.gradient + (here.expected @ terms[:, :, None])[:, :, 0]
        # Heavy tails make S and L noisier than the model expects; unscaled, they would chase outliers.
        noise = here.dispersion[:, None]
        smoothness = choose_smoothness(here.expected / noise[:, None], target / noise, line, asked)
        roughness = penalty_diagonal(smoothness.penalty * here.dispersion, line)
        free = ~(np.arange(COLUMNS) >= np.where(asked <= 2, asked, np.nan)[:, None])
        roughness = np.where(free, roughness, 0.0)
        influence = np.linalg.solve(
            here.expected[0] + np.diag(roughness[0] + _HELD * ~free[0]), here.expected[0]
        )
        used = np.abs(np.diag(TO_SPLINE @ influence @ FROM_SPLINE))
        used *= np.trace(influence) / used.sum()
        return cls(
            roughness,
            used * np.exp(2 * TO_SPLINE @ terms[1]),
            np.where(asked <= 2, asked, smoothness.df),
            free.ravel(),
        )

    def _allowance(self, terms: Floats) -> Floats:
        return self.median_variance * np.exp(-2 * TO_SPLINE @ terms[1])

    def value(self, terms: Floats) -> float:
        return ((self.roughness * terms**2).sum() + self._allowance(terms).sum()) / 2

    def newton_system(self, terms: Floats, here: Expansion, damping: float) -> tuple[Floats, Floats]:
        """Minus the Hessian of the penalised log-likelihood, and its gradient."""
        allowance, curves = self._allowance(terms), np.arange(len(terms))
        gradient, blocks = here.gradient - self.roughness * terms, here.observed.copy()
        gradient[1] += allowance @ TO_SPLINE
        blocks[1, 1] += 2 * (TO_SPLINE.T * allowance) @ TO_SPLINE
        blocks[curves, curves] += damping * here.expected
        system = blocks.transpose(0, 2, 1, 3).reshape(terms.size, -1) + np.diag(self.roughness.ravel())
        return (
            (system, gradient.ravel())
            if self.free.all()
            else (system[self.free][:, self.free], gradient.ravel()[self.free])
        )


class Maximum(NamedTuple):
    """The best terms, and the shape of the penalised log-likelihood around them."""

    terms: Floats  # (curves, COLUMNS)
    df: Floats
    log_likelihood: float
    free: Bools  # which of the flattened terms were fitted
    information: Floats  # minus the Hessian in those


@np.errstate(all="ignore")  # a step that overflows is simply refused
def maximise(sample: RowsByAge, terms: Floats, asked: Floats) -> Maximum:
    """Damped Newton steps from `terms`."""
    here, damping = _expand_terms(sample, terms), 0.0
    penalty = _Penalty.chosen_at(terms, here, asked)
    for count in range(_MOST_STEPS):
        system, gradient = penalty.newton_system(terms, here, damping)
        _, step, indefinite = dposv(system, gradient)
        if not indefinite:
            if (1 + damping) * (step @ gradient) < 2 * _TOLERANCE:
                return Maximum(terms, penalty.df, here.value, penalty.free, system)
            trial = terms.copy()
            trial.reshape(-1)[penalty.free] += step
            there = _expand_terms(sample, trial)
            if there.value - penalty.value(trial) > here.value - penalty.value(terms):
                terms, here, damping = trial, there, damping / 8
                if (TO_SPLINE @ terms[1]).min() < _LEAST_LOG_S:
                    break
                if count < _FREE_STEPS:
                    penalty = _Penalty.chosen_at(terms, here, asked)
                continue
        damping = max(4 * damping, 0.25)
    raise ValueError(
        "The LMS likelihood has no maximum for these data, as happens when y does not vary at some ages. "
        "Check y for repeated placeholder values, or leave those ages out."
    )

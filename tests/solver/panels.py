"""Designs with many dummies, and awkward responses for them. The benchmarks use them too."""

import numpy as np
from scipy import sparse

RESPONSES = ("normal", "rounded", "binary", "count", "mostly zero", "cauchy")


def dummies(codes, *, drop_first=True):
    codes = np.unique(codes, return_inverse=True)[1]
    return sparse.csc_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))[:, int(drop_first) :]


def panel_codes(people, years, rng, *, balanced=True):
    """Each row's person and year. An unbalanced panel has lost a quarter of its rows."""
    person, year = np.divmod(np.arange(people * years), years)
    kept = balanced | (rng.random(len(person)) < 0.75)
    return [person[kept], year[kept]]


def uneven_codes(n, levels, rng):
    shares = rng.lognormal(size=levels)
    return rng.choice(levels, n, p=shares / shares.sum())


def simulate(factors, slopes, rng, response="normal"):
    """Regressors that are correlated with the first factor's effects, and a response."""
    n = len(factors[0])
    effects = [rng.normal(size=codes.max() + 1)[codes] for codes in factors]
    Z = rng.normal(size=(n, slopes)) + 0.5 * effects[0][:, None]
    signal = 0.3 * Z.sum(axis=1) + sum(effects)
    y = signal + rng.normal(size=n)
    return Z, {
        "normal": lambda: y,
        "rounded": lambda: np.round(y),
        "binary": lambda: (y > 0).astype(float),
        "count": lambda: rng.poisson(np.exp(signal / 3)).astype(float),
        "mostly zero": lambda: np.where(rng.random(n) < 0.6, 0, np.exp(y / 2)),
        "cauchy": lambda: signal + rng.standard_cauchy(n),
    }[response]()


def treatment_design(Z, factors):
    """An intercept, the regressors, and all levels but the first of each factor."""
    leading = sparse.csc_array(np.column_stack([np.ones(len(Z)), Z]))
    return sparse.hstack([leading, *map(dummies, factors)], format="csc")


def tied_crossed(n, levels, rng, response):
    """Crossed factors without effect, and a response in whole numbers. Many rows tie with the fit."""
    factors = [rng.integers(0, count, n) for count in levels]
    y = np.round(rng.normal(0, 1.4, n)) if response == "rounded" else rng.poisson(2, n).astype(float)
    return treatment_design(rng.integers(0, 2, (n, 1)), factors), y

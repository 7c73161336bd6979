"""Slow, literal versions of the definitions."""

from itertools import combinations

import numpy as np


def check_loss(residual, tau):
    return residual * (tau - (residual < 0))


def basic_solutions(X, y):
    """Every exact fit through k rows."""
    subsets = (list(rows) for rows in combinations(range(len(y)), X.shape[1]))
    return np.array(
        [np.linalg.solve(X[rows], y[rows]) for rows in subsets if abs(np.linalg.det(X[rows])) > 1e-9]
    )


def has_one_optimum(X, y, tau, weight):
    fits = basic_solutions(X, y)
    losses = check_loss(y - fits @ X.T, tau) @ weight
    return bool(np.ptp(fits[losses < losses.min() + 1e-9], axis=0).max() < 1e-9)


def least_trimmed_loss(X, y, tau, size):
    """The optimum is a quantile fit to some subset, and so passes through k rows."""
    return np.sort(check_loss(y - basic_solutions(X, y) @ X.T, tau))[:, :size].sum(axis=1).min()


def cut(values):
    median = np.median(values)
    return median + 3 * 1.4826 * np.median(np.abs(values - median))


def potentials(Z, deleted):
    X = np.column_stack([np.ones(len(Z)), Z])
    g = np.sum(X @ np.linalg.inv(X[~deleted].T @ X[~deleted]) * X, axis=1)
    return np.where(deleted, g, g / (1 - g))


def idrgp(Z, distance):
    """The flags and potentials, recomputing everything after each release."""
    deleted = distance > cut(distance)
    potential = potentials(Z, deleted)
    deleted |= potential > cut(potential)
    while True:
        potential = potentials(Z, deleted)
        least = np.where(deleted, potential, np.inf).argmin()
        if not deleted.any() or potential[least] > cut(potential):
            return deleted, potential
        deleted[least] = False


def mcd_distances(Z):
    """Reweighted MCD distances, trying every half."""
    from scipy.stats import chi2

    def squared(rows):
        centred = Z - Z[rows].mean(axis=0)
        found = np.sum(centred @ np.linalg.inv(np.atleast_2d(np.cov(Z[rows].T))) * centred, axis=1)
        return found * chi2.median(width) / np.median(found)

    count, width = Z.shape
    halves = map(list, combinations(range(count), (count + width + 1) // 2))
    best = min(halves, key=lambda rows: np.linalg.det(np.atleast_2d(np.cov(Z[rows].T))))
    return np.sqrt(squared(squared(best) <= chi2.ppf(0.975, width)))

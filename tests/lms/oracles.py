"""The LMS model written out as in Cole and Green (1992)."""

import numpy as np


def true_curves(age):
    return -1.5 + age / 10, 4 + 3 * np.sqrt(age), 0.1 + 0.03 * np.sin(age / 3)


def simulate(n, seed=0, whole_ages=False):
    rng = np.random.default_rng(seed)
    age = rng.integers(0, 13, n).astype(float) if whole_ages else rng.uniform(0, 12, n)
    L, M, S = true_curves(age)
    return age, M * (1 + L * S * rng.normal(size=n).clip(-5, 5)) ** (1 / L)


def log_density(y, L, M, S):
    z = ((y / M) ** L - 1) / (L * S)
    return (L - 1) * np.log(y) - L * np.log(M) - np.log(S) - z**2 / 2 - np.log(2 * np.pi) / 2

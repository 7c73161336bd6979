"""Models S1 and S2 of Kong (2009), equations 5.4 and 5.5."""

import numpy as np
from scipy.stats import skewnorm

KNOTS = [0.5, 1.0, 1.5, 2.0, 2.5]


def simulate(model, t, rng):
    """One pair of responses for each time in `t`."""
    skewed = {"S1": False, "S2": True}[model]
    noise = (
        (1 + 0.2 * t) * skewnorm.rvs(5, size=len(t), random_state=rng) if skewed else rng.normal(size=len(t))
    )
    first = 40 * t / (1 + 2 * t) + noise
    spread = 1 + 0.1 * first if skewed else 1
    return np.column_stack([first, np.log1p(t) + (1 + 0.2 * t) * first + spread * rng.normal(size=len(t))])

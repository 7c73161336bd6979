"""Robust distances from the minimum covariance determinant (Rousseeuw and Van Driessen 1999).

With a leading column of ones, a subset's moment matrix M has the determinant of its covariance, and
x'M^-1 x is one more than the squared Mahalanobis distance. So a step needs no centring.
"""

import numpy as np
from scipy.special import chdtri

from quantour.base.arrays import Bools, Floats

_STARTS, _FINALISTS = 500, 10
_RIDGE = 1e-12  # lets a start whose rows are flat go on


def _half(count: int, width: int) -> int:
    return (count + width) // 2


def _closest(distances: Floats, count: int) -> Bools:
    """The `count` least along the last axis, with any that tie with them."""
    return distances <= np.partition(distances, count - 1, axis=-1)[..., count - 1 : count] * (1 + 1e-9)


def _concentrate(X: Floats, moments: Floats, steps: int) -> Floats:
    """Move each of several moment matrices to the half of the rows that is nearest it, repeatedly."""
    count, width = X.shape
    products = (X[:, :, None] * X[:, None, :]).reshape(count, -1)
    for _ in range(steps):
        chosen = _closest(_inverse(moments).reshape(len(moments), -1) @ products.T, _half(count, width))
        previous, moments = moments, (chosen @ products / chosen.sum(axis=1)[:, None]).reshape(moments.shape)
        if np.array_equal(previous, moments):
            break
    return moments[np.argsort(np.linalg.slogdet(moments)[1], kind="stable")]


def _inverse(moments: Floats) -> np.ndarray:
    return np.linalg.inv(moments + _RIDGE * np.eye(moments.shape[-1]) * (1 + moments))


def _search(X: Floats, generator: np.random.Generator) -> Floats:
    """The moments of the tightest half found on samples of the rows."""
    count, width = X.shape
    sample = X[generator.choice(count, min(count, 1500 + 20 * width), replace=False)]
    small = sample[: 200 + 20 * width]
    shuffled = np.concatenate(
        [generator.permutation(len(small)) for _ in range(_STARTS * width // len(small) + 1)]
    )
    starts = small[shuffled[: _STARTS * width].reshape(_STARTS, width)]
    best = _concentrate(small, starts.mT @ starts / width, 2)[:_FINALISTS]
    return _concentrate(sample, best, 30)[0]


def _tightest_run(X: Floats) -> Floats:
    """In one dimension the tightest half is a run of the sorted rows, and each holds the middle row."""
    count, size = len(X), _half(*X.shape)
    powers = np.stack([X[:, 1], X[:, 1] ** 2])
    # Sums run outward from the middle, so that far outliers cannot swamp them.
    middle = count // 2
    below = -np.cumsum(powers[:, middle - 1 :: -1], axis=1)[:, ::-1]
    totals = np.hstack([below, np.zeros((2, 1)), np.cumsum(powers[:, middle:], axis=1)])
    mean, square = (totals[:, size:] - totals[:, :-size]) / size
    variance = square - mean**2
    best = np.argmax(variance <= variance.min() + 1e-9 * abs(variance.min()))
    return np.array([[1, mean[best]], [mean[best], square[best]]])


def _squared_distances(X: Floats, moments: Floats) -> Floats:
    covariance = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
    if np.linalg.eigvalsh(covariance)[0] < 1e-11:
        raise ValueError(
            "More than half of the rows lie on one line or plane, so robust distances do not exist. "
            "Use only continuous covariates, none of which follows from the others."
        )
    whitened = np.linalg.inv(np.linalg.cholesky(covariance)) @ (X[:, 1:] - moments[0, 1:]).T
    return np.einsum("ij,ij->j", whitened, whitened)


def _moments(X: Floats, chosen: Bools) -> Floats:
    return (X.T * chosen) @ X / np.count_nonzero(chosen)


def robust_distances(X: Floats, generator: np.random.Generator) -> Floats:
    """Reweighted MCD distances. X is ones, then robustly standardised covariates, in sorted order."""
    count, width = X.shape
    moments = _tightest_run(X) if width == 2 else _search(X, generator)
    squared = _squared_distances(X, moments)
    for _ in range(0 if width == 2 else 100):
        previous, moments = moments, _moments(X, _closest(squared, _half(count, width)))
        squared = _squared_distances(X, moments)
        if abs(np.linalg.slogdet(previous)[1] - np.linalg.slogdet(moments)[1]) < 1e-5:
            break
    # Scaled by their median, squared distances of normal data follow the chi-squared law.
    typical, far = chdtri(width - 1, [0.5, 0.025])
    squared = _squared_distances(X, _moments(X, squared * typical <= far * np.median(squared)))
    return np.sqrt(squared * typical / np.median(squared))

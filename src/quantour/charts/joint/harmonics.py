"""Spherical harmonics, in which the sampling errors of directional quantiles are uncorrelated."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import eval_gegenbauer, ndtri

from quantour.base.arrays import Floats, Ints
from quantour.geometry import unit_directions

LEVELS = np.array([0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5])
SCORES = ndtri(LEVELS)
ENVELOPE_DIRECTIONS = {1: 2, 2: 120, 3: 400, 4: 1000}  # by the number of measures
_FITTED_DIRECTIONS = {1: 2, 2: 24, 3: 100, 4: 200}
_HIGHEST_DEGREE = {1: 1, 2: 8, 3: 5, 4: 4}


class Harmonics(NamedTuple):
    """Functions of direction with mean square 1, in order of degree.

    Attributes
    ----------
    fitted, normals : ndarray
        The directions in which quantiles are fitted, and those of the envelope's faces.
    analysis : ndarray of shape (len(fitted), f)
        From values in the fitted directions to coefficients.
    synthesis : ndarray of shape (f, len(normals))
    degree : ndarray of shape (f,)
    noise : ndarray of shape (degrees, L, L)
        n times the covariance across levels of one coefficient, for normal data.
    """

    fitted: Floats
    normals: Floats
    analysis: Floats
    synthesis: Floats
    degree: Ints
    noise: Floats


@cache
def harmonics(dimension: int) -> Harmonics:
    """Those of the unit sphere in this many dimensions."""
    highest = _HIGHEST_DEGREE[dimension]
    fitted, normals = (
        unit_directions(counts[dimension], dimension) for counts in (_FITTED_DIRECTIONS, ENVELOPE_DIRECTIONS)
    )
    # On the sphere the square of the first coordinate follows from the others.
    powers = [p for p in product(range(highest + 1), repeat=dimension) if sum(p) <= highest and p[0] < 2]
    exponents = np.array(sorted(powers, key=sum))
    on_fitted, on_normals = ((points[:, None] ** exponents).prod(axis=2) for points in (fitted, normals))
    orthonormal = np.linalg.inv(np.linalg.qr(on_normals / np.sqrt(len(normals)), mode="r"))
    orthonormal *= np.sign(orthonormal.diagonal())
    analysis, synthesis = np.linalg.pinv(on_fitted @ orthonormal).T, (on_normals @ orthonormal).T
    return Harmonics(fitted, normals, analysis, synthesis, exponents.sum(axis=1), _noise(dimension, highest))


def _noise(dimension: int, highest: int) -> Floats:
    """Two sample quantiles covary as their halfspaces overlap; Funk and Hecke's formula gives each degree."""
    edges = np.linspace(0, np.pi, 721)
    angle, first, second = (edges[1:] + edges[:-1]) / 2, SCORES[:, None, None], SCORES[None, :, None]
    # The covariance's derivative in the angle, integrated from a right angle, where the covariance is 0.
    rate = np.exp(-(first**2 - 2 * first * second * np.cos(angle) + second**2) / (2 * np.sin(angle) ** 2))
    overlap = (
        np.concatenate([np.zeros((len(SCORES), len(SCORES), 1)), np.cumsum(rate, axis=2)], axis=2) / 1440
    )
    overlap = overlap[..., [360]] - overlap
    measure = np.sin(edges) ** max(dimension - 2, 0) * np.r_[0.5, np.full(719, float(dimension > 1)), 0.5]
    degrees = np.arange(highest + 1)[:, None]
    zonal = np.cos(degrees * edges)
    if dimension > 2:
        zonal = eval_gegenbauer(degrees, dimension / 2 - 1, np.cos(edges))
        zonal /= zonal[:, :1]
    density = np.exp(-(SCORES**2) / 2) / np.sqrt(2 * np.pi)
    return np.moveaxis(overlap @ (zonal * measure / measure.sum()).T, 2, 0) / np.outer(density, density)

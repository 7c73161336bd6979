"""Centiles from z-scores. SciPy's `ndtr` would take a third of a large screening's time."""

from functools import cache

import numpy as np
from scipy.special import ndtr

from quantour.base.arrays import Floats
from quantour.base.threads import slices

_REACH, _STEPS = 6, 4096  # the table's largest z, and its entries for each unit of z
_IN_CACHE = 16_384


@cache
def _table() -> tuple[Floats, Floats]:
    z = np.arange(-_REACH * _STEPS, _REACH * _STEPS + 1) / _STEPS
    return 100 * ndtr(z), 100 * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)


@np.errstate(all="ignore")  # NaN stays NaN, and anything past the table is done again
def centile_of(z: Floats) -> Floats:
    """``100 * ndtr(z)`` to ten significant figures, by a second-order step from the nearest entry."""
    (centiles, densities), out = _table(), np.empty(len(z))
    for part in slices(len(z), _IN_CACHE):
        nearest = np.rint(z[part] * _STEPS)
        places = nearest.astype(np.int64) + _REACH * _STEPS
        nearest /= _STEPS
        step = z[part] - nearest
        rise = densities.take(places, mode="clip") * step * (1 - nearest * step / 2)
        np.add(centiles.take(places, mode="clip"), rise, out=out[part])
        if (far := np.abs(z[part]) > _REACH).any():
            out[part][far] = 100 * ndtr(z[part][far])
    return out

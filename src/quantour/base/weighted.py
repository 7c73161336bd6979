"""The one definition of a weighted quantile, shared by depths, regions and charts."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from quantour.base.arrays import Floats

Share = TypeVar("Share", float, Floats)


def mass_to_reach(share: Share, total: float) -> Share:
    """The cumulative weight that counts as `share` of `total`; in floats 100 * 0.07 exceeds 7."""
    return share * total * (1 - 1e-12)


def weighted_quantile(values: Floats, levels: ArrayLike, weights: Floats | None = None) -> Floats:
    """The least value whose cumulative weight reaches each level, in the shape of `levels`."""
    shares = np.asarray(levels, dtype=np.float64)
    if weights is None:
        ranks = np.maximum(np.ceil(mass_to_reach(shares, len(values))).astype(np.int64) - 1, 0)
        return np.partition(values, ranks.ravel())[ranks]
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    return values[order[np.searchsorted(cumulative, mass_to_reach(shares, cumulative[-1]))]]

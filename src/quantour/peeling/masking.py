"""Find the cluster of far rows that a rule based on hulls has missed.

A layer takes only a few rows from a cluster, so the cluster survives many layers and stretches their hulls.
Projection outlyingness has no such weakness, and shows the cluster as a gap in the sorted scores.
"""

import numpy as np

from quantour.base.arrays import Bools
from quantour.depth.outlying import Outlyingness
from quantour.depth.sample import PointMasses
from quantour.peeling.layers import Layers

_SAMPLE, _OUTERMOST = 500, 1500
_FAR = 6.0  # robust standard deviations
_LEAST_JUMP = 1.3  # from the last score before the gap to the first beyond
# In a tail as heavy as Cauchy's, a jump by r with k rows beyond it has the chance r**-k.
_LEAST_EVIDENCE = 7.0


def detached(layers: Layers) -> Bools:
    """Whether each recorded point is in a minority that a wide gap separates from the bulk."""
    points, counts, layer = layers.recorded
    if len(points) < 5 * layers.dimension + 5:
        return np.zeros(len(points), dtype=bool)
    size = min(_SAMPLE, layers.total)
    sample = np.searchsorted(counts.cumsum(), (np.arange(size) + 0.5) * layers.total / size)
    score = Outlyingness(
        PointMasses.of(points[sample] / layers.lattice.scales), skewed=False, n_directions=None
    )
    outermost = np.flatnonzero((layer > 0) & (layer <= np.searchsorted(layers.peeled, _OUTERMOST)))
    outermost = outermost[:: len(outermost) // (2 * _OUTERMOST) + 1]
    examined = np.union1d(sample, outermost)
    scores = score(points[examined] / layers.lattice.scales).clip(1, 1e100)
    order = np.argsort(-scores)
    beyond, ranked = counts[examined[order]].cumsum()[:-1], scores[order]
    jumps = ranked[:-1] / ranked[1:]
    gaps = (ranked[:-1] >= _FAR) & (jumps >= _LEAST_JUMP) & (beyond * np.log(jumps) >= _LEAST_EVIDENCE)
    if not gaps.any():
        return np.zeros(len(points), dtype=bool)
    last = np.flatnonzero(gaps)[-1]
    return score(points / layers.lattice.scales) > np.sqrt(ranked[last] * ranked[last + 1])

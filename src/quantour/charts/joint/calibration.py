"""What held-out children say of a chart: the joint centile of a score, and how well each age is served."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtri, ndtr, ndtri

from quantour.base.arrays import Bools, Floats
from quantour.base.checks import as_level
from quantour.base.weighted import weighted_quantile
from quantour.charts.joint.curves import coarse_order

ON_BOUNDARY = 1e-9  # a score this close to a cut-off is on the boundary, which is inside
IMPLAUSIBLE_SCORE = -8.0
WORM_LEVELS = ndtr(np.linspace(-2.25, 2.25, 19))
_BANDS = 6
_BANDWIDTH = 1.5


def is_flagged(scores: Floats, cutoff: float) -> Bools:
    """Which joint scores lie outside the region of a cut-off."""
    return scores < cutoff - ON_BOUNDARY


def _smooth_quantiles(values: Floats, weight: Floats, levels: Floats) -> Floats:
    """Interpolated so that the i-th of n equal weights has level i / (n + 1)."""
    order = np.lexsort((weight, values))
    share = weight[order] / weight.mean()
    return np.interp(levels, (np.cumsum(share) + (1 - share) / 2) / (len(values) + 1), values[order])


@dataclass(frozen=True, eq=False)
class Calibration:
    """Quantiles of the held-out joint scores: a share ``tails[i]`` of children score below ``scores[i]``."""

    tails: Floats
    scores: Floats

    @classmethod
    def of(cls, scores: Floats, weight: Floats, dimension: int) -> Self:
        """Summarise held-out scores, finely in the tail where flags are raised.

        For normal data minus a score has the chi distribution. Against that, the scores' quantiles lie near
        a line, so a local line through them is steadier than they are. It narrows as the sample grows.
        """
        reach = ndtri(1 / (len(scores) + 1))
        tails = ndtr(np.linspace(reach, -reach, min(len(scores) // 2, 400)))
        radius, rough = np.sqrt(chdtri(dimension, tails)), _smooth_quantiles(scores, weight, tails)
        gaps = radius - radius[:, None]
        near = np.exp(-((gaps / (_BANDWIDTH * len(scores) ** -0.2)) ** 2) / 2) * np.gradient(tails)
        first, second = ((near * gaps**power).sum(axis=1, keepdims=True) for power in (1, 2))
        near *= second - first * gaps
        return cls(tails, np.maximum.accumulate(near @ rough / near.sum(axis=1)))

    def cutoff(self, coverage: float) -> float:
        """The score below which a child is outside the region that holds `coverage` of the reference."""
        coverage = as_level(coverage, "coverage")
        if 1 - coverage < self.tails[0] * (1 - 1e-9):
            raise ValueError(
                f"A reference of {1 / self.tails[0] - 1:,.0f} children supports a coverage of at most "
                f"{np.floor((1 - self.tails[0]) * 1e6) / 1e6:g}; got {coverage:g}. Ask for less."
            )
        return float(np.interp(1 - coverage, self.tails, self.scores))

    def joint_centile(self, scores: Floats) -> Floats:
        """The percentage of the reference that is more central."""
        # np.interp starts each search where the last one ended, so near-sorted scores are quicker.
        order, tails = (
            coarse_order(scores.clip(self.scores[0], self.scores[-1]), np.uint8),
            np.empty(len(scores)),
        )
        tails[order] = np.interp(scores.take(order), self.scores, self.tails, left=0, right=1)
        return 100 * (1 - tails)


@dataclass(frozen=True, eq=False)
class AgeBands:
    """Held-out results in bands of age that hold about equally many children.

    Attributes
    ----------
    ages : ndarray of shape (b, 2)
        Each band's youngest and oldest age.
    rows : ndarray of shape (b,)
    weight : ndarray of shape (b,)
        Each band's share of the sample weights.
    flagged : ndarray of shape (b,)
        The share flagged.
    worms : ndarray of shape (b, d, len(WORM_LEVELS))
        Quantiles of each measure's z-scores.
    tails : ndarray of shape (b, d, 2)
        The shares under each measure's 5th centile and over its 95th.
    """

    ages: Floats
    rows: Floats
    weight: Floats
    flagged: Floats
    worms: Floats
    tails: Floats

    @classmethod
    def of(
        cls, ages: Floats, outside: Bools, z: Floats, weight: Floats, levels: Floats = WORM_LEVELS
    ) -> Self:
        """Summarise which children are flagged, and their measures' z-scores."""
        band_of = np.searchsorted(weighted_quantile(ages, np.arange(1, _BANDS) / _BANDS), ages)
        tails = np.stack([z < ndtri(0.05), z > ndtri(0.95)], axis=2)
        bands = []
        for band in np.unique(band_of):
            rows = band_of == band
            flagged = np.average(outside[rows], weights=weight[rows])
            worms = [_smooth_quantiles(column[rows], weight[rows], levels) for column in z.T]
            span, share = (ages[rows].min(), ages[rows].max()), weight[rows].sum() / weight.sum()
            bands.append((span, rows.sum(), share, flagged, worms, np.average(tails[rows], 0, weight[rows])))
        return cls(*(np.array(part, dtype=np.float64) for part in zip(*bands, strict=True)))

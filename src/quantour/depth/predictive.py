"""The chance that a new value passes a level, averaged over the tail models that the data allow.

A level from the single best model is passed too often, since an estimate that falls short costs more than one
that overshoots saves. The posterior predictive level makes up for that. Given the rate t = shape / scale of
`tails`, all but at most one parameter integrate in closed form, and the rest are summed on a grid. Location
and scale have their invariant priors. The shape has the weak prior 1 / (1 + shape**2)**2, which for excesses
is taken at each rate's best shape.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from quantour.base.arrays import Floats
from quantour.depth.tails import PLACES, SHAPES, gumbel_profile

_NEGLIGIBLE = 13.0  # a fall in the log posterior
_NODES = (10, 16)  # of each finer grid
_SCALE_NODES = np.linspace(-2.4, 3.6, 5)  # in standard errors of the Gumbel scale's logarithm
_HALVINGS = 13


def _unbend(rates: Floats, values: Floats) -> Floats:
    """log(1 + t x) / t, which is infinite past the end of the range."""
    with np.errstate(divide="ignore"):
        return np.log1p(np.maximum(rates * values, -1)) / rates


def _log_prior(shapes: Floats) -> Floats:
    return np.where((shapes >= SHAPES[0]) & (shapes <= SHAPES[1]), -2 * np.log1p(shapes**2), -1e9)


def _rates(places: Floats) -> Floats:
    return np.expm1(np.where(places == 0, 1e-9, places))


def _likely_places(log_density: Callable[[Floats], Floats], rows: int) -> Floats:
    """For each row, an even grid of log(1 + t) that covers its posterior. Grids have a line for each node."""
    places, each = np.tile(PLACES[:, None], rows), np.arange(rows)
    for count in _NODES:
        heights = np.array([log_density(place) for place in places])
        likely = heights > heights.max(axis=0) - _NEGLIGIBLE
        first, last = likely.argmax(axis=0), len(places) - 1 - likely[::-1].argmax(axis=0)
        low, high = (
            places[np.maximum(first - 1, 0), each],
            places[np.minimum(last + 1, len(places) - 1), each],
        )
        places = (
            np.linspace(low, high, count + 2)[1:-1] if count == _NODES[-1] else np.linspace(low, high, count)
        )
    return places


def _normalised(log_weights: Floats) -> Floats:
    weights = np.exp(log_weights - log_weights.max(axis=0))
    return weights / weights.sum(axis=0)


@dataclass(frozen=True, eq=False)
class Predictive:
    """Several variables' tails. `scaled_chance` takes ``(value - origins) / units``; unit 0 is no tail."""

    origins: Floats
    units: Floats
    scaled_chance: Callable[[Floats], Floats]

    def chance(self, values: Floats) -> Floats:
        """The chance that each variable passes its value."""
        scaled = np.maximum(values - self.origins, 0) / np.where(self.units > 0, self.units, 1)
        return self.scaled_chance(scaled) * (self.units > 0)

    def level(self, p: float) -> Floats:
        """The value that each variable passes with chance `p`, by bisection on asinh(log(scaled))."""
        ends = np.tile([[-4.5], [6.0]], len(self.origins))  # from 1e-20 to 1e87 units
        misses, each = np.array([self._miss(end, p) for end in ends]), np.arange(len(self.origins))
        for _ in range(_HALVINGS):
            miss = self._miss(middle := ends.mean(axis=0), p)
            side = (miss < 0).astype(np.int64)
            ends[side, each], misses[side, each] = middle, miss
        share = (misses[0] / np.maximum(misses[0] - misses[1], 1e-300)).clip(0, 1)
        scaled = np.exp(np.sinh(ends[0] + share * (ends[1] - ends[0])))
        return self.origins + np.where((misses[1] > 0) & (self.units > 0), np.inf, scaled * self.units)

    def _miss(self, place: Floats, p: float) -> Floats:
        return np.log(np.maximum(self.scaled_chance(np.exp(np.sinh(place))) / p, 1e-9))


def predict_excesses(excesses: Floats, total: int) -> Predictive:
    """From each row's excesses over a threshold, among `total` values. Zeros are padding."""
    counts, largest = np.maximum((excesses > 0).sum(axis=1), 1), excesses.max(axis=1)
    scaled = excesses / np.where(largest > 0, largest, 1)[:, None]
    scaled[largest == 0, 0] = 1  # any values will do
    freedom = np.maximum(counts - 1, 1)

    def posterior(place: Floats) -> tuple[Floats, Floats]:
        rate = _rates(place)
        logs = np.log1p(rate[:, None] * scaled).sum(axis=1)
        return place - freedom * np.log(logs / rate) - logs + _log_prior(logs / counts), logs / rate

    places = _likely_places(lambda place: posterior(place)[0], len(scaled))
    heights, sums = np.array([posterior(place) for place in places]).swapaxes(0, 1)
    weights, rates = _normalised(heights) * counts / total, _rates(places)

    def chance(values: Floats) -> Floats:
        return (weights * np.exp(-freedom * np.log1p(_unbend(rates, values) / sums))).sum(axis=0)

    return Predictive(np.zeros(len(scaled)), largest, chance)


def predict_maxima(maxima: Floats, block_size: float) -> Predictive:
    """From each row's maxima of blocks. The chance is that of one value, not of a block."""
    least, spread, count = maxima.min(axis=1), np.ptp(maxima, axis=1), maxima.shape[1]
    scaled = (maxima - least[:, None]) / np.where(spread > 0, spread, 1)[:, None]
    scaled[spread == 0, 0] = 1

    def rough(place: Floats) -> Floats:
        likelihood, shape, *_ = gumbel_profile(scaled, _rates(place), steps=1)
        return count * likelihood + place + _log_prior(shape)

    places, nodes = _likely_places(rough, len(scaled)), []
    for place, rate in zip(places, rates := _rates(places), strict=True):
        gumbel, best = _unbend(rate[:, None], scaled), gumbel_profile(scaled, rate, steps=2)[1] / rate
        for width in best * np.exp(0.78 * _SCALE_NODES[:, None] / count**0.5):
            total = np.exp(gumbel / -width[:, None]).sum(axis=1)
            height = (
                (2 - count) * np.log(width) - gumbel.sum(axis=1) * (1 / width + rate) - count * np.log(total)
            )
            nodes.append((height + place + _log_prior(rate * width), width, total * block_size))
    heights, widths, totals = np.array(nodes).swapaxes(0, 1)
    weights = _normalised(heights)

    def chance(values: Floats) -> Floats:
        expected = (
            count * np.exp(-np.repeat(_unbend(rates, values), len(_SCALE_NODES), axis=0) / widths) / totals
        )
        return -np.expm1(-(weights * expected).sum(axis=0))

    return Predictive(least, spread, chance)

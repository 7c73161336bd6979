"""Lee's three outlier rules: level alpha, the balloon, and shape distortion."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from quantour.base.arrays import Bools, Floats, Seed
from quantour.geometry import Region, whiten
from quantour.peeling.distortion import SIMULATIONS, normal_cutoff, shares_and_flags

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from quantour.peeling.peeling import HullPeeling

MOST_DISTORTION_COLUMNS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Outliers:
    """The rows that a rule flags.

    Attributes
    ----------
    peeling : HullPeeling
    flagged : ndarray of bool, shape (n,)
    note : str
        Why the rule could flag nothing, if so; it is also given as a warning.
    """

    peeling: "HullPeeling"
    flagged: Bools
    note: str

    def __post_init__(self) -> None:
        if self.note:
            warnings.warn(self.note, stacklevel=5)

    def outlines(self) -> dict[str, Floats]:
        """The corners of the hulls that explain the flags, by label."""
        layer = self.peeling.layer[~self.flagged].min()
        return {"Hull of the rest": self.peeling.corners(layer)} if layer <= self.peeling.n_layers else {}

    def plot(self, ax: "Axes | None" = None) -> Any:
        """Draw the flagged rows among the others; above two dimensions, a Figure of each pair of columns."""
        from quantour.plots.peeling import plot_outliers

        return plot_outliers(self, ax)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.flagged.sum():,} of {len(self.flagged):,} rows flagged)"


def by_level(peeling: "HullPeeling", alpha: float) -> Outliers:
    first = peeling.layer_depths[0]
    flagged = peeling.depth <= alpha * (1 + 1e-12)
    note = f"Nothing is flagged: the first layer alone holds {first:.3g} of the rows; alpha is {alpha:g}."
    return Outliers(peeling, flagged, "" if flagged.any() else note)


@dataclass(frozen=True, eq=False, repr=False)
class Balloon(Outliers):
    """`Outliers` outside the balloon, which is `region`."""

    _corners: Floats  # in lattice coordinates

    @cached_property
    def region(self) -> Region:
        """The balloon."""
        return self.peeling._layers.hull(self._corners)

    def outlines(self) -> dict[str, Floats]:
        half = self.peeling.corners(self.peeling.layer_at(0.5))
        return {"Balloon": self.peeling._layers.lattice.restore(self._corners), "Depth 0.5": half}


def by_balloon(peeling: "HullPeeling", factor: float) -> Balloon:
    if not 1 <= factor <= 1e6:
        raise ValueError(f"factor must be at least 1, as it blows the half-depth hull up; got {factor}.")
    layers, middle = peeling._layers, peeling.layer_at(0.5)
    half, center = layers.corners(middle), layers.center()
    corners = center + factor * (half - center)
    outside, note = np.zeros(len(layers.points), dtype=bool), ""
    if len(whiten(half).flat) > len(layers.frame.flat):
        note = "Nothing is flagged: the half-depth hull is flat, through ties or too few rows."
    elif middle == 1:
        note = "Nothing is flagged: the first layer holds half of the rows, so the balloon holds them all."
    else:
        outer = np.flatnonzero(layers.layer < middle)
        outside[outer] = ~layers.holds(corners, layers.points[outer])
    return Balloon(peeling, outside[peeling._places], note, corners)


@dataclass(frozen=True, eq=False, repr=False)
class Distortion(Outliers):
    """`Outliers` that distort the outer hulls.

    Attributes
    ----------
    share : ndarray of shape (n,)
        The volume that a row adds to the hull of the unflagged rows beneath its layer, as a share of that
        hull's. NaN past the layers examined.
    cutoff : float
        The share above which a row is flagged.
    volume_ratios : ndarray
        The volume of each examined layer's hull over that of the next.
    """

    share: Floats = field(repr=False)
    cutoff: float
    volume_ratios: Floats

    def outlines(self) -> dict[str, Floats]:
        return {
            f"Layer {number}": self.peeling.corners(number)
            for number in range(1, len(self.volume_ratios) + 2)
        }


def by_distortion(peeling: "HullPeeling", alpha: float, n_layers: int, rng: Seed) -> Distortion:
    layers = peeling._layers
    if not 2 <= layers.dimension <= MOST_DISTORTION_COLUMNS:
        raise ValueError(
            f"Shape distortion needs 2 to {MOST_DISTORTION_COLUMNS} columns; got {layers.dimension}."
        )
    if alpha < 1 / (SIMULATIONS + 1):
        raise ValueError(
            f"alpha must be at least {1 / (SIMULATIONS + 1):g}, as it is simulated; got {alpha:g}."
        )
    volumes = layers.volumes(np.arange(1, min(n_layers + 1, layers.count) + 1))
    if len(volumes) <= n_layers or volumes[-1] == 0:
        raise ValueError(
            f"Examining {n_layers} layers needs {n_layers + 1} hulls that are not flat; these data give "
            f"{np.count_nonzero(volumes)}. Examine fewer, or peel further."
        )
    cutoff = normal_cutoff(layers.total, layers.dimension, alpha, np.random.default_rng(rng))
    shares, flagged = shares_and_flags(layers.points, layers.layer, n_layers, cutoff)
    places = peeling._places
    return Distortion(peeling, flagged[places], "", shares[places], cutoff, volumes[:-1] / volumes[1:])

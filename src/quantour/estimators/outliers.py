"""Outlier detection by halfspace depth, for scikit-learn."""

import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from quantour.base.arrays import Floats, Ints
from quantour.base.checks import as_level, as_tangent_masses
from quantour.depth.halfspace import sample_depth
from quantour.depth.levels import Levels, deepest_holding
from quantour.depth.projected import projected_masses
from quantour.depth.sample import Sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class DepthOutlierDetector(OutlierMixin, BaseEstimator):
    """Flag points of low halfspace depth. It assumes no distribution, and ignores the columns' units.

    Parameters
    ----------
    contamination : float
        The greatest share of the training data to flag. Rows of equal depth are treated alike, so rows on the
        convex hull are flagged all together or not at all.
    p : float, optional
        Flag depths under this tangent mass instead.
    n_directions : int, optional
        Bound depths from this many directions. By default they are exact for one or two features, and use
        500 directions for more.

    Attributes
    ----------
    offset_ : float
        The least depth of an inlier.
    n_directions_ : int or None
        The directions used; None if depths are exact.
    region_ : Region or None
        The inliers' region, if depths are exact.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
    """

    def __init__(
        self, *, contamination: float = 0.1, p: float | None = None, n_directions: int | None = None
    ) -> None:
        self.contamination = contamination
        self.p = p
        self.n_directions = n_directions

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Keep the rows of `X`, of shape (n, d), as the reference. `y` is ignored."""
        contamination = as_level(self.contamination, "contamination")
        p = None if self.p is None else as_tangent_masses(as_level(self.p, "p"))[0]
        self._sample = sample = Sample.of(validate_data(self, X, dtype=np.float64, copy=True), sample_weight)
        self.n_directions_ = self.n_directions
        if self.n_directions is None and sample.dimension > 2:
            self.n_directions_ = max(500, 4 * sample.dimension)
        levels, kept = Levels(sample), [sample.mass_for(1 - contamination)]
        if p is not None:
            mass = sample.mass_for(p)
        elif self.n_directions_ is None:
            (mass,) = levels.enclosing(kept)
        else:
            depths = projected_masses(sample, sample.points, self.n_directions_, refine=False)
            (mass,) = deepest_holding(depths, sample.masses, kept)
        if p is None and mass <= sample.masses.min():
            warnings.warn(
                f"Over {contamination:g} of the training rows share the least depth, so none is flagged. "
                "Use more rows, fewer features or a larger contamination.",
                stacklevel=2,
            )
        self.offset_ = float(np.int64(mass) / sample.total)
        self.region_ = levels.region(mass) if self.n_directions_ is None else None
        return self

    def _checked(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def score_samples(self, X: ArrayLike) -> Floats:
        """The depth of each row, from 0 to 1; lower is more unusual."""
        points = self._checked(X)
        return sample_depth(self._sample, points, self.n_directions_, refine=False)

    def decision_function(self, X: ArrayLike) -> Floats:
        """The depth less `offset_`; negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Ints:
        """1 for an inlier and -1 for an outlier."""
        check_is_fitted(self)
        inside = (
            self.decision_function(X) >= 0
            if self.region_ is None
            else self.region_.contains(self._checked(X))
        )
        return np.where(inside, 1, -1)

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the inliers' region over the training rows, for two features and exact depths."""
        from quantour.plots.depth import plot_points

        check_is_fitted(self)
        if self.region_ is None or self.region_.dimension != 2:
            raise ValueError("Only a detector fitted on two features, without n_directions, can be drawn.")
        ax = self.region_.plot(ax, **style)
        plot_points(self._sample.rows, ax)
        return ax

"""Wei's (2008) contours by enclosed mass, and her two-stage model for conditioning on age and covariates."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from quantour.base.arrays import Bools, Floats, Seed
from quantour.base.checks import as_count, as_floats, as_levels, as_matrix, as_points, as_vector, column_names
from quantour.charts.docstrings import shared
from quantour.charts.splines import knots_at_quantiles, knots_within
from quantour.formulas.splines import spline_basis
from quantour.solver import DependentColumnsError, Problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["WeiContour", "WeiModel", "fit_wei", "wei_contour"]

MOST_ROWS = 1_000_000

_ANGLES = np.linspace(0, 2 * np.pi, 720, endpoint=False)
_LEVELS = (np.arange(100) + 0.5) / 100
_SCORES = np.array([-8.0, *ndtri(_LEVELS), 8.0])
_GOLDEN = (np.sqrt(5) - 1) / 2

_documented = shared(
    age="""
age : float
    One age within the fitted range.""",
    covariates="""
covariates : array_like of shape (q,), optional
    A value of each covariate that the model was fitted with.""",
)


@dataclass(frozen=True, eq=False)
class WeiContour:
    """On each line through the centre, the central interval that holds `coverage` of that line's mass.

    Attributes
    ----------
    coverage : float
        The enclosed mass.
    center : ndarray of shape (2,)
        The point through which the lines pass.
    crosses_itself : bool
        Whether some line's interval misses the centre, as with skewed data and a small coverage. The
        contour then has a loop, and the points inside the loop are outside the set.
    """

    coverage: float
    center: Floats
    crosses_itself: bool
    _axes: Floats = field(repr=False)  # rows: the standardised plane's unit vectors, in the data's units
    _coef: Floats = field(repr=False)

    def _radius(self, angles: Floats) -> Floats:
        return _periodic_basis(angles, len(self._coef) // 2) @ self._coef

    @cached_property
    def vertices(self) -> Floats:
        """Points around the contour, of shape (720, 2). It need not be convex."""
        circle = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
        return self.center + self._radius(_ANGLES)[:, None] * circle @ self._axes

    @property
    def volume(self) -> float:
        """The area of the set."""
        radius = self._radius(_ANGLES)
        return float(np.pi * np.mean(radius * abs(radius)) * abs(np.linalg.det(self._axes)))

    def contains(self, points: ArrayLike) -> Bools:
        """Whether each point lies within the interval on its line, ends included.

        Parameters
        ----------
        points : array_like of shape (m, 2)
            In the data's units.

        Returns
        -------
        ndarray of bool, shape (m,)
        """
        radius, angle = _polar(as_points(points, "points", columns=2) - self.center, self._axes)
        between = (radius <= self._radius(angle) + 1e-9) & (-radius <= self._radius(angle + np.pi) + 1e-9)
        return np.where(radius == 0, not self.crosses_itself, between)

    @_documented
    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        color: Any = None,
        fill: float = 0.0,
        label: str | None = None,
        linewidth: float | None = None,
        linestyle: Any = None,
        alpha: float | None = None,
    ) -> "Axes":
        """Draw the contour.

        Parameters
        ----------
        %(ax)s
        color : color, optional
            Of the line, as matplotlib takes it.
        fill : float, default 0
            The opacity with which to fill the contour.
        label : str, optional
            Its entry in a legend.
        linewidth : float, optional
            In points.
        linestyle : str, optional
            Such as "--".
        alpha : float, optional
            The opacity of the line.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from quantour.plots.regions import plot_outline

        style = {
            "color": color,
            "label": label,
            "linewidth": linewidth,
            "linestyle": linestyle,
            "alpha": alpha,
        }
        given = {name: value for name, value in style.items() if value is not None}
        return plot_outline(self.vertices, ax, fill=fill, **given)


def _periodic_basis(angles: Floats, harmonics: int) -> Floats:
    waves = np.cumprod(np.broadcast_to(np.exp(1j * angles)[:, None], (len(angles), harmonics)), axis=1)
    return np.column_stack([np.ones(len(angles)), waves.view(np.float64)])


def _polar(offsets: Floats, axes: Floats) -> tuple[Floats, Floats]:
    across, up = (offsets @ np.linalg.inv(axes)).T
    return np.hypot(across, up), np.arctan2(up, across)


def _spread(offsets: Floats) -> Floats:
    """Each column's median size, or its mean size where ties make that zero."""
    median = np.median(abs(offsets), axis=0)
    return np.where(median > 1e-9 * abs(offsets).mean(axis=0), median, abs(offsets).mean(axis=0))


def _standard_axes(offsets: Floats) -> Floats:
    """Axes in which the cloud is roughly round: scale by the MAD, then again along the two diagonals.

    A linear map keeps lines through the centre, so the second step only makes the radius easier to fit.
    """
    scale, diagonals = _spread(offsets), np.array([[1.0, 1.0], [-1.0, 1.0]]) / np.sqrt(2)
    if scale.min() == 0 or (widths := _spread(offsets / scale @ diagonals.T)).min() < 1e-9:
        raise ValueError("data lie on one line, so they have no contour; both columns must vary freely.")
    return widths[:, None] * diagonals * scale


def wei_contour(
    data: ArrayLike, coverage: ArrayLike, *, center: ArrayLike | None = None, n_harmonics: int | None = None
) -> Any:
    """Wei's reference contour, which encloses a given share of the data.

    Parameters
    ----------
    data : array_like of shape (n, 2)
        The points.
    coverage : float or list of floats
        The enclosed mass.
    center : array_like of shape (2,), optional
        By default the coordinate-wise median. The shape of the contour depends on it.
    n_harmonics : int, optional
        The number of sine and cosine pairs for the radius, up to 30. By default it grows with n.

    Returns
    -------
    WeiContour or list of WeiContour
        One for each coverage, if that is a list.

    References
    ----------
    Wei (2008), An approach to multivariate covariate-dependent quantile contours with application to
    bivariate conditional growth charts.

    Examples
    --------
    >>> import numpy as np
    >>> from quantour.charts.wei import wei_contour
    >>> data = np.random.default_rng(0).normal(size=(1000, 2))
    >>> print(wei_contour(data, 0.9).contains(data).mean().round(1))
    0.9
    """
    points, coverages = as_points(data, columns=2), as_levels(coverage, "coverage")
    n = len(points)
    if n > MOST_ROWS:
        raise ValueError(f"Wei's contour takes at most {MOST_ROWS:,} rows; got {n:,}. Pass a random sample.")
    if coverages.max() > n / (n + 1):
        raise ValueError(
            f"{n} rows support a coverage of at most {n / (n + 1):.4g}; got {coverages.max():g}."
        )
    middle = np.median(points, axis=0) if center is None else as_vector(center, "center", rows=2).copy()
    axes = _standard_axes(points - middle)
    radius, angle = _polar(points - middle, axes)
    central = radius == 0  # such points are on every line, so they are shared out evenly
    angle[central] = np.linspace(0, np.pi, central.sum(), endpoint=False)
    # Each point counts on both ends of its line, so one upper quantile gives both ends of the interval.
    signed, angles = np.concatenate([radius, -radius])[:, None], np.concatenate([angle, angle + np.pi])
    if n_harmonics is None:
        harmonics = np.minimum(min(round(n**0.25 / 1.5), 12), n * (1 - coverages) // 10).astype(int)
    else:
        harmonics = np.full(len(coverages), as_count(n_harmonics, "n_harmonics", least=0, most=30))

    contours = {}
    for count in np.unique(harmonics):
        levels = np.unique(coverages[harmonics == count])
        try:
            fits = Problem(_periodic_basis(angles, count), signed, np.ones(2 * n)).solve((1 + levels) / 2)
        except DependentColumnsError:
            raise ValueError(
                f"data lie on too few lines through the centre for {count} harmonics; lower n_harmonics."
            ) from None
        for level, coef in zip(levels, fits.coef, strict=True):
            crosses = bool((_periodic_basis(_ANGLES, count) @ coef).min() < -1e-9)
            contours[level] = WeiContour(float(level), middle, crosses, axes, coef)
    return contours[coverages[0]] if np.ndim(coverage) == 0 else [contours[level] for level in coverages]


@dataclass(frozen=True, eq=False)
class WeiModel:
    """Two measures given age and covariates: quantiles of one, and of the other given the first.

    Attributes
    ----------
    n : int
        The number of rows.
    age_range : tuple of float
        The youngest and oldest age.
    knots : ndarray
        The interior knots, as ages.
    names : tuple of str
        Of the two measures.
    """

    n: int
    age_range: tuple[float, float]
    knots: Floats = field(repr=False)
    names: tuple[str, str] = field(repr=False)
    _covariate_range: Floats = field(repr=False)  # (2, covariates)
    _stages: list[tuple[Floats, Floats]] = field(repr=False)  # per order of the measures: coef by level

    def _design_row(self, age: float, covariates: ArrayLike | None) -> tuple[Floats, Floats]:
        """The splines at one age, and the first stage's whole row. Nothing is extrapolated."""
        lowest, highest = np.column_stack([self.age_range, self._covariate_range])
        given = np.append(
            as_floats(age, "age"), as_floats([] if covariates is None else covariates, "covariates")
        )
        if len(given) != len(lowest) or np.ndim(age):
            raise ValueError(
                f"The model needs one age and {len(lowest) - 1} covariates; got {given.tolist()}."
            )
        for place in np.flatnonzero(~((lowest <= given) & (given <= highest))):
            raise ValueError(
                f"{f'Covariate {place}' if place else 'age'} must be within the fitted range, "
                f"{lowest[place]:g} to {highest[place]:g}; got {given[place]:g}."
            )
        splines = spline_basis(given[0], self.knots, *self.age_range)[0]
        return splines, np.concatenate([splines, given[1:]])

    @_documented
    def simulate(
        self, age: float, *, covariates: ArrayLike | None = None, size: int = 10_000, rng: Seed = 0
    ) -> Floats:
        """Draw a sample from the model at one age, half from each order of the two measures.

        The levels lie on a randomly shifted lattice, which is less noisy than independent draws.

        Parameters
        ----------
        %(age)s
        %(covariates)s
        size : int, default 10,000
            The number of points.
        rng : int or numpy.random.Generator, default 0
            The seed.

        Returns
        -------
        ndarray of shape (size, 2)
        """
        splines, row = self._design_row(age, covariates)
        size, generator = as_count(size, "size", least=2, most=10_000_000), np.random.default_rng(rng)
        halves = []
        for (first, second), count in zip(self._stages, (size - size // 2, size // 2), strict=True):
            lattice = np.arange(count) * np.array([[1 / count], [_GOLDEN]]) + generator.random((2, 1))
            leading_score, following_score = ndtri(lattice % 1)
            leading = _at_scores(first @ row, leading_score)
            intercept = _at_scores(second[:, : len(row)] @ row, following_score)
            slope = _at_scores(second[:, len(row) :] @ splines, following_score)
            halves.append(np.column_stack([leading, intercept + slope * leading]))
        return generator.permutation(np.concatenate([halves[0], halves[1][:, ::-1]]))

    @_documented
    def contour(self, age: float, coverage: ArrayLike, *, covariates: ArrayLike | None = None) -> Any:
        """Wei's contour of the simulated sample at one age.

        Parameters
        ----------
        %(age)s
        coverage : float or list of float
            The enclosed mass.
        %(covariates)s

        Returns
        -------
        WeiContour or list of WeiContour
            One for each coverage, if that is a list.
        """
        return wei_contour(self.simulate(age, covariates=covariates), coverage)

    @_documented
    def envelope(self, age: float, p: ArrayLike, *, covariates: ArrayLike | None = None) -> Any:
        """The directional quantile envelope of the same simulated sample.

        Parameters
        ----------
        %(age)s
        p : float or list of float
            The tangent mass.
        %(covariates)s

        Returns
        -------
        Region or list of Region
            One for each `p`, if that is a list.
        """
        from quantour.depth import envelope

        return envelope(self.simulate(age, covariates=covariates), p)

    @_documented
    def plot(
        self,
        ages: ArrayLike,
        *,
        coverage: ArrayLike = (0.5, 0.75, 0.95),
        p: ArrayLike = (0.1, 0.05, 0.01),
        covariates: ArrayLike | None = None,
    ) -> "Figure":
        """Draw one row of panels per age: Wei's contours on the left, and envelopes on the right.

        Parameters
        ----------
        ages : array_like
            Within the fitted range.
        coverage : list of float
            The contours' enclosed masses.
        p : list of float
            The envelopes' tangent masses.
        %(covariates)s

        Returns
        -------
        matplotlib.figure.Figure
        """
        from quantour.plots.wei import plot_comparison

        return plot_comparison(
            self, as_vector(ages, "ages"), as_levels(coverage, "coverage"), as_levels(p, "p"), covariates
        )


def _at_scores(by_level: Floats, scores: Floats) -> Floats:
    """Interpolate in normal scores, going on past the outermost levels at the slope from the median."""
    middle = by_level[len(by_level) // 2]
    low, high = middle + (by_level[[0, -1]] - middle) * _SCORES[-1] / _SCORES[-2]
    return np.interp(scores, _SCORES, [low, *by_level, high])


def fit_wei(
    age: ArrayLike, Y: ArrayLike, *, covariates: ArrayLike | None = None, knots: ArrayLike | None = None
) -> WeiModel:
    """Fit Wei's stratified quantile models at 100 levels, in both orders of the two measures.

    The quantiles of one measure are ``a(age) + covariates @ d``, and those of the other are
    ``b(age) + c(age) * first + covariates @ e``, where a, b and c are cubic splines.

    Parameters
    ----------
    age : array_like of shape (n,)
        Each row's age.
    Y : array_like of shape (n, 2)
        The measures, used as given. For height and weight, pass their logarithms.
    covariates : array_like of shape (n, q), optional
        Numbers, such as mid-parent height, that shift the quantiles linearly.
    knots : array_like, optional
        Interior knots, as ages. By default up to five, at quantiles of age.

    Returns
    -------
    WeiModel

    References
    ----------
    Wei (2008), An approach to multivariate covariate-dependent quantile contours with application to
    bivariate conditional growth charts.

    Examples
    --------
    >>> import numpy as np
    >>> from quantour.charts.wei import fit_wei
    >>> rng = np.random.default_rng(0)
    >>> age = rng.uniform(0, 3, 500)
    >>> model = fit_wei(age, 5 * age[:, None] + rng.normal(size=(500, 2)))
    >>> model.contour(2, coverage=0.9).contains([[10, 10], [5, 5]]).tolist()
    [True, False]
    """
    ages = as_vector(age, "age")
    n = len(ages)
    measures = as_matrix(Y, "Y", rows=n, columns=2)
    others = np.empty((n, 0)) if covariates is None else as_matrix(covariates, "covariates", rows=n)
    youngest, oldest, distinct = float(ages.min()), float(ages.max()), len(np.unique(ages))
    if distinct < 4:
        raise ValueError(
            f"Curves in age need at least 4 different ages; got {distinct}. Use wei_contour at each."
        )
    if knots is None:
        inner = knots_at_quantiles(ages, min(5, n // 400, (distinct - 4) // 2))
    else:
        inner = knots_within(knots, youngest, oldest, "the data")
    splines = spline_basis(ages, inner, youngest, oldest)
    design = np.column_stack([splines, others])
    if n < (needed := 10 * (splines.shape[1] + design.shape[1])):
        raise ValueError(f"This model needs at least {needed} rows, 10 per coefficient; got {n}.")

    def fit(X: Floats, y: Floats) -> Floats:
        return Problem(X, y[:, None], np.ones(n), many_fits=True).solve(_LEVELS).coef

    try:
        stages = [
            (fit(design, leading), fit(np.column_stack([design, splines * leading[:, None]]), following))
            for leading, following in (measures.T, measures.T[::-1])
        ]
    except DependentColumnsError:
        raise ValueError(
            "The data do not determine the model. Use fewer knots, and leave out any covariate that is "
            "constant or follows from age or the measures."
        ) from None
    first, second = column_names(Y) or ("first measure", "second measure")
    extent = np.array([others.min(axis=0), others.max(axis=0)])
    return WeiModel(n, (youngest, oldest), inner, (first, second), extent, stages)

"""Multivariate quantiles over their data, and the multivariate Q-Q plot."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from quantour.base.arrays import Floats
from quantour.plots.depth import plot_points
from quantour.plots.style import ACCENT, LINE, axes_or_new, new_panels, plain


def _scatter(data: Floats, ax: Axes | None) -> Axes:
    if data.shape[1] != 2:
        raise ValueError(f"Only data with 2 columns can be drawn; got {data.shape[1]}.")
    ax = axes_or_new(ax)
    plot_points(data, ax)
    return ax


def plot_point(data: Floats, point: Floats, ax: Axes | None = None) -> Axes:
    """A point over its data in the plane."""
    if point.ndim > 1:
        raise ValueError("A regression is not one point; draw quantile_contour(..., X=X, at=row) instead.")
    ax = _scatter(data, ax)
    ax.plot(*point, "D", color=ACCENT)
    return ax


def plot_line(X: Floats, y: Floats, coef: Floats, ax: Axes | None = None) -> Axes:
    """A fit on one covariate, with or without an intercept, over its data."""
    varying = np.flatnonzero(np.ptp(X, axis=0))
    if len(varying) != 1:
        raise ValueError(f"Only a fit on one covariate can be drawn; X has {len(varying)} columns that vary.")
    x = X[:, varying[0]]
    ax, ends = _scatter(np.column_stack([x, y]), ax), [x.argmin(), x.argmax()]
    ax.plot(x[ends], X[ends] @ coef, color=LINE)
    return ax


def plot_hyperplane(data: Floats, normal: Floats, offset: float, ax: Axes | None = None) -> Axes:
    """The line ``normal @ x = offset`` over its data in the plane."""
    ax = _scatter(data, ax)
    on_line = data[abs(data @ normal - offset).argmin()]
    ax.axline(tuple(on_line), slope=-normal[0] / normal[1] if normal[1] else np.inf, color=LINE)
    return ax


def plot_qq(sample: Floats, reference: Floats, names: list[str]) -> Figure:
    """Each column of a sample against the reference's matching quantiles."""
    panels = new_panels((len(names) + 2) // 3, min(len(names), 3), size=(3.6, 3.4)).ravel()
    for ax, observed, expected, name in zip(panels, sample.T, reference.T, names, strict=False):
        _scatter(np.column_stack([expected, observed]), ax)
        ax.axline((expected[0], expected[0]), slope=1, color=LINE, linewidth=1)
        ax.set(xlabel="reference", ylabel="sample", title=plain(name))
    for ax in panels[len(names) :]:
        ax.remove()
    return panels[0].figure

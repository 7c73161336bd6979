"""LMS centile curves, alone or beside quantile curves."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from quantour.base.checks import as_levels, as_vector
from quantour.charts.lms.curves import LMSCurves
from quantour.charts.screening.vocabulary import PLOTTED_CENTILES
from quantour.plots.style import ACCENT, LINE, POINTS, axes_or_new, plain


def plot_lms(
    curves: LMSCurves,
    age_step: float,
    ax: Axes | None = None,
    *,
    compare: pd.DataFrame | None = None,
    points: tuple[ArrayLike, ArrayLike] | None = None,
    tau: ArrayLike | None = None,
) -> Axes:
    """Draw centile curves, at each completed `age_step` if any; `LMSCurves.plot` describes the arguments."""
    if compare is not None and not isinstance(compare, pd.DataFrame):
        raise ValueError(
            "compare must be a frame of centile curves, such as chart.centiles(measure, ages); "
            f"got {type(compare).__name__}."
        )
    usual = PLOTTED_CENTILES if compare is None else as_levels(compare.columns, "Each column name of compare")
    youngest, oldest = curves.age_range
    count = round((oldest - youngest) / age_step) + 1 if age_step else 400
    centiles = curves.centiles(np.linspace(youngest, oldest, count), usual if tau is None else tau)
    ax = axes_or_new(ax)
    ax.set_xlabel("age")
    if points is not None:
        age, y = points
        ages = as_vector(age, "age")
        values = as_vector(y, "y", rows=len(ages))
        ax.plot(ages, values, ".", color=POINTS, markersize=2, alpha=0.35, rasterized=True)
        ax.set(
            xlabel=plain(getattr(age, "name", None) or "age"), ylabel=plain(getattr(y, "name", None) or "")
        )
    lines = ax.plot(centiles.index, centiles.to_numpy(), color=LINE, linewidth=1.3)
    for level, end in centiles.iloc[-1].dropna().items():
        place = (centiles.index[-1], end)
        ax.annotate(f"{100 * level:g}", place, (3, 0), textcoords="offset points", va="center", fontsize=8)
    if compare is not None:
        others = ax.plot(compare.index, compare.to_numpy(), "--", color=ACCENT, linewidth=1.1)
        ax.legend([lines[0], others[0]], ["LMS", "compared centiles"], frameon=False)
    return ax

"""Draw a lasso's coefficients and held-out loss against its penalty."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from quantour.base.arrays import Floats
from quantour.plots.style import LINE, POINTS, SERIES, new_panels, plain

_BELOW: dict[str, Any] = {
    "loc": "upper center",
    "bbox_to_anchor": (0.5, -0.16),
    "ncols": 2,
    "fontsize": "small",
    "frameon": False,
}


def plot_lasso(path: Floats, names: list[str], cv: pd.DataFrame, alpha: float, alpha_1se: float) -> Figure:
    """`path` has a row for each penalty in `cv`. The columns that are largest at `alpha` are named."""
    left, right = new_panels(1, 2, size=(5.4, 4.8))[0]
    alphas = cv.index.to_numpy()
    sizes = np.abs(path[np.flatnonzero(alphas == alpha)[0]])
    named = np.argsort(-sizes, kind="stable")[: min(len(SERIES), np.count_nonzero(sizes))]
    others = np.setdiff1d(np.flatnonzero(path.any(axis=0)), named)
    if len(others):
        left.plot(alphas, path[:, others], color=POINTS, linewidth=0.6, alpha=0.5)
    lines = [
        left.plot(alphas, path[:, place], color=colour)[0]
        for place, colour in zip(named, SERIES, strict=False)
    ]
    if lines:
        left.legend(lines, [plain(names[place][:36]) for place in named], **_BELOW)
    left.set_ylabel("standardised coefficient")

    right.fill_between(
        alphas, cv.loss - cv.std_error, cv.loss + cv.std_error, color=LINE, alpha=0.2, linewidth=0
    )
    right.plot(alphas, cv.loss, color=LINE)
    right.set_ylabel("held-out check loss")
    marks = {alpha_1se: ("alpha_1se", ":"), alpha: ("alpha", "--")}
    for panel in (left, right):
        for value, (name, style) in marks.items():
            label = f"{name} = {value:.3g}, keeping {cv.kept[value]:,}"
            panel.axvline(value, color="black", linewidth=0.8, linestyle=style, label=label)
        panel.set(xscale="log", xlabel="penalty, alpha")
    right.legend(**_BELOW)
    return left.get_figure()

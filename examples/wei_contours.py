"""Wei's contours beside envelopes under models S1 and S2, after Figures 5.12 and 5.13 of Kong (2009).

Solid curves come from the two-stage model fitted to 5,000 rows. Dashed ones come from a large sample of
the true distribution.
"""

import numpy as np
from scipy.stats import skewnorm

import quantour as qt
from quantour.charts.wei import fit_wei, wei_contour
from quantour.plots.style import ACCENT, LINE, new_panels, save_picture

COVERAGES, MASSES, TIMES = [0.5, 0.75, 0.95], [0.01, 0.05, 0.1], [0.5, 1, 2]
rng = np.random.default_rng(0)


def draw(model, t):
    noise = rng.normal(size=len(t)) if model == "S1" else (1 + 0.2 * t) * skewnorm(5).rvs(len(t), rng)
    first = 40 * t / (1 + 2 * t) + noise
    spread = 1 if model == "S1" else 1 + 0.1 * first
    return np.column_stack([first, np.log1p(t) + (1 + 0.2 * t) * first + rng.normal(0, spread, len(t))])


panels = new_panels(3, 4, size=(2.2, 1.9))
for name, columns in zip(("S1", "S2"), np.hsplit(panels, 2), strict=True):
    times = rng.uniform(0, 3, 5000)
    model = fit_wei(times, draw(name, times), knots=[0.5, 1, 1.5, 2, 2.5])
    for t, (left, right) in zip(TIMES, columns, strict=True):
        truth, contours = draw(name, np.full(100_000, t)), model.contour(t, COVERAGES)
        enclosed = ", ".join(f"{contour.contains(truth).mean():.3f}" for contour in contours)
        print(f"{name}, t = {t}: the contours for {COVERAGES} enclose {enclosed}")
        right.sharex(left)
        right.sharey(left)
        for ax, kind, fitted, true in (
            (left, "Wei", contours, wei_contour(truth, COVERAGES)),
            (right, "envelopes", model.envelope(t, MASSES), qt.envelope(truth, MASSES)),
        ):
            for estimate, target in zip(fitted, true, strict=True):
                estimate.plot(ax, color=LINE, linewidth=1)
                target.plot(ax, color=ACCENT, linewidth=0.8, linestyle="--")
            ax.set_title(f"{name}, t = {t}: {kind}", fontsize=9)
            ax.tick_params(labelsize=7)
save_picture(panels[0, 0], "wei_contours.png")

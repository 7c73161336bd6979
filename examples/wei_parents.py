"""Height and weight at age 2 given the parents' height, after Figures 5.14 and 5.15 of Kong (2009).

The children are simulated; the thesis used a Finnish cohort.
"""

import numpy as np
import pandas as pd

from quantour.charts.wei import fit_wei
from quantour.plots.style import LINE, POINTS, new_panels, save_picture

COVERAGES, MASSES = [0.5, 0.8, 0.9], [0.1, 0.05, 0.01]

rng = np.random.default_rng(0)
age, parents = rng.uniform(0.5, 3, 5000), rng.normal(170, 5, 5000)
stature = 0.6 * np.log(parents / 170) + rng.normal(0, 0.03, len(age))
height = 76 * age**0.2 * np.exp(stature)
weight = 10 * age**0.33 * np.exp(2 * stature + rng.gamma(16, 0.018, len(age)) - 0.29)
logs = pd.DataFrame({"log height": np.log(height), "log weight": np.log(weight)})

by_age = fit_wei(age, logs)
with_parents = fit_wei(age, logs, covariates=np.log(parents))
save_picture(by_age.plot([1, 2], coverage=COVERAGES, p=MASSES), "wei_ages.png")

panels = new_panels(2, 2, size=(3.3, 2.6))
for midparent, (left, right) in zip((165, 174), panels, strict=True):
    for model, covariates, style in (
        (by_age, None, {"color": POINTS, "linestyle": "--"}),
        (with_parents, np.log(midparent), {"color": LINE}),
    ):
        for ax, kind, shapes in (
            (left, "Wei", model.contour(2, COVERAGES, covariates=covariates)),
            (right, "Envelopes", model.envelope(2, MASSES, covariates=covariates)),
        ):
            for shape in shapes:
                ax.plot(*np.exp([*shape.vertices, shape.vertices[0]]).T, linewidth=1, **style)
            ax.set(title=f"{kind}, parents of {midparent} cm", xlim=(78, 97), ylim=(9, 17.5))
    median = np.exp(np.median(with_parents.simulate(2, covariates=np.log(midparent)), axis=0))
    print(f"Parents of {midparent} cm: the median child of 2 is {median[0]:.1f} cm and {median[1]:.1f} kg.")
figure = panels[0, 0].figure
figure.supxlabel("Height (cm); dashed curves ignore the parents", fontsize=10)
figure.supylabel("Weight (kg)", fontsize=10)
save_picture(figure, "wei_parents.png")

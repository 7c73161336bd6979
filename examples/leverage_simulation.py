"""The simulation of the paper on GM-estimation with IDRGP weights: its bias table and error curves.

Errors are measured at the clean rows against the true quantile. At a row whose covariates were
overwritten, a small error would reward the methods that were misled.
"""

from statistics import NormalDist

import numpy as np
import pandas as pd

import quantour as qt
from quantour.plots.style import SERIES, new_panels, save_picture

ROWS, REPETITIONS = 100, 100
LEVELS, SHARES = [0.1, 0.3, 0.5, 0.7, 0.9], [0.1, 0.2, 0.3]
TRUTH = np.array([[NormalDist(2, 3**0.5).inv_cdf(tau), 1, 0, 1.7] for tau in LEVELS])


def fit_every_way(X, y):
    points = qt.leverage_points(X[:, 1:])
    weights = {
        "plain (QR)": None,
        "hat (GMQu)": points.hat_weights,
        "idrgp-soft": points.soft_weights,
        "idrgp (GMQuID)": points.weights,
    }
    fits = {name: qt.fit_quantile(X, y, LEVELS, sample_weight=w).coef for name, w in weights.items()}
    trimmed = [qt.regression.fit_trimmed(X, y, tau, n_starts=100).coef for tau in LEVELS]
    return fits | {"trimmed (LTQR)": np.array(trimmed)}


rng, records = np.random.default_rng(0), []
for share in SHARES:
    for _ in range(REPETITIONS):
        X = np.column_stack([np.ones(ROWS), rng.uniform(-1, 1, (ROWS, 3))])
        y = X @ [2, 1, 0, 1.7] + rng.normal(0, 3**0.5, ROWS)
        spoiled = round(share * ROWS)
        X[:spoiled, 1:] = rng.uniform(-30, 30, (spoiled, 3))
        for method, coef in fit_every_way(X, y).items():
            for tau, bias in zip(LEVELS, coef - TRUTH, strict=True):
                error = X[spoiled:] @ bias
                records.append([share, tau, method, *bias, np.mean(error**2), np.mean(np.abs(error))])

keys, biases = ["share", "tau", "method"], ["b0", "b1", "b2", "b3"]
means = pd.DataFrame(records, columns=[*keys, *biases, "MSE", "MAE"]).groupby(keys, sort=False).mean()
print(f"Bias over {REPETITIONS} samples of {ROWS} rows, by the share of rows overwritten\n")
print(means[biases].unstack("share").swaplevel(axis=1).sort_index(axis=1).round(2).to_string())

panels = new_panels(2, 3, size=(3.1, 2.5))
for row, measure in zip(panels, ["MSE", "MAE"], strict=True):
    for ax, share in zip(row, SHARES, strict=True):
        curves = means[measure].xs(share).unstack("method", sort=False)
        for (method, curve), colour, marker in zip(curves.items(), SERIES, "osv^D", strict=False):
            ax.plot(curve, color=colour, marker=marker, ms=4, label=method)
        ax.set(xticks=LEVELS, xlabel="tau", ylabel=measure, ylim=(0, 1.08 * means[measure].max()))
        ax.set_title(f"{share:.0%} leverage points", fontsize="medium")
figure = panels[0, 0].figure
figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
save_picture(figure, "leverage_simulation.png")

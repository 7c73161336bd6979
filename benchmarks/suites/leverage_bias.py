"""Bias under leverage points.

The simulation of the paper on IDRGP weights: 400 samples of 100 rows, fitted at five levels. The bias is the
largest over levels and coefficients; for the other weightings, over the slopes.
"""

import numpy as np
from scipy import stats

import quantour as qt
from benchmarks.harness import Result

LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])


def leverage(share, clustered=False):
    rng, spoiled = np.random.default_rng(0), round(100 * share)
    truth = np.array([[2 + 3**0.5 * stats.norm.ppf(tau), 1, 0, 1.7] for tau in LEVELS])
    bias, below = {name: [] for name in ("idrgp", "idrgp-soft", "hat", "plain")}, []
    for _ in range(400):
        X = np.column_stack([np.ones(100), rng.uniform(-1, 1, (100, 3))])
        y = X @ [2, 1, 0, 1.7] + rng.normal(0, 3**0.5, 100)
        X[:spoiled, 1:] = (
            rng.normal(3, 0.01, (spoiled, 3)) if clustered else rng.uniform(-30, 30, (spoiled, 3))
        )
        points = qt.leverage_points(X[:, 1:])
        for name in bias:
            weights = None if name == "plain" else points.weighting(name)
            bias[name].append(qt.fit_quantile(X, y, LEVELS, sample_weight=weights).coef - truth)
        residual = y[spoiled:, None] - X[spoiled:] @ (bias["idrgp"][-1] + truth).T
        below.append(np.mean(1 - np.sign(residual.round(9)), axis=0) / 2)  # a row on the fit counts half
    ours = np.abs(np.mean(bias.pop("idrgp"), axis=0)).max()
    slopes = "; ".join(f"{name} {np.abs(np.mean(b, axis=0))[:, 1:].max():.2f}" for name, b in bias.items())
    if clustered:
        yield Result(
            f"Largest bias, {share:.0%} of rows in one tight cluster at (3, 3, 3)",
            f"idrgp {ours:.2f}",
            slopes,
        )
        return
    yield Result(
        f"Largest bias, {share:.0%} leverage points", f"idrgp {ours:.2f}", slopes, "", "0.15", ours <= 0.15
    )
    gap = np.abs(np.mean(below, axis=0) - LEVELS).max()
    yield Result("Share of clean rows below the fit, less tau", f"{gap:.4f}", "", "", "0.01", gap <= 0.01)


def run():
    for share in (0.1, 0.2, 0.3):
        yield from leverage(share)
    yield from leverage(0.3, clustered=True)

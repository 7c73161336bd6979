"""Accuracy of quantile regression.

Coverage is of nominal 95% intervals, from the worst to the best coefficient, in seeded samples whose spread
grows with the covariates. A figure from 1,000 samples has a standard error of 0.7 points, and one from 4,000
has 0.35. The bootstrap draws 100 resamples.
The leverage rows follow the paper's simulation, with 400 samples of 100 rows and five levels.
"""

import numpy as np
from scipy import stats

import quantour as qt
from benchmarks.harness import Result

LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])


def line(rng, n, taus):
    """A table, its formula, and the true coefficients, with normal errors whose spread grows fivefold."""
    x = rng.uniform(0, 1, n)
    truth = np.array([1, 2]) + np.outer(stats.norm.ppf(taus), [0.5, 2])
    return {"x": x, "y": 1 + 2 * x + (0.5 + 2 * x) * rng.normal(size=n)}, "y ~ x", truth


def skewed(rng, n, taus):
    a, b, group = rng.lognormal(0, 0.5, n), rng.normal(size=n), rng.random(n) < 0.3
    y = (0.5 + a + group) * rng.gamma(3, size=n)
    return (
        {"a": a, "b": b, "g": group, "y": y},
        "y ~ a + b + g",
        np.outer(stats.gamma.ppf(taus, 3), [0.5, 1, 0, 1]),
    )


def spline(rng, n, taus):
    x = rng.uniform(0, 1, n)
    formula = "y ~ bs(x, knots=[0.3, 0.6], lower_bound=0, upper_bound=1)"
    # A line's coefficients on B-splines are its values at the means of three neighbouring knots.
    spread = np.r_[0.5, 1.5 * np.convolve([0, 0, 0.3, 0.6, 1, 1, 1], np.ones(3) / 3, "valid")]
    return (
        {"x": x, "y": (0.5 + 1.5 * x) * rng.standard_t(5, n)},
        formula,
        np.outer(stats.t.ppf(taus, 5), spread),
    )


def visits(rng, n, taus):
    child = np.arange(n) // 5
    x, own = rng.uniform(0, 1, n // 5)[child], rng.normal(size=n // 5)[child]
    y = (0.5 + 2 * x) * (0.8 * own + 0.6 * rng.normal(size=n))
    return {"x": x, "y": y, "child": child}, "y ~ x", np.outer(stats.norm.ppf(taus), [0.5, 2])


def coverage(work, model, n, taus, samples, methods, **options):
    rng, hits = np.random.default_rng(0), {method: [] for method in methods}
    for _ in range(samples):
        table, formula, truth = model(rng, n, taus)
        fit = qt.quantile_regression(formula, table, taus)
        for method in methods:
            lower, upper = map(np.asarray, fit.conf_int(method, **options))
            hits[method].append((lower <= truth) & (truth <= upper))
    shares = [100 * np.mean(hits[method], axis=0) for method in methods]
    ours, *others = (
        f"{method}: {s.min():.1f}% to {s.max():.1f}%" for method, s in zip(methods, shares, strict=True)
    )
    work = f"{work}, n = {n:,}, tau = {', '.join(map(str, taus))}, {samples:,} samples"
    return Result(
        work, ours, "; ".join(others), "", "93% to 97%", 93 <= shares[0].min() <= shares[0].max() <= 97
    )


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
    taus = [0.25, 0.5, 0.9]
    yield coverage("Line", line, 500, taus, 4000, ["adaptive"])
    for work, model in [("Skewed, four columns", skewed), ("Spline, heavy tails", spline)]:
        yield coverage(work, model, 1000, taus, 1500, ["adaptive", "nid", "ker"])
    yield coverage("Line", line, 500, [0.75], 1000, ["boot"], n_boot=100)
    yield coverage(
        "Five visits per child, by cluster", visits, 500, [0.5], 1000, ["boot"], n_boot=100, cluster="child"
    )
    for share in (0.1, 0.2, 0.3):
        yield from leverage(share)
    yield from leverage(0.3, clustered=True)

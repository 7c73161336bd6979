"""Coverage of confidence intervals in quantile regression.

Nominal 95% intervals, from the least to the most covered coefficient, in seeded samples whose spread grows
with the covariates. A figure from 1,000 samples has a standard error of 0.7 points, and one from 4,000 has
0.35. "adaptive" is the default. The bootstrap draws 100 resamples.
"""

import numpy as np
from scipy import stats

import quantour as qt
from benchmarks.harness import Result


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


def long_tail(rng, n, taus):
    x = rng.uniform(0, 1, n)
    truth = np.outer(np.exp(stats.norm.ppf(taus)), [0.5, 2])
    return {"x": x, "y": (0.5 + 2 * x) * rng.lognormal(size=n)}, "y ~ x", truth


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


def false_alarms(samples=1500):
    """How often the slope test rejects at 5% when only the intercept changes with the level."""
    rng, rejected = np.random.default_rng(0), []
    for _ in range(samples):
        a, b, error = rng.normal(size=(3, 500))
        fit = qt.quantile_regression("y ~ a + b", {"a": a, "b": b, "y": a + error}, [0.25, 0.5, 0.75])
        rejected.append([fit.test_equal_slopes(method).p_value < 0.05 for method in ("adaptive", "nid")])
    ours, other = 100 * np.mean(rejected, axis=0)
    work = f"False alarms of the slope test at 5%, n = 500, {samples:,} samples"
    return Result(work, f"adaptive: {ours:.1f}%", f"nid: {other:.1f}%", "", "3% to 7%", 3 <= ours <= 7)


def run():
    taus = [0.25, 0.5, 0.9]
    yield coverage("Line", line, 500, taus, 4000, ["adaptive"])
    for work, model in [("Skewed, four columns", skewed), ("Spline, heavy tails", spline)]:
        yield coverage(work, model, 1000, taus, 1500, ["adaptive", "nid", "ker"])
    yield coverage("Far in a lognormal tail", long_tail, 1500, [0.99], 1500, ["adaptive", "nid", "ker"])
    yield coverage("Line", line, 500, [0.75], 1000, ["boot"], n_boot=100)
    yield coverage(
        "Five visits per child, by cluster", visits, 500, [0.5], 1000, ["boot"], n_boot=100, cluster="child"
    )
    yield false_alarms()

"""Quantile regression.

Peers fit the same simulated data. scikit-learn has its penalty off, and is timed up to n = 10,000.
quantreg makes 20 of the 200 resamples by cluster and one of the 360 directions, and those times are scaled;
`rq.fit.pfnb` and `boot.rq.pwxy` do the whole job. Formulas are parsed once and remembered.
"""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import quantour as qt
from benchmarks.harness import Result, best_time, duration, our_time, run_r, speedup
from quantour.formulas.splines import spline_basis

QUANTREG = "suppressMessages(library(quantreg)); options(warn = -1); set.seed(1)\n"


def simulated(n, width=10):
    """The design, the response, both as a frame, and its formula."""
    rng = np.random.default_rng(n + width)
    Z = rng.lognormal(0, 0.5, size=(n, width - 1))
    y = Z.sum(axis=1) + Z[:, 0] * rng.normal(size=n)
    frame = pd.DataFrame({f"x{j}": Z[:, j].copy() for j in range(width - 1)} | {"y": y})
    return np.column_stack([np.ones(n), Z]), y, frame, "y ~ " + " + ".join(frame.columns[:-1])


def overhead(work, ours, name, baseline):
    ratio = ours / baseline
    return Result(
        work, duration(ours), f"{name}, {duration(baseline)}", f"costs {ratio:.1f}x", "at most 2x", ratio <= 2
    )


def many_fits():
    X, y, frame, formula = simulated(10**5)
    taus = np.arange(1, 100) / 100
    peer = run_r(
        QUANTREG + "report(time = best_time(function() rq.fit.pfnb(X, y, taus)))", X=X, y=y, taus=taus
    )
    ours = our_time(lambda: qt.quantile_regression(formula, frame, taus))
    yield speedup("99 levels by formula, 10 columns, n = 100,000", ours, "rq.fit.pfnb", peer["time"], 5, 15)

    X, y, frame, formula = simulated(10**4)
    script = """b <- rq.fit.fnb(X, y, 0.5)$coef
    report(pairs = best_time(function() boot.rq.pwxy(X, y, 0.5, b, R = 200)),
           cluster = best_time(function() boot.rq(X, y, 0.5, R = 20, cluster = seq_along(y) %/% 5)))"""
    peer = run_r(QUANTREG + script, X=X, y=y)
    ours = our_time(lambda: qt.quantile_regression(formula, frame).std_errors("boot"))
    yield speedup("200 bootstrap fits, 10 columns, n = 10,000", ours, "boot.rq.pwxy", peer["pairs"], 3, 10)
    ours = our_time(
        lambda: qt.quantile_regression(formula, frame).std_errors("boot", cluster=frame.index // 5)
    )
    yield speedup("The same by clusters of 5", ours, "boot.rq", 10 * peer["cluster"])


def interfaces():
    import polars as pl

    X, y, frame, formula = simulated(10**5)
    Z, polars = X[:, 1:].copy(), pl.from_pandas(frame)
    calls = {
        "Formula on pandas": lambda: qt.quantile_regression(formula, frame),
        "Formula on polars": lambda: qt.quantile_regression(formula, polars),
        "QuantileRegressor": lambda: qt.QuantileRegressor().fit(Z, y),
    }
    array = our_time(lambda: qt.fit_quantile(X, y, 0.5))
    for name, call in calls.items():
        yield overhead(f"{name}, 10 columns, n = 100,000", our_time(call), "fit_quantile", array)

    x, frame["group"] = Z[:, 0], np.array(list("abcde"))[frame.index % 5]

    def by_hand():
        basis = spline_basis(x, np.quantile(x, [0.25, 0.5, 0.75]), x.min(), x.max())
        qt.fit_quantile(np.hstack([basis, pd.get_dummies(frame.group, drop_first=True)]), y, 0.5)

    ours = our_time(lambda: qt.quantile_regression("y ~ bs(x0, df=6) + group", frame))
    yield overhead("A spline and a category", ours, "the columns by hand and fit_quantile", our_time(by_hand))


def python_peers(n):
    from sklearn.linear_model import QuantileRegressor
    from statsmodels.formula.api import quantreg

    X, y, frame, formula = simulated(n)
    with warnings.catch_warnings(action="ignore"):
        peer = best_time(lambda: quantreg(formula, frame).fit(0.5))
    ours = our_time(lambda: qt.quantile_regression(formula, frame).std_errors(), 0.5)
    yield speedup(f"Formula with standard errors, n = {n:,}", ours, "statsmodels", peer)
    if n <= 10**4:
        peer = best_time(lambda: QuantileRegressor(alpha=0, solver="highs-ipm").fit(X[:, 1:], y))
        ours = our_time(lambda: qt.QuantileRegressor().fit(X[:, 1:], y), 0.5)
        yield speedup(f"QuantileRegressor, n = {n:,}", ours, "scikit-learn", peer)


def inference():
    X, y, frame, formula = simulated(10**5)
    script = """d <- data.frame(y = y, X[, -1]); fit <- function(tau) rq(y ~ ., tau, d, method = "pfn")
    report(nid = best_time(function() summary(fit(0.5), se = "nid")),
           ker = best_time(function() summary(fit(0.5), se = "ker")),
           test = best_time(function() anova(fit(0.25), fit(0.5), fit(0.75))))"""
    peer = run_r(QUANTREG + script, X=X, y=y)
    for method, theirs in [("nid", "nid"), ("ker", "ker"), ("adaptive", "ker")]:
        ours = our_time(lambda method=method: str(qt.quantile_regression(formula, frame).summary(method)))
        yield speedup(
            f"Fit and summary, {method}, n = 100,000", ours, f"quantreg pfn, {theirs}", peer[theirs]
        )
    ours = our_time(
        lambda: qt.quantile_regression(formula, frame, [0.25, 0.5, 0.75]).test_equal_slopes("nid")
    )
    yield speedup("Three fits and the test of equal slopes", ours, "quantreg pfn, anova", peer["test"])


def directional():
    X, y, frame, _ = simulated(10**4, 4)
    Z, Y = X[:, 2:], np.column_stack([y, X[:, 1]])
    script = "report(time = best_time(function() rq.fit.pfnb(X, y, 0.1)))"
    peer = 360 * run_r(QUANTREG + script, X=X[:, [0, 2, 3]], y=y)["time"]
    calls = {
        "directional_regression": lambda: qt.directional_regression("y + x0 ~ x1 + x2", frame, 0.1),
        "DirectionalRegressor": lambda: qt.DirectionalRegressor(0.1).fit(Z, Y),
    }
    for name, call in calls.items():
        yield speedup(f"{name}, 360 directions, n = 10,000", our_time(call), "360 x rq.fit.pfnb", peer)


def robust(n):
    X, y, _, _ = simulated(n, 4)
    script = """suppressMessages(library(robustbase)); set.seed(1)
    report(mcd = best_time(function() covMcd(Z)),
           lts = best_time(function() ltsReg(Z, y, alpha = 0.75, mcd = FALSE)))"""
    peer = run_r(script, Z=X[:, 1:], y=y)
    ours = our_time(lambda: qt.leverage_points(X[:, 1:]))
    yield speedup(f"leverage_points, 3 covariates, n = {n:,}", ours, "robustbase covMcd alone", peer["mcd"])
    ours = our_time(lambda: qt.regression.fit_trimmed(X, y, 0.5))
    against = f"robustbase ltsReg, which trims squares, {duration(peer['lts'])}"
    yield Result(f"fit_trimmed, n = {n:,}", duration(ours), against, f"{peer['lts'] / ours:.1f}x")


def command():
    _, _, frame, formula = simulated(3 * 10**5)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "data.csv"))
        qt.tables.write_table(frame.round(4), path)
        script = f"""fit <- rq({formula}, 0.5, read.csv("{path}"), method = "pfn")
        report(errors = summary(fit, se = "ker")$coef[, 2])"""
        peer = best_time(lambda: run_r(QUANTREG + script))
        arguments = [sys.executable, "-m", "quantour", "regress", path, formula]
        ours = our_time(lambda: subprocess.run(arguments, check=True, capture_output=True))
    yield speedup("quantour regress from start to end, n = 300,000", ours, "Rscript with quantreg", peer)


def run():
    yield from many_fits()
    yield from interfaces()
    for n in (30, 1000, 10**4, 10**5):
        yield from python_peers(n)
    yield from inference()
    yield from directional()
    for n in (100, 10**5):
        yield from robust(n)
    yield from command()

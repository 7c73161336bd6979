"""The solver.

Each peer is the fastest method of quantreg, pyqreg2 and pinball-qr on that input, coefficients only,
among those that reach our loss. For envelopes, peers make 15 of the 1,800 fits, spread over directions and
levels, and the time is scaled. The real data are log height and weight on age in NHANES, and two colours on
redshift for SDSS quasars.
"""

import tracemalloc

import numpy as np

import quantour as qt
from benchmarks.harness import Result, load, our_time, speedup
from benchmarks.quantile_peers import fastest_peer
from quantour.formulas.splines import spline_basis

LEVELS = np.array([0.01, 0.03, 0.05, 0.1, 0.25])


def spline_design(x):
    return spline_basis(x, np.quantile(x, np.arange(1, 13) / 13), x.min(), x.max())


def children():
    rows = load("nhanes_2011_2018_children.csv").dropna(subset="height_cm").sample(7000, random_state=0)
    return spline_design(rows.age_months.to_numpy(float)), np.log(rows[["height_cm", "weight_kg"]].to_numpy())


def quasars():
    rows = load("sdss_quasars.csv.gz").query("u > 0 and g > 0 and r > 0").sample(44000, random_state=0)
    return spline_design(rows.redshift.to_numpy()), np.column_stack([rows.u - rows.g, rows.g - rows.r])


def simulated(n, width, kind="normal"):
    rng = np.random.default_rng(n + width)
    X = np.column_stack([np.ones(n), rng.normal(size=(n, width - 1))])
    noise = rng.normal(size=n)
    if kind == "skewed, spreading":
        X[:, 1:] = np.exp(X[:, 1:])
        noise = X[:, 1] * np.exp(noise)
    elif kind == "heavily tied":
        X[:, 1:], noise = np.round(X[:, 1:]), np.round(noise)
    elif kind == "sorted, clustered":
        X[:, 1] = np.sort(X[:, 1] + 10 * rng.integers(0, 4, n))
        noise = rng.standard_t(2, n)
    signal = X[:, 1:].sum(axis=1) / np.sqrt(width)
    if kind == "counts":
        return X, rng.poisson(np.exp(signal / 2)).astype(float)
    if kind == "yes or no":
        return X, (signal + noise > 0).astype(float)
    if kind == "mostly zero":
        return X, np.where(rng.random(n) < 0.6, 0, np.exp(signal + noise))
    return X, X.sum(axis=1) + noise


def single_fit(n, width, kind, tau, at_least=2, aim=None):
    X, y = simulated(n, width, kind)
    ours = our_time(lambda: qt.fit_quantile(X, y, tau))
    work = f"One fit, {width} columns, n = {n:,}, {kind}, tau = {tau}"
    return speedup(work, ours, *fastest_peer(X, y[:, None], [tau]), at_least, aim)


def run():
    yield single_fit(1000, 5, "normal", 0.5, 1.5, 3)
    for n, width in [(10**4, 10), (10**5, 10), (10**6, 10), (10**5, 50)]:
        yield single_fit(n, width, "normal", 0.5, 3, 10)
    for kind in ("skewed, spreading", "heavily tied", "sorted, clustered"):
        yield single_fit(10**5, 10, kind, 0.9, 3, 10)
    for kind in ("counts", "yes or no", "mostly zero"):
        yield single_fit(30_000, 10, kind, 0.75)
    yield single_fit(10**5, 10, "normal", 0.999)
    for n in (330, 600, 5000):
        yield single_fit(n, 300, "normal", 0.5)

    X, y = simulated(10**6, 10)
    tracemalloc.start()
    qt.fit_quantile(X, y, 0.5)
    extra = tracemalloc.get_traced_memory()[1] / (X.nbytes + y.nbytes)
    tracemalloc.stop()
    yield Result(
        "Peak extra memory, n = 1,000,000", f"{extra:.1f}x the input", target="under 3x", met=extra < 3
    )

    for X, Y in (children(), quasars()):
        fit = lambda X=X, Y=Y: qt.fit_envelopes(X, Y, LEVELS)  # noqa: E731
        ours = our_time(fit, 2)
        name, each = fastest_peer(X, Y @ fit().directions[7::24].T, np.tile(LEVELS, 3))
        work = f"360 directions x 5 levels, 16 spline columns, n = {len(X):,}"
        yield speedup(work, ours, name, 1800 * each, 60, 150)
        with qt.use_threads(2):
            yield speedup("The same on two threads", our_time(fit, 2), "one thread", ours, 1.6)

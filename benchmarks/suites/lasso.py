"""The lasso.

Our time is that of `qt.QuantileRegressor`, and the peer is the faster of quantreg's `rq.fit.lasso` and
scikit-learn's `QuantileRegressor`. Each peer's objective is checked against ours. Columns are correlated
by 0.3, and ten of them matter. Neither peer has a path, so its time for one is scaled up from three fits.
"""

import numpy as np
from sklearn.linear_model import QuantileRegressor

import quantour as qt
from benchmarks.harness import Result, best_time, our_time, run_r, speedup

_QUANTREG = """
library(quantreg)
design <- cbind(1, X)
fit <- function() rq.fit.lasso(design, y, tau, lambda = c(0, rep(2 * nrow(X) * alpha, ncol(X))))
seconds <- best_time(function() found <<- fit()$coefficients, 0.5)
report(seconds = seconds, coef = found)
"""


def simulated(n, width, kind="normal"):
    rng = np.random.default_rng(n + width)
    X = np.sqrt(0.7) * rng.normal(size=(n, width)) + np.sqrt(0.3) * rng.normal(size=(n, 1))
    noise = rng.standard_t(3, n)
    if kind == "skewed, spreading":
        X = np.exp(X)
        noise = X[:, 0] * np.exp(rng.normal(size=n))
    y = X[:, :10] @ np.linspace(2, 0.2, 10) + noise
    return (np.round(X), np.round(y / 4)) if kind == "heavily tied" else (X, y)


def objective(X, y, tau, alpha, intercept, coef):
    residual = y - intercept - X @ coef
    return np.mean(residual * (tau - (residual < 0))) + alpha * np.abs(coef).sum()


def fastest_peer(X, y, tau, alpha, *, with_highs):
    """Its name and time, and our objective's relative distance from that of HiGHS, if it ran."""
    ours = qt.QuantileRegressor(tau, alpha=alpha).fit(X, y)
    least = objective(X, y, tau, alpha, ours.intercept_, ours.coef_)
    found = run_r(_QUANTREG, X=X, y=y, tau=[tau], alpha=[alpha])
    theirs = objective(X, y, tau, alpha, found["coef"][0], found["coef"][1:])
    assert least * (1 - 1e-12) <= theirs <= least * (1 + 1e-5), (least, theirs)
    times, distance = {"quantreg": found["seconds"]}, 0.0
    if with_highs:
        peer = QuantileRegressor(quantile=tau, alpha=alpha)
        times["scikit-learn"] = best_time(lambda: peer.fit(X, y), 0.5)
        distance = abs(objective(X, y, tau, alpha, peer.intercept_, peer.coef_) / least - 1)
    name = min(times, key=times.get)
    return name, times[name], distance


def run():
    distances = []
    for n, width, kind, tau, alpha, at_least in [
        (5000, 100, "normal", 0.5, 0.02, 3),
        (5000, 100, "normal", 0.5, 0.001, 3),
        (5000, 100, "skewed, spreading", 0.9, 0.005, 3),
        (5000, 100, "heavily tied", 0.5, 0.005, 3),
        (200, 500, "normal", 0.5, 0.1, 2),
        (200, 500, "normal", 0.5, 0.03, 2),
        (200, 500, "normal", 0.5, 0.005, 2),
        (200, 500, "skewed, spreading", 0.9, 0.03, 2),
        (200, 500, "heavily tied", 0.5, 0.03, 2),
        (1000, 1000, "normal", 0.5, 0.003, 2),
        (100_000, 50, "normal", 0.5, 0.002, 2),
    ]:
        X, y = simulated(n, width, kind)
        model = qt.QuantileRegressor(tau, alpha=alpha)
        ours = our_time(lambda model=model, X=X, y=y: model.fit(X, y), 0.5)
        # On tall designs scikit-learn takes many times as long as quantreg, so it runs on only one.
        name, seconds, distance = fastest_peer(X, y, tau, alpha, with_highs=n == 200 or not distances)
        distances.append(distance)
        work = f"{n:,} x {width:,}, {kind}, tau = {tau}, {np.count_nonzero(model.coef_)} columns kept"
        yield speedup(work, ours, name, seconds, at_least, 10)
    worst = max(distances)
    yield Result(
        "Objective's relative distance from HiGHS's", f"{worst:.0e}", target="under 1e-9", met=worst < 1e-9
    )

    for n, width in [(5000, 100), (200, 500)]:
        X, y = simulated(n, width)
        ours = our_time(lambda X=X, y=y: qt.fit_lasso(X, y, standardize=False))
        fold, alphas = slice(n * 4 // 5), qt.fit_lasso(X, y, standardize=False).alphas
        peers = [fastest_peer(X[fold], y[fold], 0.5, alpha, with_highs=n == 200) for alpha in alphas[4:32:13]]
        work = f"{n:,} x {width:,}, {len(alphas)} penalties on all rows and in 5 folds"
        yield speedup(
            work, ours, f"{peers[1][0]}, scaled up", 6 * len(alphas) * np.mean([peer[1] for peer in peers])
        )

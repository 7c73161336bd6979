"""Panels and other designs full of dummies.

The peer is quantreg's sparse method, `rq.fit.sfn`, given its matrix ready made. Its loss is checked against
ours in every row. Panels have person and year effects and 8 slopes, and an unbalanced one has lost a quarter
of its rows. The formula rows start from a data frame.
"""

import tracemalloc

import numpy as np
import pandas as pd
from scipy import sparse

import quantour as qt
from benchmarks.harness import Result, cost, duration, our_time, run_r, speedup
from tests.solver.panels import dummies, panel_codes, simulate, tied_crossed, treatment_design, uneven_codes

_SFN = """
suppressMessages(library(quantreg)); options(warn = -1)
X <- new("matrix.csr", ra = values, ja = as.integer(columns), ia = as.integer(starts),
         dimension = as.integer(shape))
room <- list(tmpmax = 1e7, nnzlmax = 1e7, nsubmax = 1e7)
fit <- function(control) rq.fit.sfn(X, y, tau, control = control)
control <- tryCatch(if (fit(list())$ierr %in% c(0, 17)) list() else room, error = function(e) room)
report(coef = fit(control)$coefficients, time = best_time(function() fit(control), 0.5))
"""


def sfn_time(X, y, tau, our_loss):
    rows = X.tocsr()
    arrays = {"values": rows.data, "columns": rows.indices + 1, "starts": rows.indptr + 1, "shape": X.shape}
    peer = run_r(_SFN, y=y, tau=tau, **arrays)
    residual = y - X @ peer["coef"]
    loss = residual @ (tau - (residual < 0))
    assert our_loss * (1 - 1e-10) <= loss <= our_loss * (1 + 1e-4), (our_loss, loss)
    return peer["time"]


def race(work, X, y, tau, at_least=2, aim=None):
    ours = our_time(lambda: qt.fit_quantile(X, y, tau), 0.5)
    peer = sfn_time(X, y, tau, qt.fit_quantile(X, y, tau).objective)
    return speedup(f"{work}, tau = {tau}", ours, "quantreg sfn", peer, at_least, aim)


def panel(people, years, response="normal", *, balanced=True):
    rng = np.random.default_rng(people)
    factors = panel_codes(people, years, rng, balanced=balanced)
    Z, y = simulate(factors, 8, rng, response)
    return treatment_design(Z, factors), y, Z, factors


def crossed(n, levels, response="normal"):
    rng = np.random.default_rng(n)
    factors = [uneven_codes(n, count, rng) for count in levels]
    Z, y = simulate(factors, 3, rng, response)
    return treatment_design(Z, factors), y


def by_formula(people, years):
    X, y, Z, (person, year) = panel(people, years)
    frame = pd.DataFrame(Z).add_prefix("x").assign(y=y, person=person, year=year)
    slopes, objective = " + ".join(frame.columns[:8]), qt.fit_quantile(X, y, 0.5).objective
    peer = sfn_time(X, y, 0.5, objective)
    for effects in ("| person + year", "+ C(person) + C(year)"):
        fit = lambda effects=effects: qt.quantile_regression(f"y ~ {slopes} {effects}", frame)  # noqa: E731
        assert np.isclose(fit().objective, objective, rtol=1e-10)
        yield speedup(
            f"{people:,} x {years} by formula, `{effects}`", our_time(fit, 0.5), "quantreg sfn", peer, 3, 10
        )


def neighbouring_levels(people, years):
    X, y, *_ = panel(people, years)
    times = {tau: our_time(lambda tau=tau: qt.fit_quantile(X, y, tau), 0.3) for tau in (0.49, 0.5, 0.51)}
    work = f"{people:,} x {years} at the median, where the optimum is tied"
    return cost(work, times[0.5], "the faster of tau = 0.49 and 0.51", min(times[0.49], times[0.51]), 3)


def other_shapes():
    for response in ("count", "binary", "mostly zero"):
        yield race(f"2,000 x 10, {response} response", *panel(2000, 10, response)[:2], 0.75)
    yield race("2,000 x 10", *panel(2000, 10)[:2], 0.001)
    yield race("30,000 rows, factors of 50 and 600 levels", *crossed(30_000, (50, 600)), 0.99)
    yield race("20,000 rows, factors of 100, 200 and 1,000 levels", *crossed(20_000, (100, 200, 1000)), 0.5)

    rng = np.random.default_rng(0)
    first, second = np.divmod(rng.permutation(30_000) % 1200, 40)
    Z, y = simulate([first, second], 3, rng)
    cells = np.where(first * second > 0, 40 * first + second, 0)
    X = treatment_design(Z, [first, second, cells])
    yield race("30,000 rows, factors of 30 and 40 levels and their interaction", X, y, 0.5)

    _, y, Z, (person, year) = panel(2000, 10)
    X = sparse.hstack([treatment_design(Z, [person]), dummies(person, drop_first=False) * year[:, None]])
    yield race("2,000 x 10, a trend for each person", sparse.csc_array(X), y, 0.5)


def many_ties():
    for levels, response in (((600, 500, 300), "rounded"), ((600, 500), "count")):
        X, y = tied_crossed(30_000, levels, np.random.default_rng(0), response)
        factors = " x ".join(map(str, levels))
        yield race(f"30,000 rows, crossed factors of {factors} levels, {response} response", X, y, 0.5)


def uneven_weights():
    rng = np.random.default_rng(0)
    factors = [rng.zipf(1.5, 30_000) % 3000, rng.integers(0, 600, 30_000)]
    Z, y = simulate(factors, 1, rng)
    X, weight = treatment_design(Z, factors), rng.lognormal(0, 3, len(y))
    fit = lambda: qt.fit_quantile(X, y, 0.5, sample_weight=weight)  # noqa: E731
    peer = sfn_time(sparse.diags_array(weight) @ X, weight * y, 0.5, fit().objective)
    work = "30,000 rows, a lopsided factor and one of 600 levels, lognormal weights, tau = 0.5"
    return speedup(work, our_time(fit, 0.5), "quantreg sfn", peer, 2)


def run():
    for people, years in ((500, 8), (10_000, 10)):
        for balanced in (True, False):
            X, y, *_ = panel(people, years, balanced=balanced)
            for tau in (0.5, 0.9):
                yield race(f"{people:,} x {years}, {'' if balanced else 'un'}balanced", X, y, tau, 3, 10)
        yield from by_formula(people, years)
    yield race("30,000 rows, factors of 50 and 600 levels", *crossed(30_000, (50, 600)), 0.5, 2, 10)
    yield from other_shapes()
    yield from many_ties()
    yield uneven_weights()
    for people, years in ((545, 8), (10_000, 10), (200, 200)):
        yield neighbouring_levels(people, years)

    X, y, *_ = panel(100_000, 10)
    seconds = our_time(lambda: qt.fit_quantile(X, y, 0.5), 0.1)
    tracemalloc.start()
    qt.fit_quantile(X, y, 0.5)
    peak = tracemalloc.get_traced_memory()[1] + sum(part.nbytes for part in (X.data, X.indices, y))
    tracemalloc.stop()
    work = "100,000 x 10: time, and peak memory with the input"
    yield Result(work, f"{duration(seconds)}, {peak / 1e9:.2f} GB", target="under 2 GB", met=peak < 2e9)

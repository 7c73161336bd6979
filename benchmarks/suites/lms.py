"""LMS curves beside gamlss

Girls of each survey; every fourth row is held out. gamlss fits BCCG with `pb` P-splines for all three
curves on age^0.4, once, and so is spared the search for an age scale that `fit_lms` includes. Both fits are
scored by gamlss's own density. Set GAMLSS_RSCRIPT to the Rscript that has gamlss.
"""

import os

import numpy as np
import pandas as pd
from scipy.special import boxcox, log_ndtr, ndtr

import quantour as qt
from benchmarks.harness import Result, best_time, duration, load, our_time, run_r, speedup
from quantour.charts.lms import lms_table, screen_lms

_GAMLSS = """
suppressMessages(library(gamlss))
rows <- data.frame(y = y, x = age^0.4)
fitting <- system.time(fit <- gamlss(y ~ pb(x), sigma.fo = ~pb(x), nu.fo = ~pb(x), family = BCCG,
                                     data = rows, trace = FALSE))
scoring <- system.time(held <- predictAll(fit, newdata = data.frame(x = held_age^0.4), data = rows))
report(fitting = fitting[3], scoring = scoring[3], L = held$nu, M = held$mu, S = held$sigma)
"""


def mean_log_density(y, L, M, S):
    z = boxcox(y / M, L) / S
    return np.mean(
        L * np.log(y / M) - np.log(y * S * np.sqrt(2 * np.pi)) - z**2 / 2 - log_ndtr(1 / abs(L * S))
    )


def beside_gamlss(name, age, y):
    held = np.arange(len(y)) % 4 == 0
    rscript = os.environ.get("GAMLSS_RSCRIPT", "Rscript")
    peer = run_r(_GAMLSS, rscript=rscript, age=age[~held], y=y[~held], held_age=age[held])
    fit = qt.fit_lms(age[~held], y[~held])
    seconds = our_time(lambda: qt.fit_lms(age[~held], y[~held]), 0.3)
    yield speedup(f"Fit {name}, {fit.n:,} rows", seconds, "gamlss", peer["fitting"], at_least=100, aim=500)
    ours = mean_log_density(y[held], *fit.lms(age[held]))
    theirs = mean_log_density(y[held], peer["L"], peer["M"], peer["S"])
    work, gap = f"Held-out log-likelihood per row, {name}", ours - theirs
    yield Result(work, f"{ours:.4f}", f"gamlss, {theirs:.4f}", f"{gap:+.4f}", "within 0.005", gap > -0.005)
    if name == "NHANES weight":
        seconds = our_time(lambda: fit.zscore(age[held], y[held]), 0.1)
        yield speedup(f"z-scores of {held.sum():,} new rows", seconds, "gamlss", peer["scoring"])


def at_scale():
    rng = np.random.default_rng(0)
    age = rng.uniform(0, 60, 1_000_000)
    y = (3 + 1.6 * np.sqrt(age)) * rng.lognormal(0, 0.12, len(age))
    yield Result("Fit 1,000,000 rows, all of different ages", duration(our_time(lambda: qt.fit_lms(age, y))))
    table = qt.fit_lms(age.round(), y).table(range(61))
    reference, children = lms_table(table), pd.DataFrame({"age": age, "kg": y})

    def by_hand():
        L, M, S = (np.interp(children.age, table.iloc[:, 0], table[curve]) for curve in "LMS")
        z = ((children.kg / M) ** L - 1) / (L * S)
        return children.assign(z=z, centile=100 * ndtr(z))

    ours, plain = (
        our_time(lambda: screen_lms(reference, children, age="age", measure="kg")),
        best_time(by_hand),
    )
    baseline = f"the bare formula in pandas, with no checks, {duration(plain)}"
    yield Result("Screen 1,000,000 rows on a table", duration(ours), baseline, f"{plain / ours:.1f}x")


def run():
    yield from at_scale()
    for survey, file in (("Nepal", "nepal_children.csv"), ("NHANES", "nhanes_2011_2018_children.csv")):
        girls = load(file).query("sex == 'female'")
        girls = girls.assign(bmi=girls.weight_kg / (girls.height_cm / 100) ** 2)
        for measure, column in (("weight", "weight_kg"), ("height", "height_cm"), ("BMI", "bmi")):
            rows = girls.dropna(subset=column)
            yield from beside_gamlss(
                f"{survey} {measure}", rows.age_months.to_numpy(float), rows[column].to_numpy()
            )

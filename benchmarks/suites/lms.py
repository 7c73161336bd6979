"""LMS curves beside gamlss

Girls of each survey; every fourth row is held out. gamlss fits `pb` P-splines for every curve on age^0.4,
once, and so is spared the search for an age scale that `fit_lms` includes. Each fit is scored by its own
density. Set GAMLSS_RSCRIPT to the Rscript that has gamlss.
"""

import os

import numpy as np
import pandas as pd
from scipy.special import ndtr

import quantour as qt
from benchmarks.harness import Result, best_time, duration, load, our_time, run_r, speedup
from quantour.charts.lms import lms_table, screen_lms

_GAMLSS = """
suppressMessages(library(gamlss))
rows <- data.frame(y = y, x = age^0.4)
fitting <- system.time(fit <- gamlss(y ~ pb(x), sigma.fo = ~pb(x), nu.fo = ~pb(x), tau.fo = ~pb(x),
                                     family = FAMILY, data = rows, trace = FALSE))
scoring <- system.time(held <- predictAll(fit, newdata = data.frame(x = held_age^0.4), data = rows))
density <- do.call(dFAMILY, c(list(held_y, log = TRUE), held[fit$parameters]))
report(fitting = fitting[3], scoring = scoring[3], density = mean(density))
"""


def beside_gamlss(name, age, y, family="bccg"):
    held = np.arange(len(y)) % 4 == 0
    rscript, script = os.environ.get("GAMLSS_RSCRIPT", "Rscript"), _GAMLSS.replace("FAMILY", family.upper())
    peer = run_r(script, rscript=rscript, age=age[~held], y=y[~held], held_age=age[held], held_y=y[held])
    fit, name = qt.fit_lms(age[~held], y[~held], family=family), f"{name}, {family.upper()}"
    seconds = our_time(lambda: qt.fit_lms(age[~held], y[~held], family=family), 0.3)
    yield speedup(f"Fit {name}, {fit.n:,} rows", seconds, "gamlss", peer["fitting"], at_least=100, aim=500)
    ours, theirs = fit.log_density(age[held], y[held]).mean(), peer["density"]
    work, gap = f"Held-out log-likelihood per row, {name}", ours - theirs
    yield Result(work, f"{ours:.4f}", f"gamlss, {theirs:.4f}", f"{gap:+.4f}", "-0.005 or more", gap > -0.005)
    if name == "NHANES weight, BCCG":
        seconds = our_time(lambda: fit.zscore(age[held], y[held]), 0.1)
        yield speedup(f"z-scores of {held.sum():,} new rows", seconds, "gamlss", peer["scoring"])


def at_scale():
    rng = np.random.default_rng(0)
    age = rng.uniform(0, 60, 1_000_000)
    y = (3 + 1.6 * np.sqrt(age)) * rng.lognormal(0, 0.12, len(age))
    yield Result("Fit 1,000,000 rows, all of different ages", duration(our_time(lambda: qt.fit_lms(age, y))))
    table = qt.fit_lms(age.round(), y, exact_ages=True).table(range(61))
    reference, children = lms_table(table), pd.DataFrame({"age": age, "kg": y})

    def by_hand():
        L, M, S = (np.interp(children.age, table.iloc[:, 0], table[curve]) for curve in "LMS")
        z = ((children.kg / M) ** L - 1) / (L * S)
        return children.assign(z=z, centile=100 * ndtr(z))

    def screen():
        return screen_lms(reference, children, age="age", measure="kg")

    np.testing.assert_allclose(screen().kg_z, by_hand().z, atol=1e-9)
    ours, plain = (our_time(screen), best_time(by_hand))
    baseline = f"the bare formula in pandas, with no checks, {duration(plain)}"
    yield Result("Screen 1,000,000 rows on a table", duration(ours), baseline, f"{plain / ours:.1f}x")


def run():
    yield from at_scale()
    for survey, file in (("Nepal", "nepal_children.csv"), ("NHANES", "nhanes_2011_2018_children.csv")):
        girls = load(file).query("sex == 'female'")
        girls = girls.assign(bmi=girls.weight_kg / (girls.height_cm / 100) ** 2)
        for measure, column in (("weight", "weight_kg"), ("height", "height_cm"), ("BMI", "bmi")):
            rows = girls.dropna(subset=column)
            for family in ["bccg", "bct", "bcpe"][: 3 if survey == "NHANES" and measure != "height" else 1]:
                ages, values = rows.age_months.to_numpy(float), rows[column].to_numpy()
                yield from beside_gamlss(f"{survey} {measure}", ages, values, family)

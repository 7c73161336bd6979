"""Simulated children and held-out checks of a chart, shared by the tests and the benchmarks."""

import numpy as np
import pandas as pd

import quantour as qt
from quantour.charts.joint.shell import model_of

COLUMNS = {"measures": ["height_cm", "weight_kg"], "age": "age_months"}


def lognormal_child(age, height_z, build_z):
    """Height and weight from two independent normal scores."""
    height = 50 * (1 + age / 3) ** 0.245 * np.exp(0.04 * height_z)
    return height, 15.5 * (height / 100) ** 2 * np.exp(0.08 * build_z)


def simulated_children(count, seed=0, whole_months=True):
    rng = np.random.default_rng(seed)
    age = rng.integers(0, 61, count) if whole_months else rng.uniform(0, 60, count)
    height, weight = lognormal_child(age, *rng.normal(size=(2, count)))
    columns = {"id": [f"{row:05d}" for row in range(count)], "sex": rng.choice(["female", "male"], count)}
    return pd.DataFrame(
        columns | {"age_months": age, "height_cm": height.round(1), "weight_kg": weight.round(2)}
    )


def with_lengths(nhanes):
    """Lying length stands in where an infant has no standing height."""
    return nhanes.assign(height_cm=nhanes.height_cm.fillna(nhanes.length_cm))


def mass_beyond_lines(chart, children, p):
    """The share of children beyond the lines of tangent mass p, averaged over directions."""
    beyond = []
    keys = ["age_months", *filter(None, [model_of(chart).spec.by])]
    for (age, *group), rows in children.groupby(keys):
        group = group[0] if group else None
        curves = model_of(chart).fit(group).curves
        normals, offsets = curves.halfspaces(
            model_of(chart).predictors(age, group, None), model_of(chart).score_of(p, None, group)
        )
        beyond.append((np.log(rows[list(chart.measures)].to_numpy()) @ normals.T < offsets).mean(axis=1))
    return np.concatenate(beyond).mean()


def cross_validate(children, folds=5, seed=0, **options):
    """Every child screened on a chart fitted without it, and the mean mass beyond the p = 0.05 lines."""
    fold = np.random.default_rng(seed).permutation(len(children)) % folds
    screened, masses = [], []
    for held_out in range(folds):
        chart = qt.growth_chart(children[fold != held_out], **COLUMNS, **options)
        screened.append(chart.screen(children[fold == held_out]).dropna(subset="flagged"))
        masses.append(mass_beyond_lines(chart, screened[-1], 0.05))
    return pd.concat(screened), np.mean(masses)


def cross_validate_years(children, folds=5):
    """The same for a reference in completed years, and a clinic in exact ages."""
    rng, screened = np.random.default_rng(0), []
    fold = rng.permutation(len(children)) % folds
    days = ((children.age_months + rng.random(len(children))) * 30.4375).round()
    for held_out in range(folds):
        reference = children[fold != held_out].eval("age_years = age_months // 12")
        chart = qt.growth_chart(reference, measures=COLUMNS["measures"], age="age_years", by="sex")
        clinic = children.assign(age_days=days)[fold == held_out]
        screened.append(chart.screen(clinic, columns={"age_years": "age_days"}, standard=None))
    return pd.concat(screened).dropna(subset="flagged")


def held_out_changes(visits, folds=5):
    """The shares of held-out visits over the 95th change centile: as they are, 10% lighter, 4 cm shorter."""
    age = next(name for name in visits if name.startswith("age_"))
    visits = visits.dropna(subset=COLUMNS["measures"]).sort_values(["id", age])
    fold, found = pd.factorize(visits.id)[0] % folds, []
    for held_out in range(folds):
        chart = qt.growth_chart(
            visits[fold != held_out], measures=COLUMNS["measures"], age=age, by="sex", subject="id"
        )
        rows = visits[fold == held_out]
        for turn in range(4):
            changed = rows.groupby("id").cumcount() % 4 == turn
            trials = [
                rows,
                rows.assign(weight_kg=rows.weight_kg * (1 - 0.1 * changed)),
                rows.assign(height_cm=rows.height_cm - 4 * changed),
            ]
            found.append(
                [chart.screen(trial, subject="id", standard=None).change_centile[changed] for trial in trials]
            )
    return [(pd.concat(parts).dropna() > 95).mean() for parts in zip(*found, strict=True)]


def flagged_by_sixth(screened):
    return screened.flagged.groupby(pd.qcut(screened.age_months, 6), observed=True).mean().to_numpy(float)


def small_fits(children, fits=20, size=600, **options):
    """Charts of a few children each, with those children and the screening of all the others."""
    for seed in range(fits):
        few = children.sample(size, random_state=seed)
        chart = qt.growth_chart(few, **COLUMNS, **options)
        yield chart, few, chart.screen(children.drop(few.index))


def rows_given_away(chart, children):
    """How many of the children lie where two neighbouring lines of the stored curves meet."""
    curves, found = model_of(chart).fit().curves, 0
    normals = curves.joint.normals
    for age, rows in children.groupby("age_months"):
        predictors = model_of(chart).predictors(age, None, None)
        local = curves.at(predictors)
        offsets = np.tensordot(curves.terms.design(predictors)[0], curves.joint.coef, 1)
        pairs = np.stack([normals, np.roll(normals, 1, axis=0)], axis=1)
        corners = np.linalg.solve(pairs, np.stack([offsets, np.roll(offsets, 1, axis=1)], axis=2)[..., None])
        guesses = np.exp(corners.reshape(-1, 2) @ local.factor[..., 0].T + local.centre.T)
        truths = rows[list(chart.measures)].to_numpy()
        found += (np.abs(guesses[:, None] / truths - 1).max(axis=2).min(axis=0) < 1e-6).sum()
    return found

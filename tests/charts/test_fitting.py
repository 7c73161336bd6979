import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import quantour as qt
from quantour.charts.joint.shell import model_of
from tests.datasets import load, nepal
from tests.growth import (
    COLUMNS,
    cross_validate,
    flagged_by_sixth,
    lognormal_child,
    rows_given_away,
    simulated_children,
    small_fits,
    with_lengths,
)


def test_a_known_population_is_recovered():
    chart = qt.growth_chart(simulated_children(20_000, whole_months=False), **COLUMNS)
    ages, z = np.array([2.5, 12, 40, 58]), norm.ppf([0.03, 0.5, 0.97])
    heights = chart.centiles("height_cm", ages, tau=[0.03, 0.5, 0.97]).to_numpy()
    assert heights == pytest.approx(lognormal_child(ages[:, None], z, 0)[0], rel=0.006)
    bmi = chart.centiles("BMI", ages, tau=[0.03, 0.5, 0.97]).to_numpy()
    assert bmi == pytest.approx(np.tile(15.5 * np.exp(0.08 * z), (4, 1)), rel=0.012)
    by_height = chart.weight_for_height([70, 100], tau=[0.03, 0.5, 0.97]).to_numpy()
    assert by_height == pytest.approx(15.5 * np.outer([0.49, 1], np.exp(0.08 * z)), rel=0.012)
    # In whitened logs the region that holds 95% is a disc, and the p = 0.03 region leaves out 17%.
    corners = np.log(chart.region(30, coverage=0.95).vertices / lognormal_child(30, 0, 0))
    radii = np.hypot(corners[:, 0] / 0.04, (corners[:, 1] - 2 * corners[:, 0]) / 0.08)
    assert radii == pytest.approx(2.448, abs=0.15)
    cloud = np.column_stack(lognormal_child(30, *np.random.default_rng(0).normal(size=(2, 20_000))))
    assert chart.region(30, p=0.03).contains(cloud).mean() == pytest.approx(0.83, abs=0.02)


@pytest.mark.parametrize("survey", ["nepal", "nhanes"])
def test_held_out_children_are_flagged_at_the_nominal_rate(survey):
    rows = (
        nepal()
        if survey == "nepal"
        else with_lengths(load("nhanes_2011_2018_children.csv")).drop(columns="length_cm")
    )
    screened, mass = cross_validate(rows, by="sex")
    assert 0.04 <= screened.flagged.mean() <= 0.06
    assert screened.flagged[screened.age_months < 3].mean() < 0.09
    assert np.all((flagged_by_sixth(screened) >= 0.025) & (flagged_by_sixth(screened) <= 0.08))
    assert 0.045 <= mass <= 0.056


@pytest.mark.parametrize("knots", [None, 2])
def test_small_charts_stay_calibrated_at_the_ends_and_keep_no_child(knots):
    fits = list(small_fits(nepal(), knots=knots))
    screened = pd.concat(fit[2] for fit in fits)
    assert 0.03 <= screened.flagged.mean() <= 0.065
    assert screened.flagged[screened.age_months <= 1].mean() < 0.2
    assert screened.flagged[screened.age_months >= 59].mean() < 0.1
    assert sum(rows_given_away(chart, few) for chart, few, _ in fits) <= 600 * len(fits) / 1000


def test_the_leak_check_finds_the_children_in_a_single_fit(children, monkeypatch):
    monkeypatch.setattr("quantour.charts.joint.plain_fit._mean_curves", lambda folds: folds[0])
    assert rows_given_away(qt.growth_chart(children[:600], **COLUMNS, knots=2), children[:600]) > 50


def test_subject_3110_is_ordinary_on_single_charts_but_heavy_for_height():
    rows = nepal()
    chart = qt.growth_chart(rows, **COLUMNS)
    girl = chart.screen(rows).iloc[3109]
    assert (girl.height_cm_centile, girl.weight_kg_centile) == pytest.approx((20, 94), abs=3)
    assert (girl.status, girl.flagged, girl.reason.removeprefix("very ")) == ("ok", True, "heavy for height")
    assert not chart.region(21, p=0.01).contains([72.7, 10.5])


@pytest.mark.parametrize("survey", ["bundled", "nepal"])
def test_row_order_units_and_threads_change_no_flag(survey):
    rows = nepal() if survey == "nepal" else qt.charts.example_children().eval("age_months = 12 * age_years")
    with qt.use_threads(1):
        plain = qt.growth_chart(rows, **COLUMNS, by="sex").screen(rows)
    other = (
        rows.sample(frac=1, random_state=1)
        .eval("age_years = age_months / 12")
        .eval("weight_g = 1000 * weight_kg")
    )
    chart = qt.growth_chart(other, measures=["height_cm", "weight_g"], age="age_years", by="sex")
    again = chart.screen(other).sort_index()
    assert again.flagged.equals(plain.flagged)
    np.testing.assert_allclose(again.joint_centile, plain.joint_centile, atol=1e-6)


def test_centiles_are_ordered_and_envelopes_nested_at_every_age(children):
    chart = qt.growth_chart(children[:150], **COLUMNS, knots=8)
    for measure in ("height_cm", "weight_kg", "bmi", 1.5):
        curves = chart.centiles(measure, model_of(chart).age_grid(), tau=np.arange(1, 200) / 200)
        assert (np.diff(curves, axis=1) > 0).all()
    for age in model_of(chart).age_grid()[::4]:
        outer, inner = chart.region(age, p=0.01), chart.region(age, p=0.1)
        assert outer.volume > 0
        assert outer.contains(inner.vertices).all()


def test_survey_weights_undo_oversampling(children):
    heavy = children.weight_kg / children.height_cm**2 > 15.5e-4
    survey = children.assign(w=np.where(heavy, 1.0, 3.0))[heavy | (children.index % 3 == 0)]
    chart = qt.growth_chart(survey, **COLUMNS, sample_weight="w", knots=[6, 24])
    assert chart.screen(children, indices="bmi").bmi_centile.median() == pytest.approx(50, abs=4)
    extra = pd.concat([survey.assign(w=survey.w * 1e6), children[:50].assign(w=0.0, weight_kg=0.0)])
    same = qt.growth_chart(extra, **COLUMNS, sample_weight="w", knots=[6, 24])
    np.testing.assert_allclose(same.screen(children).depth, chart.screen(children).depth, rtol=1e-6)


def test_a_few_gross_errors_barely_move_the_chart(children):
    mistyped = children.copy()
    mistyped.loc[children.sort_values("age_months").index[::200], "weight_kg"] *= 1000
    clean, dirty = (qt.growth_chart(rows, **COLUMNS, knots=[6, 24]) for rows in (children, mistyped))
    curves = [
        chart.centiles("weight_kg", [0, 30], tau=[0.005, 0.03, 0.5, 0.97, 0.995]) for chart in (clean, dirty)
    ]
    np.testing.assert_allclose(*curves, rtol=0.03)
    assert "entry errors: 15" in dirty.summary()


def test_mid_parent_height_shifts_the_chart():
    def families(seed):
        rows, rng = simulated_children(4000, seed), np.random.default_rng(seed + 10)
        parents = rng.normal(169, 5, len(rows))
        effect = parents / 169
        return rows.assign(
            midparent_cm=parents, height_cm=rows.height_cm * effect, weight_kg=rows.weight_kg * effect**2
        )

    chart = qt.growth_chart(families(0), **COLUMNS, covariates=["midparent_cm"])
    short, tall = (
        chart.centiles("height_cm", 24, covariates={"midparent_cm": cm}).iloc[0][0.5] for cm in (160, 178)
    )
    assert tall / short == pytest.approx(178 / 160, abs=0.012)
    screened = chart.screen(families(1))
    assert screened.flagged[screened.midparent_cm < 165].mean() == pytest.approx(0.05, abs=0.025)
    assert chart.screen(families(1)[:1].assign(midparent_cm=66)).status[0] == "out_of_range"
    with pytest.raises(ValueError, match=r"covariates must be like \{'midparent_cm': 16"):
        chart.region(24, p=0.05)


def test_three_measures_are_calibrated_and_explain_a_thin_arm():
    rows = nepal()
    chart = qt.growth_chart(rows[::2], measures=["height_cm", "weight_kg", "arm_cm"], age="age_months")
    screened = chart.screen(rows[1::2], indices=["bmi", 2 + 1e-6])
    assert 0.03 <= screened.flagged.mean() <= 0.065
    assert (screened.bmi_z - screened.index_2_z).abs().median() < 0.05
    region, peers = chart.region(24, coverage=0.95), screened.query("age_months == 24")
    assert (region.contains(peers[list(chart.measures)]) == ~peers.flagged).all()
    thin = {"age_months": [24], "height_cm": [79], "weight_kg": [9.5], "arm_cm": [10.5]}
    assert chart.screen(thin).reason[0] == "very thin arm for height and weight"


def test_repeated_visits_stay_in_one_fold():
    rng = np.random.default_rng(0)

    def cohort(size):
        age = (rng.uniform(0, 55, size)[:, None] + np.arange(8) * 0.5).ravel()
        scores = np.repeat(rng.normal(size=(2, size)), 8, axis=1) + 0.05 * rng.normal(size=(2, 8 * size))
        height, weight = lognormal_child(age, *scores)
        return pd.DataFrame(
            {
                "child": np.repeat(np.arange(size), 8),
                "age_months": age,
                "height_cm": height,
                "weight_kg": weight,
            }
        )

    reference, fresh = cohort(300), cohort(2000)
    chart = qt.growth_chart(reference, **COLUMNS, subject="child")
    assert (
        chart.screen(fresh).flagged.mean()
        < 0.075
        < qt.growth_chart(reference, **COLUMNS).screen(fresh).flagged.mean()
    )
    assert "300 children (2,400 visits)" in chart.summary()
    renamed = reference.assign(child=-reference.child)[::-1]
    assert qt.growth_chart(renamed, **COLUMNS, subject="child").screen(fresh).equals(chart.screen(fresh))


def test_lab_values_need_no_logs():
    rng = np.random.default_rng(0)
    day, excess = rng.uniform(0, 90, 4000), rng.normal(size=4000)
    lab = pd.DataFrame(
        {"day": day, "base_excess": excess + day / 30, "lactate": rng.normal(size=4000) - excess}
    )
    chart = qt.growth_chart(lab[::2], measures=["base_excess", "lactate"], age="day", log=False)
    assert chart.screen(lab[1::2]).flagged.mean() == pytest.approx(0.05, abs=0.02)
    assert (
        chart.screen({"day": [30], "base_excess": [3], "lactate": [2]}).reason[0]
        == "very high lactate for base excess; high base excess"
    )
    assert chart.region(30, coverage=0.95).volume == pytest.approx(np.pi * 2.448**2, rel=0.2)


def test_thin_ages_and_gaps_are_stated(children):
    rows = children.query("age_months <= 15 or age_months >= 45").assign(
        weight_kg=lambda r: r.weight_kg.where(r.index > 9)
    )
    chart = qt.growth_chart(rows, **COLUMNS)
    assert chart.left_out == rows.weight_kg.isna().sum() > 0
    assert "thin from 18 to 42 months" in chart.summary()
    assert "no children between 15 and 45" in chart.summary()
    screened = chart.screen(children)
    assert ((screened.status == "out_of_range") == children.age_months.between(16, 44)).all()


def test_a_code_of_999_in_many_rows_does_not_blind_the_chart(children, clinic):
    coded = children.assign(weight_kg=children.weight_kg.where(children.index % 40 > 0, 999))
    chart = qt.growth_chart(coded, **COLUMNS)
    assert "entry errors: 75" in chart.summary()
    assert chart.screen(clinic.eval("weight_kg = 1.5 * weight_kg")).flagged.mean() > 0.9


def test_the_chart_ends_where_children_run_out(children):
    strays = pd.concat([children, children[:2].assign(age_months=[-9, 88])])
    chart = qt.growth_chart(strays, **COLUMNS, knots=2)
    assert "left out beyond 0 to 60 months, where children are too few: 2" in chart.summary()
    assert chart.screen(strays).equals(qt.growth_chart(children, **COLUMNS, knots=2).screen(strays))


def one_cell(column, row, value):
    return lambda rows: rows.assign(**{column: rows[column].where(rows.index != row, value)})


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"age": "age_month"}, "no column 'age_month'. Did you mean 'age_months'"),
        (None, {"measures": ["height_cm"]}, "2 to 4 measures"),
        (None, {"measures": ["height_cm", "Height cm"]}, "given twice"),
        (None, {"sample_weight": "weight_kg"}, "both a measure and the sample weight"),
        (None, {"by": "id"}, "at most 50 groups"),
        (None, {"by": ["sex"]}, "name of one column"),
        (None, {"subject": "sex"}, "at least 25 subjects"),
        (None, {"knots": [12, 70]}, "strictly between 0 and 60"),
        (None, {"knots": [1.1, 1.2, 1.3, 1.4, 1.5, 1.6]}, "too few distinct ages"),
        (None, {"age_unit": "month"}, "Did you mean 'months'"),
        (one_cell("sex", 3, "other"), {"by": "sex"}, "sex = 'other' has 1"),
        (one_cell("weight_kg", 6, 0), {}, r"weight_kg must be positive, but is 0 in row 7 \(index 6\)"),
        (one_cell("age_months", 8, 999), {}, "jump from 60 to 999.* row 9"),
        (
            lambda rows: rows.replace({"age_months": {7: 999, 8: 999, 9: 999, 10: 999}}),
            {},
            "jump from 60 to 999",
        ),
        (one_cell("age_months", 8, 2.5), {}, "except for 1 such as 2.5"),
        (None, {"age": None}, "name of one column"),
        (None, {"covariates": ["sex"]}, "sex must hold numbers"),
        (lambda rows: rows.assign(twin=1.0 * (rows.index < 2)), {"covariates": ["twin"]}, "in only 2 rows"),
        (lambda rows: rows.assign(weight_kg=9.0), {}, "weight_kg is constant"),
        (lambda rows: rows.assign(weight_kg=rows.height_cm**2), {}, "weight_kg follows exactly"),
        (lambda rows: rows.assign(weight_kg=None), {}, "has no usable value in its 600 rows"),
        (lambda rows: rows.assign(age_months=rows.age_months % 3), {}, "at least 4 distinct ages"),
        (lambda rows: rows.assign(w=rows.index - 1), {"sample_weight": "w"}, "negative; got -1 in row 1"),
        (
            lambda rows: rows.eval("days = 30 * age_months"),
            {"covariates": ["days"]},
            "'days' is a linear combination of 'age_months'",
        ),
    ],
)
def test_bad_input_gets_a_sentence(children, change, options, message):
    rows = children[:600] if change is None else change(children[:600])
    with pytest.raises(ValueError, match=message):
        qt.growth_chart(rows, **COLUMNS | options)

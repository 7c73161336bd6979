"""Curves that a clinician would accept, and how near the truth they come."""

import numpy as np
import pandas as pd
import pytest

import quantour as qt
from benchmarks import chart_accuracy
from quantour.charts.joint.quantile_curves import QuantileCurves
from quantour.charts.joint.shell import model_of
from scripts.make_nhanes_chart import nhanes_chart
from tests.datasets import data_path, load, nepal
from tests.growth import COLUMNS, cross_validate_years, lognormal_child, simulated_children

LEVELS = [0.001, 0.03, 0.1, 0.5, 0.9, 0.97, 0.999]


def test_charts_come_near_two_known_populations():
    table = chart_accuracy.report(sizes=(500, 2000), fits=4).groupby("population").mean()
    assert (table.missed < [0.33, 0.24]).all()
    assert (table.tails / table.lms < [1.05, 1.12]).all()
    assert table.flagged.between(0.04, 0.058).all()


@pytest.mark.parametrize("survey", ["bundled", "nhanes", "berkeley"])
def test_no_height_centile_falls(survey):
    chart = qt.charts.nhanes_chart()
    if survey != "nhanes":
        rows = qt.charts.example_children() if survey == "bundled" else load("berkeley_growth.csv")
        chart = qt.growth_chart(rows, measures=COLUMNS["measures"], age="age_years", by="sex")
    for group in chart.groups:
        for ages in (model_of(chart).age_grid(group), model_of(chart).drawn_ages(group, 600)):
            assert np.diff(chart.centiles("height_cm", ages, group=group, tau=LEVELS), axis=0).min() > -1e-3


def test_adults_may_shrink():
    rng = np.random.default_rng(0)
    age = rng.uniform(30, 90, 2000)
    rows = {
        "age_years": age,
        "height_cm": rng.normal(175 - age / 10, 6),
        "weight_kg": rng.normal(75, 9, 2000),
    }
    median = qt.growth_chart(rows, measures=COLUMNS["measures"], age="age_years").centiles(
        "height_cm", [35.5, 85.5]
    )[0.5]
    assert median.to_numpy() == pytest.approx([171.45, 166.45], abs=0.6)


def test_scores_are_continuous_and_right_at_exact_ages_on_a_chart_of_completed_months():
    rows = simulated_children(20_000, whole_months=False)
    chart = qt.growth_chart(rows.assign(age_months=rows.age_months // 1), **COLUMNS)
    days = np.arange(0, 200)
    height, weight = lognormal_child(days / 30.4375, 2, 0)
    z = chart.screen({"age_days": days, "height_cm": height, "weight_kg": weight}).height_cm_z
    assert np.abs(np.diff(z)).max() < 0.03
    assert z.to_numpy() == pytest.approx(2, abs=0.3)


def test_ends_do_not_kink():
    girls = qt.charts.nhanes_chart().centiles("weight_kg", np.arange(216, 240), group="female")
    assert girls[0.97].iloc[-1] > girls[0.97].max() - 0.5
    low = qt.growth_chart(nepal(), **COLUMNS, by="sex").centiles(
        "weight_kg", np.arange(48, 61), group="female"
    )[0.03]
    assert np.abs(np.diff(low, 2)).max() < 0.01


def test_a_chart_in_completed_years_flags_evenly_through_the_year():
    screened = cross_validate_years(load("nhanes_2011_2018_children.csv"))
    by_quarter = screened.flagged.groupby(screened.age_months % 12 // 3).mean()
    assert by_quarter.between(0.035, 0.07).all()


def test_the_bundled_chart_is_what_its_script_makes_and_says_what_it_is(cli, tmp_path):
    bundled, survey = qt.charts.nhanes_chart(), load("nhanes_2011_2018_children.csv")
    remade = nhanes_chart(data_path("nhanes_2011_2018_children.csv"))
    screened = bundled.screen(survey)
    np.testing.assert_allclose(screened.joint_centile, remade.screen(survey).joint_centile, atol=0.05)
    assert np.average(screened.flagged, weights=survey.survey_weight) == pytest.approx(0.05, abs=0.006)
    assert "no standard of health" in bundled.summary()


def test_the_bundled_chart_screens_a_clinics_sheet_with_no_option(cli, tmp_path):
    sheet = {"Gender": ["F", "M"], "DOB": ["2026-09-25", "2014-01-20"], "Date": "2026-10-04"}
    pd.DataFrame(sheet | {"Height (in)": [20, 60], "Weight (lb)": [7.7, 60]}).to_csv(
        tmp_path / "c.csv", index=False
    )
    done = cli("screen", "nhanes", tmp_path / "c.csv")
    assert [row.split(",")[5:7] for row in done.out.splitlines()[1:]] == [["ok", "False"], ["ok", "True"]]
    assert "no standard of health" in done.err


@pytest.mark.parametrize("lopsided", [0.0, 1.0, 3.0])
def test_searching_an_arc_finds_the_least_score_of_all_directions(lopsided):
    curves, rng = model_of(qt.charts.nhanes_chart()).fit("male").curves, np.random.default_rng(0)
    # Moving the quantiles away from the origin puts the deciding direction far from the opposite one.
    shift = (curves.joint.normals @ [lopsided, -lopsided / 2])[None, None]
    joint = QuantileCurves(curves.joint.scores, curves.joint.normals, curves.joint.coef + shift)
    design = curves.terms.design(curves.terms.average_child(np.r_[0, 240, rng.uniform(0, 240, 19_998)]))
    points, rows = rng.normal(size=(20_000, 2)) * rng.lognormal(0, 1, (20_000, 1)), np.arange(20_000)
    points[:3] = [[0, 0], [-1, 0], [-1, -0.0]]
    in_each = joint.score(design, rows, points, np.arange(len(joint.normals)))
    np.testing.assert_allclose(joint.least_score(design, rows, points), in_each.min(axis=1), atol=1e-10)

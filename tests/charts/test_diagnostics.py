import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import quantour as qt
from quantour.charts.interface import screener_for
from tests.growth import COLUMNS, lognormal_child, simulated_children


def test_calibration_by_band_shows_where_new_children_differ(chart, children):
    own = chart.calibration()
    assert own.rows.sum() == len(children)
    assert np.average(own.flagged, weights=own.rows) == pytest.approx(0.05, abs=0.005)
    fresh = simulated_children(12_000, seed=5)
    fresh.loc[fresh.age_months > 50, "height_cm"] *= 0.95
    table = chart.calibration(fresh)
    assert (table.query("age_to <= 50").height_cm_under_5 < 0.09).all()
    assert (table.query("age_from >= 50").height_cm_under_5 > 0.25).all()


def test_the_centile_table_holds_each_curve(chart):
    table = chart.centile_table()
    assert len(table) == 2 * 4 * 61
    row = table.query("sex == 'male' and measure == 'bmi' and age_months == 24").iloc[0]
    assert row["P3":].tolist() == pytest.approx(
        chart.centiles("bmi", 24, group="male", exact_ages=True).iloc[0].tolist()
    )


def test_bands_surround_the_chart_at_exact_and_at_completed_ages():
    rows = simulated_children(3000, whole_months=False).eval("age_months = age_months // 1")
    chart = qt.growth_chart(rows, **COLUMNS)
    bands, medians = chart.bootstrap(rows, n_resamples=30), {}
    for exact in (False, True):
        lower, upper = medians[exact] = bands.centiles("height_cm", [2], tau=0.5, exact_ages=exact)
        assert lower.iloc[0, 0] < chart.centiles("height_cm", 2, tau=0.5, exact_ages=exact).iloc[0, 0]
        assert upper.iloc[0, 0] > chart.centiles("height_cm", 2, tau=0.5, exact_ages=exact).iloc[0, 0]
        (inner, outer), own = (one.region(2, p=0.1, exact_ages=exact) for one in (bands, chart))
        assert outer.contains(own.vertices).all()
        assert own.contains(inner.vertices).all()
    assert medians[True][1].iloc[0, 0] < medians[False][0].iloc[0, 0]  # half a month of growth apart
    with pytest.raises(ValueError, match="single number"):
        bands.region([2, 3], p=0.1)


@pytest.mark.parametrize("knots", [None, [6, 24]])
def test_bootstrap_bands_cover_the_truth_and_widen_with_repeated_visits(children, knots):
    rows, ages, levels = children[:800], np.arange(5, 60, 5), [0.1, 0.5, 0.9]

    def bands_of(data, **options):
        chart = qt.growth_chart(data, **COLUMNS, knots=knots, **options)
        return chart, chart.bootstrap(data, n_resamples=60)

    chart, bands = bands_of(rows)
    lower, upper = bands.centiles("height_cm", ages, tau=levels)
    truth = lognormal_child(ages[:, None], norm.ppf(levels), 0)[0]
    assert ((lower < truth) & (truth < upper)).mean(axis=None) > 0.8
    inner, outer = bands.region(30, p=0.05)
    estimate = chart.region(30, p=0.05)
    assert outer.contains(estimate.vertices).all()
    assert estimate.contains(inner.vertices).all()
    assert 0 < inner.volume < outer.volume

    # Four copies of each child add no information, which only resampling by subject can tell.
    copies = pd.concat([rows.eval(f"weight_kg = weight_kg + {copy}e-4") for copy in range(4)])
    copies = (
        copies.eval("height_cm = height_cm + weight_kg * 1e-6").drop(columns="id").assign(child=copies.id)
    )
    for options, ratio in [({"subject": "child"}, 1), ({}, 0.5 if knots else 0.75)]:  # they pass for detail
        low, high = bands_of(copies, **options)[1].centiles("height_cm", ages, tau=levels)
        assert ((high - low) / (upper - lower)).median(axis=None) == pytest.approx(ratio, rel=0.25)
    with pytest.raises(ValueError, match="very data"):
        chart.bootstrap(children)


def test_plots_are_in_the_users_units_on_the_callers_axes(chart, children):
    _, (left, right) = plt.subplots(1, 2)
    assert chart.plot_centiles("weight_kg", left, group="male", tau=[0.5]) is left
    ages, median = left.lines[0].get_data()
    np.testing.assert_allclose(median, chart.centiles("weight_kg", ages, group="male")[0.5])
    assert chart.plot(right, group="male", ages=[30], coverage=0.9, data=children) is right
    np.testing.assert_array_equal(
        right.lines[0].get_xydata()[:-1], chart.region(30, coverage=0.9, group="male").vertices
    )
    peers = chart.screen(children.query("sex == 'male' and age_months == 30"), 0.9)
    assert [len(dots.get_offsets()) for dots in right.collections] == [
        (~peers.flagged).sum(),
        peers.flagged.sum(),
    ]
    assert (right.get_xlabel(), right.get_ylabel()) == ("Height (cm)", "Weight (kg)")


def test_a_path_follows_the_visits_in_order_of_age(chart, girl):
    ages = np.array([24, 6, 40])
    height, weight = lognormal_child(ages, 0, np.array([0, 0, -4]))
    figure = chart.plot_path(girl(age_months=ages, height_cm=height, weight_kg=weight))
    np.testing.assert_allclose(12 * figure.axes[-1].lines[0].get_xdata(), [6.5, 24.5, 40.5])
    last = figure.get_supxlabel().splitlines()[-1]
    assert last.startswith("3. At 3 y 4 mo: severely wasted")
    assert "; very light for height" in last


def test_names_are_drawn_as_text(children):
    names = {"height_cm": r"$\bad$ height", "sex": "$x^$"}
    rows = children.rename(columns=names).replace({"male": r"$\oops$"})
    chart = qt.growth_chart(
        rows, measures=[names["height_cm"], "weight_kg"], age="age_months", by=names["sex"], knots=1
    )
    for figure, panels in [(chart.plot(), 6), (chart.plot_worms(group=r"$\oops$"), 12)]:
        figure.canvas.draw()  # mathematics this broken would raise
        assert len(figure.axes) == panels
    assert chart.plot_centiles("weight_for_height", group="female").get_xlabel() == r"\$\bad\$ height"


def test_tables_are_at_exact_ages_like_the_printed_chart():
    chart = qt.charts.nhanes_chart()
    printed = screener_for(chart).reference.panels(0, None)[0].at(np.arange(3.0), np.zeros(1))[:, 0]
    np.testing.assert_allclose(chart.sd_table().SD0[:3], printed)

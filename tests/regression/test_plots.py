import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num
from numpy.testing import assert_allclose

import quantour as qt

pytestmark = pytest.mark.filterwarnings("error")


def line(ax, label):
    [found] = [line for line in ax.lines if line.get_label().startswith(label)]
    return found.get_xydata()


def test_curves_are_the_predictions_on_the_responses_own_scale(children):
    fit = qt.quantile_regression("log(weight) ~ sex + bs(age, df=4)", children, [0.9, 0.1])
    _, given = plt.subplots()
    ax = fit.plot(given, at={"sex": "male"})
    age, drawn = line(ax, "tau = 0.9").T
    assert_allclose(drawn, fit.predict({"age": age, "sex": "male"}, original_scale=True)[:, 0])
    assert (ax, ax.get_ylabel(), ax.get_title("left")) == (given, "weight", "At sex = male")
    assert [label.get_text() for label in fit.plot(x="sex").get_xticklabels()] == ["female", "male"]
    with pytest.raises(ValueError, match="never saw"):
        fit.plot(at={"sex": "boy"})


def test_coefficients_are_drawn_against_sorted_levels(engel):
    fit = qt.quantile_regression("foodexp ~ income", engel, [0.9, 0.1, 0.5])
    panel = fit.plot_coefficients().axes[1]
    assert_allclose(panel.lines[0].get_ydata(), fit.coef.income.sort_index())
    assert panel.collections[0].get_paths()[0].vertices[:, 1].max() == fit.conf_int().upper.income.max()


def test_leverage_plots_single_out_the_flagged_rows(stars):
    fit = qt.quantile_regression("log_light ~ log_te", stars, leverage="idrgp")
    rows = np.array([7, 11, 14, 20, 30, 34])
    residual = (stars.log_light - fit.predict(stars))[rows - 1]
    assert_allclose(line(fit.plot_leverage(), "flagged")[:, 1], residual)
    assert_allclose(line(fit.plot(), "left out")[:, 0], stars.log_te[rows - 1])
    assert_allclose(line(fit.leverage.plot(), "flagged")[:, 0], rows)


def test_envelopes_are_drawn_at_the_values_asked_for(children):
    fit = qt.directional_regression("height + weight ~ sqrt(age) + sex", children, 0.1, n_directions=24)
    drawn = line(fit.plot(at={"age": [12, 48], "sex": "male"}), "age = 48")
    assert_allclose(drawn[:-1], fit.at({"age": 48, "sex": "male"}).vertices)
    assert len(fit.plot().get_legend().texts) == 3


def test_dollar_signs_stay_text(engel):
    fit = qt.quantile_regression("foodexp ~ `$a_$`", engel.rename(columns={"income": "$a_$"}), [0.2, 0.8])
    for figure in (fit.plot().figure, fit.plot_coefficients()):
        figure.canvas.draw()  # would raise on the broken mathematics
    assert figure.axes[1].get_title("left") == r"\$a_\$"


def test_a_date_is_shown_as_a_date():
    days = pd.date_range("2020-01-01", periods=200)
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    table = {"day": days.strftime("%d/%m/%Y"), "x": x, "y": noise * np.linspace(-1, 3, 200)}
    fit = qt.quantile_regression("y ~ day + x", table, [0.4, 0.5, 0.6])
    assert_allclose(line(fit.plot(), "tau = 0.5")[[0, -1], 0], date2num(days[[0, -1]]))
    assert fit.plot(x="x").get_title("left") == "At day = 2020-04-09"
    assert fit.crossings().day.isin(days).mean() == 1
    assert "per day" in fit.summary().notes[0]

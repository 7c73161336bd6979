import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import quantour as qt
from quantour.charts.lms import lms_table, lms_tables, screen_lms
from tests.lms.oracles import simulate

SKEWED = lms_table({"Month": [0, 60], "L": [-2, -2], "M": [17, 17], "S": [0.13, 0.13]})
CDC_LAYOUT = """Sex,Agemos,L,M,S,P3
1,24,1,12,0.1,9
1,60,0,18,0.2,9
Sex,Agemos,L,M,S,P3
2,24,1,10,0.1,9
2,60,1,16,0.1,9
"""


@pytest.fixture
def by_sex():
    return lms_tables(pd.read_csv(io.StringIO(CDC_LAYOUT)), names={1: "male", 2: "female"})


def test_absurd_values_are_caught_although_z_has_a_ceiling():
    np.testing.assert_allclose(SKEWED.zscore(30, [40, 100, 1000]), [3.151, 3.735, 3.845], atol=5e-4)
    scored = screen_lms(SKEWED, {"age": [30] * 4, "bmi": [40, 100, 1000, 1.7]}, age="age", measure="bmi")
    assert list(scored.status) == ["ok", "implausible", "implausible", "implausible"]


def test_absurd_values_are_caught_where_z_2_barely_exists():
    extreme = lms_table({"age": [0, 1], "L": [-2, -2], "M": [17, 17], "S": [0.2499999, 0.3]})
    scored = screen_lms(extreme, {"age": [0, 1], "bmi": [1000, 1000]}, age="age", measure="bmi")
    assert list(scored.status) == ["implausible"] * 2


def test_a_centile_past_the_ceiling_does_not_exist():
    with pytest.warns(UserWarning, match="z = 4 does not exist.*3.846"):
        values = SKEWED.at_zscore(30, [0, 4])
    np.testing.assert_array_equal(values, [17, np.nan])


def test_the_who_rule_is_a_named_option_and_is_recorded():
    at = {z: 17 * (1 - 0.26 * z) ** -0.5 for z in (-3, -2, 2, 3)}
    expected = [3 + (100 - at[3]) / (at[3] - at[2]), -3 + (10 - at[-3]) / (at[-2] - at[-3]), 2]
    np.testing.assert_allclose(SKEWED.zscore(30, [100, 10, at[2]], tails="who"), expected)
    for tails, z in (("plain", 3.735), ("who", expected[0])):
        scored = screen_lms(SKEWED, {"age": [30], "bmi": [100]}, age="age", measure="bmi", tails=tails)
        assert (scored.tails[0], scored.bmi_z[0]) == (tails, pytest.approx(z, abs=5e-4))


def test_tables_interpolate_and_never_extrapolate(by_sex):
    assert by_sex["male"].lms(42) == pytest.approx((0.5, 15, 0.15))
    assert by_sex["male"].zscore(60, 18 * np.exp(0.2)) == pytest.approx(1)
    with pytest.warns(UserWarning, match="cover ages 24 to 60"):
        z = by_sex["female"].zscore([23, 24, 60, 61], [11, 11, 16, 16])
    np.testing.assert_allclose(z, [np.nan, 1, 0, np.nan])


def test_a_fit_never_extrapolates_and_survives_export(tmp_path):
    age, y = simulate(2000, whole_ages=True)
    fit = qt.fit_lms(age, y, age_unit="years")
    with pytest.warns(UserWarning, match="first 35"):
        assert np.isnan(fit.quantile([3, 35], 0.5)).tolist() == [False, True]
    fit.table(range(13)).to_csv(tmp_path / "lms.csv", index=False)
    table = lms_table(qt.read_table(tmp_path / "lms.csv"))
    assert table.age_unit == "years"
    np.testing.assert_allclose(table.zscore(age, y), fit.zscore(age, y), atol=1e-10)
    assert fit.zscore(5, fit.table([5]).P97) == pytest.approx(1.880794)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_every_row_comes_back_with_a_score_or_a_reason(by_sex, kind):
    children = {
        "sex": [None, "male", "0", " Female", "male", "male", "male", "male"],
        "age": [24, 24, 24, 24, 24, 61, 24, 24],
        "kg": ["12", None, "12", "11", "12", "12", "refused", "0"],
    }
    scored = screen_lms(by_sex, kind(children), age="age", measure="kg", by="sex")
    assert isinstance(scored, kind)
    statuses = ["missing", "missing", "unknown_group", "ok", "ok", "out_of_range", "invalid", "invalid"]
    assert list(scored["status"]) == statuses
    assert list(scored["reason"])[:2] == ["sex is missing", "kg is missing"]
    np.testing.assert_allclose(scored["kg_z"].to_numpy(), [np.nan] * 3 + [1, 0] + [np.nan] * 3)


@pytest.mark.parametrize(("age", "unit"), [(60, None), (5, "years"), (1826.25, "days")])
def test_the_last_age_scores_in_any_unit(by_sex, age, unit):
    scored = screen_lms(
        by_sex["female"],
        {"age": [age], "kg": [17.6]},
        age="age",
        measure="kg",
        age_unit=unit,
        exact_ages=True,
    )
    assert scored.kg_z[0] == pytest.approx(1)


@pytest.mark.parametrize(("age", "kg", "unit"), [(730.5, 10, "days"), (24, 1e4, "grams")])
def test_a_batch_in_another_unit_gets_a_message(by_sex, age, kg, unit):
    with pytest.raises(ValueError, match=unit):
        screen_lms(by_sex["female"], {"age": [age] * 9, "kg": [kg] * 9}, age="age", measure="kg")


def test_no_input_column_is_replaced():
    scored = screen_lms(SKEWED, {"age": [1], "bmi": [17], "status": ["seen"]}, age="age", measure="bmi")
    assert (scored.status[0], scored.lms_status[0], scored.lms_bmi_centile[0]) == ("seen", "ok", 50)


def test_sexes_are_never_guessed_or_mixed(by_sex):
    table, children = (
        pd.read_csv(io.StringIO(CDC_LAYOUT)),
        {"sex": ["male"] * 2, "age": [30] * 2, "kg": [12] * 2},
    )
    with pytest.raises(ValueError, match="lms_tables"):
        lms_table(table)
    with pytest.warns(UserWarning, match="groups="):
        scored = screen_lms(lms_tables(table), children, age="age", measure="kg", by="sex")
    assert (scored.status == "unknown_group").all()
    with pytest.raises(ValueError, match="by="):
        screen_lms(by_sex, children, age="age", measure="kg")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"S": [0.1, 0]}, "row 2 "), ({"M": [None, 3]}, "row 1 "), ({"Height": [50, 60]}, "age=")],
)
def test_a_faulty_table_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        lms_table({"Day": [0, 1], "L": [1, 1], "M": [3, 3], "S": [0.1, 0.1]} | change)


def test_bad_scoring_input():
    for call, message in [
        (lambda: SKEWED.zscore([1, 2], [1, 2, 3]), "one per age"),
        (lambda: SKEWED.zscore([1, 2], [1, -2]), "row 2 "),
        (lambda: SKEWED.zscore([1, np.nan], 2), "row 2 "),
        (lambda: SKEWED.quantile(1, 97), "0.97"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_the_plot_shows_both_sets_of_curves_at_the_same_levels():
    other = pd.DataFrame({0.1: [14, 15], 0.5: [17, 18]}, index=[0, 60])
    ax = SKEWED.plot(compare=other, points=([1, 2], pd.Series([16, 18], name="$x$")))
    _, low, median, _, dashed = ax.lines
    np.testing.assert_allclose(low.get_ydata(), SKEWED.quantile(0, 0.1))
    np.testing.assert_allclose(median.get_ydata(), 17)
    assert list(dashed.get_ydata()) == [17, 18]
    assert ax.get_ylabel() == r"\$x\$"


def test_curves_on_completed_years_score_exact_ages_from_the_middle_of_each_year():
    age, y = simulate(2000, whole_ages=True)
    completed, exact = (
        qt.fit_lms(pd.Series(age, name="age_years"), y, exact_ages=flag) for flag in (False, True)
    )
    assert completed.quantile(4.9, 0.5) == pytest.approx(exact.quantile(4.4, 0.5))
    assert completed.lms(4) == exact.lms(4)
    assert completed.lms(4.5)[2] < completed.lms(4)[2]
    child = {"age_years": [4], "kg": [10]}
    for fit in (completed, exact, lms_table(completed.table(np.unique(age)))):
        assert screen_lms(fit, child, measure="kg").kg_z[0] == pytest.approx(exact.zscore(4, 10))


def test_a_code_of_999_is_left_out_and_named():
    age, y = simulate(2000)
    with pytest.warns(UserWarning, match="entry error in 40 of its rows, first in row 1 "):
        fit = qt.fit_lms(age, np.where(np.arange(2000) < 40, 999 * y.max(), y))
    np.testing.assert_allclose(fit.lms(age[40:]), qt.fit_lms(age[40:], y[40:]).lms(age[40:]))

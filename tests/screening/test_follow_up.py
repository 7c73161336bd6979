from statistics import NormalDist

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import quantour as qt
from tests.datasets import load
from tests.growth import COLUMNS, held_out_changes

WHO = qt.standard("who")


@pytest.fixture(scope="module")
def visits():
    return load("nepal_visits.csv")


@pytest.fixture(scope="module")
def chart(visits):
    return qt.growth_chart(visits, **COLUMNS, by="sex", subject="id")


def has(screened, words):
    return screened.findings.str.contains(words).tolist()


def test_every_loss_of_five_percent_has_its_finding_on_every_reference_and_in_any_order(
    visits, chart, who_weights
):
    weighed = visits.dropna(subset="weight_kg")
    lost = (weighed.weight_kg <= 0.95 * weighed.groupby("id").weight_kg.shift() + 1e-9).reindex(
        visits.index, fill_value=False
    )
    assert lost.sum() == 17
    shuffled = visits.sample(frac=1, random_state=0)
    for screened in [
        *(
            reference.screen(shuffled, subject="id")
            for reference in (WHO, qt.standard("cdc"), chart, who_weights)
        ),
        chart.screen(shuffled, subject="id", standard=None),
    ]:
        assert has(screened.sort_index(), "lost weight") == lost.tolist()
    assert chart.screen(shuffled, subject="id").sort_index().equals(chart.screen(visits, subject="id"))


def test_the_rules_between_visits(child):
    def screened(days, **measures):
        return WHO.screen(child(id="a", age_months=..., age_days=days, **measures), subject="id")

    newborn = screened([0, 4, 9, 30, 40], height_cm=..., weight_kg=[3.5, 3.2, 2.88, 4.0, 3.8])
    assert has(newborn, "lost weight") == [False, False, True, False, True]
    teen = screened([4000, 4200, 4400], height_cm=[150, 143, 141], weight_kg=[40, 38, 38])
    assert teen.findings.tolist() == ["", "height fell; lost weight", ""]
    assert (teen.priority[1], "check the entry" in teen.reason[1], teen.flagged[1]) == ("review", True, True)
    assert has(screened([720, 740], height_cm=[88, 85.4], weight_kg=12), "height fell") == [False, False]
    for start, spaces in [(-1.5, 1), (0, 2), (1.5, 3)]:
        levels = pd.Series([start, start - spaces * 2 / 3 + 0.02, start - spaces * 2 / 3 - 0.02]).map(
            NormalDist().cdf
        )
        months = [2, 9, 15]
        weights = np.diag(WHO.centiles("weight_for_age", months, group="f", tau=levels))
        rows = screened(np.multiply(months, 30.4375), height_cm=..., weight_kg=weights)
        assert (has(rows, "faltering weight"), rows.priority[2]) == ([False, False, True], "high")


def test_ids_match_however_typed_and_a_row_without_one_is_compared_with_nobody(child):
    rows = child(
        id=["A 1", "a  1 ", None, "n/a", "b"],
        age_months=[30, 31, 32, 33, 34],
        weight_kg=[14, 13, 12, 11.3, 11],
    )
    assert has(WHO.screen(rows, subject="id"), "lost weight") == [False, True, False, False, False]


@pytest.mark.parametrize(
    ("name", "change"),
    [("weight_kg", 1.6), ("weight_kg", 1000), ("weight_kg", 0.7), ("height_cm", 1.1), ("height_cm", 0.9)],
)
def test_one_wrong_entry_is_blamed_once(visits, chart, name, change):
    rows = visits.query("id == 120021").reset_index(drop=True)
    assert not (chart.screen(rows, subject="id").change_centile > 95).any()
    rows.loc[2, name] *= change
    screened = chart.screen(rows, subject="id")
    assert (screened.change_centile > 95).tolist() == [False, False, True, False, False]
    assert screened.findings.str.contains("lost|fell|falter").sum() <= 1
    assert "lost weight" not in screened.findings[3]


@pytest.mark.parametrize("survey", ["nepal_visits.csv", "berkeley_growth.csv"])
def test_change_centiles_are_calibrated_on_held_out_children_and_catch_real_changes(survey):
    real, lighter, shorter = held_out_changes(load(survey))
    assert 0.03 <= real <= 0.08
    assert survey != "nepal_visits.csv" or (lighter >= 0.45 and shorter >= 0.85)


def test_a_saved_chart_the_command_dask_and_the_report_follow_children_too(visits, chart, cli, tmp_path):
    expected = chart.screen(visits, subject="id")
    chart.save(tmp_path / "c.json")
    visits.to_csv(tmp_path / "v.csv", index=False)
    done = cli(
        "screen",
        tmp_path / "c.json",
        tmp_path / "v.csv",
        "--subject",
        "id",
        "--out",
        tmp_path / "o.csv",
        "--report",
        tmp_path / "r.html",
    )
    assert "lost weight" in done.err
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "o.csv").change_centile, expected.change_centile, atol=1e-6
    )
    found = (
        qt.distributed.screen(chart, dd.from_pandas(visits, 7), subject="id")
        .compute(scheduler="sync")
        .sort_index()
    )
    assert found.findings.tolist() == expected.findings.tolist()
    assert "change_centile" not in chart.screen(visits)


def followed(child, **columns):
    return WHO.screen(child(id="a", **{"height_cm": ..., "weight_kg": ...} | columns), subject="id")


def test_visits_at_one_age_that_differ_too_much_do_not_pass(child):
    rows = followed(child, age_months=..., age_years=8, height_cm=[128, 121], weight_kg=[26, 22])
    assert has(rows, "height may have fallen") == has(rows, "may have lost weight") == [True, True]
    assert rows.reason.str.contains("give dates").all()
    assert followed(child, age_months=12, weight_kg=[8.9, 8.3, 7.9]).priority.tolist() == ["high"] * 3
    assert followed(child, age_months=1, weight_kg=[4.4, 4.9]).priority.tolist() == ["review"] * 2
    assert followed(child, age_months=12, weight_kg=[8.9, 8.8]).findings.tolist() == ["", ""]


def test_the_order_of_visits_at_one_age_changes_nothing(visits, chart):
    again = (
        visits.sample(300, random_state=0)
        .eval("weight_kg = weight_kg * 0.9")
        .eval("height_cm = height_cm + 3")
    )
    rows = pd.concat([visits, again], ignore_index=True)
    shuffled = chart.screen(rows.sample(frac=1, random_state=1), subject="id")
    pd.testing.assert_frame_equal(shuffled.sort_index(), chart.screen(rows, subject="id"))


def test_a_wrong_first_weight_is_blamed_once_and_a_real_decline_is_not_hidden(child):
    months = [6.1, 9.1, 12.1, 15.1, 18.1]
    typed = followed(child, age_months=months, weight_kg=[10.3, 8.2, 8.9, 9.6, 10.2])
    assert has(typed, "faltering") == [False, True, False, False, False]
    assert typed.reason.str.contains("check").all()
    falling = followed(child, age_months=months, weight_kg=[10.3, 8.2, 8.1, 8.2, 8.3])
    stayed_low = followed(child, age_months=months, weight_kg=[7.5, 6.8, 7.4, 7.9, 8.4])
    assert has(falling, "faltering") == has(stayed_low, "faltering") == [False, True, True, True, True]


def test_a_wrong_height_is_blamed_on_its_own_row(child):
    for heights, findings in [
        ([66, 70, 84, 77.5], ["", "", "height out of line", ""]),
        ([66, 70, 74, 70.5], ["", "", "", "height fell"]),
        ([66, 70, 84, 66], ["", "", "", "height fell"]),
    ]:
        rows = followed(child, age_months=[6.1, 9.1, 12.1, 15.1], height_cm=heights)
        assert rows.findings.astype(str).str.extract("(height[^;]*)")[0].fillna("").tolist() == findings

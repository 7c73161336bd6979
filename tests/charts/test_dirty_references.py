import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import quantour as qt
from tests.datasets import load, nepal
from tests.growth import COLUMNS, simulated_children

FAULTS = {
    "grams": lambda rows: rows.eval("weight_kg = 1000 * weight_kg"),
    "pounds": lambda rows: rows.eval("weight_kg = 2.2046 * weight_kg").round(1),
    "inches": lambda rows: rows.eval("height_cm = height_cm / 2.54").round(1),
    "metres": lambda rows: rows.eval("height_cm = height_cm / 100"),
    "days": lambda rows: rows.eval("age_months = 30 * age_months + 15"),
    "coded": lambda rows: rows.assign(height_cm=999.4, weight_kg=99.94),
    "ordinary code": lambda rows: rows.assign(height_cm=99.9),
    "swapped": lambda rows: rows.assign(height_cm=rows.weight_kg, weight_kg=rows.height_cm),
}


def flags(chart, rows):
    return chart.screen(rows, standard=None).flagged.fillna(False)


@pytest.mark.parametrize("share", [0.05, 0.1, 0.2])
@pytest.mark.parametrize("fault", FAULTS)
def test_bad_rows_leave_the_flags_as_the_other_rows_give_them(fault, share):
    rows = nepal()
    bad = rows.sample(frac=share, random_state=1)
    good = rows.drop(bad.index)
    clean, dirty = (
        qt.growth_chart(data, **COLUMNS, by="sex") for data in (good, pd.concat([good, FAULTS[fault](bad)]))
    )
    assert (flags(clean, rows) == flags(dirty, rows)).mean() >= 0.985
    assert flags(dirty, rows.eval("weight_kg = 0.7 * weight_kg")).mean() > 0.85
    assert "entry errors" in dirty.summary()


@pytest.mark.parametrize(("fault", "value"), [("grams", "weight_kg = 12800"), ("coded", "999.4")])
@pytest.mark.parametrize("share", [0.35, 0.5])
def test_too_many_bad_rows_are_refused_with_their_values(fault, value, share):
    rows = nepal()
    bad = rows[: int(share * len(rows))]
    with pytest.raises(ValueError, match=f"{value}.*missing="):
        qt.growth_chart(pd.concat([FAULTS[fault](bad), rows.drop(bad.index)]), **COLUMNS)


def test_named_codes_are_missing_in_python_and_by_command(children, cli, tmp_path):
    coded = pd.concat([children[:600], FAULTS["coded"](children[600:1200])])
    expected = qt.growth_chart(children[:600], **COLUMNS).screen(children).depth
    assert qt.growth_chart(coded, **COLUMNS, missing=[999.4, 99.94]).screen(children).depth.equals(expected)
    coded.to_csv(tmp_path / "coded.csv", index=False)
    fit = [
        "--age",
        "age_months",
        "--measure",
        "height_cm",
        "--measure",
        "weight_kg",
        "--missing",
        "999.4,99.94",
    ]
    assert (
        "missing or unreadable value: 600"
        in cli("chart", tmp_path / "coded.csv", *fit, "--out", tmp_path / "c.json").out
    )
    assert qt.load_chart(tmp_path / "c.json").screen(children).depth.equals(expected)


@pytest.mark.parametrize("copies", [5, 10])
def test_rows_repeated_by_a_bad_join_are_noticed(copies):
    rows = nepal()
    few = rows.sample(500, random_state=0)
    chart = qt.growth_chart(pd.concat([few] * copies), **COLUMNS)
    assert flags(chart, rows.drop(few.index)).mean() == pytest.approx(0.05, abs=0.02)
    assert "left out as repeats" in chart.summary()


def test_the_ties_of_rounded_measures_are_not_taken_for_repeats():
    rows = simulated_children(30_000).round({"height_cm": 0, "weight_kg": 0})
    assert rows.duplicated(["age_months", "height_cm", "weight_kg"]).mean() > 0.7
    assert "repeats" not in qt.growth_chart(rows, **COLUMNS).summary()


def test_a_column_of_recurring_ids_is_taken_as_the_subject():
    girls, columns = load("berkeley_growth.csv").query("sex == 'female'"), COLUMNS | {"age": "age_years"}
    chart = qt.growth_chart(girls, **columns)
    assert "70 children" in chart.summary()
    assert "id repeat" in chart.summary()
    assert chart.screen(girls).depth.equals(
        qt.growth_chart(girls, **columns, subject="id").screen(girls).depth
    )


def test_spellings_of_one_sex_are_one_group(children):
    typed = children.assign(sex=children.sex.where(children.index % 20 > 0, children.sex.str[0].str.upper()))
    assert qt.growth_chart(typed, **COLUMNS, by="sex").groups == ["female", "male"]


def test_length_and_height_are_mixed_by_the_rule(children):
    young, chart = children.age_months < 24, qt.growth_chart(children, **COLUMNS)
    lying = children.height_cm + 0.7 * ~young
    mixed = children.assign(
        length_cm=lying.where(children.age_months < 36),
        height_cm=children.height_cm.where(children.age_months >= 36),
    )
    again = qt.growth_chart(mixed, **COLUMNS)
    np.testing.assert_allclose(again.screen(mixed).depth, chart.screen(children).depth, rtol=1e-6)
    assert "moved by 0.7 cm" in again.summary()


def laboratory(count, seed, limit=0):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(size=(2, count))
    crp = np.exp(np.log(0.1) + 1.0364 * 1.2 + 1.2 * first)
    values = {
        "age_years": rng.uniform(20, 60, count),
        "crp": crp,
        "ferritin": np.exp(4 + 0.3 * first + 0.5 * second),
    }
    return pd.DataFrame(values).assign(
        crp=lambda rows: rows.crp.astype(object).where(crp >= limit, f"<{limit}")
    )


def test_values_under_a_limit_are_kept_as_censored(tmp_path):
    options, levels = {"measures": ["crp", "ferritin"]}, np.array([0.03, 0.1, 0.25, 0.5, 0.9])
    truth = 0.1 * np.exp(1.2 * (1.0364 + norm.ppf(levels)))
    qt.growth_chart(laboratory(3000, 0, 0.1), **options, age="age_years").save(tmp_path / "chart.json")
    chart, region = (
        qt.load_chart(tmp_path / "chart.json"),
        qt.reference_region(laboratory(3000, 0, 0.1), **options),
    )
    for centiles in (chart.centiles("crp", 40.2, tau=levels).iloc[0], region.centiles("crp", tau=levels)):
        np.testing.assert_allclose(centiles, np.where(truth < 0.1, np.nan, truth), rtol=0.08)
    screened = chart.screen(laboratory(20_000, 1, 0.1))
    assert screened.flagged.mean() == pytest.approx(0.05, abs=0.012)
    assert (
        screened.crp_z.isna().tolist()
        == ((screened.crp == "<0.1") | (screened.status == "out_of_range")).tolist()
    )
    assert (chart.left_out, "censored" in chart.summary()) == (0, True)


def test_a_reference_region_leaves_out_one_new_person_in_twenty(tmp_path, cli):
    fresh, measures = laboratory(4000, 99), ["crp", "ferritin"]
    regions = [qt.reference_region(laboratory(240, seed), measures=measures) for seed in range(80)]
    assert np.mean([region.screen(fresh).flagged.mean() for region in regions]) == pytest.approx(
        0.05, abs=0.008
    )
    screened = regions[0].screen(fresh)
    assert (
        regions[0].region(coverage=0.95).contains(fresh[measures].astype(float)) == ~screened.flagged
    ).all()
    laboratory(240, 0).to_csv(tmp_path / "lab.csv", index=False)
    done = cli(
        "chart",
        tmp_path / "lab.csv",
        "--age",
        "none",
        "--measure",
        "crp",
        "--measure",
        "ferritin",
        "--out",
        tmp_path / "r.json",
        "--report",
        tmp_path / "r.html",
    )
    assert "240 people" in done.out
    np.testing.assert_allclose(qt.load_chart(tmp_path / "r.json").screen(fresh).depth, screened.depth)
    assert (
        "Flagged"
        in cli("screen", tmp_path / "r.json", tmp_path / "lab.csv", "--report", tmp_path / "s.html").err
    )


def test_a_skewed_measure_without_logs_keeps_its_tail_but_not_its_codes():
    rows, fresh, options = (
        laboratory(3000, 0).astype(float),
        laboratory(20_000, 1),
        {"measures": ["crp", "ferritin"], "log": False},
    )
    clean = qt.reference_region(rows, **options)
    assert clean.screen(fresh).flagged.mean() == pytest.approx(0.05, abs=0.012)
    coded = qt.reference_region(pd.concat([rows, rows[:150].assign(crp=999.0)]), **options)
    assert (coded.screen(fresh).flagged == clean.screen(fresh).flagged).mean() > 0.995


@pytest.mark.parametrize(("column", "factor"), [("weight_kg", 1000), ("height_cm", 1 / 2.54)])
def test_infants_in_other_units_are_left_out(column, factor):
    children = nepal()
    infants = children.age_months < 6
    dirty = children.assign(**{column: children[column].mask(infants, children[column] * factor)})
    older = children[~infants]
    ours, clean = (flags(qt.growth_chart(rows, **COLUMNS, by="sex"), older) for rows in (dirty, older))
    assert (ours == clean).mean() > 0.99


@pytest.mark.parametrize("ages", ["age_months < 6", "age_months > 54"])
def test_an_age_group_in_pounds_is_refused(ages):
    children = nepal()
    dirty = children.assign(weight_kg=children.weight_kg.mask(children.eval(ages), children.weight_kg * 2.2))
    with pytest.raises(ValueError, match="seems to mix units: the median is"):
        qt.growth_chart(dirty, **COLUMNS)


def test_many_ages_coded_99_leave_as_entry_errors(children):
    coded = children.assign(age_months=children.age_months.mask(children.index < 90, 99))
    chart, clean = qt.growth_chart(coded, **COLUMNS), qt.growth_chart(children[90:], **COLUMNS)
    assert "left out as entry errors: 90." in chart.summary()
    np.testing.assert_allclose(chart.screen(children).depth, clean.screen(children).depth)

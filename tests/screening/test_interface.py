"""The public references show their options, and pass every one on."""

import inspect
import re
from dataclasses import fields

import pytest

import quantour as qt
from quantour.charts.lms import LMSFit, LMSReference, lms_reference, lms_table, screen_lms
from quantour.charts.screening.driver import Screener
from quantour.charts.screening.reference import Source
from tests.growth import COLUMNS, simulated_children

READING = {option.name: option.default for option in fields(Source)}
CLASSES = [qt.charts.Standard, qt.GrowthChart, qt.charts.ReferenceRegion, LMSReference, LMSFit]


def methods(owner):
    return {name: found for name, found in inspect.getmembers(owner, inspect.isfunction) if name[0] != "_"}


def reads_a_table(function):
    return "check_units" in inspect.signature(function).parameters


@pytest.fixture(scope="module")
def references():
    rows = simulated_children(400)
    fit = qt.fit_lms(rows.age_months, rows.weight_kg)
    region = qt.reference_region(rows, measures=COLUMNS["measures"])
    return [
        qt.standard("who"),
        qt.charts.nhanes_chart(),
        region,
        lms_reference(fit, measure="weight_kg"),
        fit,
    ]


def test_every_signature_has_the_same_defaults_and_a_filled_docstring():
    functions = [function for owner in CLASSES for function in methods(owner).values()]
    for function in [*functions, screen_lms, qt.distributed.screen]:
        assert not re.search(r"%\(\w+\)s", function.__doc__)
        if reads_a_table(function):
            parameters = inspect.signature(function).parameters
            assert {name: parameters[name].default for name in READING} == READING


def test_every_reading_option_reaches_the_driver(references, child, monkeypatch, tmp_path):
    class Reached(Exception):
        pass

    def run(screener, data):
        raise Reached(screener.source)

    monkeypatch.setattr(Screener, "run", run)
    options = {name: f"the {name}" for name in READING}
    needed = {"path": tmp_path / "page.pdf", "measure": "weight_kg", "group": "female", "data": child()}
    for reference in references:
        for name, function in methods(type(reference)).items():
            if reads_a_table(function):
                taken = inspect.signature(function).parameters
                given = {key: value for key, value in needed.items() if key in taken}
                if name == "clinical_chart":
                    del given["group"]
                with pytest.raises(Reached) as reached:
                    function(reference, **given, **options)
                assert reached.value.args[0] == Source(**options), name


def test_an_option_that_cannot_apply_is_refused(references, child, tmp_path):
    who, chart, *_ = references
    with pytest.raises(ValueError, match="coverage does not apply to the WHO standards"):
        who.plot_path(child(), 0.9)
    with pytest.raises(ValueError, match="Only a screening report takes missing"):
        chart.report(tmp_path / "chart.html", missing=[999])
    with pytest.raises(ValueError, match="subject says how to read data"):
        chart.plot(subject="id")


@pytest.mark.parametrize(
    ("column", "age", "called"),
    [("age_years", 30.5, "age_years"), ("age_months", 360.5, "the age"), ("age_days", 11_000, "the age")],
)
def test_an_age_out_of_range_is_not_set_beside_limits_in_another_unit(charts_in_years, column, age, called):
    chart, curves = charts_in_years
    adult = {"sex": ["male"], column: [age], "height_cm": [180], "weight_kg": [80]}
    assert chart.screen(adult, standard=None).reason[0] == f"{called} is outside the chart's 1 to 19 years"
    on_curves = screen_lms(curves, adult, measure="weight_kg", standard=None)
    assert on_curves.reason[0] == f"{called} is outside the reference's 2 to 18 years"
    in_months = column if column == "age_months" else "the age"
    assert qt.standard("who").screen(adult).reason[0] == f"{in_months} is past the standard's 229 months"


@pytest.fixture(scope="module")
def charts_in_years():
    chart = qt.growth_chart(qt.charts.example_children(), measures=COLUMNS["measures"], age="age_years")
    return chart, lms_table({"Years": [2, 18], "L": [1, 1], "M": [12, 65], "S": [0.1, 0.1]})


def test_a_covariates_limits_are_given_in_the_tables_unit(child):
    rows = simulated_children(600).eval("father_cm = 160 + index % 31")
    chart = qt.growth_chart(rows, **COLUMNS, covariates=["father_cm"])
    in_cm = chart.screen(child(father_cm=254)).reason[0]
    in_inches = chart.screen(child(father_in=100), columns={"father_cm": "father_in"}).reason[0]
    centimetres, inches = ([float(x) for x in re.findall(r"[\d.]+", text)] for text in (in_cm, in_inches))
    assert len(inches) == 2
    assert [2.54 * limit for limit in inches] == pytest.approx(centimetres, rel=1e-3)

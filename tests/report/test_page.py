import numpy as np
import pandas as pd
import pytest
import shapely

import quantour as qt
from quantour.report import children as limits
from tests.report.pages import AWKWARD, ROUNDING, Report, polygon


@pytest.fixture
def write(tmp_path):
    def written(chart, *data, **options):
        chart.report(tmp_path / "report.html", *data, **options)
        return Report(tmp_path / "report.html")

    return written


def test_a_charts_report_explains_itself_and_holds_no_child(chart, write):
    report = write(chart)
    assert report.figures["dots"] == report.figures["flagged"] == []
    for words in [
        "Enclosed mass is",
        "Tangent mass is",
        "not a diagnosis",
        "no individual's data",
        *chart.notes,
    ]:
        assert words in report.text
    shares = [row[2].split()[0] for row in report.rows("reference")]
    assert shares == [f"{share:.1%}" for share in chart.calibration().flagged]
    assert 'content="default-src &#39;none&#39;; script-src &#39;sha256-' in report.markup


def test_pictures_are_the_charts_own_regions_and_centiles(chart, write):
    male = write(chart, coverage=0.9).figures["groups"][chart.groups.index("male")]
    assert [stop["age"] for stop in male["stops"]] == list(range(2, 20))
    for stop in male["stops"]:
        for coverage, (outline,) in zip((0.9, 0.5), stop["outlines"], strict=True):
            region = chart.region(stop["age"], coverage=coverage, group="male")
            np.testing.assert_allclose(np.transpose(outline), region.vertices, atol=ROUNDING)
        limits = chart.centiles("weight_kg", stop["age"], group="male", tau=[0.03, 0.97])
        np.testing.assert_allclose(stop["box"][1], limits.iloc[0], atol=ROUNDING)
    bmi = male["curves"][2]
    np.testing.assert_allclose(bmi["y"][3], chart.centiles("bmi", bmi["x"], group="male")[0.5], atol=ROUNDING)


def test_children_are_marked_on_request_but_not_named(chart, clinic, write):
    report, flagged = write(chart, children=clinic), chart.screen(clinic).flagged
    assert len(report.figures["flagged"]) == flagged.sum()
    assert len(report.figures["dots"]) == (~flagged).sum()
    assert report.rows("flagged") == report.rows("unscored") == []
    assert "holds individual children's measurements" in report.text


def test_the_lists_are_those_of_screen(chart, clinic, write):
    report, screened = write(chart, clinic, id="ID", coverage=0.9), chart.screen(clinic, 0.9)
    flagged = screened[screened.flagged.fillna(False)].sort_values("depth", kind="stable")
    expected = [[str(row.Index + 1), row.id, row.reason, row.sex] for row in flagged.itertuples()]
    assert [row[:4] for row in report.rows("flagged")] == expected
    assert expected[0][:2] == ["4", "0003"]
    last = flagged.iloc[-1]
    assert report.rows("flagged")[-1][6:] == [
        f"{last.weight_kg:g} {last.weight_kg_centile:.1f}",
        f"{last.joint_centile:.1f}",
    ]
    assert [row[:3] for row in report.rows("unscored")] == [
        ["6", "0005", "height_cm is missing"],
        ["8", "0007", screened.reason[7]],
    ]
    assert f"298 scored, of 300 {len(flagged)} flagged" in report.text


def test_other_columns_and_dates_leave_no_trace(chart, clinic, write):
    def report_with(name, first_visit):
        seen = pd.Timestamp(first_visit) + pd.to_timedelta(clinic.index, "D")
        born = seen - pd.to_timedelta((clinic.age_years * 365.25 + 100).round(), "D")
        others = {
            "age_years": name,
            "length_cm": len(name),
            name: name,
            f"{name} born": born,
            f"{name} seen": seen,
        }
        return write(
            chart, clinic.assign(**others), id="id", birth_date=f"{name} born", visit_date=f"{name} seen"
        )

    one, other = report_with("Ada", "2020-01-01"), report_with("Grace", "2024-06-01")
    assert len(one.rows("flagged")) > 5
    assert one.source == other.source


def test_stray_words_in_the_charts_columns_are_not_repeated(chart, clinic, write):
    shifted = clinic.astype({"weight_kg": object})
    shifted.loc[0, "weight_kg"], shifted.loc[1, "sex"] = "Lovelace", "Lovelace"
    report = write(chart, shifted)
    assert [row[0] for row in report.rows("unscored")] == ["1", "2", "6", "8"]
    assert "Lovelace" not in report.source + write(chart, clinic.assign(sex="Lovelace")).source


def test_each_flagged_child_is_outside_the_envelope_drawn_for_them(lab, write):
    chart, frame = lab
    figures, drawn = write(chart, frame).figures, 0
    for child, view in zip(figures["flagged"], figures["ownEnvelopes"], strict=True):
        age, *values = child["values"]
        row = frame.iloc[np.abs(frame[AWKWARD["age"]] - age).argmin()]
        region = chart.region(view["age"], coverage=0.95, covariates={"[red]": row["[red]"]})
        for pair, outline in zip(figures["pairs"], view["outlines"][0], strict=True):
            probes = np.tile(values, (50, 1))
            probes[1:, pair] += np.random.default_rng(0).normal(0, 2, (49, 2))
            inside = shapely.contains_xy(polygon(outline), *probes[:, pair].T)
            assert not inside[0]
            np.testing.assert_array_equal(inside, region.contains(probes))
            drawn += inside.sum()
    assert drawn > 200


def test_nothing_is_drawn_in_a_gap(lab, write):
    (group,) = write(lab[0]).figures["groups"]
    ((start, stop),) = group["gaps"]
    ages = [view["age"] for view in group["stops"]]
    assert ages[ages.index(start) + 1] == stop
    curve = group["curves"][0]
    assert [y for x, y in zip(curve["x"], curve["y"][0], strict=True) if start + 0.01 < x < stop - 0.01] == [
        None
    ]


def test_four_measures_without_groups(write):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(np.exp(rng.normal(size=(200, 4))), columns=list("abcd")).assign(t=np.arange(200) % 5)
    chart = qt.growth_chart(frame, measures=list("abcd"), age="t", knots=0)
    frame.loc[9, "d"] = 1e300
    report = write(chart, frame)
    assert report.rows("flagged")[0][0] == "10"
    assert len(report.figures["groups"][0]["stops"][0]["outlines"][0]) == 6


def test_long_lists_are_cut_with_a_statement_and_keep_every_reason(chart, clinic, write, monkeypatch):
    monkeypatch.setattr(limits, "MOST_LISTED", 12)
    monkeypatch.setattr(limits, "MOST_DOTS", 100)
    many = pd.concat([clinic] * 20 + [clinic[:1].assign(sex=None)])
    report, screened = write(chart, many), chart.screen(many)
    assert f"Only 12 of the {screened.flagged.sum()} flagged rows" in report.text
    assert "Only 12 of these 41 rows" in report.text
    assert f"The dots are 100 of the {(~screened.flagged).sum():,} rows" in report.text
    listed = report.rows("flagged") + report.rows("unscored")
    assert len(listed) == 24
    assert {row[1] for row in listed} == set(screened.reason) - {""}


@pytest.mark.parametrize(
    ("rows", "words"),
    [([0], "No child was flagged"), ([5, 7], "No row could be scored"), ([], "No row could be scored")],
)
def test_screenings_with_nothing_to_list(chart, clinic, write, rows, words):
    report = write(chart, clinic.iloc[rows], id="id")
    assert words in report.text
    assert report.rows("flagged") == []


def test_polars_gives_the_same_page(chart, clinic, write):
    polars = pytest.importorskip("polars")
    same = write(chart, polars.from_pandas(clinic), id="id").source == write(chart, clinic, id="id").source
    assert same


def test_refusals_keep_the_earlier_report(chart, clinic, tmp_path):
    path, dated = tmp_path / "report.html", clinic.assign(born="2010-01-01", seen="2020-01-01")
    path.write_text("earlier")
    for options, words in [
        ({"data": clinic, "children": clinic}, "not both"),
        ({"children": clinic, "id": "id"}, "Only a screening report takes id"),
        ({"data": clinic, "id": "name"}, "no column 'name'"),
        (
            {"data": dated, "id": "Born", "birth_date": "born", "visit_date": "seen"},
            "no birth or visit dates",
        ),
        ({"data": clinic.assign(height_cm=clinic.height_cm / 100)}, "metres"),
        ({"coverage": 95}, "coverage"),
    ]:
        with pytest.raises(ValueError, match=words):
            chart.report(path, **options)
    assert path.read_text() == "earlier"


def test_the_commands_write_reports(chart, clinic, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clinic.drop(index=[3, 7]).to_csv("reference.csv", index=False)
    fit = "chart reference.csv --age age_years --measure height_cm --measure weight_kg --knots 0"
    assert cli(*fit.split(), "--out", "chart.json", "--report", "chart.html").code == 0
    assert Report(tmp_path / "chart.html").figures["dots"] == []
    chart.save("chart.json")
    clinic.to_csv("clinic.csv", index=False)
    assert cli("screen", "chart.json", "clinic.csv", "--report", "clinic.html", "--id", "id").code == 0
    assert Report(tmp_path / "clinic.html").rows("flagged")[0][:2] == ["4", "0003"]


def test_a_doubt_about_the_ages_is_on_the_page(survey, write):
    months = survey.assign(age_months=12 * survey.age_years + survey.index % 12).head(300)
    chart = qt.growth_chart(months, measures=["height_cm", "weight_kg"], age="age_months", knots=0)
    assert "completed years" not in write(chart, months).text
    assert "If these are completed years" in write(chart, months, columns={"age_months": "age_years"}).text

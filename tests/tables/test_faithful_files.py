"""Every row that goes in comes out, with its own values."""

import datetime
import os
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter

from quantour.tables import ReadOptions, dates, numbers, read_chunks, read_table, write_table
from quantour.tables.calendar import holds_dates

CHILDREN = (
    "name,sex,age_months,height_cm,weight_kg\nAnn,F,30,90.1,12.4\nBo,M,40,99.0,15.1\nCy,M,20,83.5,11.0\n"
)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(content, name="t.csv"):
    with open(name, "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.mark.parametrize("heading", ["age≥5", "Δweight", "µg", "₹", "½ dose", "é"])
def test_valid_utf8_is_utf8(heading):
    write_table({heading: [1, 2], "b": [3, 4]}, "t.csv")
    assert list(read_table("t.csv").columns) == [heading, "b"]


@pytest.mark.parametrize(
    ("name", "encoding"), [("Иван", "cp1251"), ("太郎", "shift_jis"), ("Zoë", "utf-16le")]
)
def test_another_code_page_is_read_when_named(name, encoding, cli):
    path = saved(CHILDREN.replace("Ann", name).encode(encoding))
    assert read_table(path, options=ReadOptions(encoding=encoding))["name"][0] == name
    assert f"\n{name},F,30," in cli("screen", "who", path, "--encoding", encoding).out


def test_a_wrong_or_unknown_encoding_is_named():
    with pytest.raises(ValueError, match=r"not text in utf-8.*--encoding"):
        read_table(
            saved(CHILDREN.replace("Ann", "Zoë").encode("cp1252")), options=ReadOptions(encoding="utf-8")
        )
    with pytest.raises(ValueError, match=r"not text in UTF-8, UTF-16 or Windows-1252.*--encoding"):
        read_table(saved(CHILDREN.replace("Ann", "、太").encode("shift_jis")))
    with pytest.raises(ValueError, match="no encoding 'russian'"):
        ReadOptions(encoding="russian")


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("second", [3, 4])
def test_ditto_marks_do_not_swallow_rows(place, second):
    rows = [["Ward", "F", f"{90 + row}.5", "ok"] for row in range(5)]
    rows[1][place] = rows[second - 1][place] = '"'
    path = saved("village,sex,height,note\n" + "".join(",".join(row) + "\n" for row in rows))
    with pytest.raises(ValueError, match=f"quote marks in data rows 2 and {second},"):
        read_table(path, numeric=["height"])
    with pytest.raises(ValueError, match="quote marks"):
        list(read_chunks(path, ["height"]))


@pytest.mark.parametrize("rows", ['B,",M,85,ok\nC,Y,M,86,"', 'B,",",85,ok'])
def test_ditto_marks_in_different_columns_are_refused(rows):
    with pytest.raises(ValueError, match="quote marks in data row"):
        read_table(saved(f"name,village,sex,height,note\nA,X,M,84,ok\n{rows}\nE,Y,M,87,ok\n"))


def test_a_cell_of_several_lines_and_an_inch_mark_are_text():
    table = read_table(
        saved('id,note,height\n1,"seen, well\nback in May, 2020",90\n2,grew 2",91\n3,grew 1",92\n')
    )
    assert table["note"].tolist() == ["seen, well\nback in May, 2020", 'grew 2"', 'grew 1"']
    assert len(read_table(saved('id,address,age\n1,"Rose Cottage\n12, Main Street",24\n2,x,25\n'))) == 2


@pytest.mark.parametrize("name", ["Sum", "Mean", "average", "total"])
def test_a_last_child_with_a_summarys_name_is_kept(name):
    assert read_table(saved(CHILDREN.replace("Cy", name)))["name"].tolist() == ["Ann", "Bo", name]
    assert len(read_table(saved(f"name,height,weight\nAnn,90.1,12.4\nBo,99,15.1\n{name},83.5,11\n"))) == 3


def test_sums_and_means_that_add_up_are_left_out():
    with pytest.warns(UserWarning, match="is a summary"):
        assert len(read_table(saved(CHILDREN + "Sum,,90,272.6,38.5\nMean,,30,90.9,12.83\n"))) == 3


def test_a_row_of_units_is_no_child_and_is_never_ignored(cli):
    with pytest.warns(UserWarning, match="holds units"):
        table = read_table(saved(CHILDREN.replace("\n", "\n,,months,(cm),kg\n", 1)), numeric=None)
    pd.testing.assert_frame_equal(table, read_table(saved(CHILDREN), numeric=None))
    run = cli("screen", "who", saved(CHILDREN.replace("\n", "\n,,years,cm,kg\n", 1)))
    assert "gives 'age_months' in years" in run.err


@pytest.mark.parametrize("mark", "-/.")
def test_a_short_year_may_come_first(mark):
    frame = pd.DataFrame({"seen": [text.replace("-", mark) for text in ("19-03-14", "20-05-16")]})
    with pytest.raises(ValueError, match=r"19 March 2014 or 14 March 2019.*dmy or --date-order ymd"):
        dates(frame, "seen")
    assert dates(frame, "seen", date_order="ymd")[0].astype(str).tolist() == ["2019-03-14", "2020-05-16"]


def test_days_of_the_month_are_not_taken_for_years():
    days = pd.date_range("2019-01-03", periods=60, freq="11D")
    for form in ("%d/%m/%y", "%m/%d/%y"):
        np.testing.assert_array_equal(dates(pd.DataFrame({"d": days.strftime(form)}), "d")[0], days)


def test_parquet_keeps_its_index_lists_and_records(cli):
    frame = pd.read_csv(saved(CHILDREN)).assign(
        id=[101, 102, 103], tags=[["a", "b"], [], None], place=[{"ward": 1}, {"ward": 2}, {"ward": 3}]
    )
    frame.drop(columns="id").set_index(pd.RangeIndex(101, 104, name="id")).to_parquet("t.parquet")
    assert read_table("t.parquet", numeric=None)["id"].tolist() == [101, 102, 103]
    assert pd.concat(read_chunks("t.parquet", ["id"], rows=2))["id"].tolist() == [101, 102, 103]
    for out in ("o.parquet", "o.csv", "o.xlsx"):
        assert cli("screen", "who", "t.parquet", "--out", out).code == 0
    back = read_table("o.parquet")
    assert back["tags"].tolist() == [["a", "b"], [], None]
    assert back["place"].tolist() == frame["place"].tolist()
    assert read_table("o.csv")["tags"][0] == read_table("o.xlsx")["tags"][0] == "['a', 'b']"


@pytest.mark.parametrize("folder", ["parts", "parts.parquet"])
def test_a_partitioned_folder_is_one_table(folder, cli):
    frame = pd.read_csv(saved(CHILDREN))
    frame.to_parquet(folder, partition_cols=["sex"])
    assert read_table(folder)[frame.columns].to_numpy().tolist() == frame.to_numpy().tolist()
    assert "part of the input" in cli("screen", "who", folder, "--out", f"{folder}/o.parquet").err


def test_the_parts_of_a_folder_keep_their_own_columns_and_keys():
    frame = pd.DataFrame({"site": ["007", "7", None], "kg": [1.0, 2.0, 3.0]})
    frame.to_parquet("by pandas", partition_cols=["site"])
    pl.from_pandas(frame).write_parquet("by polars", partition_by="site")
    for folder in ("by pandas", "by polars"):
        assert read_table(folder).sort_values("kg")["site"].fillna("").tolist() == ["007", "7", ""]
    os.mkdir("parts")
    frame.set_axis(pd.RangeIndex(1, 4, name="id")).to_parquet("parts/a.parquet")
    frame.set_axis(pd.RangeIndex(4, 7, name="id")).assign(cm=9).to_parquet("parts/b.parquet")
    assert read_table("parts")[["id", "cm"]].fillna(0).to_numpy().T.tolist() == [
        [1, 2, 3, 4, 5, 6],
        [0, 0, 0, 9, 9, 9],
    ]


def test_a_saved_factor_keeps_its_levels_and_a_mere_dictionary_is_sorted():
    factor = pd.Categorical(["3", "1", "2"], categories=["2", "3", "1"])
    pd.DataFrame({"region": factor}).to_parquet("t.parquet")
    assert read_table("t.parquet", numeric=None)["region"].cat.categories.tolist() == ["2", "3", "1"]
    pl.DataFrame({"region": pl.Series(list(factor), dtype=pl.Categorical)}).write_parquet("t.parquet")
    assert read_table("t.parquet", numeric=None)["region"].cat.categories.tolist() == ["1", "2", "3"]


def test_maps_and_bytes_can_be_written():
    table = pa.table({"map": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())), "raw": [b"\xff"]})
    for out in ("o.parquet", "o.xlsx", "o.csv"):
        write_table(table, out)
        assert read_table(out)["map"].tolist() == ["[('a', 1)]"]


def workbook(fill):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet("Visits")
        for row, line in enumerate(CHILDREN.split()):
            sheet.write_row(row, 0, line.split(","))
        fill(book, sheet)
    return "t.xlsx"


def test_an_error_cell_is_invalid_as_in_csv():
    def fill(_, sheet):
        sheet.write_formula("E2", "=1/0", None, "#DIV/0!")
        sheet.write_formula("E3", "=NA()", None, "#N/A")

    table = read_table(workbook(fill), numeric=["weight_kg"])
    assert numbers(table, "weight_kg")[1].tolist() == [True, False, False]
    assert table["weight_kg"][0] == "#DIV/0!"


def test_hidden_and_chart_sheets_do_not_compete():
    def fill(book, _):
        for name, hide in (("Old", "hide"), ("Macros", "very_hidden")):
            copy = book.add_worksheet(name)
            copy.write_row(0, 0, CHILDREN.split()[0].split(","))
            copy.write_row(1, 0, ["Di", "F", 1, 2, 3])
            getattr(copy, hide)()
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=Visits!$E$2:$E$4"})
        book.add_chartsheet().set_chart(chart)

    assert len(read_table(workbook(fill), numeric=["weight_kg"])) == 3
    assert len(read_table("t.xlsx", options=ReadOptions(sheet="Old"))) == 1


def test_a_far_cell_is_named_and_far_formatting_is_harmless():
    with pytest.raises(ValueError, match="cell Z1048576 of the sheet 'Visits' lies far"):
        read_table(workbook(lambda _, sheet: sheet.write("Z1048576", "x")))
    bold = lambda book, sheet: sheet.write_blank("Z1048576", None, book.add_format({"bold": True}))  # noqa: E731
    assert len(read_table(workbook(bold))) == 3


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_labelled_numbers_stay_numbers(ending, cli):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"visits": rng.poisson(0.7, 200), "age": rng.integers(10, 19, 200)})
    frame = frame.assign(weight=rng.integers(30, 70, 200), sex=rng.integers(1, 3, 200))
    frame.loc[:2, "weight"], frame.loc[3, "weight"], frame.loc[4, "sex"] = 999, 888, 3
    meanings = {
        "visits": {0: "None"},
        "age": {18: "18 or older"},
        "weight": {999: "999. Missing value", 888: "Non mesuré"},
        "sex": {1: "female", 2: "male"},
    }
    getattr(pyreadstat, f"write_{ending}")(frame, path := f"t.{ending}", variable_value_labels=meanings)
    for numeric in (None, (), ["visits", "age", "weight"]):
        table = read_table(path, numeric=numeric)
        assert table[["visits", "age"]].to_numpy().tolist() == frame[["visits", "age"]].to_numpy().tolist()
        values, invalid = numbers(table, "weight")
        np.testing.assert_array_equal(values, frame["weight"].where(frame["weight"] < 800))
        assert np.flatnonzero(invalid).tolist() == [3]
        assert set(table["sex"]) == {"female", "male", 3}
    run = cli("envelope", path, "--measure", "age", "--measure", "weight", "--p", "0.001", "--out", "o.csv")
    assert "Left out 4 of 200" in run.err
    assert pd.read_csv("o.csv")["weight"].max() < 70


def test_a_label_that_speaks_of_missing_things_is_a_category():
    meanings = {"teeth": {0: "No teeth missing", 1: "Missing one"}, "lost": {0: "No teeth missing"}}
    pyreadstat.write_sav(
        pd.DataFrame({"teeth": [0, 1], "lost": [0, 5]}), "t.sav", variable_value_labels=meanings
    )
    assert read_table("t.sav").to_numpy().T.tolist() == [["No teeth missing", "Missing one"], [0, 5]]


@pytest.mark.parametrize(
    "text", ["13Sep20", "13Sep2020:00:00:00", "13/09/2020, 08:30", "Sunday, September 13th, 2020"]
)
def test_dates_as_other_programs_print_them(text):
    frame = pd.DataFrame({"seen": [text]})
    assert holds_dates(frame["seen"])
    assert dates(frame, "seen")[0].tolist() == [datetime.date(2020, 9, 13)]


def test_stata_dates_are_dates_however_they_are_shown():
    frame = pd.DataFrame({"born": [21988.0, np.nan], "seen": [1_899_806_400_000.0, 0.0]})
    shown = {"born": "%tdDD/NN/CCYY", "seen": "%tcDDmonCCYY_HH:MM"}
    pyreadstat.write_dta(frame, "t.dta", variable_format=shown)
    table = read_table("t.dta")
    assert dates(table, "born")[0].tolist() == [datetime.date(2020, 3, 14), None]
    assert table["seen"][0] == pd.Timestamp("2020-03-14 12:00")


@pytest.mark.parametrize("stored", ["José".encode(), "José ".encode("cp1252")])
def test_accents_in_a_transport_file(stored):
    pyreadstat.write_xport(pd.DataFrame({"name": ["Jxxxx", "Ann"], "kg": [1.0, 2.0]}), "t.xpt")
    with open("t.xpt", "rb") as file:
        raw = file.read().replace(b"Jxxxx", stored)
    assert read_table(saved(raw, "t.xpt"))["name"].tolist() == ["José", "Ann"]


def test_floats_survive_a_round_trip():
    values = np.random.default_rng(0).lognormal(0, 8, 2000)
    write_table({"x": values}, "t.csv")
    np.testing.assert_array_equal(read_table("t.csv", numeric=["x"])["x"], values)


def test_an_unwritable_output_is_found_before_the_input_is_read(cli):
    os.symlink("loop.csv", "loop.csv")
    for out in ("loop.csv", "x" * 300 + ".csv", "/proc/out.csv"):
        run = cli("screen", "who", "absent.csv", "--out", out)
        assert run.code == 1
        assert out in run.err
        assert run.err.count("\n") == 1
    assert os.listdir() == ["loop.csv"]


def test_a_failed_workbook_leaves_no_rows_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("quantour.tables.writer.ROWS_IN_MEMORY", 1)
    with pytest.raises(ValueError, match="Row 3 has a text longer"):
        write_table({"name": ["Ann", "Bo", "x" * 40_000]}, "o.xlsx")
    assert os.listdir() == []


def test_any_name_can_be_printed_to_a_narrow_stream():
    path = saved(CHILDREN.replace("Ann", "Ελένη").replace("name", "όνομα"))
    done = subprocess.run(
        [sys.executable, "-m", "quantour", "screen", "who", path],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    assert "Ελένη,F,30" in done.stdout.decode()

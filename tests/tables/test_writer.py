import csv
import io
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

from quantour.tables import numbers, read_table, write_table

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", " =1"]
HARMLESS = ["-5", "+1.5e3", "-2,5", "007", "</script>", "$x$", "[red]", 'a "b", c\nd', "<r><t>x</t></r>", "é"]


def test_csv_guards_formulas_and_never_numbers(capsys):
    write_table({"=name": FORMULAS + HARMLESS, "x": -1.5})
    header, *rows = csv.reader(io.StringIO(capsys.readouterr().out))
    assert header == ["'=name", "x"]
    assert rows == [[text, "-1.5"] for text in ["'" + text for text in FORMULAS] + HARMLESS]


def test_a_workbook_holds_text_unchanged_in_string_cells(tmp_path):
    write_table({"=name": FORMULAS + HARMLESS, "x": -1.5}, tmp_path / "t.xlsx")
    texts, values = openpyxl.load_workbook(tmp_path / "t.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in texts] == [
        (t, "s") for t in ["=name", *FORMULAS, *HARMLESS]
    ]
    assert values[1].value == -1.5


def test_control_codes_are_spelled_out_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_table({"name": ["\x1b[31m"]})
    assert capsys.readouterr().out == "name\n\\x1b[31m\n"


def test_each_type_is_spelled_plainly(capsys):
    columns = {
        "whole": [21.0, np.nan],
        "flag": pd.array([True, None], dtype="boolean"),
        "single": np.float32([72.7, 1]),
        "day": pd.to_datetime(["2020-03-04", None]),
        "mixed": [-1.5, "=x"],
        "group": pd.Categorical(["@a", None]),
    }
    write_table(columns)
    assert capsys.readouterr().out.splitlines()[1:] == ["21,True,72.7,2020-03-04,-1.5,'@a", ",,1.0,,'=x,"]


@pytest.mark.parametrize("ending", [".csv", ".TSV", ".csv.gz", ".xlsx", ".parquet"])
def test_round_trip(tmp_path, ending):
    flags = pd.array([True, None, False], dtype="boolean")
    write_table(
        {"id": ["007", "b", "é"], "x": [1 / 8, "refused", None], "flag": flags}, tmp_path / f"t{ending}"
    )
    frame = read_table(tmp_path / f"t{ending}", numeric=["x"])
    assert frame["id"].tolist() == ["007", "b", "é"]
    assert (numbers(frame, "x")[0][0], frame["x"][1]) == (1 / 8, "refused")
    assert frame["flag"].dropna().astype(str).tolist() == ["True", "False"]


def test_a_refusal_leaves_the_old_file(tmp_path):
    path = tmp_path / "t.xlsx"
    path.write_text("old")
    for table, message in [({"x": np.zeros(1_048_576)}, "A sheet holds"), ({"x": ["a" * 40_000]}, "longer")]:
        with pytest.raises(ValueError, match=message):
            write_table(table, path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    with pytest.raises(ValueError, match=r"must end in \.csv"):
        write_table({"x": [1]}, tmp_path / "t.doc")


def test_every_float_is_written_exactly(capsys):
    rng = np.random.default_rng(0)
    values = rng.normal(size=3000) * 10.0 ** rng.integers(-9, 18, 3000)
    values = [
        *values,
        *(round(value, k % 10) for k, value in enumerate(values.tolist())),
        -np.inf,
        -1e-308 / 3,
    ]
    write_table({"x": values})
    assert [float(line) for line in capsys.readouterr().out.split()[1:]] == values

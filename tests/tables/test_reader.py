import gzip
import re

import numpy as np
import pandas as pd
import pytest

from quantour.tables import ReadOptions, complete_rows, labels, numbers, read_chunks, read_table

CLEAN = "id,sex,height,weight,name\n007,male,72.7,10.5,José\n008,female,103.9,1234.5,Zoë\n010,male,91,,Ann\n"
SEMICOLONS = CLEAN.replace(",", ";")
MEASURES = ["height", "weight"]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def assert_is_clean(frame):
    assert [name.lower() for name in frame.columns] == ["id", "sex", "height", "weight", "name"]
    assert frame.iloc[:, 0].tolist() == ["007", "008", "010"]
    assert frame.iloc[:, 4].tolist() == ["José", "Zoë", "Ann"]
    assert frame.iloc[:, 2].tolist() == [72.7, 103.9, 91]
    np.testing.assert_array_equal(frame.iloc[:, 3].to_numpy(float), [10.5, 1234.5, np.nan])
    assert labels(frame, "sex")[0].tolist() == [1, 0, 1]


SPELLINGS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\N{NO-BREAK SPACE}234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d)", r'"\1,\2"', CLEAN),
    "title": "Clinic visits, spring\n\n" + CLEAN,
    "export details": 'sep=;\nExported;2020\n"Two\nlines"\n;;;;\n' + SEMICOLONS,
    "blank rows": CLEAN.replace("\n008", "\n\n,,,,\n   \n008") + ",,,,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on data only": CLEAN.replace("\n", ",\n").replace("name,", "name"),
    "letter case": CLEAN.replace("height", "HEIGHT").replace("007,male", "007,Male"),
    **{word: CLEAN.replace(",,", f",{word},") for word in ["NA", "n/a", ".", "-", "#N/A", "Missing", "None"]},
}


@pytest.mark.parametrize("numeric", [MEASURES, None])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_gives_the_clean_table(saved, spelling, numeric):
    assert_is_clean(read_table(saved(SPELLINGS[spelling]), numeric=numeric))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_chunks_hold_the_same_numbers(saved, spelling):
    chunks = list(read_chunks(saved(SPELLINGS[spelling]), MEASURES, rows=2))
    assert len(chunks) > 1
    rows = np.vstack([complete_rows(chunk, MEASURES)[0] for chunk in chunks])
    assert rows.tolist() == [[72.7, 10.5], [103.9, 1234.5]]


def test_gzip(saved):
    assert_is_clean(read_table(saved(gzip.compress(CLEAN.encode()), "t.CSV.gz"), numeric=MEASURES))


@pytest.mark.parametrize(
    "text", ["👩‍🔧 ✅ \x1b[31m", "赖矗高迹", "Лите", "charset=cp1252 é", "Faë Tôné-Laçfödä"]
)
def test_utf8_is_never_taken_for_another_encoding(saved, text):
    assert read_table(saved(f"x,name\n1,{text}\n"))["name"][0] == text


def test_a_late_accent_is_decoded(saved):
    path = saved(("x,name\n" + "1,Ann\n" * 250_000 + "2,Zoë\n").encode("cp1252"))
    assert read_table(path)["name"].iloc[-1] == "Zoë"
    assert sum(chunk["x"].sum() for chunk in read_chunks(path, ["x"])) == 250_002


def test_a_stray_word_marks_its_row_and_stays_in_its_cell(saved):
    frame = read_table(saved("id,x\na,1.5\nb,refused\nc,NA\nd,inf\ne,2\n"), numeric=["x"])
    values, invalid = numbers(frame, "x")
    np.testing.assert_array_equal(values, [1.5, np.nan, np.nan, np.nan, 2])
    assert invalid.tolist() == [False, True, False, True, False]
    assert frame["x"][1] == "refused"


def test_a_row_of_gaps_is_kept(saved):
    assert len(read_table(saved("x,y\n1,2\nNA,NA\n3,4\n"), numeric=["x", "y"])) == 3


def test_floats_are_read_to_the_last_digit(saved):
    pytest.importorskip("pandas", "3.1", "older parsers miss the 17th digit")
    values = np.random.default_rng(0).normal(size=500)
    for ending in ("", "word\n"):
        path = saved("x\n" + "".join(f"{value}\n" for value in values) + ending)
        assert read_table(path, numeric=["x"])["x"][:500].tolist() == values.tolist()


@pytest.mark.parametrize(
    ("text", "as_point", "as_comma"), [('id,x\na,"1,234"\n', 1234, 1.234), ("id;x\na;1.234\n", 1.234, 1234)]
)
def test_an_ambiguous_number_names_the_option_that_settles_it(saved, text, as_point, as_comma):
    with pytest.raises(ValueError, match=r"'1.234' may be .*--decimal"):
        read_table(saved(text), numeric=["x"])
    for mark, value in ((".", as_point), (",", as_comma)):
        assert read_table(saved(text), numeric=["x"], options=ReadOptions(decimal=mark))["x"][0] == value


def test_the_rest_of_the_file_settles_a_number(saved):
    assert read_table(saved("x;y\n1,234;0,5\n"), numeric=["x"])["x"][0] == 1.234
    assert read_table(saved("x;y\n1.234;0,5\n"), numeric=["x"])["x"][0] == 1234
    assert read_table(saved("x;y\n1,234;0.5\n"), numeric=["x"])["x"][0] == 1234
    assert read_table(saved("x\n1,5\n2,25\n"), numeric=["x"])["x"].tolist() == [1.5, 2.25]


def test_inference_leaves_identifiers_alone(saved):
    rows = "".join(f"{code},{10**17 + code},{code}\n" for code in range(1000, 500, -1))
    frame = read_table(saved("code,long,n\n" + rows + "007,1,1\n"), numeric=None)
    assert (frame["code"].iloc[-1], frame["long"][0]) == ("007", "100000000000001000")
    assert frame["n"].dtype == np.int64


def test_a_totals_row_is_left_out_aloud_but_a_group_called_total_stays(saved):
    with pytest.warns(UserWarning, match="'Total' is a summary"):
        assert_is_clean(read_table(saved(CLEAN + "Total,,267.6,1245,\n"), numeric=MEASURES))
    assert len(read_table(saved("sex,x\nmale,1\nTotal,2\nmale,3\nTotal,4\n"))) == 4


def test_row_labels_and_repeated_headings_are_kept(saved):
    frame = read_table(saved('"",x,note,note\n1,2,a,b\n'), numeric=["x"])
    assert frame.to_dict("records") == [{"(column 1)": "1", "x": 2, "note": "a", "note (4)": "b"}]


def test_keep_others(saved):
    frame = read_table(saved(CLEAN), columns=["SEX"], numeric=["height"], keep_others=False)
    assert list(frame.columns) == ["sex", "height"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("height,weight\n", "no rows of data"),
        ("Title\n\nid,heights,weight\na,1,2\n", "no column 'height'. Did you mean 'heights'"),
        ("height,weight,Weight ,weight\n1,2,3,4\n", "2 columns are called 'weight'"),
        ("1.5,2\n3,4\n", "add a row of column names"),
        ("height,weight\n70,9\n72,7,10,5\n", "row 2 has more cells"),
        ("height,weight\n" + "70,9\n" * 300 + "72,7,10,5\n", "line 302 has more cells"),
        ('height,weight\n70,9\n"72,10\n', "quote on line 3 is never closed"),
        ("height,weight\n70 cm,9\n72 cm,10\n", "without units.*'70 cm'"),
        ("height,weight" + "," * 9000 + "\n1,2" * 9, "remove its extra separators"),
        (b"PK\x03\x04abc", "not a text table"),
        (b"\x81\x8d\xff\x90" * 9, "not text"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusals_name_the_cause(saved, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved(content), numeric=MEASURES)


def test_a_long_row_at_the_start_of_a_chunk_is_refused(saved):
    with pytest.raises(ValueError, match="more cells"):
        list(read_chunks(saved("x,y\n" + "1,2\n" * 300 + "1,5,2,5\n"), ["x", "y"], rows=300))


@pytest.fixture
def table(saved):
    return read_table(saved(CLEAN), numeric=MEASURES)


def test_a_workbook_is_found_behind_notes_and_titles(tmp_path, table):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="xlsxwriter") as book:
        pd.DataFrame({"Notes": ["Measured in spring"]}).to_excel(book, sheet_name="Notes", index=False)
        table.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"].write("A1", "Clinic visits")
    for numeric in (MEASURES, None):
        assert_is_clean(read_table(tmp_path / "t.xlsx", numeric=numeric))


def test_two_likely_sheets_need_the_option(tmp_path, table):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path) as book:
        table[:1].to_excel(book, sheet_name="Spring", index=False)
        table.to_excel(book, sheet_name="Autumn", index=False)
    with pytest.raises(ValueError, match=r"'Spring', 'Autumn'.*--sheet"):
        read_table(path, numeric=MEASURES)
    for sheet in ("autumn", "2", 2):
        assert_is_clean(read_table(path, numeric=MEASURES, options=ReadOptions(sheet=sheet)))
    with pytest.raises(ValueError, match="Did you mean 'Autumn'"):
        read_table(path, options=ReadOptions(sheet="Autum"))


def test_parquet(tmp_path, table):
    table.set_axis([5, 3, 9]).to_parquet(tmp_path / "t.parquet")
    assert_is_clean(read_table(tmp_path / "t.parquet", numeric=MEASURES))
    assert [chunk.shape for chunk in read_chunks(tmp_path / "t.parquet", ["Height"], rows=2)] == [
        (2, 1),
        (1, 1),
    ]


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_value_labels_replace_codes(tmp_path, table, ending):
    pyreadstat = pytest.importorskip("pyreadstat")
    meanings = {"sex": {1: "male", 2: "female"}, "height": {91: "typical"}}
    path = str(tmp_path / f"t.{ending}")
    getattr(pyreadstat, f"write_{ending}")(table.assign(sex=[1, 2, 1]), path, variable_value_labels=meanings)
    assert_is_clean(read_table(path, numeric=MEASURES))


def test_zero_stays_zero_in_a_sas_file(tmp_path):
    pytest.importorskip("pyreadstat").write_xport(pd.DataFrame({"x": [0.0, 72.5]}), str(tmp_path / "t.xpt"))
    assert read_table(tmp_path / "t.xpt", numeric=["x"])["x"].tolist() == [0, 72.5]


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.sav", "t.csv.gz"])
def test_a_wrong_ending_is_refused(saved, name):
    with pytest.raises(ValueError, match=f"Cannot read .*{name}"):
        read_table(saved(CLEAN, name))

import openpyxl
import pandas as pd
import pytest

from quantour.tables import ReadOptions
from quantour.tables.layout import sheet_rows
from quantour.tables.reader import read_recognised


def recognise(headings):
    if "age" not in headings:
        raise ValueError("no age")
    return ["name"], ["age"]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize("in_memory", [False, True])
def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path, ending, in_memory):
    path = tmp_path / f"a.{ending}"
    if ending == "csv":
        path.write_text('\n"Two\nlines"\nname,age\n"a\nb",1\n\n,\nc,2\n\n')
    else:
        book = openpyxl.Workbook()
        for row in [[], ["Two\nlines"], ["name", "age"], ["a\nb", 1], [], [], ["c", 2]]:
            book.active.append(row)
        book.save(path)
    content = path.read_bytes() if in_memory else None
    frame = read_recognised(path.name if in_memory else path, recognise, [], [], ReadOptions(), content)
    assert sheet_rows(frame).tolist() == [4, 7]
    assert frame.age.dtype == "int64"


def test_any_other_frame_has_one_row_of_headings():
    assert sheet_rows(pd.DataFrame(index=[9, 3])).tolist() == [2, 3]

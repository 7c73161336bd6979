"""Read the formats whose cells have types: workbooks, Parquet, SPSS, Stata and SAS."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from quantour.base.checks import OpenChoiceError, suggest
from quantour.base.extras import import_extra
from quantour.tables.layout import (
    HEADER_WITHIN,
    Rows,
    column_names,
    count_named,
    data_rows,
    locate_header,
    without_empty_margins,
)
from quantour.tables.names import find_column, label_key, match_name
from quantour.tables.numerals import shown_decimal
from quantour.tables.request import Request

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
STAT_FILES = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    """Turn whatever a format's library raises, a Rust panic included, into a refusal."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit, GeneratorExit, MemoryError):
        raise
    except BaseException as error:
        raise ValueError(f"it is damaged, locked or not a {path.suffix} file ({error}).") from None


def _named_sheet(names: list[str], sheet: str | int) -> str:
    by_position = {str(place): name for place, name in enumerate(names, 1)}
    by_name = {label_key(name): name for name in names} if isinstance(sheet, str) else {}
    if found := (by_position | by_name).get(label_key(sheet)):
        return found
    raise ValueError(f"there is no sheet {sheet!r}. {suggest(sheet, names)}")


def _likely_sheet(sheets: dict[str, Rows], wanted: list[str]) -> str | None:
    """The one sheet that has the wanted columns or, when none are named, that holds a table."""

    def merit(rows: Rows) -> tuple[int, bool, bool]:
        header = rows[locate_header(rows, wanted)] if rows else []
        return count_named(header, wanted), len(rows) > 1, sum(cell != "" for cell in header) > 1

    merits = {name: merit(rows) for name, rows in sheets.items()}
    best = [name for name in sheets if merits[name] == max(merits.values())]
    if len(best) > 1 and merits[best[0]][:2] == (len(wanted), True):
        raise OpenChoiceError(
            f"the sheets {', '.join(map(repr, best))} could each be the table.",
            "Choose one with --sheet (in Python, ReadOptions(sheet=...)).",
            "sheet",
        )
    return best[0] if best else None


def _as_typed(cell: Any) -> Any:
    """A workbook stores 7 as 7.0, and a gap as empty text."""
    if isinstance(cell, str):
        return cell.strip(" ") or None
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell


def _sheet_column(cells: tuple[Any, ...]) -> pd.Series:
    column = pd.Series([_as_typed(cell) for cell in cells], dtype=object)
    return column.infer_objects()


def open_workbook(path: Path, content: bytes | None) -> Any:
    """A workbook on disk, or the one in `content`."""
    from python_calamine import CalamineWorkbook

    with _damage_reported(path):
        return CalamineWorkbook.from_object(str(path) if content is None else io.BytesIO(content))


def read_workbook(path: Path, request: Request) -> Iterator[pd.DataFrame]:
    """The table on a workbook's sheet."""
    sheets: dict[str, Rows] = {}
    empty_above = {}
    with open_workbook(path, request.content) as book:
        named = request.options.sheet
        for title in book.sheet_names if named is None else [_named_sheet(book.sheet_names, named)]:
            with _damage_reported(path):
                sheet = book.get_sheet_by_name(title, load_merged_cells=False)
                sheets[title], empty_above[title] = sheet.to_python(), sheet.start[0] if sheet.start else 0
    request = request.settled(list(sheets.values()))
    title = _likely_sheet(sheets, request.wanted)
    rows = (title and sheets[title]) or [[""]]
    place = locate_header(rows, request.wanted)
    names = column_names(rows[place], request.wanted)
    filled = [at for at in range(place + 1, len(rows)) if rows[at].count("") < len(rows[at])]
    body = [rows[at] for at in filled]
    frame = pd.DataFrame(dict(zip(names, map(_sheet_column, zip(*body, strict=True)), strict=False)))
    frame = frame.reindex(columns=names).set_axis(pd.Index(filled, dtype="int64"))
    frame = without_empty_margins(data_rows(frame, empty_above[title] + 1 if request.numbered else None))
    yield request.finish(frame, nearby=shown_decimal(cell for row in body[:HEADER_WITHIN] for cell in row))


def read_parquet(path: Path, request: Request) -> Iterator[pd.DataFrame]:
    """A Parquet file, whole or in chunks, touching only the columns that are kept."""
    parquet = import_extra("pyarrow.parquet", "parquet", "Reading Parquet")
    with _damage_reported(path):
        file = parquet.ParquetFile(path, pre_buffer=False)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    request = request.settled([[names]])
    wanted = list(dict.fromkeys(names[match_name(names, name)] for name in request.wanted))
    kept = names if request.keep_others else wanted

    def frames() -> Iterator[pd.DataFrame]:
        with file, _damage_reported(path):
            rows = request.chunk_rows
            for part in file.iter_batches(rows, columns=kept) if rows else [file.read(kept)]:
                yield part.to_pandas(ignore_metadata=True, integer_object_nulls=rows is None)

    return map(request.finish, frames())


def read_stat_file(path: Path, request: Request) -> Iterator[pd.DataFrame]:
    """An SPSS, Stata or SAS file. Codes become their value labels, except in the numeric columns."""
    pyreadstat = import_extra("pyreadstat", "statfiles", f"Reading {path.suffix} files")
    with _damage_reported(path):
        frame, details = getattr(pyreadstat, f"read_{STAT_FILES[path.suffix.lower()]}")(str(path))
    request = request.settled([[list(frame.columns)]])
    numeric = {find_column(frame, name) for name in request.numeric or ()}
    for name, meanings in details.variable_value_labels.items():
        if name not in numeric:
            frame[name] = [meanings.get(code, code) for code in frame[name]]
    yield request.finish(frame)

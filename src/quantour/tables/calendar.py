"""Dates as people type them, without guessing between day and month."""

import datetime
import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quantour.base.arrays import Bools
from quantour.base.checks import OpenChoiceError, check_choice
from quantour.tables.names import MISSING_WORDS, find_column, label_key
from quantour.tables.options import DATE_ORDERS

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    month[:length]: str(number) for number, month in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_PART = r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_TIME = r"(?:[ t]\d\d?:\d\d.*)?"
_SEPARATED = re.compile(rf"{_PART}[-/., ]+{_PART}[-/., ]+{_PART}{_TIME}")
_RUN_TOGETHER = re.compile(rf"([0-9]{{4}})([0-9]{{2}})([0-9]{{2}})|(\d\d?)([a-z]{{3}})([0-9]{{4}}){_TIME}")


def _date_in_order(parts: list[str], order: str) -> datetime.date | None:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    month = _MONTH_NUMBERS.get(month, month)
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        date = datetime.date(century + int(year), int(month), int(day))
    except ValueError:
        return None
    return date if date.year >= 1800 else None


def _readings(key: str, date_order: str | None) -> dict[str, datetime.date]:
    """The date under each order that can read it. The order "" marks a spelling that needs none."""
    found = _SEPARATED.fullmatch(key) or _RUN_TOGETHER.fullmatch(key)
    if not found:
        return {}
    parts = [part for part in found.groups() if part]
    if parts[0].isalpha():
        orders = {"": "mdy"}
    elif len(parts[0]) == 4:
        orders = {"": "ymd"}
    elif parts[1].isalpha():
        orders = {"": "ymd" if date_order == "ymd" and len(parts[2]) < 4 else "dmy"}
    else:
        orders = {order: order for order in ([date_order] if date_order else ["dmy", "mdy"])}
    return {label: date for label, order in orders.items() if (date := _date_in_order(parts, order))}


def _is_typed(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.DatetimeTZDtype) or column.dtype.name.startswith("datetime64")


def shown_date_order(frame: pd.DataFrame, names: Sequence[Hashable]) -> str | None:
    """The order of day and month that some columns settle between them; None if no date depends on it."""
    columns = [frame[find_column(frame, name)] for name in names]
    found = [
        (column.name, cell, _readings(label_key(cell), None))
        for column in columns
        if not _is_typed(column)
        for cell in column.dropna().unique()
    ]
    shown = {next(iter(reading)) for _, _, reading in found if len(reading) == 1} - {""}
    if len(shown) == 1:
        return shown.pop()
    for name, cell, reading in found:
        if len(set(reading.values())) > 1:
            raise OpenChoiceError(
                f"In column {name!r}, {cell!r} may be {reading['dmy']:%d %B} or {reading['mdy']:%d %B}.",
                "Say which with --date-order dmy or --date-order mdy (in Python, date_order=...).",
                "date_order",
            )
    return None


def dates(
    frame: pd.DataFrame, name: Hashable, *, date_order: str | None = None
) -> tuple[NDArray[np.datetime64], Bools]:
    """A column as calendar days; times of day are dropped.

    Parameters
    ----------
    frame : DataFrame
    name : str
    date_order : {"dmy", "mdy", "ymd"}, optional
        How to read 03/04/2020. Needed only if no other date in the column shows it.

    Returns
    -------
    days : ndarray of datetime64[D], shape (n,)
        NaT where a cell is missing or invalid.
    invalid : ndarray of bool, shape (n,)
        The cells that hold something other than a date or a spelling of "missing".
    """
    if date_order is not None:
        check_choice(date_order, "date_order", DATE_ORDERS)
    column = frame[find_column(frame, name)]
    if _is_typed(column):
        return column.dt.tz_localize(None).to_numpy().astype("datetime64[D]"), np.zeros(len(column), bool)
    codes, distinct = pd.factorize(column)
    cells = distinct.tolist()
    keys = [label_key(cell) for cell in cells]
    order = date_order or shown_date_order(frame, [name])
    chosen = [next(iter(_readings(key, order).values()), None) for key in keys]
    days = np.array([*chosen, None], dtype="datetime64[D]")
    invalid = np.isnat(days) & [key not in MISSING_WORDS for key in [*keys, ""]]
    if invalid.sum() > 1 and np.isnat(days).all():
        raise ValueError(
            f"Column {name!r} needs dates such as 2020-04-03; it holds {cells[invalid.argmax()]!r}. "
            "In a spreadsheet, format the column as dates."
        )
    return days[codes], invalid[codes]

"""Dates as people type them, without guessing between day, month and year."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quantour.base.arrays import Bools, Floats
from quantour.base.checks import OpenChoiceError, check_choice
from quantour.tables.names import MISSING_WORDS, distinct_cells, find_column, label_key
from quantour.tables.options import DATE_ORDERS

Days = NDArray[np.datetime64]

_MONTHS = "january|february|march|april|may|june|july|august|september|sept|october|november|december"
_TIME = r"(?:,? |t|(?<=[a-z]\d\d):|(?<=\d{4}):)(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:([ap])\.?m)?.*$"
# Spellings that need no order:
_PLAIN = ("%Y-%m-%d", "%Y-%b-%d", "%d-%b-%Y", "%b-%d-%Y", "%b-%d-%y", "%d%b%Y", "%d%b%y")
_BY_ORDER = {"dmy": ("%d-%m-%Y", "%d-%m-%y"), "mdy": ("%m-%d-%Y", "%m-%d-%y"), "ymd": ("%y-%m-%d",)}


def _is_typed(column: pd.Series) -> bool:
    return column.dtype.kind == "M" and not str(column.dtype).startswith("date3")


def _wall_clock(column: pd.Series) -> Days:
    """Typed times as they read where they were taken."""
    return pd.DatetimeIndex(column).tz_localize(None).to_numpy()


def _keys(cells: Sequence[object]) -> pd.Series:
    return pd.Series([label_key(cell) for cell in cells], dtype="string")


def _spelled_alike(keys: pd.Series) -> pd.Series:
    """Each date without its time, with dashes between its parts and three letters for a month."""
    days = keys.str.replace(_TIME, "", regex=True).str.replace(r"(\d)(?:st|nd|rd|th)\b", r"\1", regex=True)
    days = days.str.replace(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+", "", regex=True)
    days = days.str.replace(rf"\b(?:{_MONTHS})\b", lambda month: month[0][:3], regex=True)
    days = days.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
    return days.str.replace(r"[-/., ]+", "-", regex=True)


def _parse(spelled: pd.Series, formats: Sequence[str]) -> Days:
    """Each date under the first format that reads it."""
    days = np.full(len(spelled), "NaT", dtype="datetime64[D]")
    for form in formats:
        if (todo := np.isnat(days)).any():
            found = pd.to_datetime(spelled[todo], format=form, errors="coerce")
            days[todo] = found.where(found.dt.year.between(1800, 2200)).to_numpy()
    return days


def _readings(spelled: pd.Series) -> dict[str, Days]:
    return {order: _parse(spelled, formats) for order, formats in _BY_ORDER.items()}


def _years_spanned(days: Days) -> int:
    return int(np.ptp(days[~np.isnat(days)].astype("datetime64[Y]").astype(int)))


def shown_date_order(frame: pd.DataFrame, names: Sequence[Hashable]) -> str | None:
    """The order of day, month and year that some columns settle between them; None if none depends on it."""
    columns = [frame[find_column(frame, name)] for name in names]
    cells = [
        (column.name, cell)
        for column in columns
        if not _is_typed(column)
        for cell in distinct_cells(column)[1].tolist()
    ]
    spelled = _spelled_alike(_keys([cell for _, cell in cells]))
    open_to_order = np.flatnonzero(spelled.str.fullmatch(r"\d\d?-\d\d?-\d+").to_numpy(dtype=bool))
    readings = _readings(spelled.iloc[open_to_order])
    read = {order: ~np.isnat(days) for order, days in readings.items()}
    readable = np.logical_or.reduce(list(read.values()))
    if not readable.any():
        return None
    orders = [order for order in readings if (read[order] == readable).all()]
    # Days of the month taken for years fill three decades, where a table's own years seldom fill two.
    spans = [_years_spanned(readings[order]) for order in orders]
    if "ymd" in orders and spans[-1] >= 25 and spans[0] <= 20:
        orders.remove("ymd")
    if len(orders) == 1:
        return orders[0]
    rivals = pd.DataFrame({order: readings[order] for order in orders or readings})
    if not (in_doubt := np.flatnonzero(rivals.max(axis=1) > rivals.min(axis=1))).size:
        return orders[0] if orders else None
    name, cell = cells[open_to_order[in_doubt[0]]]
    meanings = rivals.iloc[in_doubt[0]].dropna()
    raise OpenChoiceError(
        f"In column {name!r}, {cell!r} may be {' or '.join(meanings.dt.strftime('%d %B %Y').unique())}.",
        f"Say which with {' or '.join('--date-order ' + order for order in meanings.index)} "
        "(in Python, date_order=...).",
        "date_order",
    )


def _typed_days(keys: pd.Series, order: str | None) -> Days:
    short = "%y-%b-%d" if order == "ymd" else "%d-%b-%y"
    ordered = _BY_ORDER[order] if order else [form for forms in _BY_ORDER.values() for form in forms]
    return _parse(_spelled_alike(keys), [*_PLAIN, short, *ordered])


def dates(frame: pd.DataFrame, name: Hashable, *, date_order: str | None = None) -> tuple[Days, Bools]:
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
        return _wall_clock(column).astype("datetime64[D]"), np.zeros(len(column), bool)
    codes, distinct = distinct_cells(column)
    cells = [*distinct.tolist(), ""]  # the last is for the code of a gap, -1
    keys = _keys(cells)
    days = _typed_days(keys, date_order or shown_date_order(frame, [name]))
    invalid = np.isnat(days) & ~keys.isin(MISSING_WORDS).to_numpy(dtype=bool)
    if invalid.sum() > 1 and np.isnat(days).all():
        raise ValueError(
            f"Column {name!r} needs dates such as 2020-04-03; it holds {cells[invalid.argmax()]!r}. "
            "In a spreadsheet, format the column as dates."
        )
    return days[codes], invalid[codes]


def holds_dates(column: pd.Series) -> bool:
    """Whether most of a column's different cells are dates. A number such as 20200423 does not count."""
    if column.dtype.kind not in "OU":
        return column.dtype.kind == "M"
    keys = _keys(distinct_cells(column.iloc[:: len(column) // 500 + 1])[1].tolist())
    keys = keys[~keys.isin(MISSING_WORDS)]
    shaped = keys[keys.str.contains(r"\d[-/., ]\w+[-/., ]+\d|\d[a-z]{3}\d\d|[a-z]{3}\W+\d+[a-z]*\W+\d\d")]
    return 2 * len(shaped) > len(keys) and 2 * (~np.isnat(_typed_days(shaped, None))).sum() > len(keys)


def day_numbers(frame: pd.DataFrame, name: Hashable, date_order: str | None = None) -> tuple[Floats, Bools]:
    """A column of dates as days since the start of 1970, with the time of day as a fraction; see `dates`."""
    column, epoch, day = frame[find_column(frame, name)], np.datetime64(0, "D"), np.timedelta64(1, "D")
    if _is_typed(column):
        return (_wall_clock(column) - epoch) / day, np.zeros(len(column), bool)
    days, invalid = dates(frame, name, date_order=date_order)
    codes, distinct = distinct_cells(column)
    clock = _keys([*distinct.tolist(), ""]).str.extract(_TIME)
    hours, minutes, seconds = clock.iloc[:, :3].fillna("0").to_numpy(dtype=np.float64).T
    hours = np.where(clock[3].isna(), hours, hours % 12 + 12 * clock[3].isin(["p"]).to_numpy(dtype=bool))
    return (days - epoch) / day + ((3600 * hours + 60 * minutes + seconds) / 86_400)[codes], invalid

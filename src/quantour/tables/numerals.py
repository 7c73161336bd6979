"""Numbers as people type them: decimal commas, thousands marks, and words for "missing"."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from quantour.base.arrays import Bools, Floats
from quantour.base.checks import OpenChoiceError
from quantour.tables.names import MISSING_WORDS, distinct_cells, label_key


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '\N{{RIGHT SINGLE QUOTATION MARK}}]\d{{3}})+"
    digits = rf"(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:{digits})(?:[eE][+-]?\d+)?", re.ASCII)


_PATTERNS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("", "", ", '\N{RIGHT SINGLE QUOTATION MARK}"),
    ",": str.maketrans(",", ".", ". '\N{RIGHT SINGLE QUOTATION MARK}"),
}
_WHOLE = r"-?[0-9]{1,15}"
_IDENTIFIER = r"0[0-9]+|[0-9]{16,}"  # a float would lose the zeros or the last digits


def readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that can read it; empty if it is no number."""
    text = unicodedata.normalize("NFKC", text).strip().replace("\N{MINUS SIGN}", "-")
    return {
        mark: float(text.translate(_TO_PYTHON[mark]))
        for mark, pattern in _PATTERNS.items()
        if pattern.fullmatch(text)
    }


def shown_decimal(cells: Iterable[object]) -> str | None:
    """The decimal mark that most of the cells which allow only one show, if any does."""
    found = (readings(cell) for cell in cells if isinstance(cell, str))
    votes = Counter(next(iter(reading)) for reading in found if len(reading) == 1)
    return None if votes["."] == votes[","] else votes.most_common(1)[0][0]


def _is_missing_word(cell: object) -> bool:
    key = label_key(cell)
    return key in MISSING_WORDS or key == "none"  # as a group label, None is a real answer


def _settle(text: str, name: object, decimal: str | None) -> float:
    """The value of a text that differs by decimal mark."""
    found = readings(text)
    if decimal is None:
        raise OpenChoiceError(
            f"In column {name!r}, {text.strip()!r} may be {found['.']:g} or {found[',']:g}.",
            "Name the decimal mark with --decimal . or --decimal , "
            "(in Python, read_table's ReadOptions(decimal=...)).",
            "decimal",
        )
    return found[decimal]


def _parse_cells(
    cells: np.ndarray, name: object, decimal: str | None, likely: dict[str, str | None]
) -> tuple[Floats, Bools]:
    """Values and invalid marks of distinct cells, one at a time."""
    values = np.full(len(cells), np.nan)
    invalid = np.zeros(len(cells), dtype=bool)
    two_way = []
    for place, cell in enumerate(cells):
        if isinstance(cell, Real | Decimal):
            values[place] = float(cell)
        elif isinstance(cell, str) and (found := set(readings(cell).values())):
            if len(found) > 1:
                two_way.append(place)
            values[place] = found.pop()
        else:
            invalid[place] = not _is_missing_word(cell)
    decimal = decimal or (shown_decimal(cells) if two_way else None)
    for place in two_way:
        values[place] = _settle(cells[place], name, decimal or likely["," if "," in cells[place] else "."])
    return values, invalid


def _parse_distinct(
    cells: np.ndarray, name: object, decimal: str | None, likely: dict[str, str | None]
) -> tuple[Floats, Bools]:
    """As `_parse_cells`, in bulk where the only trouble is words among plain numbers."""
    if (decimal or likely["."]) == ".":
        plain = np.isfinite(pd.to_numeric(cells, errors="coerce"))
        if not any(isinstance(cell, str) and "," in cell for cell in cells[~plain]):
            values, invalid = np.empty(len(cells)), np.zeros(len(cells), dtype=bool)
            values[plain] = cells[plain].astype(np.float64)  # to_numeric does not round correctly
            values[~plain], invalid[~plain] = _parse_cells(cells[~plain], name, decimal, likely)
            return values, invalid
    return _parse_cells(cells, name, decimal, likely)


def parse_numbers(
    column: pd.Series, *, decimal: str | None = None, nearby: str | None = None, points_group: bool = False
) -> tuple[Floats, Bools]:
    """A column's values, NaN where it has none, and a mask of the cells that hold something else.

    The values may be the column's own, so treat them as read-only.

    A cell such as 1,234 follows `decimal`, else the rest of its column, else the mark seen `nearby` in the
    same file; failing those it is refused. 1.234 is in doubt only where `points_group` thousands.
    """
    if column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        invalid = np.zeros(len(values), dtype=bool)
    elif isinstance(column.dtype, pd.StringDtype) and column.str.fullmatch(_WHOLE, na=True).all():
        return column.astype("Int64").to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), dtype=bool)
    else:
        codes, distinct = distinct_cells(column)
        likely = {",": nearby, ".": nearby or (None if points_group else ".")}
        values, invalid = _parse_distinct(np.asarray(distinct.astype(object)), column.name, decimal, likely)
        values, invalid = np.append(values, np.nan)[codes], np.append(invalid, False)[codes]
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values, invalid | infinite


def parse_bounds(column: pd.Series) -> tuple[Floats, Floats]:
    """The number in each cell such as ``<0.1`` or ``>= 90``, and -1 or 1 for its side; else NaN and 0."""
    parts = column.astype(str).str.extract("^ *([<>\u2264\u2265])=?(.*)")
    values = parse_numbers(parts[1].rename(column.name))[0]
    return values, np.where(np.isnan(values), 0.0, np.where(parts[0].isin(["<", "\u2264"]), -1.0, 1.0))


def holds_numbers(column: pd.Series) -> bool:
    """Whether most filled cells are numbers, and none is an identifier such as 007."""
    if column.dtype.kind != "O":
        return column.dtype.kind in "iuf"
    values, invalid = parse_numbers(column.iloc[:: len(column) // 2000 + 1], decimal=".")
    if np.isfinite(values).sum() <= invalid.sum():
        return False
    return not column.astype("string").str.fullmatch(_IDENTIFIER, na=False).any()

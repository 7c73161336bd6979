"""Spell a frame as CSV, a column at a time, with kernels for the digits and the rows."""

import datetime
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quantour.base.arrays import Floats, Ints
from quantour.base.compiled import kernel
from quantour.base.progress import tracked
from quantour.base.threads import run_tasks, slices
from quantour.tables.numerals import readings

Bytes = NDArray[np.uint8]
Fields = tuple[Bytes, Ints, Ints]  # letters, and each row's start and length within them

_CHUNK_ROWS, _CHUNKS_AT_ONCE = 40_000, 8
_FLOAT_WIDTH = 24  # of the longest repr
_SIGNS = r"[=+\-@\uff1d\uff0b\uff0d\uff20]"  # also in full width
_FORMULA = re.compile(rf"[\t\r]|\s*{_SIGNS}.", re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_ANY_SIGN = re.compile(_SIGNS)
_ZERO, _POINT, _MINUS = b"0.-"


@kernel
def _spell_short_decimals(values: Floats, slots: Bytes, lengths: Ints) -> None:
    """Write each value that a few decimals give exactly at the end of its slot; others get length -1."""
    ten = np.uint64(10)  # unsigned, so that dividing by it needs no correction for the sign
    for row in range(len(values)):
        size = abs(values[row])
        decimals, scale = (4, 1e4) if np.rint(size * 1e4) / 1e4 == size else (8, 1e8)
        scaled = np.rint(size * scale)
        if not (scaled < 1e15 and scaled / scale == size):
            lengths[row] = 0 if np.isnan(size) else -1
            continue
        digits, place, last = np.uint64(np.int64(scaled)), _FLOAT_WIDTH, _FLOAT_WIDTH - 1
        for _ in range(decimals):  # a trailing zero is written over by the next digit
            digit, digits = digits % ten, digits // ten
            slots[row, np.uint64(place - 1)] = _ZERO + np.int64(digit)
            place -= (digit != 0) | (place <= last)
        slots[row, np.uint64(place - 1)] = _POINT
        place -= place <= last
        while True:
            place -= 1
            slots[row, np.uint64(place)], digits = _ZERO + np.int64(digits % ten), digits // ten
            if digits == 0:
                break
        if values[row] < 0:
            place -= 1
            slots[row, place] = _MINUS
        lengths[row] = _FLOAT_WIDTH - place


@kernel
def _append_fields(
    letters: Bytes, starts: Ints, lengths: Ints, ending: int, out: Bytes, cursors: Ints
) -> None:
    """Copy one column into its rows, advancing each row's cursor."""
    for row in range(len(starts)):
        cursor, start = cursors[row], starts[row]
        for offset in range(lengths[row]):
            out[np.uint64(cursor + offset)] = letters[np.uint64(start + offset)]
        out[cursor + lengths[row]] = ending
        cursors[row] = cursor + lengths[row] + 1


def _spell(cell: object) -> str:
    """One field. Text that a spreadsheet would run gets an apostrophe; numbers never do."""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    text = str(cell)
    if _FORMULA.match(text) and not readings(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _packed(texts: list[str]) -> Fields:
    joined = "".join(texts)
    sized = texts if joined.isascii() else map(str.encode, texts)
    lengths = np.fromiter(map(len, sized), np.int64, len(texts))
    return np.frombuffer(bytearray(joined, "utf-8"), np.uint8), np.cumsum(lengths) - lengths, lengths


def _float_fields(values: Floats) -> Fields:
    slots, lengths = np.empty((len(values), _FLOAT_WIDTH), np.uint8), np.empty(len(values), np.int64)
    _spell_short_decimals(values, slots, lengths)
    starts = np.arange(1, len(values) + 1) * _FLOAT_WIDTH - lengths
    long = np.flatnonzero(lengths < 0)
    spelled = np.array(list(map(repr, values[long].tolist())), dtype=f"S{_FLOAT_WIDTH}")
    slots[long] = spelled.view(np.uint8).reshape(-1, _FLOAT_WIDTH)
    starts[long], lengths[long] = long * _FLOAT_WIDTH, np.strings.str_len(spelled)
    return slots.reshape(-1), starts, lengths


def _fields(column: pd.Series) -> Fields:
    if column.dtype.kind == "f" and column.dtype.itemsize == 8:
        return _float_fields(column.to_numpy(np.float64, na_value=np.nan, copy=True))
    codes, distinct = pd.factorize(column)
    if column.dtype.kind in "biuf":
        texts = [text.removesuffix(".0") for text in np.asarray(distinct).astype(str).tolist()]
    else:
        texts = np.asarray(distinct.astype(object)).tolist()
        joined = "".join(texts) if distinct.inferred_type == "string" else None
        if joined is None or _NEEDS_QUOTES.search(joined) or _ANY_SIGN.search(joined):
            texts = list(map(_spell, texts))
    letters, starts, lengths = _packed([*texts, ""])
    return letters, starts[codes], lengths[codes]


def csv_chunks(frame: pd.DataFrame, separator: str) -> Iterator[bytes]:
    """The header and then the rows, as UTF-8, in pieces."""
    yield (separator.join(map(_spell, frame.columns)) + "\n").encode()
    endings = (separator * (frame.shape[1] - 1) + "\n").encode()

    def spell_rows(rows: slice) -> bytes:
        columns = [_fields(column) for _, column in frame.iloc[rows].items()]
        widths = sum(lengths for _, _, lengths in columns) + np.int64(len(columns))
        out, cursors = np.empty(widths.sum(), np.uint8), np.cumsum(widths) - widths
        for fields, ending in zip(columns, endings, strict=True):
            _append_fields(*fields, ending, out, cursors)
        return out.tobytes()

    pieces = slices(0 if frame.empty else len(frame), _CHUNK_ROWS)
    batches = slices(len(pieces), _CHUNKS_AT_ONCE)
    for batch in tracked(batches, "Writing" if len(batches) > 1 else None, len(batches)):
        yield from run_tasks(spell_rows, pieces[batch])

"""Read SPSS, Stata and SAS files, whose numbers may stand for labels or dates."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from quantour.base.extras import import_extra
from quantour.tables.encodings import encoding_of
from quantour.tables.names import MISSING_WORDS, find_column, label_key, label_text
from quantour.tables.request import Request, damage_reported

STAT_FILES = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}

_NO_ANSWER = re.compile(
    r"refus|declin|unknown|do ?n.t know|not (?:known|measured|present|applicable|stated|recorded|asked)"
    r"|no (?:answer|response|data)|flagged|inconsistent|implausible|dk$"
)
_TOP_CODE = re.compile(r"\d|\b(?:or|and) (?:more|over|older|above|less|under|below)|top.?cod")
_NINES = re.compile(r"-.*|9+\d(?:\.\d*)?")  # such as 99, 996, 999.4 and any negative code
_STATA_UNITS = {"%td": "D", "%d": "D", "%tc": "ms"}  # counted from 1960


def _without_code(code: Any, label: str) -> str:
    """Stata's numlabel writes each code before its label, as in "9. Refused"."""
    return label.removeprefix(f"{label_text(code)}. ")


def _is_no_measurement(code: float, plain: pd.Index) -> bool:
    """Whether a labelled code lies apart from a column's own values. A labelled 0 is a real none."""
    step = 0 if _NINES.fullmatch(f"{code:g}") else 1
    return code != 0 and not plain.empty and not plain.min() - step <= code <= plain.max() + step


def _with_labels(column: pd.Series, meanings: dict[Any, str], role: str | None) -> pd.Series:
    """A column of categories as its labels, or one of numbers with only its no-answer codes as words."""
    seen = column.value_counts()
    meanings = {code: _without_code(code, label) for code, label in meanings.items() if code in seen.index}
    keys = {code: label_key(label) for code, label in meanings.items()}
    gaps = {code for code, key in keys.items() if key in MISSING_WORDS or _NO_ANSWER.match(key)}
    words = [code for code, key in keys.items() if code not in gaps and not _TOP_CODE.search(key)]
    plain = seen.drop(list(meanings))
    # A few stray codes beside male and female leave it a column of categories.
    categories = plain.empty or (len(words) > 1 and 5 * plain.sum() < seen[words].sum())
    if seen.index.inferred_type != "string" and (role == "numbers" or not (categories or role)):
        gaps |= {code for code in words if _is_no_measurement(code, plain.index)}
        meanings = {code: meanings[code] for code in gaps}
    if not meanings:
        return column
    return column.astype(object).mask(column.isin(meanings), column.map(meanings)).infer_objects()


def _as_encoded(frame: pd.DataFrame) -> pd.DataFrame:
    """Text that was read byte for byte, from a format that does not state its encoding."""
    texts = {name: cells.dropna() for name, cells in frame.items() if cells.dtype.kind == "O"}
    texts = {name: cells for name, cells in texts.items() if pd.api.types.is_string_dtype(cells)}
    encoding = encoding_of("\n".join(cell for cells in texts.values() for cell in cells).encode("latin1"))
    return frame.assign(
        **{name: cells.str.encode("latin1").str.decode(encoding) for name, cells in texts.items()}
    )


def read_stat_file(path: Path, request: Request) -> Iterator[pd.DataFrame]:
    """The table, with categories as their labels and dates as dates."""
    pyreadstat = import_extra("pyreadstat", "statfiles", f"Reading {path.suffix} files")
    kind, encoding = STAT_FILES[path.suffix.lower()], request.options.encoding
    unstated = kind == "xport" and encoding is None
    with damage_reported(path):
        frame, details = getattr(pyreadstat, f"read_{kind}")(
            str(path), encoding="latin1" if unstated else encoding
        )
    frame = _as_encoded(frame) if unstated else frame
    # Only a recogniser says which columns hold text; other callers name those that must be there.
    recognised = request.recogniser is not None
    request = request.settled([[list(frame.columns)]])
    roles = {find_column(frame, name): "text" for name in request.columns if recognised}
    roles |= {find_column(frame, name): "numbers" for name in request.numeric or ()}
    for name, form in details.original_variable_types.items() if kind == "dta" else ():
        shown = re.match(r"%td|%d|%tc", (form or "").replace("%-", "%"))
        if shown and frame[name].dtype.kind in "iuf":
            counts = pd.to_timedelta(frame[name], unit=_STATA_UNITS[shown[0]], errors="coerce")
            frame[name] = np.datetime64("1960-01-01") + counts
    for name, meanings in details.variable_value_labels.items():
        frame[name] = _with_labels(frame[name], meanings, roles.get(name))
    yield request.finish(frame)

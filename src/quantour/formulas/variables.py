"""Take a formula's variables from a table, as numbers or categories, noting every gap."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.checks import as_weights
from quantour.formulas.terms import Gaps, describe_gaps
from quantour.tables.frames import as_frame
from quantour.tables.names import find_column
from quantour.tables.numerals import holds_numbers, parse_numbers

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3  # or later edits of the data would reach a fit
_STARTS_AS_NUMBER = re.compile(r"\W{0,2}\d")


def open_table(data: Any) -> tuple[pd.DataFrame, Any]:
    """The data in pandas, with any declared categories, and the caller's library if it is another."""
    table = as_frame(data).copy(deep=not _COPIES_ON_WRITE)
    native = None if isinstance(data, pd.DataFrame) else nw.from_native(data, pass_through=True)
    if not isinstance(native, nw.DataFrame | nw.LazyFrame):
        return table, None
    for name, dtype in native.collect_schema().items():
        if isinstance(dtype, nw.Categorical | nw.Enum):
            table[name] = pd.Categorical(table[name], getattr(dtype, "categories", None))
    return table, native.implementation


def check_aligned(values: Any, table: pd.DataFrame, name: str) -> None:
    """Values are matched to rows by position, so refuse a Series with the table's index in another order."""
    differs = isinstance(values, pd.Series) and not values.index.equals(table.index)
    if differs and len(values) == len(table) and values.index.isin(table.index).all():
        raise ValueError(f"{name} has the data's index in another order. Make it a column, and name that.")


def holds_labels(column: pd.Series, *, declared: bool) -> bool:
    """Whether a column is text that stands for categories: `declared` to, or not mostly numbers."""
    if column.dtype.kind not in "OU" or declared or isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.kind in "OU"
    filled = column.dropna()
    sample = filled.iloc[:: len(filled) // 500 + 1]
    # Many values such as "91.2 cm" or dates are measurements gone wrong, and are better refused.
    distinct = sample.unique().tolist()
    measured = sum(bool(_STARTS_AS_NUMBER.match(str(cell))) for cell in distinct) > max(
        min(10, len(sample) / 2), len(distinct) / 2
    )
    return not (measured or holds_numbers(sample))


def read_variables(
    table: pd.DataFrame, names: Iterable[str], is_labelled: Callable[[str, pd.Series], bool]
) -> tuple[pd.DataFrame, Gaps, Gaps]:
    """The formula's columns as categories or floats, and where they are missing and unreadable."""
    columns: dict[str, Any] = {}
    missing, unreadable = {}, {}
    for name in names:
        column = table[
            name if name in table.columns and table.columns.is_unique else find_column(table, name)
        ]
        if column.dtype.kind in "mMc":
            raise ValueError(f"Column {name!r} has type {column.dtype}; turn it into numbers, such as days.")
        if is_labelled(name, column):
            columns[name] = column.astype("category").array
            empty = columns[name].codes < 0
        elif column.dtype == np.float64 and np.isfinite(values := column.to_numpy()).all():
            columns[name] = values
            continue
        else:
            columns[name], invalid = parse_numbers(column)
            empty = np.isnan(columns[name]) & ~invalid
            if invalid.any():
                unreadable[f"{name} is not a finite number ({str(column.iloc[invalid.argmax()])!r})"] = (
                    invalid
                )
        if empty.any():
            missing[f"{name} is missing"] = empty
    return pd.DataFrame(columns, index=pd.RangeIndex(len(table)), copy=False), missing, unreadable


def any_gap(gaps: Gaps, count: int) -> Bools:
    """The rows that have a gap for any reason."""
    return np.logical_or.reduce([np.zeros(count, dtype=bool), *gaps.values()])


def take_rows(frame: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    """Some rows, without the categories that only the others have."""
    if len(rows) < len(frame):
        frame = frame.take(rows).reset_index(drop=True)
    labelled = [name for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)]
    if labelled:
        frame = frame.copy(deep=False)
    for name in labelled:
        labels = frame[name].cat
        unused = np.bincount(labels.codes, minlength=len(labels.categories)) == 0
        if unused.any():
            frame[name] = labels.set_categories(labels.categories[~unused])
    return frame


def read_weights(table: pd.DataFrame, sample_weight: Any) -> tuple[Floats, Gaps]:
    """One weight per row, from a column's name or an array. A missing one is 0, and a gap."""
    if sample_weight is None:
        return np.ones(len(table)), {}
    if isinstance(sample_weight, str):
        frame, missing, unreadable = read_variables(table, [sample_weight], lambda *_: False)
        refuse_unreadable(unreadable)
        return as_weights(frame[sample_weight].fillna(0), len(table)), missing
    check_aligned(sample_weight, table, "sample_weight")
    return as_weights(sample_weight, len(table)).copy(), {}


def refuse_unreadable(unreadable: Gaps) -> None:
    """Stop at cells that hold neither a number nor a spelling of "missing"."""
    if unreadable:
        raise ValueError(
            f"Cannot use the data: {describe_gaps(unreadable)}. Correct or empty those cells, "
            "or put a column of categories inside C()."
        )

"""Turn a formula's terms into columns of numbers, the same way for fitting and for new rows."""

import math
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.materializers import PandasMaterializer
from formulaic.parser.types import Factor

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.blocks import ColumnBlocks
from quantour.base.checks import MOST_COLUMNS, row_name
from quantour.formulas.formula import Side
from quantour.formulas.transforms import FUNCTIONS, SPLINES

INTERCEPT = "Intercept"
MOST_CELLS = 200_000_000  # in a design that is expanded from terms or from a sparse matrix

Gaps = dict[str, Bools]  # why some rows have no value, and which


def check_cells(rows: int, columns: int) -> None:
    """Refuse to expand a design that would fill the memory."""
    if rows * columns > MOST_CELLS:
        raise ValueError(
            f"The design may have {MOST_CELLS:,} cells, and this needs {rows:,} rows of {columns:,} columns. "
            "Use fewer rows, categories or terms."
        )


class _Materializer(PandasMaterializer):
    """Records the rows that a term cannot describe, and returns columns without copying them."""

    def __init__(self, frame: pd.DataFrame, borrowed: Mapping[str, Any], levels: Mapping[str, list]) -> None:
        super().__init__(frame, {**borrowed, **FUNCTIONS})
        self.levels = levels
        self.gaps: Gaps = {}
        self.widths: dict[str, int] = {}  # each factor has at least this many columns
        self.dropped = np.zeros(len(frame), dtype=bool)

    @PandasMaterializer.override
    def _check_for_nulls(self, name: str, values: Any, na_action: Any, drop_rows: set[int]) -> None:
        kind, values = values.__formulaic_metadata__.kind, values.__wrapped__
        if kind is Factor.Kind.CATEGORICAL:
            labels = pd.Series(values)
            if name in self.levels:
                bad, reason = ~labels.isin(self.levels[name]), f"{name} is a category that the fit never saw"
            else:
                bad, reason = labels.isna(), f"{name} has no category"
                self.widths[name] = labels.nunique() - 1
                if self.widths[name] == 0:
                    raise ValueError(f"{name} is {labels.dropna().iloc[0]!r} in every row used; remove it")
        elif kind is Factor.Kind.NUMERICAL and name not in self.data:
            total = sum(values.values()) if isinstance(values, dict) else values
            if np.shape(total)[:1] != (self.nrows,):
                raise ValueError(f"{name} must give one value for each row")
            bad = ~np.isfinite(np.asarray(total, dtype=np.float64)).reshape(self.nrows, -1).all(axis=1)
            self.widths[name] = len(values) - 1 if isinstance(values, dict) else 1
            spline = isinstance(values, dict) and any(f"{function}(" in name for function in SPLINES)
            reason = (
                f"the value is outside the range of {name}" if spline else f"{name} is not a finite number"
            )
        else:
            return
        if bad.any():
            self.gaps[reason] = np.asarray(bad)
            if kind is Factor.Kind.CATEGORICAL:  # formulaic would take them for the baseline
                self.dropped |= np.asarray(bad)
                drop_rows.update(np.flatnonzero(bad).tolist())

    @PandasMaterializer.override
    def _is_categorical(self, values: Any) -> bool:
        return (isinstance(values, np.ndarray) and values.dtype.kind == "U") or super()._is_categorical(
            values
        )

    @PandasMaterializer.override
    def _build_model_matrix(self, spec: ModelSpec, drop_rows: Sequence[int]) -> Any:
        terms: Any = spec.formula
        widths = {
            term: math.prod(self.widths.get(factor.expr, 1) for factor in term.factors) for term in terms
        }
        if sum(widths.values()) > MOST_COLUMNS:  # before the columns fill the memory
            widest = max(widths, key=widths.__getitem__)
            raise ValueError(
                f"a model may have {MOST_COLUMNS:,} columns, and this needs {sum(widths.values()):,}, "
                f"of which {widest} takes {widths[widest]:,}. Use fewer categories or terms"
            )
        check_cells(self.nrows, sum(widths.values()))
        return super()._build_model_matrix(spec, drop_rows)

    @PandasMaterializer.override
    def _get_columns_for_term(self, factors: list[dict], spec: ModelSpec, scale: float = 1) -> dict[str, Any]:
        columns = {}
        for backwards in product(*(factor.items() for factor in reversed(factors))):
            names, parts = zip(*reversed(backwards), strict=True)
            column = reduce(np.multiply, (np.asarray(getattr(part, "__wrapped__", part)) for part in parts))
            columns[":".join(names)] = column if scale == 1 else scale * column
        return columns

    @PandasMaterializer.override
    def _combine_columns(self, cols: Sequence[tuple[str, Any]], spec: ModelSpec, drop_rows: Any) -> Any:
        return [column for _, column in cols]


def _materialize(spec: Any, materializer: _Materializer) -> tuple[list[np.ndarray], ModelSpec]:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="error", category=DataMismatchWarning):
            result: Any = materializer.get_model_matrix(spec, output="numpy")
    except DataMismatchWarning:
        raise ValueError("The data hold a category that levels=[...] leaves out; list every one.") from None
    except (FormulaicError, ValueError, TypeError) as error:
        cause = re.sub(r"Unable to evaluate factor `(.*?)`\. \[\w+: (.*)\]", r"in \1, \2", str(error))
        raise ValueError(f"Cannot use the formula: {cause.rstrip('.')}.") from None
    return result.__wrapped__, result.model_spec


def describe_gaps(gaps: Gaps, rows: Ints | None = None) -> str:
    """Each reason with its count and first row. `rows` are the positions in the caller's table."""
    phrases = []
    for reason, bad in gaps.items():
        first, count = int(bad.argmax() if rows is None else rows[bad.argmax()]), int(bad.sum())
        phrases.append(f"{reason} in {row_name(first)}" + (f" and {count - 1:,} more" if count > 1 else ""))
    return "; ".join(phrases)


def _plain_columns(names: list[str], frame: pd.DataFrame) -> ColumnBlocks:
    ones = np.broadcast_to(1.0, len(frame))
    return ColumnBlocks([ones if name == INTERCEPT else frame[name].to_numpy() for name in names], names)


@dataclass(frozen=True, eq=False)
class Terms:
    """One side of a formula, with the knots and categories that it learned from the data."""

    side: Side
    names: list[str]  # of the columns
    spec: ModelSpec | None = field(repr=False)  # None if each term is just a column of numbers

    @property
    def levels(self) -> dict[str, list]:
        """The categories of each categorical factor."""
        states = self.spec.encoder_state.items() if self.spec else ()
        return {name: state["categories"] for name, (_, state) in states if "categories" in state}

    @property
    def spans(self) -> dict[str, list[int]]:
        """The columns that each term, and each column's own name, stands for."""
        terms = self.spec.term_indices.items() if self.spec else ()
        whole = {str(term): list(span) for term, span in terms}
        return whole | {name: [place] for place, name in enumerate(self.names)}

    def evaluate(self, frame: pd.DataFrame) -> tuple[Floats, Gaps]:
        """The columns at complete new rows. Rows that the terms cannot describe are NaN."""
        if self.spec is None:
            return _plain_columns(self.names, frame)[:], {}
        materializer = _Materializer(frame, self.side.borrowed, self.levels)
        matrix = ColumnBlocks(_materialize(self.spec, materializer)[0])[:]
        if materializer.dropped.any():
            matrix, found = np.empty((len(frame), len(self.names))), matrix
            matrix[~materializer.dropped] = found
        for bad in materializer.gaps.values():
            matrix[bad] = np.nan
        return matrix, materializer.gaps


def learn_terms(side: Side, frame: pd.DataFrame, rows: Ints) -> tuple[Terms, ColumnBlocks]:
    """Fix the terms on complete rows, and return their columns there. `rows` number them in messages."""
    if INTERCEPT in side.variables:
        raise ValueError(f"A formula adds its own {INTERCEPT}; leave out or rename the column of that name.")
    numeric = {name for name, dtype in zip(frame.columns, frame.dtypes, strict=True) if dtype.kind == "f"}
    names = [INTERCEPT if term == "1" else ":".join(f.expr for f in term.factors) for term in side.terms]
    if numeric.issuperset(set(names) - {INTERCEPT}):
        return Terms(side, names, None), _plain_columns(names, frame)  # formulaic would double the time
    materializer = _Materializer(frame, side.borrowed, {})
    columns, spec = _materialize(side.terms, materializer)
    if materializer.gaps:
        cause = describe_gaps(materializer.gaps, rows)
        raise ValueError(f"Cannot use the formula: {cause}. Correct or drop those rows, or change the term.")
    return Terms(side, list(spec.column_names), spec), ColumnBlocks(columns, spec.column_names)

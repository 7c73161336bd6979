"""How a design's columns change with one variable: by a small step, or from one category to another."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from quantour.base.arrays import Bools, Floats
from quantour.formulas.design import Design
from quantour.formulas.matrices import Matrix
from quantour.formulas.terms import Gaps
from quantour.regression.matrices import dense

MOST_CATEGORIES = 1000


class Step(NamedTuple):
    """The change in the columns on one side of each row, as the variable rises."""

    change: Matrix  # zero where that side is out of a term's range
    length: Floats


def _has_gap(X: Matrix) -> Bools:
    return np.isnan(X @ np.ones(X.shape[1]))


def steps(design: Design, frame: pd.DataFrame, gaps: Gaps, name: str, X: Matrix) -> tuple[Step, Step, Floats]:
    """The steps to the left and right of each row, and their joint length, which is NaN at a jump."""
    values, spread = frame[name].to_numpy(), float(design.frame[name].std())
    size = 1e-6 * np.abs(values).clip(1e-3 * spread, spread) + 1e-12 * np.abs(values)
    ranges = (dense(design.X.max(axis=0)) - dense(design.X.min(axis=0))).ravel()
    found, jumps = [], np.zeros(len(values), dtype=bool)
    for sign in (-1, 1):
        moved = values + sign * size
        there = design.columns_at(frame.assign(**{name: moved}), gaps, design.predictors)[0]
        outside, change = _has_gap(there), sign * (there - X)
        if sparse.issparse(change):
            change.data[np.repeat(outside, np.diff(change.indptr))] = 0
        else:
            change[outside] = 0
        large = (abs(change) > 1e-4 * abs(X)) * abs(change) * (1 / np.where(ranges > 0, ranges, np.inf))
        jumps |= (large > 0.01).sum(axis=1) > 0
        found.append(Step(change, np.where(outside, 0, np.abs(moved - values))))
    length = found[0].length + found[1].length
    return found[0], found[1], np.where((length > 0) & ~jumps, length, np.nan)


def at_each_category(
    design: Design, frame: pd.DataFrame, gaps: Gaps, name: str
) -> Iterator[tuple[Any, Matrix]]:
    """The columns when every row is put in one category, for each in turn, the baseline first."""
    known = design.frame[name].drop_duplicates().sort_values()
    if len(known) > MOST_CATEGORIES:
        raise ValueError(
            f"Marginal effects compare at most {MOST_CATEGORIES:,} categories; {name!r} has {len(known):,}. "
            "Read them from coef, or from effects if it comes after the bar."
        )
    own = design.X[known.index.to_numpy()][:, design.predictors.columns_of(name)]
    empty = np.flatnonzero(abs(own).sum(axis=1) == 0)  # the baseline is the one with no column of its own
    first = int(empty[0]) if len(empty) else 0
    for place in [first, *(place for place in range(len(known)) if place != first)]:
        column = known.array.take(np.full(len(frame), place))
        X = design.columns_at(frame.assign(**{name: column}), gaps, design.predictors)[0]
        yield known.tolist()[place], X

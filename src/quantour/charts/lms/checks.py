"""What LMS curves refuse in a sample, and what they leave out."""

import numpy as np
from numpy.typing import ArrayLike

from quantour.base.arrays import Bools, Floats
from quantour.base.checks import as_floats, check_finite, row_name
from quantour.charts.lms.families import Distribution
from quantour.charts.screening.vocabulary import CREDIBLE_DISTANCE


def name_of(column: object, otherwise: str = "y") -> str:
    """What a message calls a column."""
    return name if isinstance(name := getattr(column, "name", None), str) and name else otherwise


def check_uncensored(y: ArrayLike) -> None:
    """Refuse cells such as ``<0.1``. Leaving them out would shift every centile."""
    try:
        as_floats(y, "y")
    except ValueError:
        import pandas as pd

        from quantour.tables.numerals import parse_bounds

        cells = pd.Series(np.asarray(y, dtype=object).ravel(), name=name_of(y))
        if (rows := np.flatnonzero(parse_bounds(cells)[1])).size:
            raise ValueError(
                f"{cells.name} is censored in {rows.size:,} of {len(cells):,} rows, first {cells[rows[0]]!r} "
                f"in {row_name(rows[0])}. LMS curves cannot take censored values, and leaving them out would "
                "shift every centile. Use quantour chart (qt.growth_chart), which keeps them."
            ) from None


def entry_errors(y: Floats, found: Distribution) -> Bools:
    """The few values that lie too far from the curves to be believed."""
    distance = np.abs(np.log(y / found.M) / found.S)
    errors = distance > CREDIBLE_DISTANCE * 1.4826 * np.median(distance)
    return errors & (errors.sum() < 0.1 * len(y))


def check_positive(y: Floats, name: str = "y") -> None:
    """Refuse a measurement that has no logarithm, naming its row."""
    if (bad := np.flatnonzero(y <= 0)).size:
        raise ValueError(
            f"LMS needs positive measurements; {name} is zero or negative in {bad.size} of {y.size} "
            f"rows, first {y.flat[bad[0]]:g} in {row_name(bad[0])}. Drop or correct those rows."
        )


def as_finite(values: ArrayLike, name: str) -> Floats:
    """Numbers of any shape, none of which is NaN or infinite."""
    array = as_floats(values, name)
    check_finite(np.atleast_1d(array), name)
    return array


def paired(age: ArrayLike, values: ArrayLike, name: str) -> tuple[Floats, Floats]:
    """Ages, and values that broadcast against them."""
    if name == "y":
        check_uncensored(values)
    ages, others = as_finite(age, "age"), as_finite(values, name)
    sizes = zip(ages.shape[::-1], others.shape[::-1], strict=False)
    if any(first != second and 1 not in (first, second) for first, second in sizes):
        raise ValueError(
            f"{name} needs one value, or one per age; got shape {others.shape} for {ages.shape}."
        )
    return ages, others

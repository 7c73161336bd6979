"""The functions that formulas may call, with formulaic's splines made safe."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from formulaic.transforms import TRANSFORMS, stateful_transform

from quantour.base.checks import MOST_COLUMNS, as_count

MOST_DEGREE = 20


def _spline(name: str, x: Any, df: int | None, knots: Any, state: dict, *rest: Any, **options: Any) -> Any:
    """One of formulaic's splines on sorted knots. It is NaN beyond its range, unless told how to go on."""
    x = np.asarray(x, dtype=np.float64)
    x = np.where(np.isfinite(x), x, np.nan)
    if not state and np.isnan(x).any():  # nothing can be learned, and the caller names the row
        return x
    if not state:
        as_count(
            rest[0] if rest and name == "bs" else options.get("degree", 3),
            "degree",
            least=0,
            most=MOST_DEGREE,
        )
        if df is not None and as_count(df, "df") > (most := min(len(np.unique(x)), MOST_COLUMNS)):
            raise ValueError(f"df may be at most {most:,} for these values; got {df}")
    knots = None if knots is None else np.sort(np.atleast_1d(knots).astype(np.float64)).tolist()
    columns = TRANSFORMS[name](x, df, knots, *rest, _state=state, **{"extrapolation": "clip", **options})
    lower, upper = state["lower_bound"], state["upper_bound"]
    if knots and not lower < knots[0] <= knots[-1] < upper:
        raise ValueError(f"knots must lie strictly between {lower:g} and {upper:g}; got {knots}")
    unknown = np.isnan(x) if "extrapolation" in options else ~((lower <= x) & (x <= upper))
    if unknown.any():
        for column in columns.values():
            column[unknown] = np.nan
    if name != "bs" and options.get("constraints") is None:  # these columns sum to 1
        return FactorValues(columns, spans_intercept=True, drop_field=1)
    return columns


def _guarded(name: str) -> Callable[..., Any]:
    @stateful_transform
    def spline(x: Any, df: Any = None, knots: Any = None, *rest: Any, _state: dict, **options: Any) -> Any:
        return _spline(name, x, df, knots, _state, *rest, **options)

    return spline


@stateful_transform
def _natural_spline(x: Any, df: int | None = None, knots: Any = None, *, _state: dict, **options: Any) -> Any:
    """The curves that R's ns spans: zero at the least x, with df - 1 knots at the quantiles of x."""
    if df is not None and knots is not None:
        raise ValueError("give df or knots, not both")
    if knots is None and not _state and np.isfinite(x).all():
        cuts = np.quantile(x, np.linspace(0, 1, as_count(df, "df", least=2, most=MOST_COLUMNS) + 1))
        if len(np.unique(cuts)) < len(cuts):
            raise ValueError("tied values put two knots in one place; lower df, or give knots=[...]")
        knots = cuts[1:-1]
    columns = _spline("cr", x, None, knots, _state, **options)
    if isinstance(columns, np.ndarray):
        return columns
    return FactorValues(dict(enumerate(list(columns.values())[1:], 1)), spans_intercept=False)


@stateful_transform
def _polynomial(x: Any, degree: int = 1, raw: bool = False, *, _state: dict) -> Any:
    as_count(degree, "degree", most=MOST_DEGREE)
    if not _state and not raw and degree >= (count := len(np.unique(x))):
        raise ValueError(f"degree must be below the {count} different values; got {degree}")
    return TRANSFORMS["poly"](x, degree, raw, _state=_state)


def _category(values: Any, *rest: Any, **options: Any) -> Any:
    """Categories, with 2 rather than 2.0 as a label."""
    values = pd.Series(values)
    if values.dtype.kind == "f" and ((values.abs() < 2**53) & (values == values.round())).all():
        values = values.astype(np.int64)
    return TRANSFORMS["C"](values, *rest, **options)


SPLINES = {"bs": _guarded("bs"), "cr": _guarded("cr"), "cs": _guarded("cr"), "cc": _guarded("cc")}
SPLINES["ns"] = _natural_spline
CATEGORIES = {"C": _category, "factor": _category}
FUNCTIONS = {
    **TRANSFORMS,
    **SPLINES,
    **CATEGORIES,
    "poly": _polynomial,
    "sqrt": np.sqrt,
    "log1p": np.log1p,
    "exp10": lambda x: np.power(10.0, x),
}

"""Find covariates that were computed from others, such as a column of squares.

Their rows lie on a curve, which robust distances mistake for a thin cloud with many outliers.
"""

from collections.abc import Iterator

import numpy as np

from quantour.base.arrays import Floats

_DEGREE = 4
_ROUNDING = 0.02  # of a column's typical deviation: the most that any row may miss the rule by
_SCREENED_ROWS = 300


def _misses(basis: Floats, targets: Floats) -> Floats:
    """The worst row's distance from the least-squares fit, for each target."""
    basis = basis / np.abs(basis).max(axis=0).clip(1e-300)
    return np.abs(targets - basis @ np.linalg.lstsq(basis, targets, rcond=1e-12)[0]).max(axis=0)


def _basis(Z: Floats, kind: str, sources: tuple[int, ...]) -> Floats:
    first = Z[:, sources[0]]
    if kind == "power":
        return np.polynomial.chebyshev.chebvander((first - first.mean()) / (np.ptp(first) or 1), _DEGREE)
    return np.column_stack([np.ones(len(Z)), np.log(first) if kind == "log" else first * Z[:, sources[1]]])


def _rules(Z: Floats) -> Iterator[tuple[str, tuple[int, ...]]]:
    for first in range(Z.shape[1]):
        yield "power", (first,)
        if Z[:, first].min() > 0:
            yield "log", (first,)
        yield from (("product", (first, second)) for second in range(first))


def derived_columns(Z: Floats, standard: Floats) -> dict[int, tuple[int, ...]]:
    """Each column that is a polynomial or the log of another, or the product of two, with those sources.

    `standard` holds the columns in units of their typical deviation. The rows are in sorted order.
    """
    if Z.shape[1] < 2 or len(Z) < 3 * _DEGREE:
        return {}
    some, found = slice(None, None, len(Z) // _SCREENED_ROWS + 1), []
    for kind, sources in _rules(Z):
        for column in np.flatnonzero(_misses(_basis(Z[some], kind, sources), standard[some]) < _ROUNDING):
            if (
                column not in sources
                and (miss := _misses(_basis(Z, kind, sources), standard[:, column])) < _ROUNDING
            ):
                found.append((round(float(miss), 9), -column, sources))
    derived: dict[int, tuple[int, ...]] = {}
    # Over a narrow range x is nearly a polynomial in its square too, but the true rule fits better.
    for _, negative, sources in sorted(found):
        if derived.keys().isdisjoint([-negative, *sources]):
            # A plain copy in other units leaves no fit at all, and is better refused than hidden.
            line = np.column_stack([np.ones(len(Z)), standard[:, sources]])
            if _misses(line, standard[:, -negative]) > 1e-9:
                derived[int(-negative)] = sources
    return derived

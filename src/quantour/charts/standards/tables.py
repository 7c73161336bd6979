"""The published L, M and S of each indicator, for both sexes on one even grid."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import as_file, files

import numpy as np
import pandas as pd

from quantour.base.arrays import Floats, Ints
from quantour.charts.screening.vocabulary import SEXES

FILES = {"who2006": "who2006.csv.gz", "who2007": "who2007.csv", "cdc2000": "cdc2000.csv"}


@dataclass(frozen=True, eq=False)
class Table:
    """One indicator. The grid is even, so that finding a row takes no search.

    Attributes
    ----------
    first, last, spacing : float
        The grid, in days, months or centimetres.
    curves, slopes : ndarray of shape (3, 2 * rows)
        L, M and S for girls and then for boys, and their steps to the next row.
    """

    first: float
    last: float
    spacing: float
    curves: Floats
    slopes: Floats

    def at(self, x: Floats, sex: Ints, *, nearest: bool = False) -> tuple[Floats, Floats, Floats]:
        """L, M and S, linear between rows or from the nearest row. `x` must be within the table."""
        position = x - self.first if self.spacing == 1 else (x - self.first) / self.spacing
        row = (position + 0.5 if nearest else position).astype(np.int64)
        place = row + sex * (self.curves.shape[1] // 2)
        L, M, S = (curve.take(place) for curve in self.curves)
        if not nearest:
            position -= row
            for curve, slope in zip((L, M, S), self.slopes, strict=True):
                curve += position * slope.take(place)
        return L, M, S


@cache
def load_tables(name: str) -> dict[str, Table]:
    """The tables of one of `FILES`, by indicator."""
    with as_file(files("quantour") / "data" / "standards" / FILES[name]) as path:
        published = pd.read_csv(path)
    tables = {}
    for indicator, rows in published.groupby("indicator"):
        by_sex = [rows.loc[rows["sex"] == sex, ["x", "L", "M", "S"]].to_numpy().T for sex in SEXES]
        x = by_sex[0][0]
        spacing = round(np.diff(x).min(), 6)
        grid = np.linspace(x[0], x[-1], round((x[-1] - x[0]) / spacing) + 1)
        curves = np.array([[np.interp(grid, one[0], one[curve]) for one in by_sex] for curve in (1, 2, 3)])
        slopes = np.diff(curves, append=curves[..., -1:])
        tables[str(indicator)] = Table(x[0], x[-1], spacing, curves.reshape(3, -1), slopes.reshape(3, -1))
    return tables

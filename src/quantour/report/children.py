"""What a report may know of the screened rows. No other part of it sees the caller's frame."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from quantour.base.arrays import Floats, Ints
from quantour.charts.chart import GrowthChart
from quantour.charts.screening import screen_visits
from quantour.charts.visits import Visits
from quantour.tables import as_frame, find_column
from quantour.tables.names import label_text

MOST_LISTED = 500  # of flagged rows, and of unscored ones
MOST_DOTS = 2000  # of rows that are not flagged


class Line(NamedTuple):
    """One listed row, as text."""

    row: int
    id: str
    group: str
    values: list[str]  # age, covariates, measures
    centiles: list[str]  # of the measures
    joint_centile: str
    reason: str
    implausible: bool


@dataclass(frozen=True, eq=False)
class Children:
    """Screened rows, and which of them the page shows. Rows are places in the frame, from 0."""

    chart: GrowthChart
    visits: Visits
    scores: pd.DataFrame
    ids: pd.Series | None
    flagged: Ints  # the most unusual first
    unflagged: Ints
    unscored: Ints
    doubts: list[str]  # the warnings of `screen`, which whoever reads the scores should see

    @cached_property
    def listed(self) -> Ints:
        """The flagged rows that the page holds."""
        return self._first_of_each_reason(self.flagged)

    @property
    def listed_unscored(self) -> Ints:
        """The unscored rows that the page holds."""
        return self._first_of_each_reason(self.unscored)

    def _first_of_each_reason(self, rows: Ints) -> Ints:
        """Reasons take turns at the limited places, so that a common one does not hide the rest."""
        reasons = self.scores["reason"].iloc[rows]
        turn = reasons.groupby(reasons, observed=True).cumcount().to_numpy()
        return rows[np.sort(np.argsort(turn, kind="stable")[:MOST_LISTED])]

    @property
    def dots(self) -> Ints:
        """The unflagged rows that the page holds, in order of age and evenly spread over it."""
        by_age = self.unflagged[np.argsort(self.visits.table[self.unflagged, 0], kind="stable")]
        return by_age[np.linspace(0, len(by_age) - 1, min(len(by_age), MOST_DOTS)).round().astype(np.int64)]

    def at(self, rows: Ints) -> tuple[Floats, Floats]:
        """Some rows' predictors and measures."""
        some = replace(self.visits, table=self.visits.table[rows])
        return some.predictors(self.chart.spec), some.values(self.chart.spec)

    def reasons(self, rows: Ints) -> list[tuple[str, int]]:
        """How many of the rows have each reason, the commonest first."""
        return [
            (why, count) for why, count in self.scores["reason"].iloc[rows].value_counts().items() if count
        ]

    def lines(self, rows: Ints) -> list[Line]:
        """The rows as the page's tables show them."""
        ids = [None] * len(rows) if self.ids is None else self.ids.iloc[rows].tolist()
        singles = [f"{name}_centile" for name in self.chart.measures]
        groups, lines = self.chart.groups, []
        for row, id, scores in zip(rows, ids, self.scores.iloc[rows].to_dict("records"), strict=True):
            age, *others = self.visits.table[row]
            group = self.visits.group[row]
            lines.append(
                Line(
                    int(row) + 1,
                    id if isinstance(id, str) else "" if pd.isna(id) else label_text(id),
                    str(groups[group]) if group >= 0 else "",
                    [age_text(age), *("" if np.isnan(value) else f"{value:.7g}" for value in others)],
                    [_centile_text(scores[name]) for name in singles],
                    _centile_text(scores["joint_centile"]),
                    scores["reason"],
                    scores["status"] == "implausible",
                )
            )
        return lines


def age_text(age: float) -> str:
    """An age to four figures, or to its whole number if that has more."""
    return "" if np.isnan(age) else f"{age:.4g}" if abs(age) < 1000 else f"{np.round(age):.9g}"


def _centile_text(centile: float) -> str:
    return "<0.1" if centile < 0.1 else ">99.9" if centile > 99.9 else f"{centile:.1f}"


def screen_children(
    chart: GrowthChart, data: Any, id: str | None, coverage: float, source: dict[str, Any]
) -> Children:
    """Screen a frame, keeping only the chart's own columns and `id`."""
    frame = as_frame(data)
    dates = [find_column(frame, source[key]) for key in ("birth_date", "visit_date") if source.get(key)]
    ids = None if id is None else frame[find_column(frame, id)]
    if ids is not None and ids.name in dates:
        raise ValueError(
            f"A report holds no birth or visit dates, so id cannot be {id!r}; name another column."
        )
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        visits = chart.visits(frame, **source)
    if dates:
        visits = replace(visits, names=["the age from the dates", *visits.names[1:]])
    scores = pd.DataFrame(screen_visits(chart.spec, chart.references, visits, coverage, ()), copy=False)
    scored, marked = scores["flagged"].notna().to_numpy(), scores["flagged"].to_numpy(bool, na_value=False)
    flagged = np.flatnonzero(marked)
    flagged = flagged[np.argsort(scores["depth"].to_numpy()[flagged], kind="stable")]
    # With nothing scored, a warning may quote cells that were put in the wrong column.
    doubts = [str(doubt.message) for doubt in caught if doubt.category is UserWarning and scored.any()]
    unflagged, unscored = np.flatnonzero(scored & ~marked), np.flatnonzero(~scored)
    return Children(chart, visits, scores, ids, flagged, unflagged, unscored, doubts)

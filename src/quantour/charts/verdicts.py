"""Each screened row's status and reason, for joint charts and LMS curves alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from quantour.base.arrays import Bools, Ints
from quantour.charts.spec import ChartSpec
from quantour.charts.visits import NO_GROUP, UNKNOWN_GROUP, Visits

STATUSES = ["ok", "implausible", "missing", "invalid", "out_of_range", "unknown_group"]


class Verdicts:
    """Starts with the rows that cannot be read. Held as codes, so that a million rows share a few strings."""

    def __init__(self, spec: ChartSpec, visits: Visits, groups: Sequence[object]) -> None:
        self._group = visits.group
        self._status, self._reason = (
            np.zeros(len(visits.group), np.int8),
            np.zeros(len(visits.group), np.int32),
        )
        self._phrases = {"": 0}
        known = ", ".join(map(str, groups))
        self.give(visits.group == UNKNOWN_GROUP, "unknown_group", f"{spec.by} is not one of: {known}")
        self.give(visits.group == NO_GROUP, "missing", f"{spec.by} is missing")
        for place, name in reversed(list(enumerate(visits.names))):
            self.give(np.isnan(visits.table[:, place]), "missing", f"{name} is missing")
        for place, name in reversed(list(enumerate(visits.names))):
            is_measure = place >= len(visits.names) - len(spec.measures)
            fault = "is not a positive number" if spec.log and is_measure else "is not valid"
            self.give(visits.invalid[:, place], "invalid", f"{name} {fault}")

    def give(self, rows: Bools | Ints, status: str, reason: str) -> None:
        """Set some rows' status and reason, over any that they had."""
        self._status[rows] = STATUSES.index(status)
        self._reason[rows] = self._phrases.setdefault(reason, len(self._phrases))

    def usable(self, group: int) -> Ints:
        """The rows of a group against which nothing is known yet."""
        return np.flatnonzero((self._group == group) & (self._status == 0))

    def around(self, scores: dict[str, Any]) -> dict[str, Any]:
        """The columns of scores, between the status and the reason."""
        used = np.bincount(self._reason, minlength=len(self._phrases)) > 0
        reasons = pd.Categorical.from_codes(
            (np.cumsum(used) - 1)[self._reason], np.array(list(self._phrases))[used]
        )
        return {"status": pd.Categorical.from_codes(self._status, STATUSES), **scores, "reason": reasons}


def tally(flagged: pd.Series, reason: pd.Series) -> str:
    """A screening in a few lines: how many were flagged or left unscored, and why."""

    def counted(rows: pd.Series) -> str:
        return "".join(f"\n{count:>9,}  {why}" for why, count in reason[rows].value_counts().items() if count)

    unscored, marked = flagged.isna(), flagged.fillna(False)
    scored = len(flagged) - unscored.sum()
    share = marked.sum() / max(scored, 1)
    text = f"Flagged {marked.sum():,} of {scored:,} scored ({share:.1%}){counted(marked)}"
    return text + (f"\nNot scored: {unscored.sum():,}{counted(unscored)}" if unscored.any() else "")

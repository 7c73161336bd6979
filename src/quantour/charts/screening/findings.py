"""Each child's findings in plain words, and how soon the child should be seen."""

from typing import Any

import numpy as np
import pandas as pd

from quantour.base.arrays import Bools, Ints
from quantour.charts.screening.reference import Finding
from quantour.charts.screening.status import Phrases

PRIORITIES = ["urgent", "high", "review", "none"]


def finding_columns(findings: list[tuple[Finding, Ints]], flagged: Bools, cleared: Bools) -> dict[str, Any]:
    """The columns ``priority`` and ``findings``.

    A row that is `flagged` without a finding is for review. One that is not `cleared` either has no priority.
    """
    phrases = Phrases(len(flagged))
    priority = np.full(len(flagged), PRIORITIES.index("none"), np.int8)
    priority[np.flatnonzero(~cleared)] = -1
    priority[np.flatnonzero(flagged)] = PRIORITIES.index("review")
    ranked = sorted(findings, key=lambda found: PRIORITIES.index(found[0].priority))
    for finding, rows in ranked:
        phrases.add(rows, finding.words)
    for finding, rows in reversed(ranked):
        priority[rows] = PRIORITIES.index(finding.priority)
    return {
        "priority": pd.Categorical.from_codes(priority, PRIORITIES, ordered=True, validate=False),
        "findings": phrases.column(),
    }

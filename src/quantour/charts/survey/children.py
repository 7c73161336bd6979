"""Which of a survey's rows are the same child."""

import re

import numpy as np
import pandas as pd

from quantour.base.arrays import Bools, Ints
from quantour.charts.screening.visits import Visits
from quantour.charts.screening.vocabulary import id_columns
from quantour.tables.columns import identifiers

# Columns within which ids may start again.
_PLACES = re.compile(r"(hh|household|house|family|cluster|psu|village)(id|no|num|number|code)?")
_SAME_SEX = 0.9  # of the rows that repeat an id; among different children it is about a half


def repeated_children(frame: pd.DataFrame, visits: Visits, design: list[str]) -> tuple[Ints, Bools] | None:
    """If some child has several rows: each row's child, and the rows that only copy an earlier one."""
    named = visits.layout.subject
    heading = named or next(iter(id_columns(frame.columns)), None)
    if heading is None:
        return None
    child = identifiers(frame, heading)
    child = np.where(child < 0, len(child) + np.arange(len(child)), child)
    if np.bincount(child, minlength=1).max() < 2:
        return None
    places = [name for name in frame.columns if _PLACES.fullmatch(re.sub(r"[\W_]", "", str(name).lower()))]
    for name in [*design, *places]:
        child = pd.factorize(child * (len(child) + 1) + identifiers(frame, name) + 1)[0]
    _, first, child = np.unique(child, return_index=True, return_inverse=True)
    if not (again := first.take(child) != np.arange(len(child))).any():
        return None
    entries = {"child": child, "sex": visits.group, "age": visits.age, "oedema": visits.oedema}
    copies = pd.DataFrame(entries | visits.numbers).duplicated().to_numpy()
    if not named and copies.sum() < _SAME_SEX * again.sum():
        # An id that is only a line on a form is shared by boys and girls. With one sex there is no telling.
        sex = visits.group[again], visits.group[first[child[again]]]
        agree = (sex[0] == sex[1])[(sex[0] >= 0) & (sex[1] >= 0)]
        if agree.sum() < _SAME_SEX * max(len(agree), 1) or not np.isin([0, 1], visits.group).all():
            return None
    return child, copies

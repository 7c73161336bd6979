"""Which of a reference's ages are too rare to chart."""

import numpy as np

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.checks import row_name

ROWS_AT_EACH_END = 30
_SUBJECTS_AT_EACH_END = 10
_LONG_GAP = 0.35  # of the range of ages


def long_gaps(ages: Floats) -> Floats:
    """The ages on either side of each long stretch without children. `ages` are in order."""
    before = np.flatnonzero(np.diff(ages) > _LONG_GAP * (ages[-1] - ages[0]))
    return np.column_stack([ages[before], ages[before + 1]])


def check_no_stray_ages(ages: Floats, source_row: Ints, name: str) -> None:
    """Refuse a few ages far from the rest, or one code such as 999. `ages` are in order."""
    for start, stop in long_gaps(ages):
        for beyond in sorted([ages <= start, ages >= stop], key=np.sum):
            is_code = np.ptp(ages[beyond]) == 0 and stop - start > 0.6 * np.ptp(ages)
            if is_code or beyond.sum() < ROWS_AT_EACH_END:
                raise ValueError(
                    f"Ages in {name} jump from {start:g} to {stop:g}, with only {beyond.sum():,} on the far "
                    f"side, first in {row_name(source_row[beyond].min())}. Correct or drop them."
                )


def within_reach(ages: Floats, subject: Ints) -> Bools:
    """Which rows lie short of where subjects thin out; a curve beyond would follow the few who remain.

    Past the tenth subject from an end, the range goes on as far as the next twenty reach inward.
    `ages` are in order.
    """
    ends = []
    for way in (1, -1):
        first_seen = np.sort(np.unique(subject[::way], return_index=True)[1])
        tenth, thirtieth = ages[::way][first_seen.take([_SUBJECTS_AT_EACH_END - 1, 29], mode="clip")]
        ends.append((tenth, abs(thirtieth - tenth)))
    (youngest, before), (oldest, after) = ends
    least = 0.0253 * (oldest - youngest)  # a month or so of five years, and not a whole number of them
    return (ages >= youngest - max(1.001 * before, least)) & (ages <= oldest + max(1.001 * after, least))

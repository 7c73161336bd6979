"""Put rows in an order that depends only on their values, so that random draws ignore the order given."""

from collections.abc import Sequence

import numpy as np

from quantour.base.arrays import Floats, Ints


def canonical_order(columns: Sequence[Floats]) -> Ints:
    """Sort by the first column, and break ties by the others in turn."""
    order = np.argsort(columns[0])
    repeats = np.diff(columns[0][order]) == 0
    tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
    rows = order[tied]
    order[tied] = rows[np.lexsort([column[rows] for column in reversed(columns)])]
    return order

"""Screening against any reference, partition by partition."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from quantour.base.threads import use_threads
from quantour.charts.docstrings import documented
from quantour.charts.interface import screener_for
from quantour.charts.screening.driver import Screener
from quantour.charts.screening.reference import Columns, GroupCodes, MissingCodes, Source
from quantour.charts.standards.standard import Standard
from quantour.distributed.partitions import evenly_chosen, import_dask, task
from quantour.tables import find_column, label_key

_EXAMINED_ROWS = 10_000
_KEY = "quantour subject key"


def _some_rows(frame: pd.DataFrame, most: int) -> pd.DataFrame:
    return frame.iloc[evenly_chosen(len(frame), most)]


def _screen_partition(frame: pd.DataFrame, screener: Screener) -> pd.DataFrame:
    with use_threads(1):
        screening = screener.run(frame)
    names = screening.names(frame.columns)
    texts = {names[name]: "string" for name in ("reason", "findings") if name in names}  # each has its own
    return frame.assign(**{names[name]: column for name, column in screening.columns.items()}).astype(texts)


@documented
def screen(
    reference: Any,
    data: Any,
    coverage: float | None = None,
    *,
    indices: Sequence[str | float] | None = None,
    standard: str | Standard | None = "who",
    columns: Columns = None,
    groups: GroupCodes = None,
    age_unit: str | None = None,
    birth_date: str | None = None,
    visit_date: str | None = None,
    date_order: str | None = None,
    exact_ages: bool | None = None,
    missing: MissingCodes = (),
    subject: str | None = None,
    check_units: bool = True,
) -> Any:
    """``reference.screen`` of a Dask frame, as a lazy Dask frame with the same partitions.

    One pass now draws 10,000 rows from all partitions. They settle what is judged from whole columns: the
    units, the order of dates, and whether ages are completed. With `subject`, rows are first shuffled so that
    each child's visits share a partition; the index still tells which is which.

    Parameters
    ----------
    reference : Standard, GrowthChart, ReferenceRegion, LMSFit or LMSReference
        What to screen against.
    data : dask.dataframe.DataFrame
        One row per visit.
    coverage : float, optional
        For a joint chart only: the share of the reference that is not flagged, by default 0.95.
    %(indices)s
    %(standard)s
    %(reading)s

    Returns
    -------
    dask.dataframe.DataFrame
        The rows, with the columns that the reference's own `screen` adds.
    """
    if not isinstance(data, import_dask("dask.dataframe").DataFrame):
        raise ValueError(f"data must be a Dask frame; got {type(data).__name__}. In memory, use .screen.")
    screener = screener_for(reference, Source.among(locals()), standard, coverage=coverage, indices=indices)
    if subject:
        ids = data[find_column(data._meta, subject)]  # A1 and a1 are one child
        data = (
            data.assign(**{_KEY: ids.map(label_key, meta=(_KEY, "object"))}).shuffle(_KEY).drop(columns=_KEY)
        )
    drawn = [task(_some_rows, part, _EXAMINED_ROWS // data.npartitions + 1) for part in data.to_delayed()]
    sample = pd.concat(import_dask().compute(*drawn))
    examined = screener.run(sample)
    for doubt in examined.main.status.doubts:
        warnings.warn(doubt, stacklevel=2)
    screener = screener.settled(examined)
    if examined.standard is None:
        screener = replace(screener, standard=None)
    shared = import_dask().delayed(screener, traverse=False)
    meta = _screen_partition(sample[:0], screener)
    return data.map_partitions(_screen_partition, shared, meta=meta)

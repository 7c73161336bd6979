"""Screening against a growth chart, partition by partition."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from quantour.base.threads import use_threads
from quantour.distributed.partitions import evenly_chosen, import_dask, task

if TYPE_CHECKING:
    from quantour.charts import GrowthChart

_CHECKED_ROWS = 10_000


def _some_rows(frame: pd.DataFrame, most: int) -> pd.DataFrame:
    return frame.iloc[evenly_chosen(len(frame), most)]


def _screen_partition(frame: pd.DataFrame, chart: "GrowthChart", options: dict[str, Any]) -> pd.DataFrame:
    with use_threads(1):
        screened = chart.screen(frame, check_units=False, **options)
    return screened.astype({screened.columns[-1]: "string"})  # each partition has its own reasons


def screen(
    chart: "GrowthChart", data: Any, coverage: float = 0.95, *, check_units: bool = True, **options: Any
) -> Any:
    """``chart.screen`` of a Dask frame, as a lazy Dask frame with the same partitions.

    Parameters
    ----------
    chart : GrowthChart
    data : Dask frame
    coverage : float
    check_units : bool
        Refuse data that seem to be in other units. This takes one pass now, to draw 10,000 rows from all
        partitions.
    **options
        As in `GrowthChart.screen`.
    """
    if not isinstance(data, import_dask("dask.dataframe").DataFrame):
        raise ValueError(
            f"data must be a Dask frame; got {type(data).__name__}. In memory, use chart.screen."
        )
    options = {"coverage": coverage, **options}
    meta = _screen_partition(data._meta, chart, options)
    if check_units:
        drawn = [task(_some_rows, part, _CHECKED_ROWS // data.npartitions + 1) for part in data.to_delayed()]
        chart.screen(pd.concat(import_dask().compute(*drawn)), **options)
    return data.map_partitions(
        _screen_partition, import_dask().delayed(chart, traverse=False), options, meta=meta
    )

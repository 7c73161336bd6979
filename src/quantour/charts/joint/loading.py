"""Open a saved chart, or the bundled one."""

from functools import cache
from importlib.resources import as_file, files
from typing import Any

from quantour.base.files import PathLike
from quantour.charts.joint.chart import GrowthChart
from quantour.charts.joint.reference_region import ReferenceRegion
from quantour.charts.joint.storage import read_chart


def load_chart(path: PathLike) -> Any:
    """Read a `GrowthChart` or a `ReferenceRegion` that was saved. Nothing in the file is executed."""
    chart = GrowthChart(*read_chart(path))
    return ReferenceRegion(chart) if chart.spec.age is None else chart


@cache
def nhanes_chart() -> GrowthChart:
    """The joint chart of US children's height and weight from birth to 19 years, by sex.

    It is fitted to NHANES 2011-2018 with the survey's weights. It describes US children as they are, many
    of whom are overweight, and is no standard of health.
    """
    with as_file(files("quantour") / "data" / "nhanes_chart.json") as path:
        return GrowthChart(*read_chart(path))

"""Open a saved reference, or the bundled one."""

from functools import cache
from importlib.resources import as_file, files
from typing import Any

from quantour.base.files import PathLike
from quantour.charts.documents import CURVES, Document, decoding, read_document
from quantour.charts.joint.chart import GrowthChart
from quantour.charts.joint.migration import from_format_1
from quantour.charts.joint.reference_region import ReferenceRegion
from quantour.charts.joint.schema import decode
from quantour.charts.lms.screening import lms_reference
from quantour.charts.lms.storage import read_curves


def load_chart(path: PathLike) -> Any:
    """Read whatever a `save` method or a command wrote. Nothing in the file is executed.

    Returns
    -------
    GrowthChart, ReferenceRegion, LMSFit or LMSReference
        LMS curves come back as one fit, or as a reference if they have groups.
    """
    return from_document(read_document(path))


def from_document(document: Document) -> Any:
    """The reference in a file that has been read."""
    if document.format == CURVES:
        fits: Any
        fits, by, measure = read_curves(document)
        return fits[None] if by is None else lms_reference(fits, measure=measure or "y", by=by)
    with decoding(document.path):
        chart = GrowthChart(
            *decode(from_format_1(document.content) if document.version == 1 else document.content)
        )
    return ReferenceRegion(chart) if chart.spec.age is None else chart


@cache
def nhanes_chart() -> GrowthChart:
    """The joint chart of US children's height and weight from birth to 19 years, by sex.

    It is fitted to NHANES 2011-2018 with the survey's weights. It describes US children as they are, many
    of whom are overweight, and is no standard of health.
    """
    with as_file(files("quantour") / "data" / "nhanes_chart.json") as path:
        return load_chart(path)

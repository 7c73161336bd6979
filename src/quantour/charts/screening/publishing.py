"""What every reference can put on paper."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from quantour.base.arrays import Floats
from quantour.base.checks import as_vector, suggest
from quantour.base.files import PathLike, replacing
from quantour.charts.screening.driver import Screener
from quantour.charts.screening.panels import Panel
from quantour.charts.screening.reference import Reference
from quantour.charts.screening.vocabulary import AGE_UNITS, sex_of
from quantour.tables import label_key


def write_clinical_chart(
    screener: Screener, path: PathLike, data: Any, group: object, paper: str, lines: str | None
) -> None:
    """Write the PDF that `clinical_chart` describes."""
    from quantour.plots.clinical import clinical_pdf

    if not str(path).lower().endswith(".pdf"):
        raise ValueError(f"A clinical chart is a PDF, so {path} must end in .pdf.")
    groups = _places(screener.reference.needs.groups, group)
    with replacing(path) as scratch:
        scratch.write_bytes(clinical_pdf(screener, groups, paper, lines, data))


def line_table(
    reference: Reference,
    levels: Floats,
    heading: Callable[[float], str],
    ages: ArrayLike | None = None,
    group: object = None,
) -> pd.DataFrame:
    """The curves of the printed chart as a table, for every group or for one."""
    needs, tables = reference.needs, []
    for place in _places(needs.groups, group):
        panels = reference.panels(place, None)
        for panel in panels:
            asked = ages is not None and panel.x_name == panels[0].x_name
            x = as_vector(ages, "ages") if ages is not None and asked else _round_values(panel)
            keys: dict[str, Any] = {} if needs.by is None else {needs.by: needs.groups[place]}
            keys |= {"measure": panel.name, **dict(panel.held), panel.x_name: x}
            lines = dict(zip(map(heading, levels), panel.at(x, ndtri(levels)).T, strict=True))
            tables.append(pd.DataFrame(keys | lines).dropna(how="all", subset=list(lines)))
    table = pd.concat(tables, ignore_index=True)
    lines_last = sorted(table.columns, key=lambda name: name in set(map(heading, levels)))
    return table[lines_last]


def _round_values(panel: Panel) -> Floats:
    """Each month, each day or week of a table in those, or else about a hundred round values."""
    first, last = panel.x[0], panel.x[-1]
    step = AGE_UNITS["months"] / AGE_UNITS[panel.x_unit] if panel.x_unit == "years" else 1.0
    if panel.x_unit is None:
        step = 0.5 if panel.x_name.endswith("_cm") else 10 ** np.floor(np.log10((last - first) / 50))
    counts = np.arange(np.ceil(first / step - 1e-6), np.floor(last / step + 1e-6) + 1)
    return counts * step + 0.0  # birth would otherwise be -0


def _places(groups: tuple[str | None, ...], group: object) -> list[int]:
    if group is None:
        return list(range(len(groups)))
    alike = [
        label_key(name) == label_key(group) or (sex_of(name) is not None and sex_of(name) == sex_of(group))
        for name in groups
    ]
    if not any(alike):
        raise ValueError(f"The reference has no group {group!r}. {suggest(group, groups)}")
    return [alike.index(True)]

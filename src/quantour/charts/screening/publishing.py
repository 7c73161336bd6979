"""What every reference can put on paper."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from quantour.base.arrays import Floats
from quantour.base.checks import as_levels, as_vector, suggest
from quantour.base.files import PathLike, replacing
from quantour.charts.screening.driver import Screener
from quantour.charts.screening.panels import SD_LEVELS, Panel, centile_heading, sd_heading
from quantour.charts.screening.reference import Reference
from quantour.charts.screening.vocabulary import AGE_UNITS, CENTILES, sex_of
from quantour.tables import label_key

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Publishing:
    """The printed chart, tables and child's path of a reference that has a `screener`."""

    screener: Callable[..., Screener]

    def clinical_chart(
        self,
        path: PathLike,
        data: Any = None,
        *,
        group: object = None,
        paper: str = "a4",
        lines: str | None = None,
        **options: Any,
    ) -> None:
        """Write a PDF to plot children on by hand: a gridded page for each measure and range of ages.

        Parameters
        ----------
        path : path
        data : frame, optional
            One child's visits, to draw with their findings. Only that child's pages are then printed.
        group : optional
            Print only this group, such as "female".
        paper : {"a4", "letter"}
        lines : {"centiles", "sd"}, optional
            By default SD lines from -3 to +3 for WHO, and centiles for any other reference.
        **options
            How to read `data`, as in `screen`.
        """
        from quantour.plots.clinical import clinical_pdf

        if not str(path).lower().endswith(".pdf"):
            raise ValueError(f"A clinical chart is a PDF, so {path} must end in .pdf.")
        screener = self.screener(**options)
        with replacing(path) as scratch:
            scratch.write_bytes(
                clinical_pdf(screener, _places(screener.reference.needs.groups, group), paper, lines, data)
            )

    def plot_path(self, data: Any, **options: Any) -> "Figure":
        """Draw one child's visits and findings on each single chart. `options` are those of `screen`."""
        from quantour.plots.paths import plot_path

        return plot_path(self.screener(**options), data)

    def centile_table(self, ages: ArrayLike | None = None, *, tau: ArrayLike = CENTILES) -> pd.DataFrame:
        """Every group's centiles of every measure, in one table to publish.

        `ages` are exact, in the reference's unit or a standard's months. By default they are monthly.
        """
        return line_table(self.screener().reference, as_levels(tau), centile_heading, ages)

    def sd_table(self, ages: ArrayLike | None = None) -> pd.DataFrame:
        """As `centile_table`, with the lines from -3 to +3 standard deviations."""
        return line_table(self.screener().reference, SD_LEVELS, sd_heading, ages)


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

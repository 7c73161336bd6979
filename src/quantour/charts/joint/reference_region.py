"""A joint reference without an age."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from quantour.base.files import PathLike
from quantour.charts.joint.chart import Covariates, GrowthChart
from quantour.charts.screening.driver import Screener
from quantour.charts.screening.vocabulary import CENTILES
from quantour.geometry import Region


@dataclass(frozen=True, eq=False, repr=False)
class ReferenceRegion:
    """A joint reference for values that do not depend on age, from `reference_region` or `load_chart`."""

    _chart: GrowthChart

    @property
    def measures(self) -> tuple[str, ...]:
        """The names of the measures."""
        return self._chart.measures

    @property
    def groups(self) -> list[str | None]:
        """The groups' labels; ``[None]`` without groups."""
        return self._chart.groups

    @property
    def notes(self) -> list[str]:
        """Plain statements of what was left out or assumed."""
        return self._chart.notes

    def screen(self, data: Any, coverage: float = 0.95, **options: Any) -> Any:
        """Score every row, and flag those outside the region; see `GrowthChart.screen`."""
        return self.screener(coverage, **options).screen(data)

    def screener(self, coverage: float = 0.95, **options: Any) -> Screener:
        """The driver behind `screen`, given its options."""
        return self._chart.screener(coverage, **options)

    def region(
        self,
        *,
        p: float | None = None,
        coverage: float | None = None,
        group: object = None,
        covariates: Covariates = None,
    ) -> Region:
        """The region with tangent mass `p`, or that holds `coverage` of new people."""
        return self._chart.region(0, p=p, coverage=coverage, group=group, covariates=covariates)

    def centiles(
        self,
        measure: str | float,
        *,
        group: object = None,
        tau: ArrayLike = CENTILES,
        covariates: Covariates = None,
    ) -> pd.Series:
        """One measure's centiles, by level. Those beyond a limit of detection are NaN."""
        return (
            self._chart.centiles(measure, [0], group=group, tau=tau, covariates=covariates)
            .iloc[0]
            .rename(measure)
        )

    def report(self, path: PathLike, data: Any = None, **options: Any) -> None:
        """Write one offline HTML page; see `GrowthChart.report`."""
        self._chart.report(path, data, **options)

    def save(self, path: PathLike) -> None:
        """Write the reference as JSON, atomically. `load_chart` reads it back."""
        self._chart.save(path)

    def summary(self) -> str:
        """What was fitted on how many people, and the notes."""
        return self._chart.summary()

    def __repr__(self) -> str:
        return self.summary()

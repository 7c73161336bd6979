"""A standard as a reference to screen against."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from quantour.base.arrays import Floats
from quantour.base.checks import check_choice
from quantour.charts.screening.ages import MONTH, YEAR
from quantour.charts.screening.panels import Panel
from quantour.charts.screening.reference import Needs, Scores
from quantour.charts.screening.status import RowStatus
from quantour.charts.screening.units import typical_size
from quantour.charts.screening.visits import Visits
from quantour.charts.screening.vocabulary import SEXES
from quantour.charts.standards.indicators import oldest
from quantour.charts.standards.panels import INDICATORS, standard_panel
from quantour.charts.standards.scoring import score_visits

_TITLES = {"who": "the WHO standards", "cdc": "the CDC charts"}
_CREDITS = {
    "who": "WHO Child Growth Standards (2006) under five years, and the WHO growth reference (2007) from "
    "then on. The tables are the World Health Organization's, which does not endorse quantour.",
    "cdc": "CDC growth charts (2000) with the extended BMI centiles (2022) from two years, and WHO Child "
    "Growth Standards (2006) before. The tables are those of the US National Center for Health Statistics "
    "and of the World Health Organization, and neither endorses quantour.",
}
_NEEDS = Needs(
    ("height_cm", "weight_kg", "head_cm", "arm_cm", "triceps_mm", "subscapular_mm"),
    "age_months",
    "days",
    "sex",
    SEXES,
    stature="height_cm",
    is_standard=True,
)


@dataclass(frozen=True)
class StandardScorer:
    """A standard as the screening driver sees it. Beside a chart, only its findings are needed."""

    name: str
    centiles: bool = True
    needs: Needs = field(default=_NEEDS, repr=False)
    caveats = ()

    @classmethod
    def named(cls, name: object, *, centiles: bool = True) -> Self:
        """The standard that a user names, in any case."""
        check_choice(key := str(name).casefold(), "The standard", _TITLES)
        return cls(key, centiles)

    @property
    def title(self) -> str:
        return _TITLES[self.name]

    @property
    def prefix(self) -> str:
        return f"{self.name}_"

    @property
    def notes(self) -> list[str]:
        return [
            _CREDITS[self.name],
            "The cut-offs are the customary ones. The priorities are quantour's own ordering.",
        ]

    @property
    def credit(self) -> str:
        return _CREDITS[self.name]

    def shown_months(self, visits: Visits) -> float:
        """The age at which pictures of these children can stop."""
        months = np.nanmax(visits.age, initial=0) / MONTH
        return next(end for end in (24, 61, 121, np.inf) if months <= end)

    def panels(self, group: int, visits: Visits | None) -> list[Panel]:
        months = np.inf if visits is None else self.shown_months(visits)
        panels = [standard_panel(self.name, indicator, group, months) for indicator in INDICATORS]
        return [p for p in panels if visits is None or (~np.isnan(p.points(visits)).any(axis=1)).any()]

    def medians(self, visits: Visits) -> tuple[Floats, Floats]:
        days = visits.age.clip(0, oldest(self.name))
        return days, np.column_stack(
            [
                typical_size(name, days / YEAR) if name in visits.numbers else days
                for name in self.needs.measures
            ]
        )

    def change(self, answer: object, subject: object) -> None:
        return None

    def score(self, visits: Visits, status: RowStatus) -> Scores:
        return score_visits(self.name, visits, status, centiles=self.centiles)

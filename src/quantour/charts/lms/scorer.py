"""LMS curves as a reference to screen against."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from quantour.base.arrays import Floats
from quantour.base.checks import check_choice
from quantour.charts.lms.model import CurveModel, SplineCurves
from quantour.charts.lms.transform import TAILS
from quantour.charts.screening.ages import refuse_coarse_ages
from quantour.charts.screening.centiles import centile_of
from quantour.charts.screening.panels import CENTILE_LINES, Panel
from quantour.charts.screening.reference import Needs, Scores
from quantour.charts.screening.status import RowStatus
from quantour.charts.screening.visits import Visits
from quantour.charts.screening.vocabulary import axis_label, in_words, low_and_high, role


@dataclass(frozen=True, eq=False)
class LMSScorer:
    """Each group's curves, the names of the columns that they score, and the rule for the tails."""

    curves: Mapping[Any, CurveModel]
    measure: str
    age: str | None = None
    by: str | None = None
    tails: str = "plain"
    prefix = "lms_"
    caveats = ()

    def __post_init__(self) -> None:
        check_choice(self.tails, "tails", TAILS)
        if len({(curves.age_unit, curves.age_step) for curves in self.curves.values()}) > 1:
            raise ValueError("The groups' curves count age in different ways; screen each group on its own.")

    @cached_property
    def needs(self) -> Needs:
        """The columns that screening reads."""
        first = next(iter(self.curves.values()))
        return Needs(
            (self.measure,),
            self.age or "_".join(filter(None, ["age", first.age_unit])),
            first.age_unit,
            self.by,
            tuple(self.curves),
            age_step=0.0 if role(self.age) else first.age_step,  # whole centimetres are not completed ones
            exact_ages=first.exact_ages,
        )

    @property
    def title(self) -> str:
        """What a summary calls it."""
        return f"LMS curves of {in_words(self.measure)}"

    @property
    def notes(self) -> list[str]:
        """What a report says of the curves."""
        rule = "plain LMS" if self.tails == "plain" else "rescaled beyond 3 by WHO's rule"
        return [f"The z-scores on the curves are {rule}. Those beyond 2 are listed for a look."]

    @property
    def credit(self) -> str:
        """What a printed chart says of its source."""
        fits = [curves for curves in self.curves.values() if isinstance(curves, SplineCurves)]
        if len(fits) < len(self.curves):
            return f"{self.title}, from a table supplied by the user."
        groups = f" in {len(fits)} groups" * (len(fits) > 1)
        return (
            f"A locally fitted reference: {self.title}, fitted to {sum(fit.n for fit in fits):,} "
            f"rows{groups}. It describes that sample, and is not a WHO or CDC standard."
        )

    def panels(self, group: int, visits: Visits | None) -> list[Panel]:
        """The group's centile curves."""
        curves, measure = list(self.curves.values())[group], self.measure
        ages = np.linspace(0, 1, 240) ** 1.5 * np.ptp(curves.covered) + curves.covered[0]  # closer in infancy

        def points(some: Visits) -> Floats:
            covered = ~np.isnan(curves.at(some.age, some.interval).M)
            return np.column_stack([np.where(covered, some.age, np.nan), some.numbers[measure]])

        labels = (
            measure,
            self.needs.age or "",
            axis_label(self.needs.age or ""),
            self.needs.age_unit,
            axis_label(measure),
        )
        return [
            Panel(
                *labels, ages, lambda x, z: curves.at(x[:, None]).value(z, self.tails), CENTILE_LINES, points
            )
        ]

    def medians(self, visits: Visits) -> tuple[Floats, Floats]:
        """The covered age nearest to each row's, and the median there."""
        nearest, medians = np.full((2, len(visits.age)), np.nan)
        for place, curves in enumerate(self.curves.values()):
            rows = visits.group == place
            nearest[rows] = visits.age[rows].clip(*curves.covered)
            medians[rows] = curves.at(nearest[rows]).M
        return nearest, medians[:, None]

    def change(self, answer: object, subject: object) -> None:
        """LMS curves have no model of change."""

    def score(self, visits: Visits, status: RowStatus) -> Scores:
        """Each row's z-score. A report lists those beyond 2."""
        measure, z = self.measure, np.full(len(visits.age), np.nan)
        aged = ~np.isnan(visits.age) & ~refuse_coarse_ages(visits, self.needs, status)
        for place, curves in enumerate(self.curves.values()):
            rows = np.flatnonzero(aged & (visits.group == place))
            y, found = visits.numbers[measure][rows], curves.at(visits.age[rows], visits.interval[rows])
            z[rows], M = found.zscore(y, self.tails), found.M
            absurd = found.is_implausible(y) | np.isnan(z[rows])  # WHO's rule needs z = 3 to exist
            for side, words in zip((y < M, y > M), low_and_high(measure), strict=True):
                status.give(rows[absurd & side], "implausible", f"very {words}")
            (youngest, oldest), unit = curves.age_range, curves.age_unit
            outside = f"is outside the reference's {youngest:g} to {oldest:g} {unit or ''}"
            status.give(rows[np.isnan(M)], "out_of_range", f"{visits.age_beside(unit)} {outside}")
        rule = pd.Categorical.from_codes(np.zeros(len(z), dtype=np.int8), [self.tails])
        columns = {f"{measure}_centile": centile_of(z), f"{measure}_z": z, "tails": rule}
        return Scores(columns, {measure: z}, ~np.isnan(z), np.abs(z) > 2)

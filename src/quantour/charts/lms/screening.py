"""LMS curves as a reference to screen against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from quantour.base.arrays import Floats
from quantour.base.checks import check_choice
from quantour.base.files import PathLike
from quantour.charts.lms.curves import LMSCurves
from quantour.charts.lms.fitting import LMSFit
from quantour.charts.lms.transform import TAILS
from quantour.charts.screening.ages import refuse_coarse_ages
from quantour.charts.screening.centiles import centile_of
from quantour.charts.screening.driver import Screener
from quantour.charts.screening.panels import CENTILE_LINES, Panel
from quantour.charts.screening.publishing import Publishing
from quantour.charts.screening.reference import Needs, Scores, Source
from quantour.charts.screening.status import RowStatus
from quantour.charts.screening.visits import Visits
from quantour.charts.screening.vocabulary import axis_label, in_words, low_and_high, role
from quantour.charts.standards.standard import Standard, findings_from
from quantour.tables.frames import headings_of, materialised
from quantour.tables.names import name_key

Curves = LMSCurves | Mapping[str, LMSCurves]


@dataclass(frozen=True, eq=False)
class LMSReference(Publishing):
    """LMS curves with the names of the columns that they score, from `lms_reference`."""

    curves: Mapping[Any, LMSCurves]
    needs: Needs
    tails: str
    prefix = "lms_"
    caveats = ()

    @property
    def title(self) -> str:
        """What a summary calls it."""
        return f"LMS curves of {in_words(self.needs.measures[0])}"

    @property
    def notes(self) -> list[str]:
        """What a report says of the curves."""
        rule = "plain LMS" if self.tails == "plain" else "rescaled beyond 3 by WHO's rule"
        return [f"The z-scores on the curves are {rule}. Those beyond 2 are listed for a look."]

    @property
    def credit(self) -> str:
        """What a printed chart says of its source."""
        fits = [curves for curves in self.curves.values() if isinstance(curves, LMSFit)]
        if len(fits) < len(self.curves):
            return f"{self.title}, from a table supplied by the user."
        groups = f" in {len(fits)} groups" * (len(fits) > 1)
        return (
            f"A locally fitted reference: {self.title}, fitted to {sum(fit.n for fit in fits):,} "
            f"rows{groups}. It describes that sample, and is not a WHO or CDC standard."
        )

    def panels(self, group: int, visits: Visits | None) -> list[Panel]:
        """The group's centile curves."""
        curves, (measure,) = list(self.curves.values())[group], self.needs.measures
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

    def screen(self, data: Any, *, standard: str | Standard | None = "who", **options: Any) -> Any:
        """As `screen_lms`, which lists the options."""
        return self.screener(standard=standard, **options).screen(data)

    def screener(self, *, standard: str | Standard | None = "who", **options: Any) -> Screener:
        """The driver behind `screen`, given its options."""
        return Screener(self, Source(**options), findings_from(standard))

    def report(self, path: PathLike, data: Any, *, id: str | None = None, **options: Any) -> None:
        """Write one offline HTML page about a screening. `id` is the column that names each child."""
        from quantour.report.page import write_screening

        write_screening(self.screener(**options), path, data, id)

    def save(self, path: PathLike) -> None:
        """Write fitted curves as JSON, atomically. `qt.load_chart` reads them back."""
        from quantour.charts.lms.storage import write_curves

        fits = {name: curves for name, curves in self.curves.items() if isinstance(curves, LMSFit)}
        if len(fits) < len(self.curves):
            raise ValueError("Only fitted curves are saved; a published table is its own file.")
        write_curves(path, fits, self.needs.by, self.needs.measures[0])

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
        (measure,), z = self.needs.measures, np.full(len(visits.age), np.nan)
        aged = ~np.isnan(visits.age) & ~refuse_coarse_ages(visits, self.needs, status)
        for place, curves in enumerate(self.curves.values()):
            rows = np.flatnonzero(aged & (visits.group == place))
            y, found = visits.numbers[measure][rows], curves.at(visits.age[rows], visits.interval[rows])
            z[rows], M = found.zscore(y, self.tails), found.M
            absurd = found.is_implausible(y) | np.isnan(z[rows])  # WHO's rule needs z = 3 to exist
            for side, words in zip((y < M, y > M), low_and_high(measure), strict=True):
                status.give(rows[absurd & side], "implausible", f"very {words}")
            outside = "{} is outside the reference's {:g} to {:g}".format(
                visits.age_heading, *curves.age_range
            )
            status.give(rows[np.isnan(M)], "out_of_range", outside)
        rule = pd.Categorical.from_codes(np.zeros(len(z), dtype=np.int8), [self.tails])
        columns = {f"{measure}_centile": centile_of(z), f"{measure}_z": z, "tails": rule}
        return Scores(columns, {measure: z}, ~np.isnan(z), np.abs(z) > 2)


def lms_reference(
    reference: Curves, *, measure: str, age: str | None = None, by: str | None = None, tails: str = "plain"
) -> LMSReference:
    """Name the columns that LMS curves score, for `.screen`, `.report` and ``qt.distributed.screen``.

    `screen_lms` describes the parameters.
    """
    check_choice(tails, "tails", TAILS)
    curves = _curves_by_group(reference, by)
    first = next(iter(curves.values()))
    step = 0.0 if role(age) else first.age_step  # whole centimetres are not completed ones
    age = age or "_".join(filter(None, ["age", first.age_unit]))
    needs = Needs(
        (measure,), age, first.age_unit, by, tuple(curves), age_step=step, exact_ages=first.exact_ages
    )
    return LMSReference(curves, needs, tails)


def screen_lms(
    reference: Curves,
    data: Any,
    *,
    measure: str,
    age: str | None = None,
    by: str | None = None,
    tails: str = "plain",
    standard: str | Standard | None = "who",
    columns: Mapping[str, str | None] | None = None,
    groups: Mapping[Any, str] | None = None,
    age_unit: str | None = None,
    birth_date: str | None = None,
    visit_date: str | None = None,
    date_order: str | None = None,
    exact_ages: bool | None = None,
    missing: Sequence[float] | float = (),
    subject: str | None = None,
    check_units: bool = True,
) -> Any:
    """Every row of `data` with its z-score and centile, or with the reasons that it has none.

    Parameters
    ----------
    reference : LMSCurves, or dict of label to LMSCurves
        From `fit_lms`, `lms_table` or `lms_tables`.
    data : frame
    measure : str
        The column to score, in the unit of the curves.
    age : str, optional
        The column of ages, if its heading does not show it. For a weight-for-length table, the lengths.
    by : str, optional
        The column whose labels pick the curves from a dict.
    tails : {"plain", "who"}
        Whether to rescale z-scores beyond -3 and 3, as WHO does for weight and BMI.
    standard : {"who", "cdc"} or None
        The standard whose findings are added, if the table allows.
    columns, groups, age_unit, birth_date, visit_date, date_order, exact_ages, missing, subject, check_units
        How to read the table, as in `Standard.screen`.

    Returns
    -------
    frame
        The caller's kind of frame, plus ``status``, ``<measure>_centile`` (0 to 100), ``<measure>_z``,
        ``tails`` and ``reason``, and with a standard ``priority`` and ``findings``. If a name is taken, they
        get the prefix ``lms_``.
    """
    data = materialised(data)
    name = next(
        (str(heading) for heading in headings_of(data) if name_key(heading) == name_key(measure)), measure
    )
    return lms_reference(reference, measure=name, age=age, by=by, tails=tails).screen(
        data,
        standard=standard,
        columns=columns,
        groups=groups,
        age_unit=age_unit,
        birth_date=birth_date,
        visit_date=visit_date,
        date_order=date_order,
        exact_ages=exact_ages,
        missing=missing,
        subject=subject,
        check_units=check_units,
    )


def _curves_by_group(reference: Curves, by: str | None) -> Mapping[Any, LMSCurves]:
    if isinstance(reference, LMSCurves):
        if by is not None:
            raise ValueError(f"by={by!r} needs a dict with curves for each group, such as lms_tables gives.")
        return {None: reference}
    sets = list(reference.values()) if isinstance(reference, Mapping) else []
    if not sets or not all(isinstance(curves, LMSCurves) for curves in sets):
        raise ValueError(
            f"reference must come from fit_lms, lms_table or lms_tables; got {type(reference).__name__}."
        )
    if by is None:
        raise ValueError(
            f"The reference has the groups {list(reference)}; name their column in data with by=."
        )
    if len({(curves.age_unit, curves.age_step) for curves in sets}) > 1:
        raise ValueError("The groups' curves count age in different ways; screen each group on its own.")
    return reference

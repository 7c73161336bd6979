"""`qt.standard`: the WHO and CDC growth standards, ready to screen against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from quantour.base.arrays import Floats
from quantour.base.checks import as_levels, as_vector, check_choice
from quantour.base.files import PathLike
from quantour.charts.screening.ages import MONTH, YEAR
from quantour.charts.screening.driver import Screener
from quantour.charts.screening.panels import Panel
from quantour.charts.screening.publishing import Publishing
from quantour.charts.screening.reference import Needs, Scores, Source
from quantour.charts.screening.status import RowStatus
from quantour.charts.screening.units import typical_size
from quantour.charts.screening.visits import Visits
from quantour.charts.screening.vocabulary import CENTILES, SEXES, sex_of
from quantour.charts.standards.indicators import oldest
from quantour.charts.standards.panels import BY_SIZE, INDICATORS, curves_at, grid, standard_panel
from quantour.charts.standards.scoring import indicator_words, score_visits

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from quantour.charts.survey.analysis import Survey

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


@dataclass(frozen=True)
class Standard(Publishing):
    """A published growth standard, from `standard`.

    Attributes
    ----------
    name : {"who", "cdc"}
    """

    name: str

    @property
    def credit(self) -> str:
        """Whose tables these are."""
        return _CREDITS[self.name]

    def screen(
        self,
        data: Any,
        *,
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
        """Give every row its z-scores, findings and priority.

        Ordinary headings, such as Gender, DOB, Visit date, Weight (lb) and MUAC (mm), need no option.

        Parameters
        ----------
        data : frame
        columns : dict, optional
            The frame's name for a column that its heading does not show, as in ``{"weight_lb": "Poids"}``.
            The key states the unit. A value of None leaves that measure out.
        groups : dict, optional
            The group that each code stands for, as in ``{1: "male", 2: "female"}``.
        age_unit : {"days", "weeks", "months", "years"}, optional
            The unit of the frame's ages, if their heading does not state it.
        birth_date, visit_date : str, optional
            Columns of dates from which to work out the age.
        date_order : {"dmy", "mdy", "ymd"}, optional
            How to read 03/04/2020, if no other date shows it.
        exact_ages : bool, optional
            Whole months or years are taken as completed, and scored at the middle of each. Pass True if
            they are exact.
        missing : list of float
            Codes that mean "not measured", such as 999.9.
        subject : str, optional
            The column that identifies each child, to add the findings between visits.
        check_units : bool
            Refuse a batch that could not be living children as given, but could in other units.

        Returns
        -------
        frame
            The caller's rows and columns, plus ``status``, ``flagged``, ``priority``, ``findings``,
            ``reason``, ``age_used_months``, and each indicator's ``_z`` and ``_centile``. A pandas frame
            also has ``.attrs["summary"]``, which gives the counts and says how the table was read.
        """
        return self.screener(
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
        ).screen(data)

    def screener(self, **options: Any) -> Screener:
        """The driver behind `screen`, given its options."""
        return Screener(StandardScorer(self.name), Source(**options))

    def report(self, path: PathLike, data: Any, *, id: str | None = None, **options: Any) -> None:
        """Write one offline HTML page that lists the children by priority.

        `id` is the column that names each child; by default, one headed like ``id``. The other options are
        those of `screen`.
        """
        from quantour.report.page import write_screening

        write_screening(self.screener(**options), path, data, id)

    def survey(
        self,
        data: Any,
        *,
        sample_weight: str | None = None,
        strata: str | None = None,
        cluster: str | None = None,
        **options: Any,
    ) -> "Survey":
        """Screen a nutrition survey, for its prevalences, mean z-scores and data quality.

        Parameters
        ----------
        data : frame
        sample_weight, strata, cluster : str, optional
            The columns that hold the survey's design. Clusters are taken within strata.
        **options
            How to read the table, as in `screen`.
        """
        from quantour.charts.survey.analysis import survey

        return survey(self.name, self.screener(**options), data, sample_weight, strata, cluster)

    def prevalence(
        self,
        data: Any,
        *,
        by: str | Sequence[str] | None = None,
        sample_weight: str | None = None,
        strata: str | None = None,
        cluster: str | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """The prevalence of each condition, with Taylor standard errors and 95% limits.

        `by` is "age_group", "sex", any column, or a list of these to cross. `survey` describes the rest.

        Returns
        -------
        DataFrame
            A row per group and ``condition``: ``n``, ``percent``, ``std_error``, ``lower`` and ``upper``.
        """
        return self.survey(
            data, sample_weight=sample_weight, strata=strata, cluster=cluster, **options
        ).prevalence(by)

    def centiles(
        self, indicator: str, ages: ArrayLike, *, group: object = None, tau: ArrayLike = CENTILES
    ) -> pd.DataFrame:
        """Centile curves: one row per age and one column per level.

        Parameters
        ----------
        indicator : str
            Such as "height_for_age" or "bmi_for_age".
        ages : array_like
            Exact ages in months. For "weight_for_length" and "weight_for_height", centimetres.
        group : {"female", "male"}
        tau : array_like
        """
        check_choice(indicator, "indicator", INDICATORS)
        x, levels = as_vector(ages, "ages"), as_levels(tau)
        values = curves_at(self.name, indicator, _sex(group), x, ndtri(levels))
        index = pd.Index(x, name=BY_SIZE.get(indicator, "age_months"))
        if (outside := x[np.isnan(values).all(axis=1)]).size:
            first, last = grid(self.name, indicator)[[0, -1]]
            raise ValueError(
                f"In {_TITLES[self.name]}, {indicator_words(indicator)} covers {index.name} from {first:.3g} "
                f"to {last:.4g}; got {outside[0]:g}."
            )
        return pd.DataFrame(values, index, pd.Index(levels, name="tau"))

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        indicator: str | None = None,
        group: object = None,
        data: Any = None,
        **options: Any,
    ) -> "Axes | Figure":
        """Draw the curves of height, weight, BMI and weight for height, for both sexes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Draw here, one `indicator` of one `group`.
        indicator, group : optional
            Draw only this indicator, or only this sex.
        data : frame, optional
            Children to mark, read with the `options` of `screen`.
        """
        from quantour.plots.standards import plot_standard

        check_choice(indicator, "indicator", [*INDICATORS, None])
        indicators = INDICATORS[:5] if indicator is None else [indicator]
        return plot_standard(self, ax, indicators, [0, 1] if group is None else [_sex(group)], data, options)


def _sex(group: object) -> int:
    if (sex := sex_of(group)) is None:
        raise ValueError(f"group must be 'female' or 'male'; got {group!r}.")
    return sex


def standard(name: str) -> Standard:
    """A built-in growth standard.

    Parameters
    ----------
    name : {"who", "cdc"}
        WHO's standards (2006) and reference (2007), from birth to 19 years; or CDC's charts (2000) with the
        extended BMI centiles (2022) from 2 to 20 years, and WHO's before.

    Examples
    --------
    >>> child = {"sex": ["girl"], "age_months": [18], "height_cm": [74.0], "weight_kg": [6.1]}
    >>> standard("who").screen(child).loc[0, ["priority", "findings"]].tolist()
    ['urgent', 'severely wasted; severely underweight; stunted']
    """
    check_choice(str(name).casefold(), "The standard", _TITLES)
    return Standard(name.casefold())


def findings_from(name: "str | Standard | None") -> StandardScorer | None:
    """The standard that a chart's or a table's `standard` option names."""
    chosen = name if name is None or isinstance(name, Standard) else standard(name)
    return None if chosen is None else StandardScorer(chosen.name, centiles=False)

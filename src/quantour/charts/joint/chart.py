"""The fitted chart, and all that can be asked of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from quantour.base.arrays import Floats, Seed
from quantour.base.checks import (
    as_level,
    as_levels,
    as_tangent_masses,
    as_vector,
    check_one_index,
    suggest,
)
from quantour.base.files import PathLike
from quantour.charts.documents import CHART, write_document
from quantour.charts.joint import scoring
from quantour.charts.joint.calibration import AgeBands
from quantour.charts.joint.diagnostics import calibration_table, calibration_verdict, chart_notes
from quantour.charts.joint.group import GroupFit
from quantour.charts.joint.regions import chart_region
from quantour.charts.joint.schema import encode
from quantour.charts.joint.spec import ChartSpec
from quantour.charts.screening.ages import YEAR, intervals
from quantour.charts.screening.driver import Answer, Screener
from quantour.charts.screening.panels import SD_LEVELS, centile_heading, sd_heading
from quantour.charts.screening.publishing import Publishing
from quantour.charts.screening.reference import Source
from quantour.charts.screening.vocabulary import AGE_UNITS, CENTILES
from quantour.charts.standards.standard import Standard, findings_from
from quantour.geometry import Region
from quantour.tables import as_frame, label_key, numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from quantour.charts.joint.bootstrap import ChartBands

Covariates = Mapping[str, float] | None


@dataclass(frozen=True, eq=False, repr=False)
class GrowthChart(Publishing):
    """A joint reference by age, from `growth_chart` or `load_chart`. It holds no one's measurements.

    Attributes
    ----------
    spec : ChartSpec
        The names of its columns, and their units.
    left_out : int
        How many incomplete rows the fit left out.
    """

    spec: ChartSpec
    references: dict[str | None, GroupFit]
    left_out: int

    @property
    def measures(self) -> tuple[str, ...]:
        """The names of the measures."""
        return self.spec.measures

    @property
    def groups(self) -> list[str | None]:
        """The groups' labels; ``[None]`` for a chart without groups."""
        return list(self.references)

    @property
    def notes(self) -> list[str]:
        """Plain statements of what was left out or assumed, and where data are thin."""
        return list(chart_notes(self.spec, self.references, self.left_out))

    def screen(
        self,
        data: Any,
        coverage: float = 0.95,
        *,
        indices: Sequence[str | float] = (),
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
        """Score every row, flag those outside the region that holds `coverage`, and add findings.

        Parameters
        ----------
        data : frame
        coverage : float
        indices : list, optional
            More centiles to add: "bmi", "rohrer", "weight_for_height", or a power a of weight / height^a.
        standard : {"who", "cdc"} or None
            Whose findings to add, if the table has sex, age, and height or weight in known units.
        columns, groups, age_unit, birth_date, visit_date, date_order, exact_ages, missing, check_units
            How to read the table, as in `Standard.screen`.
        subject : str, optional
            The column that identifies each child, to add the findings between visits.

        Returns
        -------
        frame
            The caller's rows and columns, plus ``status``, ``flagged``, ``joint_centile``, ``depth``,
            each measure's ``_centile`` and ``_z``, and ``reason``; then, with a standard, ``priority`` and
            ``findings``. If a name is taken, they get the prefix ``chart_``. A pandas frame also has
            ``.attrs["summary"]``, which says whether a standard was applied. With `subject`, a chart that
            was fitted to repeated visits adds ``change_centile``.
        """
        return self.screener(
            coverage,
            indices=indices,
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
        ).screen(data)

    def screener(
        self,
        coverage: float = 0.95,
        *,
        indices: Sequence[str | float] = (),
        standard: str | Standard | None = "who",
        **source: Any,
    ) -> Screener:
        """The driver behind `screen`, given its options."""
        indices = [indices] if isinstance(indices, str | float | int) else indices
        scorer = scoring.ChartScorer(self, coverage, indices)
        return Screener(scorer, Source(**source), findings_from(standard if self.spec.age else None))

    def answer(self, data: Any, coverage: float = 0.95, **source: Any) -> Answer:
        """The chart's own reading and scores of a table, as plots and checks need them."""
        return self.screener(coverage, standard=None, **source).run(data).main

    def region(
        self,
        age: float,
        *,
        p: float | None = None,
        coverage: float | None = None,
        group: object = None,
        covariates: Covariates = None,
        exact_ages: bool = False,
    ) -> Region:
        """The envelope at one age, in the measures' units. Inner envelopes may be empty.

        Give either `p`, the share of children beyond each line that touches it, or `coverage`, the share
        inside it. A child is outside ``region(coverage=c)`` exactly when ``screen(coverage=c)`` flags it.
        On a chart of completed ages, a whole `age` is a completed one unless `exact_ages` is set.
        """
        score = self.score_of(p, coverage, group)
        predictors = self.predictors(age, group, covariates, exact_ages)
        if len(predictors) != 1:
            raise ValueError(f"age must be a single number; got {len(predictors)} of them.")
        return chart_region(self.spec, *self.reference(group).curves.halfspaces(predictors, score))

    def centiles(
        self,
        measure: str | float,
        ages: ArrayLike,
        *,
        group: object = None,
        tau: ArrayLike = CENTILES,
        covariates: Covariates = None,
        exact_ages: bool = False,
    ) -> pd.DataFrame:
        """Centile curves, which never cross: one row per age and one column per level.

        `measure` is a measure's name, "bmi", "rohrer", or the power a of weight / height^a. Indices are
        in kilograms and metres if the measures' names end in their units, and otherwise in the data's.
        On a chart of completed ages, whole `ages` are completed ones unless `exact_ages` is set.
        """
        quantity, levels = self.spec.quantity(measure), as_levels(tau)
        predictors = self.predictors(ages, group, covariates, exact_ages)
        values = self.reference(group).curves.quantiles(predictors, quantity.contrast, ndtri(levels))
        return _curve_frame(self.spec.measured(quantity, values), ages, self.spec.age or "age", levels)

    def weight_for_height(
        self, heights: ArrayLike, *, group: object = None, tau: ArrayLike = CENTILES
    ) -> pd.DataFrame:
        """Centiles of weight among children of each height, whatever their age."""
        curves, levels = scoring.weight_for_height_curves(self.reference(group)), as_levels(tau)
        given, (shortest, tallest) = as_vector(heights, "heights"), self.spec.restore(curves.terms.span)
        if (outside := given[(given < shortest * (1 - 1e-9)) | (given > tallest * (1 + 1e-9))]).size:
            raise ValueError(f"heights must be from {shortest:.4g} to {tallest:.4g}; got {outside[0]:g}.")
        values = curves.quantiles(
            curves.terms.average_child(self.spec.transform(given)), np.ones(1), ndtri(levels)
        )
        name = self.measures[(self.spec.height_and_weight or (0, 1))[0]]
        return _curve_frame(self.spec.restore(values), given, name, levels)

    def centile_table(
        self, ages: ArrayLike | None = None, *, tau: ArrayLike = CENTILES, covariates: Covariates = None
    ) -> pd.DataFrame:
        """Every group's centiles of every measure and named index, in one table to publish.

        `ages` are exact.
        Without `covariates`, a chart that has some is tabled at their means, which the table shows.
        """
        return self._own_table(ages, tau, covariates, centile_heading)

    def sd_table(self, ages: ArrayLike | None = None, *, covariates: Covariates = None) -> pd.DataFrame:
        """As `centile_table`, with the lines from -3 to +3 standard deviations."""
        return self._own_table(ages, SD_LEVELS, covariates, sd_heading)

    def _own_table(
        self, ages: ArrayLike | None, tau: ArrayLike, covariates: Covariates, heading: Callable[[float], str]
    ) -> pd.DataFrame:
        """At exact ages, as on the printed chart. Unlike other references' tables, it takes covariates."""
        tables = []
        for group in self.groups:
            held = covariates or self.mean_covariates(group)
            grid = self.age_grid(group, 120)
            their_ages = grid[grid >= self.exact_span(group)[0] - 1e-9] if ages is None else ages
            for measure in self.measures + self.spec.indices:
                curves = self.centiles(
                    measure, their_ages, group=group, tau=tau, covariates=held, exact_ages=True
                )
                keys: dict[Any, Any] = {} if self.spec.by is None else {self.spec.by: group}
                keys.update({"measure": measure, **held, str(self.spec.age): curves.index})
                tables.append(
                    pd.DataFrame(keys | {heading(level): curves[level].to_numpy() for level in curves})
                )
        return pd.concat(tables, ignore_index=True)

    def calibration(self, data: Any = None, **source: Any) -> pd.DataFrame:
        """By group and band of age, the share flagged at a coverage of 0.95 and beyond each 5% tail.

        Every share should be near 0.05. They come from the reference's held-out children, or from
        `data`, read as by `screen` and weighted if it has the chart's sample weight column.
        """
        return calibration_table(self.spec, self.age_bands(data, **source))

    def calibration_verdict(self) -> str:
        """The held-out share flagged, and whether any band of age strays further than chance explains."""
        return calibration_verdict(self.spec, self.age_bands())

    def age_bands(self, data: Any = None, **source: Any) -> dict[str | None, AgeBands]:
        """What `calibration` and the worm plot are made from."""
        if data is None:
            return {group: reference.bands for group, reference in self.references.items()}
        frame = as_frame(data)
        weighted = self.spec.sample_weight in frame.columns
        weight = numbers(frame, self.spec.sample_weight)[0] if weighted else np.ones(len(frame))
        answer = self.answer(frame, **source)
        return scoring.age_bands(self.references, answer.visits, answer.scores, weight)

    def bootstrap(
        self,
        data: Any,
        *,
        n_resamples: int = 200,
        rng: Seed = 0,
        strata: str | None = None,
        cluster: str | None = None,
        missing: ArrayLike = (),
    ) -> "ChartBands":
        """Confidence bands for curves and contours, from the reference `data`.

        It resamples subjects or, given a survey's columns, each stratum's clusters.
        """
        from quantour.charts.joint.bootstrap import bootstrap_chart

        return bootstrap_chart(self, data, n_resamples, rng, missing, strata, cluster)

    def save(self, path: PathLike) -> None:
        """Write the chart as JSON, atomically. `load_chart` reads it back."""
        write_document(path, CHART, encode(self.spec, self.references, self.left_out))

    def report(
        self,
        path: PathLike,
        data: Any = None,
        *,
        id: str | None = None,
        children: Any = None,
        coverage: float = 0.95,
        **options: Any,
    ) -> None:
        """Write one offline HTML page about the chart or, given `data`, about their screening.

        Parameters
        ----------
        path : path
        data : frame, optional
            Children to screen. The page holds their row numbers, `id` and the columns that are scored.
        id : str, optional
            The column of `data` that names each child.
        children : frame, optional
            Children to mark, unnamed, on the chart's own report, which otherwise holds no individual's data.
        coverage : float
            The share of the reference inside the outer envelope.
        **options
            As in `screen`.
        """
        from quantour.report.page import write_chart_page, write_screening

        if data is not None and children is not None:
            raise ValueError("Give data for a screening report or children for the chart's report, not both.")
        for name, value in ({"id": id} | (options if children is None else {})).items():
            if value is not None and data is None:
                raise ValueError(f"Only a screening report takes {name}; give data too, or leave it out.")
        if data is None:
            options["standard"] = None
            write_chart_page(self.screener(coverage, **options), path, children)
        else:
            write_screening(self.screener(coverage, **options), path, data, id)

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes | Figure":
        """Draw each group's centile curves and envelopes; on `ax`, one group's envelopes alone.

        Takes the options of `plot_envelopes`.
        """
        from quantour.plots.charts import plot_chart, plot_envelopes

        return plot_chart(self, **options) if ax is None else plot_envelopes(self, ax=ax, **options)

    def plot_centiles(self, measure: str | float, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw one measure's or index's curves, or "weight_for_height".

        Options: `group`, `tau`, `covariates`, `bands` (from `bootstrap`), and `data` (children to mark)
        with the options of `screen` that say how to read them.
        """
        from quantour.plots.charts import plot_centiles

        return plot_centiles(self, measure, ax=ax, **options)

    def plot_envelopes(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw the envelopes at a few ages.

        Options: `ages`, `p` or `coverage` (one or several), `group`, `covariates`, `measures` (which two to
        show), `bands` (from `bootstrap`), and `data` (those of the ages shown are marked) with the
        options of `screen` that say how to read them.
        """
        from quantour.plots.charts import plot_envelopes

        return plot_envelopes(self, ax=ax, **options)

    def plot_path(self, data: Any, coverage: float = 0.95, **options: Any) -> "Figure":
        """Draw one child's visits and findings on each single chart, and the joint centile over time."""
        return super().plot_path(data, coverage=coverage, **options)

    def plot_worms(self, data: Any = None, *, group: object = None, **source: Any) -> "Figure":
        """Draw worm plots by band of age, of the held-out children or of `data`."""
        from quantour.plots.chart_checks import plot_worms

        name, bands = self.group_name(group), self.age_bands(data, **source)
        if name not in bands:
            raise ValueError(f"None of these rows that can be scored has {self.spec.by} = {name}.")
        return plot_worms(self, bands[name], name)

    def group_name(self, group: object) -> str | None:
        """The chart's spelling of a group, which may be left out if there is only one."""
        if group is None and len(self.references) == 1:
            return self.groups[0]
        if self.spec.by is None:
            raise ValueError(f"This chart has no groups; got group={group!r}.")
        for name in self.references:
            if group is not None and label_key(name) == label_key(group):
                return name
        raise ValueError(
            f"group must be a value of {self.spec.by}; got {group!r}. {suggest(group, self.groups)}"
        )

    def reference(self, group: object = None) -> GroupFit:
        """One group's curves and calibration."""
        return self.references[self.group_name(group)]

    def score_of(self, p: float | None, coverage: float | None, group: object) -> float:
        """The joint score on the contour that a tangent mass or a coverage names."""
        check_one_index(p, coverage)
        if coverage is not None:
            return self.reference(group).calibration.cutoff(coverage)
        return float(ndtri(as_tangent_masses(as_level(p, "p"))[0]))  # type: ignore[arg-type]

    def mean_covariates(self, group: object = None) -> dict[str, float]:
        """The covariates of an average child."""
        means = self.reference(group).curves.terms.covariates[:, 0]
        return dict(zip(self.spec.covariates, means.tolist(), strict=True))

    def age_grid(self, group: object = None, most: int = 240) -> Floats:
        """About `most` round ages or fewer that span the group's range, completed if the chart's are."""
        terms = self.reference(group).curves.terms
        if self.spec.age is None:
            return np.zeros(1)
        youngest, oldest = (terms.span - [0, terms.step]).round(12)
        unit = terms.step or 10 ** np.floor(np.log10((oldest - youngest) / most))
        step = unit * next(
            size
            for size in (1, 2, 5, 10, 30, 1e3, 1e6, np.inf)
            if oldest - youngest <= 2 * most * unit * size
        )
        inner = np.arange(np.floor(youngest / step + 1e-6) + 1, np.ceil(oldest / step - 1e-6)) * step
        ages = np.concatenate([[youngest], inner.round(12), [oldest]])
        return ages[~terms.outside(terms.average_child(ages + terms.step / 2))[:, 0]]

    def exact_span(self, group: object = None) -> tuple[float, float]:
        """The exact ages that can be scored. Whole years say too little about infants."""
        youngest, oldest = self.reference(group).curves.terms.span
        in_years = self.spec.age_step * AGE_UNITS.get(self.spec.age_unit or "", 0) > YEAR - 1
        return (self.spec.age_step if in_years and youngest == 0 else youngest), oldest

    def drawn_ages(self, group: object = None, count: int = 160) -> Floats:
        """Exact ages at which to draw the curves, closer in infancy, with one inside each gap."""
        (youngest, oldest), gaps = self.exact_span(group), self.reference(group).curves.terms.gaps
        ages = youngest + (oldest - youngest) * np.linspace(0, 1, count) ** 1.4
        in_gap = ((ages[:, None] > gaps[:, 0]) & (ages[:, None] < gaps[:, 1])).any(axis=1)
        return np.union1d(ages[~in_gap], np.r_[gaps.ravel(), gaps.mean(axis=1)])

    def predictors(
        self, ages: ArrayLike, group: object, covariates: Covariates, exact_ages: bool = False
    ) -> Floats:
        """Ages and covariates as the curves take them, refusing any that the reference does not cover."""
        reference, given = self.reference(group), as_vector(ages, "age")
        held = {label_key(name): value for name, value in (covariates or {}).items()}
        if set(held) != set(map(label_key, self.spec.covariates)):
            means = {name: float(f"{mean:.4g}") for name, mean in self.mean_covariates(group).items()}
            raise ValueError(f"covariates must be like {means}, an average child's; got {covariates}.")
        row = [as_vector(held[label_key(name)], name, rows=1)[0] for name in self.spec.covariates]
        interval = intervals(given, self.spec.age_step, exact_ages)
        predictors = np.column_stack([given + interval / 2, np.tile(row, (len(given), 1)), interval])
        for index, place in np.argwhere(reference.curves.terms.outside(predictors))[:1]:
            name, value = [self.spec.age, *self.spec.covariates][place], [given[index], *row][place]
            raise ValueError(f"{name} = {value:g} {scoring.range_text(self.spec, reference, place)}.")
        return predictors

    def summary(self) -> str:
        """What was fitted on how many children, and the notes."""
        spec = self.spec
        given = " and ".join([*filter(None, [spec.age]), *spec.covariates])
        kind, who = ("Growth chart", "children") if spec.age else ("Reference region", "people")
        lines = [f"{kind} of {', '.join(spec.measures)}" + (f" by {given}" if given else "")]
        for group, reference in self.references.items():
            terms, rows = reference.curves.terms, int(reference.bands.rows.sum())
            line = f"  {'all' if group is None else group}: {reference.subjects:,} {who}"
            line += f" ({rows:,} visits)" if rows != reference.subjects else ""
            line += f", ages {terms.span[0]:.4g} to {terms.span[1] - terms.step:.4g}" if spec.age else ""
            lines.append(line + (f", interior knots: {len(terms.knots) - 8}" if terms.is_plain else ""))
        return "\n".join(lines + self.notes)

    def __repr__(self) -> str:
        return self.summary()


def _curve_frame(values: Floats, index: ArrayLike, name: str, levels: Floats) -> pd.DataFrame:
    return pd.DataFrame(
        values, index=pd.Index(as_vector(index, name), name=name), columns=pd.Index(levels, name="tau")
    )

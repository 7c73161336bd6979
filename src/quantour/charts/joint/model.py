"""The fitted joint model behind a growth chart or a reference region."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from quantour.base.arrays import Floats
from quantour.base.checks import as_level, as_levels, as_tangent_masses, as_vector, check_one_index, suggest
from quantour.base.files import PathLike
from quantour.charts.documents import CHART, write_document
from quantour.charts.joint.curves import Curves
from quantour.charts.joint.diagnostics import calibration_summary, chart_notes
from quantour.charts.joint.group import GroupFit
from quantour.charts.joint.regions import chart_region
from quantour.charts.joint.schema import encode
from quantour.charts.joint.spec import ChartSpec
from quantour.charts.screening.ages import YEAR, intervals
from quantour.charts.screening.vocabulary import AGE_UNITS
from quantour.geometry import Region
from quantour.tables import label_key

Covariates = Mapping[str, float] | None


@dataclass(frozen=True, eq=False, repr=False)
class ChartModel:
    """Each group's curves and calibration. `GrowthChart` describes the arguments of its methods.

    Attributes
    ----------
    left_out : int
        How many incomplete rows the fit left out.
    """

    spec: ChartSpec
    fits: dict[str | None, GroupFit]
    left_out: int

    @property
    def measures(self) -> tuple[str, ...]:
        """The names of the measures."""
        return self.spec.measures

    @property
    def groups(self) -> list[str | None]:
        """The groups' labels; ``[None]`` for a chart without groups."""
        return list(self.fits)

    @property
    def notes(self) -> list[str]:
        """Plain statements of what was left out or assumed, and where data are thin."""
        return list(chart_notes(self.spec, self.fits, self.left_out))

    def group_name(self, group: object) -> str | None:
        """The chart's spelling of a group, which may be left out if there is only one."""
        if group is None and len(self.fits) == 1:
            return self.groups[0]
        if self.spec.by is None:
            raise ValueError(f"This chart has no groups; got group={group!r}.")
        for name in self.fits:
            if group is not None and label_key(name) == label_key(group):
                return name
        raise ValueError(
            f"group must be a value of {self.spec.by}; got {group!r}. {suggest(group, self.groups)}"
        )

    def fit(self, group: object = None) -> GroupFit:
        """One group's curves and calibration."""
        return self.fits[self.group_name(group)]

    def score_of(self, p: float | None, coverage: float | None, group: object) -> float:
        """The joint score on the contour that a tangent mass or a coverage names."""
        check_one_index(p, coverage)
        if coverage is not None:
            return self.fit(group).calibration.cutoff(coverage)
        return float(ndtri(as_tangent_masses(as_level(p, "p"))[0]))  # type: ignore[arg-type]

    def mean_covariates(self, group: object = None) -> dict[str, float]:
        """The covariates of an average child."""
        means = self.fit(group).curves.terms.covariates[:, 0]
        return dict(zip(self.spec.covariates, means.tolist(), strict=True))

    def age_grid(self, group: object = None, most: int = 240) -> Floats:
        """About `most` round ages or fewer that span the group's range, completed if the chart's are."""
        terms = self.fit(group).curves.terms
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
        youngest, oldest = self.fit(group).curves.terms.span
        in_years = self.spec.age_step * AGE_UNITS.get(self.spec.age_unit or "", 0) > YEAR - 1
        return (self.spec.age_step if in_years and youngest == 0 else youngest), oldest

    def drawn_ages(self, group: object = None, count: int = 160) -> Floats:
        """Exact ages at which to draw the curves, closer in infancy, with one inside each gap."""
        (youngest, oldest), gaps = self.exact_span(group), self.fit(group).curves.terms.gaps
        ages = youngest + (oldest - youngest) * np.linspace(0, 1, count) ** 1.4
        in_gap = ((ages[:, None] > gaps[:, 0]) & (ages[:, None] < gaps[:, 1])).any(axis=1)
        return np.union1d(ages[~in_gap], np.r_[gaps.ravel(), gaps.mean(axis=1)])

    def predictors(
        self, ages: ArrayLike, group: object, covariates: Covariates, exact_ages: bool = False
    ) -> Floats:
        """Ages and covariates as the curves take them, refusing any that the reference does not cover."""
        fit, given = self.fit(group), as_vector(ages, "age")
        held = {label_key(name): value for name, value in (covariates or {}).items()}
        if set(held) != set(map(label_key, self.spec.covariates)):
            means = {name: float(f"{mean:.4g}") for name, mean in self.mean_covariates(group).items()}
            raise ValueError(f"covariates must be like {means}, an average child's; got {covariates}.")
        row = [as_vector(held[label_key(name)], name, rows=1)[0] for name in self.spec.covariates]
        interval = intervals(given, self.spec.age_step, exact_ages)
        predictors = np.column_stack([given + interval / 2, np.tile(row, (len(given), 1)), interval])
        for index, place in np.argwhere(fit.curves.terms.outside(predictors))[:1]:
            name, value = [self.spec.age, *self.spec.covariates][place], [given[index], *row][place]
            raise ValueError(f"{name} = {value:g} {self.range_text(group, place)}.")
        return predictors

    def range_text(self, group: object, predictor: int, factor: float = 1.0) -> str:
        """The end of a sentence about an age (predictor 0) or a covariate, whose limits take a `factor`."""
        terms = self.fit(group).curves.terms
        if predictor:
            return "is outside the chart's {:.4g} to {:.4g}".format(
                *factor * terms.covariates[predictor - 1, 2:]
            )
        ends = np.concatenate([terms.span[:1], terms.gaps.ravel(), terms.span[1:]]).reshape(-1, 2)
        stretches = " and ".join(f"{start:.4g} to {stop - terms.step:.4g}" for start, stop in ends)
        return f"is outside the chart's {stretches} {self.spec.age_unit or ''}".strip()

    def region(
        self,
        age: float,
        p: float | None,
        coverage: float | None,
        group: object,
        covariates: Covariates,
        exact_ages: bool = False,
    ) -> Region:
        """The envelope at one age, in the measures' units."""
        score = self.score_of(p, coverage, group)
        predictors = self.at_one_age(age, group, covariates, exact_ages)
        return chart_region(self.spec, *self.fit(group).curves.halfspaces(predictors, score))

    def at_one_age(self, age: float, group: object, covariates: Covariates, exact_ages: bool) -> Floats:
        """The `predictors` of a single child."""
        predictors = self.predictors(age, group, covariates, exact_ages)
        if len(predictors) != 1:
            raise ValueError(f"age must be a single number; got {len(predictors)} of them.")
        return predictors

    def centiles(
        self,
        measure: str | float,
        ages: ArrayLike,
        group: object,
        tau: ArrayLike,
        covariates: Covariates,
        exact_ages: bool = False,
    ) -> pd.DataFrame:
        """One row per age and one column per level."""
        quantity, levels = self.spec.quantity(measure), as_levels(tau)
        predictors = self.predictors(ages, group, covariates, exact_ages)
        values = self.fit(group).curves.quantiles(predictors, quantity.contrast, ndtri(levels))
        return _curve_frame(self.spec.measured(quantity, values), ages, self.spec.age or "age", levels)

    def curves_by_height(self, group: object) -> Curves:
        """A group's curves of weight against height, or a sentence on why it has none."""
        if (curves := self.fit(group).weight_for_height) is None:
            raise ValueError("Weight-for-height centiles need measures whose names say height and weight.")
        return curves

    def weight_for_height(self, heights: ArrayLike, group: object, tau: ArrayLike) -> pd.DataFrame:
        """One row per height and one column per level."""
        curves, levels = self.curves_by_height(group), as_levels(tau)
        given, (shortest, tallest) = as_vector(heights, "heights"), self.spec.restore(curves.terms.span)
        if (outside := given[(given < shortest * (1 - 1e-9)) | (given > tallest * (1 + 1e-9))]).size:
            raise ValueError(f"heights must be from {shortest:.4g} to {tallest:.4g}; got {outside[0]:g}.")
        values = curves.quantiles(
            curves.terms.average_child(self.spec.transform(given)), np.ones(1), ndtri(levels)
        )
        name = self.measures[(self.spec.height_and_weight or (0, 1))[0]]
        return _curve_frame(self.spec.restore(values), given, name, levels)

    def table(
        self, ages: ArrayLike | None, tau: ArrayLike, covariates: Covariates, heading: Callable[[float], str]
    ) -> pd.DataFrame:
        """At exact ages, as on the printed chart. Unlike other references' tables, it takes covariates."""
        tables = []
        for group in self.groups:
            held = covariates or self.mean_covariates(group)
            grid = self.age_grid(group, 120)
            their_ages = grid[grid >= self.exact_span(group)[0] - 1e-9] if ages is None else ages
            for measure in self.measures + self.spec.indices:
                curves = self.centiles(measure, their_ages, group, tau, held, exact_ages=True)
                keys: dict[Any, Any] = {} if self.spec.by is None else {self.spec.by: group}
                keys.update({"measure": measure, **held, str(self.spec.age): curves.index})
                tables.append(
                    pd.DataFrame(keys | {heading(level): curves[level].to_numpy() for level in curves})
                )
        return pd.concat(tables, ignore_index=True)

    def calibration_summary(self) -> str:
        """The held-out share flagged, and whether any band of age strays further than chance explains."""
        return calibration_summary(self.spec, {group: fit.bands for group, fit in self.fits.items()})

    def save(self, path: PathLike) -> None:
        """Write the chart file."""
        write_document(path, CHART, encode(self.spec, self.fits, self.left_out))

    def summary(self) -> str:
        """What was fitted on how many children, and the notes."""
        spec = self.spec
        given = " and ".join([*filter(None, [spec.age]), *spec.covariates])
        kind, who = ("Growth chart", "children") if spec.age else ("Reference region", "people")
        lines = [f"{kind} of {', '.join(spec.measures)}" + (f" by {given}" if given else "")]
        for group, fit in self.fits.items():
            terms, rows = fit.curves.terms, int(fit.bands.rows.sum())
            line = f"  {'all' if group is None else group}: {fit.subjects:,} {who}"
            line += f" ({rows:,} visits)" if rows != fit.subjects else ""
            line += f", ages {terms.span[0]:.4g} to {terms.span[1] - terms.step:.4g}" if spec.age else ""
            lines.append(line + (f", interior knots: {len(terms.knots) - 8}" if terms.is_plain else ""))
        return "\n".join(lines + self.notes)


def _curve_frame(values: Floats, index: ArrayLike, name: str, levels: Floats) -> pd.DataFrame:
    return pd.DataFrame(
        values, index=pd.Index(as_vector(index, name), name=name), columns=pd.Index(levels, name="tau")
    )

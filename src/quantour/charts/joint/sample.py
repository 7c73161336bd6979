"""The reference children of a frame, checked, put in a fixed order and dealt into folds."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.checks import as_weights, row_name
from quantour.charts.joint.ages import check_no_stray_ages, within_reach
from quantour.charts.joint.spec import ChartSpec
from quantour.tables import complete_rows, labels, numbers

FOLDS = 5
FEWEST_ROWS, MOST_ROWS, FEWEST_SUBJECTS, MOST_GROUPS = 100, 1_000_000, 25, 50


@dataclass(frozen=True, eq=False)
class Sample:
    """One group's rows, in an order that does not depend on the frame's."""

    name: str  # how messages refer to the group
    predictors: Floats  # (n, 1 + c): age, then the covariates
    values: Floats  # (n, d), transformed
    weight: Floats  # with mean 1
    subject: Ints  # numbered in order of first visit
    source_row: Ints
    isolated: int = 0  # rows left out at ages that too few children share

    @property
    def fold(self) -> Ints:
        """Subjects are dealt in order of age, so every fold spans all ages and keeps visits together."""
        return self.subject % FOLDS

    @property
    def effective_size(self) -> float:
        """The number of equally weighted rows that would be as informative (Kish 1965)."""
        return float(len(self.weight) ** 2 / (self.weight @ self.weight))

    @classmethod
    def ordered(
        cls, name: str, predictors: Floats, values: Floats, weight: Floats, subject: Ints, source_row: Ints
    ) -> Self:
        """Sort by age and measures, then shuffle tied ages so that folds do not take turns by size."""
        order = np.lexsort((subject, weight, *predictors.T[:0:-1], *values.T[::-1], predictors[:, 0]))
        order = order[np.lexsort((np.random.default_rng(0).random(len(order)), predictors[order, 0]))]
        weight = weight[order] / weight.max()
        numbered = pd.factorize(subject[order])[0].astype(np.int64)
        return cls(
            name, predictors[order], values[order], weight / weight.mean(), numbered, source_row[order]
        )

    def only(self, kept: Bools) -> Self:
        """The sample without its isolated rows."""
        if kept.all():
            return self
        parts: tuple[Any, ...] = (self.predictors, self.values, self.weight, self.subject, self.source_row)
        return replace(self.ordered(self.name, *(part[kept] for part in parts)), isolated=int((~kept).sum()))


def reference_samples(frame: pd.DataFrame, spec: ChartSpec) -> tuple[dict[str | None, Sample], int]:
    """Each group's sample, and how many rows were left out as incomplete."""
    numeric = [spec.age, *spec.covariates, *spec.measures, *filter(None, [spec.sample_weight])]
    table, complete, _ = complete_rows(frame, numeric)
    rows = np.flatnonzero(complete)
    groups, names = (np.zeros(len(frame), np.int64), [None]) if spec.by is None else labels(frame, spec.by)
    subjects = np.arange(len(frame)) if spec.subject is None else labels(frame, spec.subject)[0]
    labelled = (groups[rows] >= 0) & (subjects[rows] >= 0)
    table, rows = table[labelled], rows[labelled]
    if len(rows) == 0:
        for name in numeric:
            if numbers(frame, name)[1].sum() > len(frame) / 2:
                raise ValueError(f"{name} must hold numbers, but holds text. For groups such as sex, use by.")
        used = ", ".join(map(repr, filter(None, [*numeric, spec.by, spec.subject])))
        raise ValueError(f"None of the {len(frame):,} rows is complete in {used}; check those columns.")

    weight = np.ones(len(frame))
    if spec.sample_weight is not None:
        weight[:], weight[rows] = 0, table[:, -1]
        as_weights(weight, len(frame))
    predictors, values = np.hsplit(table, np.cumsum([1 + len(spec.covariates), len(spec.measures)]))[:2]
    counts = weight[rows] > 0
    if spec.log:
        _check_positive(values[counts], rows[counts], spec)

    present = np.unique(groups[rows[counts]])
    if len(present) > MOST_GROUPS:
        raise ValueError(
            f"A chart has at most {MOST_GROUPS} groups, but {spec.by!r} has {len(present):,} values. "
            "Group by a column such as sex, and pass numbers as covariates."
        )
    _check_group_sizes(np.bincount(groups[rows[counts]]), names, spec)
    samples = {}
    for group in present:
        chosen = counts & (groups[rows] == group)
        name = "the data" if spec.by is None else f"the group {spec.by} = {names[group]!r}"
        source = rows[chosen]
        transformed = spec.transform(values[chosen])
        sample = Sample.ordered(
            name, predictors[chosen], transformed, weight[source], subjects[source], source
        )
        _check_size(sample)
        check_no_stray_ages(sample.predictors[:, 0], sample.source_row, name)
        sample = sample.only(within_reach(sample.predictors[:, 0], sample.subject))
        _check_spread(sample, spec)
        samples[names[group]] = sample
    return samples, len(frame) - len(rows)


def _check_positive(values: Floats, rows: Ints, spec: ChartSpec) -> None:
    for name, column in zip(spec.measures, values.T, strict=True):
        if (bad := np.flatnonzero(column <= 0)).size:
            others = f" and {bad.size - 1:,} more" if bad.size > 1 else ""
            raise ValueError(
                f"{name} must be positive, but is {column[bad[0]]:g} in {row_name(rows[bad[0]])}{others}. "
                "Correct or blank such values; if they are real, fit with log=False (--no-log)."
            )


def _check_group_sizes(sizes: Ints, names: list[Any], spec: ChartSpec) -> None:
    """Name every group that is too small, since those are often other spellings of a large one."""
    small = [f"{names[group]!r} has {size:,}" for group, size in enumerate(sizes) if 0 < size < FEWEST_ROWS]
    if small and spec.by is not None:
        large = ", ".join(repr(names[group]) for group in np.flatnonzero(sizes >= FEWEST_ROWS))
        raise ValueError(
            f"A chart needs {FEWEST_ROWS} to {MOST_ROWS:,} complete rows per group, but {spec.by} = "
            f"{', '.join(small)}. Add children, or drop or recode those rows"
            + (f"; the other groups are {large}." if large else ".")
        )


def _check_size(sample: Sample) -> None:
    size, subjects = len(sample.weight), sample.subject.max() + 1
    if not FEWEST_ROWS <= size <= MOST_ROWS:
        advice = "Add children, or drop or merge the group." if size < FEWEST_ROWS else "Fit a random sample."
        raise ValueError(
            f"A chart needs {FEWEST_ROWS} to {MOST_ROWS:,} complete rows per group, but {sample.name} "
            f"has {size:,}. {advice}"
        )
    if subjects < FEWEST_SUBJECTS or sample.effective_size < FEWEST_SUBJECTS:
        raise ValueError(
            f"A chart needs at least {FEWEST_SUBJECTS} subjects of comparable weight per group, but "
            f"{sample.name} amounts to {min(subjects, sample.effective_size):.0f}. "
            "Check the subject and sample weight columns."
        )


def _check_spread(sample: Sample, spec: ChartSpec) -> None:
    if (ages := len(np.unique(sample.predictors[:, 0]))) < 4:
        raise ValueError(
            f"A chart needs at least 4 distinct ages, but {spec.age} has {ages} in {sample.name}. "
            "For children of one age, use an envelope."
        )
    columns = np.hstack([sample.predictors[:, 1:], sample.values])
    for name, column in zip(spec.covariates + spec.measures, columns.T, strict=True):
        if column.min() == column.max():
            raise ValueError(f"{name} is constant in {sample.name}, but it must vary. Check that column.")
    for name, column in zip(spec.covariates, sample.predictors.T[1:], strict=True):
        if (unusual := np.sum(column != np.median(column))) < 2 * FOLDS:
            raise ValueError(
                f"{name} differs from its usual value in only {unusual} rows of {sample.name}; drop it."
            )

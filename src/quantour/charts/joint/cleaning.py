"""What a real reference brings besides its children: entry errors, repeated rows and censored values."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from quantour.base.arrays import Bools, Floats
from quantour.base.checks import row_name
from quantour.charts.joint.sample import Sample
from quantour.charts.joint.spec import ChartSpec
from quantour.charts.joint.whitening import Whitener, running_spread
from quantour.charts.screening.ages import YEAR
from quantour.charts.screening.units import could_not_be_living, typical_size
from quantour.charts.screening.vocabulary import (
    AGE_UNITS,
    CREDIBLE_DISTANCE,
    MASS_UNITS,
    heading_meaning,
    role,
    unit_in_name,
    units_for,
)

_CREDIBLE_BODY = 6.0  # spreads; pounds for kilograms lie only 7 to 10 out
_MOST_ERRORS = 0.25
_POUNDS = -np.log(MASS_UNITS["pounds"])
_ROUGH_POWER = 0.4
_SMALLEST_PRETERM = {"weight": 0.06, "height": 0.45, "length": 0.45}  # of the median for age
_UNIT_STEP, _ROWS_PER_STEP = 0.5, 30  # in logs; pounds make 0.79, and inches 0.93


def entry_errors(sample: Sample, spec: ChartSpec) -> Bools:
    """The rows that are in other units, coded or swapped. Refuses a sample that has too many."""
    errors = _not_living(sample, spec) | _placeholders(sample, spec)
    _refuse_many(sample, spec, errors)
    _refuse_unit_steps(sample, spec, ~errors)
    residuals, spread = running_spread(sample, ~errors)
    _check_spreads(sample, spec, spread)
    suspects = errors | _far(sample, spec, residuals, spread)
    _refuse_many(sample, spec, suspects)
    whitener = Whitener.of(sample, replace(sample.terms(), power=_ROUGH_POWER))
    for _ in range(3):  # running medians are crude at the ends, so the smooth fit has the last word
        fit = whitener.fit(sample.weight * ~suspects * sample.effective_size / len(spread), spread, 2)
        spread = whitener.spread(fit)
        _check_spreads(sample, spec, spread)
        suspects, before = errors | _far(sample, spec, fit.residuals * spread, spread), suspects
        if np.count_nonzero(suspects != before) <= len(before) // 500:
            break
    _refuse_many(sample, spec, suspects)
    return suspects


def _body_sizes(sample: Sample, spec: ChartSpec) -> Iterator[tuple[str, Floats, Floats]]:
    """Each body measure whose unit is known: its name, its values and the ages in years."""
    if spec.age_unit is not None and heading_meaning(spec.age or "") == "age":
        years = sample.ages * AGE_UNITS[spec.age_unit] / YEAR
        for name, values in zip(spec.measures, spec.restore(sample.values).T, strict=True):
            if unit_in_name(name, units_for(role(name))):
                yield name, values, years


def _not_living(sample: Sample, spec: ChartSpec) -> Bools:
    """Rows that no child could have, if the others are children's. Any share of these can be found."""
    impossible = np.zeros(len(sample.ages), bool)
    for name, values, years in _body_sizes(sample, spec):
        ratios = values / typical_size(name, years)
        preterm = (years <= 1) & (ratios < 1) & (ratios > _SMALLEST_PRETERM.get(role(name) or "", 0))
        impossible |= could_not_be_living(name, values, years) & ~preterm
    return impossible if impossible.mean() <= 0.6 else np.zeros_like(impossible)


def _refuse_unit_steps(sample: Sample, spec: ChartSpec, rows: Bools) -> None:
    """A whole age group in other units looks ordinary among itself, but leaves a step in the medians."""
    for name, values, years in _body_sizes(sample, spec):
        if role(name) not in ("weight", "height", "length") or (bands := rows.sum() // _ROWS_PER_STEP) < 2:
            continue
        parts = np.array_split(np.flatnonzero(rows & (values > 0)), min(bands, 100))
        ages, medians = (np.array([np.median(column[part]) for part in parts]) for column in (years, values))
        sizes = np.log(medians / typical_size(name, ages))
        for lag in (1, 2):  # one band may hold both units
            steps = sizes[lag:] - sizes[:-lag]
            catching_up = (steps > 0) & (sizes[:-lag] < -_UNIT_STEP)  # as the preterm do
            for at in np.flatnonzero(
                (np.abs(steps) > _UNIT_STEP) & (ages[lag:] - ages[:-lag] < 2) & ~catching_up
            ):
                young, old = (np.median(sample.ages[parts[band]]) for band in (at, at + lag))
                raise ValueError(
                    f"In {sample.name}, {name} or {spec.age} seems to mix units: the median is "
                    f"{medians[at]:.3g} where {spec.age} is {young:.2g}, and {medians[at + lag]:.3g} where "
                    f"it is {old:.2g}. Convert those rows."
                )


def _placeholders(sample: Sample, spec: ChartSpec) -> Bools:
    """Rows with a body measure that is far commoner than any other, as no real height or weight is."""
    found = np.zeros(len(sample.ages), bool)
    for name, values in zip(spec.measures, sample.values.T, strict=True):
        distinct, counts = np.unique(values, return_counts=True)
        if (
            role(name)
            and len(distinct) > 20
            and counts.max() > max(4 * np.sort(counts)[-2], 0.05 * len(values))
        ):
            found |= values == distinct[counts.argmax()]
    return found & ~sample.censored.any(axis=1)


def _far(sample: Sample, spec: ChartSpec, residuals: Floats, spread: Floats) -> Bools:
    far = np.zeros(len(residuals), bool)
    for name, values, residual, their_spread in zip(
        spec.measures, sample.values.T, residuals.T, spread.T, strict=True
    ):
        distance = np.abs(residual) / their_spread
        if spec.log:
            beyond = distance > (_CREDIBLE_BODY if role(name) else CREDIBLE_DISTANCE)
        else:  # a skewed measure can truly lie far out, but not after a long empty stretch
            ranked = np.r_[
                max(distance[distance <= _CREDIBLE_BODY].max(initial=0), 1),
                np.sort(distance[distance > _CREDIBLE_BODY]),
            ]
            jumps = np.flatnonzero(ranked[1:] > np.maximum(3 * ranked[:-1], CREDIBLE_DISTANCE))
            beyond = distance >= (ranked[jumps[0] + 1] if jumps.size else np.inf)
        if spec.log and role(name) == "weight":
            for shift in (_POUNDS, -_POUNDS):
                explained = np.abs(residual - shift) < np.minimum(3 * their_spread, np.abs(residual))
                if np.mean(beyond & explained & ~far) > 0.005:  # then the nearer ones are in that unit too
                    beyond |= explained & (distance > 3.5)
        far |= beyond | np.isin(values, _codes(values, beyond & ~far))
    return far


def _codes(values: Floats, beyond: Bools) -> Floats:
    """Values that are absurd so often that they are codes, also at the ages where they look ordinary."""
    candidates, absurd = np.unique(values[beyond], return_counts=True)
    frequent = absurd >= max(5, len(values) // 500)
    return np.array(
        [
            code
            for code, count in zip(candidates[frequent], absurd[frequent], strict=True)
            if 4 * count >= np.sum(values == code)
        ]
    )


def _check_spreads(sample: Sample, spec: ChartSpec, spread: Floats) -> None:
    for name, values, typical in zip(spec.measures, sample.values.T, np.median(spread, axis=0), strict=True):
        if typical < 1e-7 * values.std():
            raise ValueError(
                f"In {sample.name}, {name} follows exactly from age and the other columns, so it has no "
                "spread to chart. Choose measures that were taken separately."
            )
        if spec.log and role(name) and typical > 1:
            low, high = spec.restore(np.quantile(values, [0.25, 0.75]))
            raise ValueError(
                f"In {sample.name}, {name} seems to mix units or codes: a quarter is under {low:.4g}, and a "
                f"quarter over {high:.4g}. Convert them, or name codes with missing=[...] (--missing)."
            )


def _refuse_many(sample: Sample, spec: ChartSpec, errors: Bools) -> None:
    if errors.mean() > _MOST_ERRORS:
        first = np.flatnonzero(errors)[np.argmin(sample.source_row[errors])]
        values = ", ".join(
            f"{name} = {value:.6g}"
            for name, value in zip(spec.measures, spec.restore(sample.values[first]), strict=True)
        )
        raise ValueError(
            f"In {sample.name}, {errors.mean():.0%} of the rows look like entry errors, first "
            f"{row_name(sample.source_row[first])} with {values}. Convert other units, or name codes for "
            "'not measured' with missing=[...] (--missing)."
        )


def merge_repeats(sample: Sample) -> tuple[Sample, int]:
    """If rows are repeated far beyond chance, as by a bad join, merge the copies and say how many went.

    Rounded measures tie by chance too, but then the next value along is about as common.
    """
    table = np.column_stack([sample.predictors, sample.censored, sample.values])
    order = np.lexsort((sample.subject, sample.weight, *table.T[::-1]))
    table = table[order]
    alike = (table[1:, :-1] == table[:-1, :-1]).all(axis=1)
    starts = np.flatnonzero(np.r_[True, ~alike | (table[1:, -1] != table[:-1, -1])])
    copies, counts = len(table) - len(starts), np.diff(starts, append=len(table))
    if copies < 0.1 * len(table) or sample.censored.any(axis=1).sum() > copies / 2:
        return sample, 0
    rank = np.unique(table[starts, -1], return_inverse=True)[1]
    next_along = alike[starts[1:] - 1] & (np.diff(rank) == 1)
    if counts @ (counts - 1) < 5 * (counts[1:] * counts[:-1]) @ next_along:
        return sample, 0
    kept = np.zeros(len(table), bool)
    kept[order[starts]] = True
    return sample.only(kept), copies


def with_censored_drawn(sample: Sample) -> Sample:
    """The sample with each censored value drawn from beyond its limit, given the row's other measures.

    The draws are evenly spread and the same on every run. They keep the rows in their place among the
    ranks, so that centiles within the limits are right.
    """
    rows = np.flatnonzero(sample.censored.any(axis=1))
    if not rows.size:
        return sample
    terms, values = replace(sample.terms(), power=_ROUGH_POWER), sample.values.copy()
    limits, sides = values[rows], sample.censored[rows]
    shares = (np.arange(1, limits.size + 1).reshape(limits.T.shape).T * (np.sqrt(5) - 1) / 2) % 1
    spread = running_spread(sample)[1]
    for _ in range(12):
        whitener = Whitener.of(replace(sample, values=values), terms)
        fit = whitener.fit(sample.weight * sample.effective_size / len(values), spread, 2)
        spread = whitener.spread(fit)
        for j in np.flatnonzero(sides.any(axis=0)):
            mean, width = (
                part[:, j] for part in fit.moments(terms).conditional(sample.predictors[rows], values[rows])
            )
            beyond = ndtr(sides[:, j] * (mean - limits[:, j]) / width).clip(1e-12)
            drawn = mean - sides[:, j] * width * ndtri(shares[:, j] * beyond)
            values[rows, j] = np.where(sides[:, j] * (drawn - limits[:, j]) > 0, drawn, limits[:, j])
    return replace(sample, values=values)

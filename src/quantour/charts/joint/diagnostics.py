"""A chart's calibration as a table, and its weak spots in plain words."""

from collections.abc import Iterator
from itertools import chain, groupby

import numpy as np
import pandas as pd
from scipy.special import ndtr

from quantour.charts.joint.calibration import AgeBands
from quantour.charts.joint.group import GroupFit
from quantour.charts.joint.spec import ChartSpec

_THIN = 30  # subjects in a tenth of the range of ages


def calibration_table(spec: ChartSpec, bands_by_group: dict[str | None, AgeBands]) -> pd.DataFrame:
    """One row per group and band of age."""
    tables = []
    for group, bands in bands_by_group.items():
        columns = {} if spec.by is None else {"group": group}
        columns |= {"age_from": bands.ages[:, 0], "age_to": bands.ages[:, 1], "rows": bands.rows.astype(int)}  # type: ignore[dict-item]
        table = pd.DataFrame(columns).assign(flagged=bands.flagged)
        for place, name in enumerate(spec.measures):
            table[[f"{name}_under_5", f"{name}_over_95"]] = bands.tails[:, place]
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def calibration_summary(spec: ChartSpec, bands_by_group: dict[str | None, AgeBands]) -> str:
    """One or two sentences on the shares flagged. The overall share is set by design; the bands test it."""
    table = calibration_table(spec, bands_by_group)
    weight = np.concatenate([bands.weight * bands.rows.sum() for bands in bands_by_group.values()])
    overall = f"Overall, {np.average(table['flagged'], weights=weight):.1%} of held-out children were flagged"
    chance = 3 * np.sqrt(0.05 * 0.95 / table["rows"])
    off = table[np.abs(table["flagged"] - 0.05) > np.maximum(chance, 0.025)]
    if off.empty:
        return f"{overall} at a nominal 5%. Well calibrated: no band of age strays far from that."
    places = [
        f"{row['flagged']:.1%} at {row['age_from']:.3g} to {row['age_to']:.3g}"
        + (f" ({row['group']})" if spec.by else "")
        for row in off.to_dict("records")
    ]
    return f"{overall} at a nominal 5%. Unevenly calibrated: {'; '.join(places)}."


def chart_notes(spec: ChartSpec, references: dict[str | None, GroupFit], left_out: int) -> Iterator[str]:
    """What a reader should know before trusting the chart."""
    yield from filter(None, [spec.description, *spec.remarks])
    for name, (low, high) in zip(spec.measures, spec.limits, strict=True):
        for side, limit in (("under", low), ("over", high)):
            if np.isfinite(limit):
                yield (
                    f"Values of {name} {side} {limit:g} were kept as censored. No centile is given there, "
                    "and the envelope there assumes a normal tail."
                )
    if left_out:
        yield f"Reference rows left out for a missing or unreadable value: {left_out:,}."
    if spec.age_step:
        yield f"Ages are taken as completed {spec.step_name}, and fitted at the middle of each."
    by_group = {group: list(_group_notes(spec, reference)) for group, reference in references.items()}
    for note in dict.fromkeys(chain(*by_group.values())):
        groups = [str(group) for group in by_group if note in by_group[group]]
        everyone = len(groups) == len(by_group)
        yield note[0].upper() + note[1:] if everyone else f"For {spec.by} = {', '.join(groups)}, {note}"


def _group_notes(spec: ChartSpec, reference: GroupFit) -> Iterator[str]:
    terms, unit = reference.curves.terms, f" {spec.age_unit}" if spec.age_unit else ""
    rows = reference.bands.rows.sum()
    outermost = 100 * (ndtr(reference.curves.joint.scores[0]) if terms.is_plain else 5 / rows)
    if outermost > 1.5:
        limits = f"under {outermost:.2g} or over {100 - outermost:.3g}"
        yield f"data are too thin to fit centiles {limits}, so those are extrapolated."
    if reference.subjects < 500 and terms.is_plain:
        yield "with under 500 children the chart is cautious: it may flag half the stated share, or fewer."
    youngest, oldest = terms.span - [0, terms.step]
    edges = np.linspace(youngest, oldest, 11)
    if spec.age is not None and oldest - youngest >= 10 * spec.age_step:
        for thin, run in groupby(range(10), key=lambda tenth: reference.children_by_age[tenth] < _THIN):
            tenths = list(run)
            if thin:
                yield (
                    f"data are thin from {edges[tenths[0]]:.3g} to {edges[tenths[-1] + 1]:.3g}{unit} (under "
                    f"{_THIN} children per tenth of the ages), so flags there are less sure."
                )
    for start, stop in terms.gaps - [terms.step, 0]:
        yield f"there are no children between {start:g} and {stop:g}{unit}, so those ages are not scored."
    if reference.isolated:
        ends = f"{youngest:.4g} to {oldest:.4g}{unit}"
        yield f"rows left out beyond {ends}, where children are too few: {reference.isolated:,}."
    if reference.entry_errors:
        yield f"rows left out as entry errors: {reference.entry_errors:,}. Screen the reference to find them."
    if reference.repeated:
        yield f"rows left out as repeats of others: {reference.repeated:,}. Check how the table was joined."

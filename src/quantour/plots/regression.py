"""Pictures of quantile regressions: fitted curves, coefficients, leverage and envelopes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from quantour.base.arrays import Floats, Ints
from quantour.base.checks import check_choice
from quantour.formulas.design import Design
from quantour.formulas.terms import describe_gaps
from quantour.plots.depth import plot_points
from quantour.plots.regions import plot_outline
from quantour.plots.style import ACCENT, LINE, POINTS, SERIES, axes_or_new, new_panels, plain, shades
from quantour.regression import DirectionalRegression, Interval, LeveragePoints, QuantileRegression

MOST_PANELS = 24


def _held(design: Design, at: dict[str, Any], moving: str | None) -> dict[str, Any]:
    """A value for each predictor but one: the caller's, or else a typical one."""
    variables = design.predictors.side.variables
    for name in at:
        check_choice(name, "A name in at", variables)
    typical = {
        name: column.quantile(0.5, interpolation="lower") if name in design.covariates else column.mode()[0]
        for name, column in design.frame[variables].items()
    }
    return {name: value for name, value in (typical | at).items() if name != moving}


def _spelled(values: dict[str, Any]) -> str:
    shown = [
        f"{name} = {value:.4g}" if isinstance(value, float) else f"{name} = {value}"
        for name, value in values.items()
    ]
    return plain(", ".join(shown[:4]) + (", ..." if len(shown) > 4 else ""))


def _title(ax: Axes, held: dict[str, Any]) -> None:
    if held:
        ax.set_title(f"At {_spelled(held)}", fontsize="medium", loc="left")


def plot_curves(
    fit: QuantileRegression, design: Design, shown: Design, ax: Axes | None, x: str | None, at: dict[str, Any]
) -> Axes:
    """The fit to `design` against one predictor, over the rows of `shown`."""
    variables = design.predictors.side.variables
    if not variables:
        raise ValueError(f"{design.formula!r} has no predictor to draw the fit against.")
    x = (design.covariates or variables)[0] if x is None else x
    check_choice(x, "x", variables)
    held, column = _held(design, at, x), shown.frame[x]
    if numeric := x in design.covariates:
        grid = np.union1d(np.linspace(column.min(), column.max(), 200), design.frame[x].agg(["min", "max"]))
        places, positions = grid, column.to_numpy()
    else:
        positions, grid = pd.factorize(column, sort=True)
        places = np.arange(len(grid))
    rows = pd.DataFrame({x: grid, **held})
    X, gaps = design.columns_at(*design.read(rows, design.predictors), design.predictors)
    if np.isnan(X).all():
        raise ValueError(f"There is no fit to draw at {held}: {describe_gaps(gaps)}.")
    taus = np.sort(np.atleast_1d(fit.tau))
    curves = np.sort(X @ np.atleast_2d(fit.coef).T, axis=1)
    name, response = design.responses.names[0], shown.Y[:, 0]
    if (undo := design.inverse()) is not None:
        name = design.responses.side.variables[0]
        curves, response = undo(curves), shown.frame[name].to_numpy()

    ax = axes_or_new(ax)
    plot_points(np.column_stack([positions, response]), ax)
    if len(left_out := np.flatnonzero(~np.isin(shown.rows, design.rows))):
        ax.plot(positions[left_out], response[left_out], "x", color=ACCENT, label="left out for leverage")
    style: dict[str, Any] = {} if numeric else {"ls": "", "marker": "_", "ms": 28, "mew": 2}
    named = np.linspace(0, len(taus) - 1, min(len(taus), 9)).round()
    colours = shades(len(taus)) if len(taus) > 1 else [LINE]
    for level in reversed(range(len(taus))):
        label = f"tau = {taus[level]:g}" if level in named else None
        ax.plot(places, curves[:, level], color=colours[level], label=label, **style)
    if not numeric:
        ax.set_xticks(places, [plain(f"{label:g}" if isinstance(label, float) else label) for label in grid])
        ax.set_xlim(-0.5, len(grid) - 0.5)
    ax.set(xlabel=plain(x), ylabel=plain(name))
    ax.legend(
        frameon=False,
        fontsize="small",
        markerscale=0.7,
        loc="best" if len(response) < 20_000 else "upper left",
    )
    _title(ax, held)
    return ax


def plot_coefficients(fit: QuantileRegression, limits: Interval, terms: list[str] | None) -> Figure:
    """One panel per coefficient, against tau."""
    if np.size(fit.tau) < 2:
        raise ValueError("Drawing coefficients against tau needs several levels; fit with a list for tau.")
    terms = [terms] if isinstance(terms, str) else terms or fit.terms
    for term in terms:
        check_choice(term, "A term", fit.terms)
    if len(terms) > MOST_PANELS:
        raise ValueError(
            f"A figure holds {MOST_PANELS} coefficients; got {len(terms)}. Choose some with terms."
        )
    coef, lower, upper = (table.sort_index() for table in (fit.coef, *limits))
    columns = 2 if len(terms) == 4 else min(len(terms), 3)
    panels = new_panels(-(-len(terms) // columns), columns, size=(3.8, 2.9)).ravel()
    for ax, term in zip(panels, terms, strict=False):
        ax.fill_between(coef.index, lower[term], upper[term], color=LINE, alpha=0.2, lw=0)
        ax.plot(coef.index, coef[term], color=LINE, marker="o" if len(coef) < 20 else "", ms=3.5)
        if lower[term].min() < 0 < upper[term].max():
            ax.axhline(0, color=POINTS, lw=0.8)
        ax.set_title(plain(term), fontsize="medium", loc="left")
        ax.set_xlabel("tau")
    for spare in panels[len(terms) :]:
        spare.remove()
    return panels[0].figure


def _mark_rows(ax: Axes, points: LeveragePoints, x: Any, y: Any, rows: Ints) -> None:
    """Ordinary and flagged rows, and the numbers, counted from 1, of those with the largest potential."""
    flagged, places = points.flagged, np.column_stack([x, y])
    plot_points(places[~flagged], ax)
    plot_points(places[flagged], ax, color=ACCENT, label=f"flagged ({flagged.sum():,})")
    ax.autoscale_view()
    taken: list[Floats] = []
    for index in np.argsort(-points.potential)[: min(flagged.sum(), 8)]:
        spot = (ax.transScale + ax.transLimits).transform((x[index], y[index]))
        if all(np.abs(spot - other).max() > 0.035 for other in taken):
            taken.append(spot)
            label = str(rows[index] + 1)
            ax.annotate(label, (x[index], y[index]), (4, 2), textcoords="offset points", fontsize="x-small")
    ax.legend(frameon=False, fontsize="small", loc="lower left", bbox_to_anchor=(0, 1), ncols=2)


def plot_potentials(points: LeveragePoints, ax: Axes | None) -> Axes:
    """Generalised potentials in row order."""
    ax, rows = axes_or_new(ax), np.arange(len(points.flagged))
    ax.set(xlabel="row", ylabel="generalised potential", yscale="log")
    ax.axhline(points.cutoff, color=ACCENT, ls="--", lw=1, label="cut-off")
    _mark_rows(ax, points, rows + 1, points.potential, rows)
    return ax


def plot_leverage(points: LeveragePoints, residual: Floats, rows: Ints, tau: float, ax: Axes | None) -> Axes:
    """Residuals against generalised potentials. Harmful rows lie right of the cut-off and far from zero."""
    ax = axes_or_new(ax)
    ax.set(xlabel="generalised potential", ylabel=f"residual at tau = {tau:g}", xscale="log")
    ax.axhline(0, color=POINTS, lw=0.8)
    ax.axvline(points.cutoff, color=ACCENT, ls="--", lw=1, label="cut-off")
    _mark_rows(ax, points, points.potential, residual, rows)
    return ax


def plot_envelopes(fit: DirectionalRegression, design: Design, ax: Axes | None, at: dict[str, Any]) -> Axes:
    """Every fitted envelope at a few values of one predictor, each value in its own colour."""
    if len(fit.responses) != 2:
        raise ValueError(f"Envelopes can be drawn for two responses; got {len(fit.responses)}.")
    listed = [name for name, value in at.items() if np.ndim(value)]
    if len(listed) > 1:
        raise ValueError(f"at may give a list of values for one predictor; got lists for {listed}.")
    free = [name for name in design.predictors.side.variables if name not in at]
    moving = next(iter(listed or free), None)
    held = _held(design, at, moving)
    settings: list[dict[str, Any]] = [{}]
    if listed:
        settings = [{listed[0]: value} for value in at[listed[0]]]
    elif moving in design.covariates:
        values = design.frame[moving].quantile([0.1, 0.5, 0.9], interpolation="lower").unique()
        settings = [{moving: value} for value in values]
    elif moving is not None:
        settings = [{moving: value} for value in design.frame[moving].value_counts().index[:3]]

    ax = axes_or_new(ax)
    plot_points(design.Y, ax)
    for place, setting in enumerate(settings):
        for level, p in enumerate(np.sort(fit.p)):
            corners = fit.at(held | setting, p).vertices
            label = None if level else ", ".join(filter(None, [_spelled(setting), _masses(fit.p)]))
            plot_outline(corners, ax, color=SERIES[place % len(SERIES)], label=label)
    ax.set(xlabel=plain(fit.responses[0]), ylabel=plain(fit.responses[1]))
    ax.legend(frameon=False, fontsize="small", loc="upper left")
    _title(ax, held)
    return ax


def _masses(p: Floats) -> str:
    return "p = " + ", ".join(f"{mass:g}" for mass in np.sort(p))

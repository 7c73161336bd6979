"""Work out a fit's uncertainty by the method asked for, with notes on what makes it doubtful."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from quantour.base.arrays import Bools, Floats, Ints, Seed
from quantour.formulas.matrices import Matrix
from quantour.regression.inference.arrays import FitArrays
from quantour.regression.inference.bootstrap import Draws, draw, needs_smooth_weights
from quantour.regression.inference.categories import LEAST_CLUSTERS, Categories, least_rows
from quantour.regression.inference.hessian import Curvature
from quantour.regression.inference.sandwich import Sandwich, TwoSandwiches
from quantour.regression.inference.scores import Scores, cluster_scores, clusterings, likeness, row_scores
from quantour.regression.inference.uncertainty import Spread, Uncertainty
from quantour.regression.matrices import gram

METHODS = {
    "adaptive": "kernel sandwich with adaptive widths",
    "nid": "Hendricks-Koenker sandwich",
    "ker": "Powell kernel sandwich",
    "iid": "errors assumed identically distributed",
    "boot": "pairs bootstrap",
}
MOST_RESAMPLES = 100_000


def listed(items: Sequence[str] | Floats, most: int = 6) -> str:
    """The first few names or levels, and how many more there are."""
    shown = ", ".join(item if isinstance(item, str) else f"{item:g}" for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def _independent_scores(curvature: Curvature) -> Scores:
    """A square root of the sum of w^2 x x', with as few rows as is cheap to find."""
    sample = curvature.sample
    if len(curvature.slopes) < sample.X.shape[1]:
        return Scores(sample.X, sparse.diags_array(sample.weight, format="csr"))
    return Scores(np.linalg.cholesky(gram(curvature.Z, sample.weight**2)).T @ np.linalg.inv(curvature.whiten))


def _sandwich(
    sample: FitArrays, categories: Categories, method: str, clusters: list[Ints], *, slopes_only: bool
) -> tuple[Sandwich | TwoSandwiches, Sandwich]:
    """The sandwich asked for, and the one that takes the rows as independent."""
    curvature, taus = Curvature(sample, categories), sample.fit.tau
    factor = categories.large[0] if categories.large else None
    parts = clusterings(clusters) if clusters else []
    shared = None if factor and (clusters or method == "adaptive") else _independent_scores(curvature)
    inverses, meats, rows, alike = [], [], [], []
    for level, (inverse, mass) in enumerate(curvature.levels(method)):
        inverses.append(inverse)
        if clusters or shared is None:
            signs = sample.signs(level, sample.residual(level))
        if clusters:
            meats.append(cluster_scores(sample, signs, parts, inverse.root, mass, factor))
            alike.append([likeness(signs, groups) for groups in clusters])
        if shared is not None:
            rows.append([(1, shared)])
        elif factor:
            rows.append(row_scores(sample, signs, factor))
    ones = np.ones((len(taus),) * 2)
    between = ones if shared is None else np.minimum.outer(taus, taus) - np.outer(taus, taus)
    independent = Sandwich(inverses, rows, between, categories, sample.weight, clusters, np.array(alike))
    whole = replace(independent, meats=meats, correlation=ones, _roots={}) if clusters else independent
    return TwoSandwiches.of(whole, rows) if slopes_only else whole, independent


def _doubts(sample: FitArrays, categories: Categories) -> list[str]:
    """What makes any method's standard errors unreliable."""
    count, taus, tails, notes = len(sample.y), sample.fit.tau, sample.tails, []
    width = np.count_nonzero(~categories.absorbed)
    if (thin := count * tails < 2 * width + 2).any():
        notes.append(
            f"Few rows lie beyond the fit at tau = {listed(taus[thin])}, so the standard errors are rough. "
            "Use a level nearer 0.5, fewer terms or more rows."
        )
    ties = np.array([np.count_nonzero(residual == 0) - sample.rank for residual in sample.residuals()])
    if (tied := ties > np.maximum(count * tails / 5, 2 * width)).any():
        notes.append(
            f"Many responses tie with the fit at tau = {listed(taus[tied])}, and standard errors assume "
            "a continuous response, so they are rough. Use the unrounded response if there is one."
        )
    return notes


def _panel_notes(sample: FitArrays, categories: Categories, method: str) -> list[str]:
    """What a factor with few rows to a category does to the other coefficients."""
    if not categories.large:
        return []
    factor, taus, notes = categories.large[0], sample.fit.tau, []
    length = len(sample.y) / factor.levels
    rows = f"With about {length:.0f} rows for each {factor.name}"
    if (biased := (length * sample.tails < 5) & (sample.tails < 0.4)).any():
        notes.append(
            f"{rows}, the slopes at tau = {listed(taus[biased])} are drawn towards those at the median, "
            "if the two differ. The limits do not allow for that; only a longer panel removes it."
        )
    if method in ("nid", "ker", "iid") and length * sample.tails.min() < 10:
        notes.append(f"{rows}, method {method!r} can be far off. Use the default.")
    return notes


def _level_notes(
    sample: FitArrays, categories: Categories, method: str, spread: Spread, few: Bools
) -> tuple[Bools, list[str]]:
    """The levels that have no standard errors, and the gravest trouble."""
    count, taus = len(sample.y), sample.fit.tau
    inverses = [] if isinstance(spread, Draws) else spread.inverses
    failed = (
        np.array([bool(np.isnan(inverse.root).any()) for inverse in inverses] or [False] * len(taus)) & ~few
    )
    crossed = np.array([inverse.crossed for inverse in inverses])
    notes = []
    if few.any():
        left = "none" if count * sample.tails[few].max() < 1 else "too few"
        notes.append(
            f"There are no standard errors at tau = {listed(taus[few])}, because {count:,} rows leave {left} "
            f"beyond the fit. Use {least_rows(sample.tails[few].min()):,} rows, or a level nearer 0.5."
        )
    if failed.any():
        notes.append(
            f"Method {method!r} gives no standard errors at tau = {listed(taus[failed])}, because too few "
            "distinct responses lie near the fit. Use method 'boot'."
        )
    if not notes and method == "nid" and crossed.any() and not categories.large:
        notes.append(
            f"The fits either side of tau = {listed(taus[crossed > 0])} meet or cross at up to "
            f"{crossed.max():,} of {count:,} rows, so the standard errors are rough. Use method 'boot'."
        )
    return few | failed, notes or _doubts(sample, categories)


def _described(method: str, clusters: Mapping[str, Ints], n_boot: int, *, smooth: bool) -> str:
    counted = " and ".join(f"{name} ({groups.max() + 1:,} clusters)" for name, groups in clusters.items())
    if method != "boot":
        return METHODS[method] + (f", clustered by {counted}" if clusters else "")
    kind = "bootstrap with random weights" if smooth else "bootstrap" if clusters else METHODS[method]
    return kind + (f", clustered by {counted}" if clusters else "") + f", {n_boot:,} resamples"


def assess(
    sample: FitArrays,
    categories: Categories,
    method: str,
    clusters: Mapping[str, Ints],
    n_boot: int,
    rng: Seed,
    *,
    slopes_only: bool,
) -> Uncertainty:
    """The uncertainty by `method`. `clusters` numbers each row's group under up to two names.

    With `slopes_only`, the large factors' own effects are left unclustered.
    """
    groups = list(clusters.values())
    spread: Spread
    floored = groups and method in ("adaptive", "boot") and (categories.large or sample.hidden.any())
    if method == "boot":
        spread = draw(sample, categories, groups[0] if groups else None, n_boot, rng)
        floor = _sandwich(sample, categories, "adaptive", groups, slopes_only=False)[1] if floored else None
    else:
        spread, independent = _sandwich(sample, categories, method, groups, slopes_only=slopes_only)
        floor = independent if floored else None
    withholds = method in ("adaptive", "boot") or bool(groups)
    few = np.array([withholds and len(sample.y) < least_rows(tail) for tail in sample.tails])
    blank, notes = _level_notes(sample, categories, method, spread, few)
    notes += _panel_notes(sample, categories, method)
    if (fewest := min([int(numbers.max()) + 1 for numbers in groups], default=20)) < 20:
        notes.append(f"With only {fewest} clusters the standard errors are rough; 20 or more are safer.")
    description = _described(method, clusters, n_boot, smooth=needs_smooth_weights(sample, categories))
    description = description.replace(", clustered", ", slopes clustered") if slopes_only else description
    return Uncertainty(
        sample, categories, spread, method, groups, description, notes, blank, withholds, floor
    )


def why_unsupported(uncertainty: Uncertainty, levels: Any, *, effects: bool = False) -> str:
    """What a category needs at some levels; with `effects`, one of a large factor."""
    sample = uncertainty.sample
    needs = sorted({least_rows(tail) for tail in sample.tails[levels]})
    rows = f"{needs[0]:,}" + (f" to {needs[-1]:,}" if len(needs) > 1 else "") + " rows"
    clustered = uncertainty.clusters and not (effects and uncertainty.slopes_only)
    spread = f" in {LEAST_CLUSTERS} clusters" if clustered else ""
    return f"a category needs {rows}{spread} at tau = {listed(sample.fit.tau[levels])}"


def why_withheld(uncertainty: Uncertainty, levels: Any, rows: Matrix) -> str:
    """Why some unsupported combinations of the coefficients are so."""
    used = np.flatnonzero(uncertainty.scarce & (abs(rows).sum(axis=0) > 0))
    if not len(used):
        return why_unsupported(uncertainty, levels)
    return f"for {uncertainty.categories.design.predictors.names[used[0]]}, {why_scarce(uncertainty)}"


def why_scarce(uncertainty: Uncertainty) -> str:
    """What a slope beside effects needs."""
    where = f"within fewer than {LEAST_CLUSTERS} clusters" if uncertainty.clusters else "in too few rows"
    return f"net of the effects, nearly all of its variation lies {where}"


def term_notes(uncertainty: Uncertainty) -> tuple[list[str], list[str]]:
    """Which coefficients have no standard error: whole large factors, as is usual, and any others."""
    categories, shown = uncertainty.categories, uncertainty.shown
    names, levels = categories.design.predictors.names, range(len(uncertainty.blank))
    lacking = (
        np.array([uncertainty.unsupported(level, shown) for level in levels]) & ~uncertainty.blank[:, None]
    )
    if uncertainty.withholds:
        lacking |= np.isnan(uncertainty.coefficients.std_error) & ~uncertainty.blank[:, None]
    usual, notes = [], []
    for factor in (factor for factor in categories.large if not factor.hidden):
        if (whole := lacking[:, factor.columns].all(axis=1)).any():
            cause = why_unsupported(uncertainty, whole, effects=True)
            if not uncertainty.unsupported(int(whole.argmax()), shown[factor.columns]).any():
                cause = "there are too many to work out"
            which = "no" if uncertainty.withholds else "no sound"
            usual.append(f"The effects of {factor.name} have {which} standard errors of their own: {cause}.")
            lacking[np.ix_(whole, np.r_[factor.columns, factor.margins])] = False
    wording = "There is no standard error for {}" if uncertainty.withholds else "Do not trust the error of {}"
    if len(scarce := np.flatnonzero(lacking.any(axis=0) & uncertainty.scarce[: lacking.shape[1]])):
        terms = listed([names[place] for place in scarce], 4)
        notes.append(f"{wording.format(terms)}: {why_scarce(uncertainty)}. It needs more units that change.")
        lacking[:, scarce] = False
    if lacking.any():
        terms = listed([names[place] for place in np.flatnonzero(lacking.any(axis=0))], 4)
        only_effects = not lacking[:, ~categories.absorbed[: lacking.shape[1]]].any()
        cause = why_unsupported(uncertainty, lacking.any(axis=1), effects=only_effects)
        notes.append(
            f"{wording.format(terms)}: {cause}. Merge rare categories, or choose a commoner baseline."
        )
    return usual, notes

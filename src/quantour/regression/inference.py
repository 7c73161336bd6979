"""The sampling distribution of the coefficients, by a sandwich formula or the bootstrap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

import numpy as np
from scipy.special import fdtrc, stdtrit

from quantour.base.arrays import Floats, Ints, Seed
from quantour.base.checks import as_level
from quantour.regression import density
from quantour.regression.bootstrap import bootstrap_fits
from quantour.regression.optimality import clean_residuals
from quantour.solver import fit_quantile
from quantour.solver.conditioning import inverse_factor

METHODS = {
    "adaptive": "kernel sandwich with adaptive widths",
    "nid": "Hendricks-Koenker sandwich",
    "ker": "Powell kernel sandwich",
    "iid": "errors assumed identically distributed",
    "boot": "pairs bootstrap",
}
MOST_DIFFERENCES = 2000
MOST_RESAMPLES = 100_000
MOST_DRAWS = 20_000_000  # resamples times levels times coefficients


class Resampling(TypedDict, total=False):
    """The bootstrap's options, which every method that takes a standard-error `method` accepts."""

    cluster: Any
    n_boot: int | None
    rng: Seed


class Interval(NamedTuple):
    """Confidence limits, each in the shape of the estimate."""

    lower: Any
    upper: Any


@dataclass(frozen=True)
class SlopeTest:
    """A Wald test that slopes are the same at every level, as an F statistic with degrees of freedom `df`."""

    statistic: float
    df: tuple[int, int]
    p_value: float

    def __str__(self) -> str:
        figures = f"F({self.df[0]}, {self.df[1]}) = {self.statistic:.4g}, p = {self.p_value:.3g}"
        return f"Test of equal slopes at all levels: {figures}"


class Sample(NamedTuple):
    """The arrays of a fit, with a leading axis of levels on the last three."""

    X: Floats
    y: Floats
    weight: Floats
    taus: Floats
    coef: Floats
    basis: Ints

    def residuals(self) -> Iterator[Floats]:
        """Each level's residuals in turn, exactly zero on the fit."""
        return (clean_residuals(self.X, self.y, *fit) for fit in zip(self.coef, self.basis, strict=True))


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """The covariance between levels i and j is ``correlation[i, j] * roots[i] @ roots[j].T``.

    Square roots keep the variance of a prediction accurate when columns are nearly dependent.
    """

    roots: Floats
    correlation: Floats
    df: int
    description: str
    notes: list[str]

    def std_errors(self, rows: Floats | None = None) -> Floats:
        """Of the coefficients, or of the fit at `rows`, with one row of the result per level."""
        return np.array(
            [np.linalg.norm(root if rows is None else rows @ root, axis=1) for root in self._narrow()]
        )

    def _narrow(self) -> Floats:
        """Square roots with k columns, however many resamples there were."""
        _, width, depth = self.roots.shape
        return self.roots if depth <= width else np.matrix_transpose(np.linalg.qr(self.roots.mT, mode="r"))

    def margins(self, confidence: float, rows: Floats | None = None) -> Floats:
        """Half the width of each confidence interval."""
        return stdtrit(self.df, (1 + as_level(confidence, "confidence")) / 2) * self.std_errors(rows)

    def compare_levels(self, coef: Floats, columns: Sequence[int], count: int) -> SlopeTest:
        """Test that some columns' coefficients do not change between levels (Koenker and Bassett 1982)."""
        levels, size = len(coef), (len(coef) - 1) * len(columns)
        if size > MOST_DIFFERENCES:
            raise ValueError(
                f"The test takes at most {MOST_DIFFERENCES:,} differences; got {size:,}. Use fewer levels."
            )
        roots = self.roots[:, columns]
        blocks = np.einsum("ij,iam,jbm->iajb", self.correlation, roots, roots, optimize=True)
        covariance = np.diff(np.diff(blocks, axis=0), axis=2).reshape(size, size)
        scale = np.sqrt(covariance.diagonal().clip(1e-300))
        covariance = covariance / np.outer(scale, scale)
        if not np.isfinite(covariance).all() or np.linalg.eigvalsh(covariance)[0] < 1e-12:
            raise ValueError(
                f"The data cannot measure all {size} differences between slopes. Use fewer levels or terms, "
                "or the bootstrap with more resamples."
            )
        changes = np.diff(coef[:, columns], axis=0).ravel() / scale
        statistic = float(changes @ np.linalg.solve(covariance, changes)) / size
        # With clusters, it is their number that limits the precision of the covariance.
        df = self.df if self.df < count - coef.shape[1] else count * levels - size
        return SlopeTest(statistic, (size, df), float(fdtrc(size, df, statistic)))


def _listed(taus: Floats) -> str:
    return ", ".join(f"{tau:g}" for tau in taus[:6]) + (f" and {len(taus) - 6} more" if len(taus) > 6 else "")


def _densities(sample: Sample, whitened: Floats, method: str) -> Iterator[Floats]:
    X, y, weight, taus = sample[:4]
    if method == "nid":
        steps = np.array([density.bandwidth(len(y), tau) for tau in taus])
        fits = fit_quantile(X, y, np.concatenate([taus - steps, taus + steps]), sample_weight=weight).coef
        for below, above, step in zip(fits[: len(taus)], fits[len(taus) :], steps, strict=True):
            yield density.quotient_density(X, below, above, step)
        return
    for tau, residual in zip(taus, sample.residuals(), strict=True):
        if method == "adaptive":
            yield density.adaptive_density(whitened, residual, weight, tau)
        elif method == "ker":
            yield density.kernel_density(residual, weight, tau)
        else:
            yield density.iid_density(residual, weight, tau, X.shape[1])


def inverse_hessians(sample: Sample, method: str) -> tuple[Floats, Floats, Floats, Ints]:
    """Invert the sum of w f x x' at each level, in coordinates where the columns are orthogonal.

    Returns the inverses (NaN where singular), the map T to those coordinates, X @ T, and the number
    of rows at each level with no density.
    """
    whiten = inverse_factor(sample.X)
    whitened = (whiten.T @ sample.X.T).T
    inverses, empty = [], []
    for heights in _densities(sample, whitened, method):
        hessian = (whitened.T * (sample.weight * heights)) @ whitened
        eigenvalues = np.linalg.eigvalsh(hessian)
        singular = eigenvalues[0] <= 1e-13 * eigenvalues[-1]
        inverses.append(np.full_like(hessian, np.nan) if singular else np.linalg.inv(hessian))
        empty.append(np.count_nonzero(heights == 0))
    return np.array(inverses), whiten, whitened, np.array(empty)


def _doubts(sample: Sample) -> list[str]:
    """What makes any method's standard errors unreliable."""
    (count, width), taus, notes = sample.X.shape, sample.taus, []
    tail = np.minimum(taus, 1 - taus)
    if (thin := count * tail < 2 * width + 2).any():
        notes.append(
            f"Few rows lie beyond the fit at tau = {_listed(taus[thin])}, so the standard errors are rough. "
            "Use a level nearer 0.5, fewer terms or more rows."
        )
    ties = np.array([np.count_nonzero(residual == 0) - width for residual in sample.residuals()])
    if (tied := ties > np.maximum(count * tail / 5, 2 * width)).any():
        notes.append(
            f"Many responses tie with the fit at tau = {_listed(taus[tied])}, and standard errors assume "
            "a continuous response, so they are rough. Use the unrounded response if there is one."
        )
    return notes


def sandwich(sample: Sample, method: str) -> Uncertainty:
    """tau (1 - tau) H^-1 J H^-1, where J is the sum of w^2 x x' and H holds the method's densities."""
    (count, width), taus = sample.X.shape, sample.taus
    inverses, whiten, whitened, empty = inverse_hessians(sample, method)
    spread = np.sqrt(taus * (1 - taus))
    filling = np.linalg.cholesky((whitened.T * sample.weight**2) @ whitened)
    roots = spread[:, None, None] * (whiten @ inverses @ filling)
    correlation = (np.minimum.outer(taus, taus) - np.outer(taus, taus)) / np.outer(spread, spread)
    failed = np.isnan(inverses[:, 0, 0])
    if method == "adaptive" and (beyond := count * np.minimum(taus, 1 - taus) < 1 - 1e-9).any():
        roots[beyond] = np.nan
        notes = [
            f"There are no standard errors at tau = {_listed(taus[beyond])}, because {count:,} rows leave "
            "none beyond the fit. Use a level nearer 0.5."
        ]
    elif failed.any():
        notes = [
            f"Method {method!r} gives no standard errors at tau = {_listed(taus[failed])}, because too few "
            "distinct responses lie near the fit. Use method 'boot'."
        ]
    elif method == "nid" and empty.any():
        notes = [
            f"The fits either side of tau = {_listed(taus[empty > 0])} meet or cross at up to "
            f"{empty.max():,} of {count:,} rows, so the standard errors are rough. Use method 'boot'."
        ]
    else:
        notes = _doubts(sample)
    return Uncertainty(roots, correlation, count - width, METHODS[method], notes)


def bootstrap(sample: Sample, cluster: Ints | None, n_boot: int, rng: Seed) -> Uncertainty:
    """The covariance of refits. Every level sees the same resamples."""
    (count, width), levels = sample.X.shape, len(sample.taus)
    if n_boot * sample.coef.size > MOST_DRAWS:
        raise ValueError(
            f"The bootstrap keeps at most {MOST_DRAWS:,} coefficients; got {n_boot:,} resamples of "
            f"{sample.coef.size:,}. Lower n_boot, or use fewer levels."
        )
    df, description, notes = count - width, METHODS["boot"], _doubts(sample)
    if cluster is not None:
        if (groups := int(cluster.max()) + 1) < 2:
            raise ValueError("cluster has one value in every row; the bootstrap needs several clusters.")
        df, description = min(df, groups - 1), f"bootstrap of {groups:,} clusters"
        if groups < 20:
            notes.append(f"With only {groups} clusters the standard errors are rough; 20 or more are safer.")
    draws, smoothed = bootstrap_fits(*sample[:5], cluster, n_boot, rng)
    if smoothed:
        notes.append(
            f"{smoothed} of {n_boot} resamples missed the few rows behind some coefficient, and used smooth "
            "random weights instead. Its standard error is too small; merge rare categories or drop knots."
        )
    roots = (draws - draws.mean(axis=0)).transpose(1, 2, 0) / np.sqrt(n_boot - 1)
    return Uncertainty(roots, np.ones((levels, levels)), df, f"{description}, {n_boot:,} resamples", notes)

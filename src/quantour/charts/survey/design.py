"""A survey's weights, strata and clusters: Taylor standard errors, and resamples."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import betaincinv, expit, logit, stdtrit

from quantour.base.arrays import Bools, Floats, Ints
from quantour.base.checks import as_weights, row_name
from quantour.charts.screening.vocabulary import heading_meaning, unit_in_name
from quantour.tables import find_column, numbers
from quantour.tables.columns import identifiers

_LEAST_MULTIPLIER = 0.01  # of a cluster that a resample leaves out, so that no age loses all its children


class Estimates(NamedTuple):
    """Weighted means, one per group. They are NaN for a group with no rows."""

    n: Ints
    mean: Floats
    std_error: Floats
    effective_n: Floats  # Kish's, which allows for unequal weights


@dataclass(frozen=True, eq=False)
class Design:
    """Clusters are numbered across strata, so one code in two strata is two clusters.

    Attributes
    ----------
    weight : ndarray of shape (n,)
    cluster : ndarray of int, shape (n,)
    stratum : ndarray of int, shape (clusters,)
    """

    weight: Floats
    cluster: Ints
    stratum: Ints

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        sample_weight: str | None,
        strata: str | None,
        cluster: str | None,
        needed: Bools,
        child: Ints | None = None,
    ) -> Self:
        """The design in a table. The `needed` rows must have it; others without it are left out.

        Without a `cluster`, the rows of each `child` are one.
        """
        size = len(frame)
        if (
            sample_weight
            and heading_meaning(name := str(find_column(frame, sample_weight))) == "weight"
            and unit_in_name(name)
        ):
            raise ValueError(
                f"{name!r} holds body weights. Sample weights are a survey's; "
                "leave the option out if you have none."
            )
        weight = numbers(frame, sample_weight)[0] if sample_weight else np.ones(size)
        layers = identifiers(frame, strata, ordered=True) if strata else np.zeros(size, np.int64)
        child = np.arange(size) if child is None else child
        units = identifiers(frame, cluster, ordered=True) if cluster else child
        for column, absent in ((sample_weight, np.isnan(weight)), (strata, layers < 0), (cluster, units < 0)):
            if (rows := np.flatnonzero(absent & needed)).size:
                raise ValueError(
                    f"{column} is missing or unreadable for {rows.size:,} measured children, first in "
                    f"{row_name(rows[0])}. Fill it in, or drop those rows."
                )
        weight = as_weights(np.where((layers < 0) | (units < 0), 0, np.nan_to_num(weight)), size)
        counted, codes = weight > 0, np.zeros(size, np.int64)
        codes[counted], keys = pd.factorize(layers[counted] * (units.max() + 1) + units[counted], sort=True)
        return cls(weight, codes, pd.factorize(keys // (units.max() + 1))[0].astype(np.int64))

    @property
    def df(self) -> int:
        """The degrees of freedom: clusters less strata."""
        return len(self.stratum) - int(self.stratum.max()) - 1

    def means(self, values: Floats, group: Ints, groups: int, part: Floats | None = None) -> Estimates:
        """Each group's mean of the values that are not NaN, as a domain of the whole design.

        `part` is how much of a child each row counts for.
        """
        weight = self.weight if part is None else self.weight * part
        rows = np.flatnonzero(~np.isnan(values) & (weight > 0))
        values, group, weight = values.take(rows), group.take(rows), weight.take(rows)
        n = np.bincount(group, None if part is None else part.take(rows), groups).round().astype(np.int64)
        total, sizes = np.bincount(group, weight, groups), np.bincount(self.stratum)
        with np.errstate(invalid="ignore"):
            mean = np.bincount(group, weight * values, groups) / total
            effective = total**2 / np.bincount(group, weight**2, groups)
        influence = weight * (values - mean.take(group)) / total.take(group)
        cell, cells = pd.factorize(group * len(self.stratum) + self.cluster.take(rows))
        by_cluster = np.bincount(cell, influence, len(cells))
        layer, layers = pd.factorize(
            cells // len(self.stratum) * len(sizes) + self.stratum[cells % len(self.stratum)]
        )
        sums, squares = (np.bincount(layer, terms, len(layers)) for terms in (by_cluster, by_cluster**2))
        count = sizes[layers % len(sizes)]
        # A stratum's lone cluster is centred on the grand mean, which for influences is 0.
        variances = np.where(count > 1, (count * squares - sums**2) / np.maximum(count - 1, 1), squares)
        error = np.sqrt(np.bincount(layers // len(sizes), variances, groups).clip(0))
        # A group within one cluster shows nothing of how clusters differ.
        spread_out = np.bincount(cells // len(self.stratum), minlength=groups) > 1
        return Estimates(n, mean, np.where(spread_out & (self.df > 0), error, np.nan), effective)

    def limits(self, estimates: Estimates, *, share: bool) -> Floats:
        """The lower and upper 95% limits; for a `share`, on the logit scale.

        Where a share has no error to go by, as at 0 and 1, they are Clopper and Pearson's on the effective n.
        """
        _, mean, error, size = estimates
        reach = np.array([[-1], [1]]) * stdtrit(max(self.df, 1), 0.975) * error
        if not share or not self.df:
            return mean + reach
        inner = np.where((mean > 0) & (mean < 1), mean, 0.5)
        limits = expit(logit(inner) + reach / (inner * (1 - inner)))
        if (flat := ~(error > 1e-9)).any():
            cases, others = (size * mean)[flat], (size * (1 - mean))[flat]
            limits[0, flat] = np.where(cases == 0, 0, betaincinv(cases, others + 1, 0.025))
            limits[1, flat] = np.where(others == 0, 1, betaincinv(cases + 1, others, 0.975))
        return limits

    def resample(self, rng: np.random.Generator) -> Floats:
        """Each row's multiplier when every stratum redraws all but one of its clusters (Rao and Wu, 1988)."""
        sizes, order = np.bincount(self.stratum), np.argsort(self.stratum, kind="stable")
        drawn = np.repeat(np.arange(len(sizes)), sizes - 1)
        picked = order[(np.cumsum(sizes) - sizes)[drawn] + rng.integers(0, sizes[drawn])]
        size = sizes[self.stratum]
        times = np.bincount(picked, minlength=len(size)) * size / np.maximum(size - 1, 1)
        times = np.where(size > 1, times, rng.exponential(size=len(size)))
        return np.maximum(times, _LEAST_MULTIPLIER).take(self.cluster)

"""Ten times the rows.

Each call is timed on 20,000 and on 200,000 rows that are skewed, clustered, sorted and rounded all at once.
A logarithm, and leaving the processor's cache, can make ten times the rows cost up to 16 times as much.
"""

from functools import partial

import numpy as np
import pandas as pd

import quantour as qt
from benchmarks.harness import Result, duration, our_time

CALLS = {
    "fit_quantile, 9 levels": lambda d: qt.fit_quantile(d[["one", "t", "a"]], d.b, np.arange(1, 10) / 10),
    "fit_envelopes": lambda d: qt.fit_envelopes(d[["one", "t"]], d[["a", "b"]], 0.1),
    "quantile_regression, with summary": lambda d: qt.quantile_regression("b ~ bs(t, df=5) + a", d).summary(),
    "quantile_regression, leverage weights": lambda d: qt.quantile_regression(
        "b ~ t + c", d, leverage="idrgp"
    ),
    "directional_regression": lambda d: qt.directional_regression("a + b ~ t", d, 0.1),
    "QuantileRegressor": lambda d: qt.QuantileRegressor().fit(d[["t", "a"]], d.b),
    "leverage_points": lambda d: qt.leverage_points(d[["a", "b", "c"]]),
    "growth_chart": lambda d: qt.growth_chart(d, measures=["a", "b"], age="t"),
    "growth_chart, 4 knots": lambda d: qt.growth_chart(d, measures=["a", "b"], age="t", knots=4),
    "fit_lms": lambda d: qt.fit_lms(d.t, d.c),
    "wei_contour": lambda d: qt.charts.wei.wei_contour(d[["a", "b"]], 0.9),
    "halfspace_depth of 200 points": lambda d: qt.halfspace_depth(d[["a", "b"]], d[["a", "b"]][-200:]),
    "envelope by coverage": lambda d: qt.envelope(d[["a", "b"]], coverage=0.9),
    "envelope in 3-D": lambda d: qt.envelope(d[["a", "b", "c"]], 0.1).volume,
    "tukey_median": lambda d: qt.tukey_median(d[["a", "b"]]),
    "bagplot": lambda d: qt.bagplot(d[["a", "b"]]),
    "extreme_envelope": lambda d: qt.extreme_envelope(d[["a", "b"]], 1e-4),
    "DepthOutlierDetector": lambda d: qt.DepthOutlierDetector().fit(d[["a", "b"]]),
    "peel_hulls": lambda d: qt.peel_hulls(d[["a", "b"]]),
    "peel_hulls in 3-D": lambda d: qt.peel_hulls(d[["a", "b", "c"]]),
    "spatial_median": lambda d: qt.quantiles.spatial_median(d[["a", "b", "c"]]),
    "depth_quantile": lambda d: qt.depth_quantile(d[["a", "b"]], 0.25, [1, 0]),
    "regression_depth_quantile": lambda d: qt.regression_depth_quantile(d[["one", "a"]], d.b, 0.25),
}


def awkward(n):
    rng = np.random.default_rng(0)
    values = rng.lognormal(1, 0.4, (n, 3)) + 4 * rng.integers(0, 3, (n, 1)) * [1, 1, 0]
    return (
        pd.DataFrame(values, columns=list("abc"))
        .assign(t=rng.uniform(0, 10, n), one=1.0)
        .round(2)
        .sort_values("a")
    )


def run():
    frames = awkward(20_000), awkward(200_000)
    for name, call in CALLS.items():
        small, large = (our_time(partial(call, frame), 0.5) for frame in frames)
        growth = f"{large / small:.1f}x the time"
        yield Result(
            name, duration(large), f"a tenth, {duration(small)}", growth, "at most 16x", large <= 16 * small
        )

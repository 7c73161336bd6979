"""Wei's contours

No package offers them, so the baseline is quantreg's faster method (`br` or `fn`) on the same regressions,
without the building of designs that our times include. The sums of check losses are compared, and must agree.
quantreg fits every tenth level of the two-stage model in one order of the measures, and its time is scaled
up.
"""

import numpy as np

from benchmarks.harness import Result, duration, our_time, run_r, speedup
from quantour.charts.wei import fit_wei, wei_contour
from quantour.charts.wei.contours import _periodic_basis, _polar
from quantour.formulas.splines import spline_basis

_FASTER = """
suppressMessages(library(quantreg))
fit <- function(tau, method) suppressWarnings(rq.fit(X, y, tau, method = method))
time <- min(sapply(c("br", "fn"), function(method) best_time(function() lapply(taus, fit, method), 0.1)))
loss <- function(tau) { r <- fit(tau, "br")$residuals; sum(r * (tau - (r < 0))) }
report(time = time, loss = sapply(taus, loss))
"""


def quantreg_time(X, y, taus, our_coef):
    """The time of quantreg's fits, once they are seen to reach the same losses as ours."""
    peer, residuals = run_r(_FASTER, X=X, y=y, taus=taus), y[:, None] - X @ np.transpose(our_coef)
    np.testing.assert_allclose((residuals * (taus - (residuals < 0))).sum(axis=0), peer["loss"], rtol=1e-7)
    return peer["time"]


def contours(rng):
    data, coverages = rng.lognormal(0, 0.5, (10_000, 2)), np.array([0.5, 0.75, 0.95])
    found = wei_contour(data, coverages)
    radius, angle = _polar(data - found[0].center, found[0]._axes)
    X = _periodic_basis(np.r_[angle, angle + np.pi], len(found[0]._coef) // 2)
    peer = quantreg_time(X, np.r_[radius, -radius], (1 + coverages) / 2, [one._coef for one in found])
    ours = our_time(lambda: wei_contour(data, coverages))
    return speedup("Three contours of 10,000 skewed points", ours, "quantreg", peer)


def two_stages(rng):
    age, knots, places = rng.uniform(0, 3, 5000), [0.5, 1, 1.5, 2, 2.5], np.arange(5, 100, 10)
    Y = rng.normal(size=(5000, 2)) @ [[1, 1.2], [0, 1]] + (40 * age / (1 + 2 * age))[:, None]
    splines, stages = spline_basis(age, knots, age.min(), age.max()), fit_wei(age, Y, knots=knots)._stages[0]
    designs = splines, np.hstack([splines, splines * Y[:, :1]])
    peer = 20 * sum(
        quantreg_time(X, y, (places + 0.5) / 100, coef[places])
        for X, y, coef in zip(designs, Y.T, stages, strict=True)
    )
    ours = our_time(lambda: fit_wei(age, Y, knots=knots))
    return speedup(
        "The two-stage model, 5,000 rows, 400 fits", ours, "quantreg, scaled up from 20 fits", peer
    )


def run():
    rng = np.random.default_rng(0)
    yield contours(rng)
    yield two_stages(rng)
    large = rng.lognormal(0, 0.5, (1_000_000, 2))
    yield Result("One contour of 1,000,000 points", duration(our_time(lambda: wei_contour(large, 0.9))))

"""Wei's contours

No package offers them, so the baseline is quantreg's faster method (`br` or `fn`) on the same regressions,
without the building of designs that our times include.
"""

import numpy as np

from benchmarks.harness import Result, duration, our_time, run_r, speedup
from quantour.charts.wei import fit_wei, wei_contour
from quantour.formulas.splines import spline_basis

_FASTER = """
suppressMessages(library(quantreg))
faster <- function(X, y, taus) min(sapply(c("br", "fn"), function(method)
  best_time(function() for (tau in taus) suppressWarnings(rq.fit(X, y, tau, method = method)), 0.1)))
"""
_CONTOURS = """
r <- sqrt(rowSums(Z^2)); a <- atan2(Z[, 2], Z[, 1]); a <- outer(c(a, a + pi), 1:7)
report(time = faster(cbind(1, cos(a), sin(a)), c(r, -r), c(0.75, 0.875, 0.975)))
"""
_STAGES = """
taus <- (seq(5, 95, 10) + 0.5) / 100
report(time = 2 * 10 * (faster(B, Y[, 1], taus) + faster(cbind(B, B * Y[, 1]), Y[, 2], taus)))
"""


def run():
    rng = np.random.default_rng(0)
    data = rng.lognormal(0, 0.5, (10_000, 2))
    peer = run_r(_FASTER + _CONTOURS, Z=data - np.median(data, axis=0))["time"]
    ours = our_time(lambda: wei_contour(data, [0.5, 0.75, 0.95]))
    yield speedup("Three contours of 10,000 skewed points", ours, "quantreg", peer)

    age, knots = rng.uniform(0, 3, 5000), [0.5, 1, 1.5, 2, 2.5]
    Y = rng.normal(size=(5000, 2)) @ [[1, 1.2], [0, 1]] + (40 * age / (1 + 2 * age))[:, None]
    peer = run_r(_FASTER + _STAGES, B=spline_basis(age, knots, 0, 3), Y=Y)["time"]
    ours = our_time(lambda: fit_wei(age, Y, knots=knots))
    yield speedup("The two-stage model, 5,000 rows, 400 fits", ours, "quantreg, scaled up from 20 fits", peer)
    large = rng.lognormal(0, 0.5, (1_000_000, 2))
    yield Result("One contour of 1,000,000 points", duration(our_time(lambda: wei_contour(large, 0.9))))

"""Work past a limit is refused with a sentence, before it can exhaust 2 GB."""

import os
import subprocess
import sys

import pytest

TOO_MUCH = [
    "qt.fit_quantile(np.ones((2000, 1001)), np.ones(2000), 0.5)",
    "qt.fit_envelopes(np.ones(50), cloud(50, 2), 0.1, n_directions=10**9)",
    "qt.fit_envelopes(cloud(500, 100), cloud(500, 2), np.arange(1, 5000) / 10**4, n_directions=10**5)",
    "qt.fit_quantile(np.ones(10**6), cloud(10**6, 1), np.arange(1, 10**5) / 10**5)",
    "qt.growth_chart(dict(zip('abc', cloud(1_100_000, 3).T)), measures=['a', 'b'], age='c', log=False)",
    "qt.quantile_regression('y ~ C(x):C(z)', dict.fromkeys('xyz', np.arange(10**5)))",
    "qt.leverage_points(cloud(1000, 200))",
    "qt.halfspace_depth(cloud(10**6, 3))",
    "qt.halfspace_depth(cloud(10**5, 4))",
    "qt.envelope(cloud(1000, 9), 0.1).volume",
    "qt.peel_hulls(cloud(1000, 11))",
    "qt.peel_hulls(cloud(10**6, 8))",
    "qt.peel_hulls(cloud(3000, 10), max_layers=1).layer_volumes",
    "qt.quantiles.oja_median(cloud(10**5, 2))",
    "qt.depth_quantile(cloud(1000, 30), 0.3, np.ones(30))",
    "qt.charts.wei.wei_contour(cloud(2 * 10**6, 2), 0.5)",
]
SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
import numpy as np, quantour as qt
cloud = lambda *shape: np.random.default_rng(0).normal(size=shape)
for call in sys.argv[1:]:
    try:
        print("accepted", repr(eval(call))[:20].split())
    except (ValueError, MemoryError) as error:
        print(type(error).__name__, repr(str(error)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_refusals_fit_in_two_gigabytes():
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *TOO_MUCH], env=one_thread, capture_output=True, text=True, timeout=600
    )
    print(done.stdout, done.stderr)
    outcomes = [line.split()[0] for line in done.stdout.splitlines()]
    assert dict(zip(TOO_MUCH, outcomes, strict=True)) == dict.fromkeys(TOO_MUCH, "ValueError")

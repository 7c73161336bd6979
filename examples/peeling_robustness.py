"""Lee's table of the empirical mean squared error (EMSE) of the peeling median and of the mean.

Each of 500 samples has 5,000 standard normal points, of which a share is replaced by N((c, c), 4I).
"""

import numpy as np

import quantour as qt

PRINTED = {
    (0, 0): 0.002178,
    (5, 0.005): 0.0028521,
    (5, 0.05): 0.016842,
    (5, 0.2): 0.139215,
    (10, 0.005): 0.002891,
    (10, 0.05): 0.017824,
    (10, 0.2): 0.143591,
}
rng = np.random.default_rng(0)

print(f"{'c':>3}{'share':>7}{'median':>10}{'printed':>10}{'ratio':>7}{'mean':>10}{'efficiency':>12}")
for (shift, share), printed in PRINTED.items():
    errors = []
    for _ in range(500):
        points, spoiled = rng.normal(size=(5000, 2)), round(5000 * share)
        points[:spoiled] = shift + 2 * points[:spoiled]
        errors.append([(center**2).sum() for center in (qt.peel_hulls(points).median, points.mean(axis=0))])
    median, mean = np.mean(errors, axis=0)
    ratio, efficiency = median / printed, mean / median
    print(f"{shift:>3}{share:>7}{median:>10.5f}{printed:>10.5f}{ratio:>7.2f}{mean:>10.5f}{efficiency:>12.2f}")

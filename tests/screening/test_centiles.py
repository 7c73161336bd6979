import numpy as np
from scipy.stats import norm

from quantour.charts.screening.centiles import centile_of


def test_centiles_are_the_normal_distributions_also_in_the_tails():
    z = np.r_[np.random.default_rng(0).uniform(-12, 12, 100_000), 0, 6, -6, np.nan, np.inf, -np.inf, 1e308]
    np.testing.assert_allclose(centile_of(z), 100 * norm.cdf(z), rtol=1e-10)
    assert centile_of(z[:0]).shape == (0,)

import numpy as np
import pandas as pd
import pytest

from tests.datasets import load


@pytest.fixture
def engel():
    return load("engel.csv")


@pytest.fixture
def stars():
    return load("stars_cyg.csv")


@pytest.fixture
def children():
    """Simulated growth from 3 to 60 months."""
    rng = np.random.default_rng(1)
    age = np.r_[3, 60, rng.integers(3, 61, 598)]
    sex = rng.choice(["female", "male"], 600)
    height = (48 + 7 * np.sqrt(age) + (sex == "male")) * np.exp(0.04 * rng.normal(size=600))
    weight = 0.0016 * height**2 * np.exp(0.08 * rng.normal(size=600))
    return pd.DataFrame({"age": age, "sex": sex, "height": height, "weight": weight})

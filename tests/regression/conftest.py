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


def make_panel(people=60, years=6, seed=0, memory=0.0):
    """Wages whose every quantile rises by 1 with x. `memory` ties each year's x and error to the last."""
    rng = np.random.default_rng(seed)
    person, year = np.divmod(np.arange(people * years), years)
    series = rng.normal(size=(2, people, years))
    for t in range(1, years):
        series[..., t] = memory * series[..., t - 1] + np.sqrt(1 - memory**2) * series[..., t]
    own, (x, error) = rng.normal(size=people)[person], series.reshape(2, -1)
    columns = {"person": person, "year": 1980 + year, "x": x + own, "z": rng.uniform(size=len(x))}
    return pd.DataFrame(columns | {"y": x + 2 * own + 0.1 * year + error})


@pytest.fixture
def panel():
    return make_panel()

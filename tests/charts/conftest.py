import numpy as np
import pandas as pd
import pytest

import quantour as qt
from tests.growth import COLUMNS, simulated_children


@pytest.fixture(scope="session")
def children():
    return simulated_children(3000)


@pytest.fixture(scope="session")
def chart(children):
    return qt.growth_chart(children, **COLUMNS, by="sex")


@pytest.fixture(scope="session")
def chart_file(chart, tmp_path_factory):
    path = tmp_path_factory.mktemp("chart") / "chart.json"
    chart.save(path)
    return path


@pytest.fixture
def clinic():
    return simulated_children(40, seed=7)


@pytest.fixture
def girl():
    """A frame of ordinary girls of 30 months, with any column replaced."""

    def rows(**changes):
        columns = {"sex": "female", "age_months": 30, "height_cm": 90.0, "weight_kg": 12.5} | changes
        return pd.DataFrame(columns, index=range(max(np.size(value) for value in columns.values())))

    return rows

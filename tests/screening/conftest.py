import numpy as np
import pandas as pd
import pytest

import quantour as qt
from quantour.charts.lms import lms_reference, lms_tables
from tests.datasets import load
from tests.growth import COLUMNS


@pytest.fixture(scope="session")
def surveys():
    return {"nepal": load("nepal_children.csv"), "nhanes": load("nhanes_2011_2018_children.csv")}


@pytest.fixture(scope="session")
def charts(surveys):
    return {name: qt.growth_chart(survey, **COLUMNS, by="sex") for name, survey in surveys.items()}


@pytest.fixture(scope="session")
def who_weights():
    """WHO's weight for age by day, as a user's own published table."""
    rows = load("standards/who2006.csv.gz").query("indicator == 'weight_for_age'")
    return lms_reference(lms_tables(rows.rename(columns={"x": "Day"})), measure="weight_kg", by="sex")


@pytest.fixture
def child():
    """A frame of ordinary girls of 30 months, with any column replaced, or dropped by passing ``...``."""

    def rows(**changes):
        columns = {"sex": "female", "age_months": 30, "height_cm": 91.0, "weight_kg": 12.8} | changes
        columns = {name: value for name, value in columns.items() if value is not ...}
        return pd.DataFrame(columns, index=range(max(np.size(value) for value in columns.values())))

    return rows

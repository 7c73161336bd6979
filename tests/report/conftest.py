import numpy as np
import pandas as pd
import pytest

import quantour as qt
from quantour.charts import example_children
from tests.report.pages import AWKWARD


@pytest.fixture(scope="session")
def survey():
    return example_children().dropna(subset=["height_cm", "weight_kg"]).reset_index(drop=True)


@pytest.fixture(scope="session")
def chart(survey):
    return qt.growth_chart(survey, measures=["height_cm", "weight_kg"], age="age_years", by="sex")


@pytest.fixture(scope="session")
def clinic(survey):
    """Ordinary children, one entry error at index 3, one gap at 5 and one adult at 7."""
    children = survey.sample(300, random_state=1).reset_index(drop=True)
    children.loc[3, "weight_kg"] *= 10
    children.loc[5, "height_cm"] = np.nan
    children.loc[7, "age_years"] = 40
    return children.assign(id=[f"{row:04}" for row in range(300)])


@pytest.fixture(scope="session")
def lab():
    """Three signed measures with awkward names, a covariate, and exact ages with a gap from 3 to 7."""
    rng = np.random.default_rng(0)
    age = np.concatenate([rng.uniform(0, 3, 200), rng.uniform(7, 10, 200)])
    values = rng.normal(size=(400, 4)) @ (np.eye(4) + 0.4) + np.outer(age, [1, 0, 0, 0])
    frame = pd.DataFrame(values, columns=[*AWKWARD["measures"], *AWKWARD["covariates"]])
    frame = frame.assign(**{AWKWARD["age"]: age, AWKWARD["by"]: "<i>one</i>"})
    chart = qt.growth_chart(frame, **AWKWARD, log=False)
    frame.iloc[::20, 1] += 4
    return chart, frame


@pytest.fixture
def visit(open_page):
    """Open a report from its file."""
    return lambda path, **options: open_page(path.as_uri(), **options)

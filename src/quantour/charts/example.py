"""The bundled survey."""

from importlib.resources import files

import pandas as pd


def example_children() -> pd.DataFrame:
    """3,052 US children aged 1 to 19 completed years, from NHANES 2017-2018.

    The National Center for Health Statistics collected them, and they are in the public domain.

    Returns
    -------
    DataFrame
        One row per child. Those under 2 have ``length_cm`` but no ``height_cm``. There are no survey weights.
    """
    with (files("quantour") / "data" / "nhanes_2017_2018_children.csv").open() as file:
        return pd.read_csv(file)

"""Real data for tests: the small tables kept here, the bundled survey, or the QUANTOUR_DATA folder."""

import os
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest


def data_path(name):
    folders = [Path(__file__).parent / "data", Path(str(files("quantour") / "data"))]
    if shared := os.environ.get("QUANTOUR_DATA"):
        folders.append(Path(shared).resolve())
    for folder in folders:
        if (folder / name).exists():
            return folder / name
    return pytest.skip(f"{name} is not distributed with quantour; set QUANTOUR_DATA to its folder")


def load(name):
    return pd.read_csv(data_path(name))


def nepal():
    """The 4,291 children with height and weight, in file order."""
    return load("nepal_children.csv").dropna(subset=["height_cm", "weight_kg"]).reset_index(drop=True)

"""One table gives one answer, whatever holds it and whichever door it comes through."""

import datetime
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

import quantour as qt
from quantour.tables import as_frame, dates, labels, numbers, read_table, write_table
from quantour.tables.columns import identifiers
from tests.growth import simulated_children

FORMULA = "weight_kg ~ height_cm + sex + seen"
SCORES = ["height_for_age_z", "weight_for_age_z", "weight_for_height_z"]
N = 120


def untidy_children(seed):
    """A clinic's table with mixed spellings, gaps, codes and stray words, and its tidy version."""
    rng = np.random.default_rng(seed)
    tidy = simulated_children(4 * N, seed).query("age_months < 60")[:N].reset_index(drop=True).round(2)
    seen = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 700, len(tidy)), unit="D")
    tidy = tidy[["sex", "age_months", "height_cm", "weight_kg"]].assign(seen=seen)
    table, spoilt = tidy.astype({"sex": object}), rng.permutation(len(tidy))
    table.insert(0, "id", [f"{row:04}" for row in rng.permutation(len(tidy))])
    table["note"] = rng.choice(["José", 'a "b"', "x, y; z", "NA", "≥5", "two\nlines", "1e3"], len(tidy))
    table.loc[spoilt[:15], "sex"] = table["sex"][spoilt[:15]].str.capitalize()
    table.loc[spoilt[15:18], "sex"] = ["n/a", None, "NA"]
    table.loc[spoilt[18:20], "height_cm"] = [np.nan, 999.4]
    table.loc[spoilt[20], "seen"] = pd.NaT
    if seed % 2:
        table["weight_kg"] = table["weight_kg"].astype(str).astype(object)
        table.loc[spoilt[21:23], "weight_kg"] = ["refused", "."]
        tidy.loc[spoilt[21:23], "weight_kg"] = np.nan
    tidy.loc[spoilt[15:18], "sex"], tidy.loc[spoilt[18:20], "height_cm"] = None, np.nan
    return table, tidy.assign(seen=(table["seen"] - pd.Timestamp(0)).dt.days)


def dictionaries(table):
    """Arrow in two chunks, each with its own dictionary."""
    parts = [
        pa.table(part.astype({"sex": "string"}).reset_index(drop=True)) for part in (table[:40], table[40:])
    ]
    return pa.concat_tables(part.set_column(1, "sex", part["sex"].dictionary_encode()) for part in parts)


FRAMES = {
    "pandas": lambda table: table,
    "nullable pandas": lambda table: table.convert_dtypes(),
    "pandas on Arrow": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "categorical pandas": lambda table: table.astype({"sex": "category"}),
    "polars": pl.from_pandas,
    "categorical polars": lambda table: pl.from_pandas(table).cast({"sex": pl.Categorical, "seen": pl.Date}),
    "lazy polars": lambda table: pl.from_pandas(table).lazy().unique("id"),
    "Arrow": pa.table,
    "Arrow dictionaries": dictionaries,
}
FILES = {
    "csv": write_table,
    "xlsx": write_table,
    "parquet": write_table,
    "sav": lambda table, path: pyreadstat.write_sav(table.fillna({"sex": ""}), str(path)),
    "dta": lambda table, path: table.fillna({"sex": ""}).to_stata(path, version=118, write_index=False),
}


@pytest.fixture(scope="module", params=range(4))
def case(request):
    table, tidy = untidy_children(request.param)
    fit = qt.quantile_regression(FORMULA, tidy)
    return table, qt.standard("who").screen(tidy.drop(columns="seen")).set_axis(table["id"]), fit


def assert_same_screening(screened, table, expected):
    screened = as_frame(screened)
    ids = [str(cell) for cell in screened["id"]]
    assert sorted(ids) == sorted(table["id"])
    expected, table = expected.loc[ids], table.set_index("id").loc[ids]
    for name in SCORES:
        np.testing.assert_allclose(numbers(screened, name)[0], expected[name], atol=1e-7)
    assert screened["findings"].astype(object).fillna("").tolist() == expected["findings"].tolist()
    status = (
        expected["status"].astype(object).mask(table["weight_kg"] == "refused", screened["status"].to_numpy())
    )
    assert screened["status"].tolist() == status.tolist()
    assert screened["note"].tolist() == table["note"].tolist()
    np.testing.assert_array_equal(dates(screened, "seen")[0], table["seen"])


def assert_same_regression(data, expected):
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit = qt.quantile_regression(FORMULA, data, missing=[999.4])
    assert all("'refused' in row" in str(warning.message) for warning in caught)
    assert fit.left_out == expected.left_out
    assert fit.terms == expected.terms
    np.testing.assert_allclose(fit.coef, expected.coef, rtol=1e-8)


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame(kind, case):
    table, screened, fit = case
    data = FRAMES[kind](table)
    assert_same_screening(qt.standard("who").screen(data, missing=[999.4]), table, screened)
    assert_same_regression(data, fit)


def test_dask(case):
    table, screened, fit = case
    data = dd.from_pandas(table, npartitions=3)
    lazy = qt.distributed.screen(qt.standard("who"), data, missing=[999.4])
    assert_same_screening(lazy.compute(), table, screened)
    assert_same_regression(data.compute(), fit)
    measures = ["height_cm", "weight_kg"]
    points = screened[measures].dropna()
    with pytest.warns(UserWarning, match=f"Left out {len(table) - len(points)} of"):
        found = qt.distributed.directional_quantiles(data, 0.2, np.eye(2), columns=measures, missing=[999.4])
    assert found.values.tolist() == np.quantile(points, 0.2, axis=0, method="inverted_cdf").tolist()


@pytest.mark.parametrize("ending", FILES)
def test_every_kind_of_file(ending, case, cli, tmp_path):
    table, screened, fit = case
    FILES[ending](table, path := tmp_path / f"children.{ending}")
    assert_same_screening(qt.standard("who").screen(read_table(path), missing=[999.4]), table, screened)
    assert_same_regression(read_table(path), fit)
    for written in ("csv", "xlsx", "parquet"):
        out = tmp_path / f"out.{written}"
        assert cli("screen", "who", path, "--missing", "999.4", "--out", out).code == 0
        assert_same_screening(read_table(out), table, screened)
    assert cli("regress", path, FORMULA, "--missing", "999.4", "--out", out).code == 0
    assert read_table(out)["term"].tolist() == fit.terms
    np.testing.assert_allclose(read_table(out)["coef"], fit.coef, rtol=1e-8)


@pytest.mark.parametrize("convert", [lambda table: table, pl.from_pandas, pa.table])
def test_zones_and_long_ids_survive_any_frame(convert):
    midnight = pd.to_datetime(["2020-03-14", "2020-07-01", None]).tz_localize("Europe/Berlin")
    data = convert(pd.DataFrame({"seen": midnight, "id": pd.array([2**53, 2**53 + 1, None], "Int64")}))
    frame = as_frame(data)
    assert dates(frame, "seen")[0].tolist() == [datetime.date(2020, 3, 14), datetime.date(2020, 7, 1), None]
    assert identifiers(frame, "id").tolist() == labels(frame, "id")[0].tolist() == [0, 1, -1]


def test_dask_finds_a_childs_visits_under_any_spelling():
    ids = [f"a{child}" for child in range(20)]
    visits = pd.DataFrame({"id": ids + [name.upper() for name in ids], "sex": "male", "height_cm": 90.0})
    visits = visits.assign(age_months=np.repeat([30, 33], 20), weight_kg=np.repeat([13.5, 12.0], 20))
    lazy = qt.distributed.screen(qt.standard("who"), dd.from_pandas(visits, npartitions=4), subject="id")
    expected = qt.standard("who").screen(visits, subject="id")["findings"].tolist()
    assert lazy.compute().sort_index()["findings"].tolist() == expected
    assert "lost weight" in expected[-1]

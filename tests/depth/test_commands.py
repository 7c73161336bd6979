import io
import json

import numpy as np
import pandas as pd
import pytest
import shapely

import quantour as qt

XY = ("--measure", "x", "--measure", "y")


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_t(3, (600, 3)).round(2), columns=["x", "y", "z"])
    frame.loc[[4, 9], "y"] = np.nan
    return frame.assign(kind=["a", "$b^"] * 300, w=rng.integers(0, 4, 600))


@pytest.fixture
def file(table, tmp_path):
    table.to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


def test_envelope_writes_vertices_depths_geojson_and_a_picture(cli, table, file, tmp_path):
    paths = {
        "--depths": tmp_path / "d.csv",
        "--geojson": tmp_path / "c.geojson",
        "--plot": tmp_path / "c.png",
    }
    outputs = [word for pair in paths.items() for word in pair]
    done = cli("envelope", file, *XY, "--p", "0.05,0.2", "--by", "kind", "--sample-weight", "w", *outputs)
    assert (done.code, "Left out 2 of 600" in done.err) == (0, True)
    group = table.dropna().query("kind == 'a'")
    expected = qt.envelope(group[["x", "y"]], 0.2, sample_weight=group["w"])
    printed = pd.read_csv(io.StringIO(done.out)).query("group == 'a' and p == 0.2")
    np.testing.assert_allclose(printed[["x", "y"]], expected.vertices)
    feature = json.loads(paths["--geojson"].read_text())["features"][-1]
    assert shapely.geometry.shape(feature["geometry"]).area == pytest.approx(feature["properties"]["volume"])
    depths = pd.read_csv(paths["--depths"])["depth"]
    np.testing.assert_allclose(
        depths[group.index], qt.halfspace_depth(group[["x", "y"]], sample_weight=group["w"])
    )
    assert depths.isna().sum() == 2
    assert paths["--plot"].read_bytes().startswith(b"\x89PNG")


def test_envelope_by_default_coverages_in_three_dimensions_and_for_extremes(cli, file):
    printed = pd.read_csv(io.StringIO(cli("envelope", file, *XY, "--measure", "z").out))
    assert (printed["enclosed"] - printed["coverage"]).between(0, 0.04).all()
    assert not printed["exact"].any()
    done = cli(
        "envelope", file, *XY, "--extreme", "threshold", "--return-period", "100,1e6", "--rows-per-period", 1
    )
    assert set(pd.read_csv(io.StringIO(done.out))["return_period"]) == {100, 1e6}
    assert "cannot support" in done.err


def test_an_empty_contour_is_explained(cli, file):
    done = cli("envelope", file, *XY, "--p", "0.5")
    assert (done.code, len(done.out.splitlines()), "empty" in done.err) == (0, 1, True)


def test_bagplot_returns_every_row_with_its_place(cli, table, file, tmp_path):
    table.rename(columns={"z": "flagged"}).to_csv(file, index=False)
    done = cli("bagplot", file, *XY, "--geojson", tmp_path / "b.json", "--plot", tmp_path / "b.svg")
    rows, expected = pd.read_csv(io.StringIO(done.out)), qt.bagplot(table[["x", "y"]].dropna())
    assert rows["flagged"].tolist() == table["z"].tolist()
    assert rows["bagplot_flagged"].dropna().tolist() == expected.flagged.tolist()
    assert rows.index[rows["bagplot_place"] == "missing"].tolist() == [4, 9]
    assert abs((rows["bagplot_place"] == "bag").sum() - 299) <= 3
    parts = [
        feature["properties"]["part"] for feature in json.loads((tmp_path / "b.json").read_text())["features"]
    ]
    assert parts == ["center", "bag", "fence", "loop", "outliers"]


def test_depths_of_four_measures_are_bounds(cli, table, file, tmp_path):
    more = ("--measure", "z", "--measure", "w", "--p", "0.1")
    assert cli("envelope", file, *XY, *more, "--depths", tmp_path / "d.csv").code == 0
    expected = qt.halfspace_depth(table[["x", "y", "z", "w"]].dropna(), n_directions=400)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "d.csv")["depth_bound"].dropna(), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("bagplot", "--measure", "x"), "exactly twice"),
        (("bagplot", "--measure", "x", "--measure", "X"), "only one role"),
        (("bagplot", *XY, "--sample-weight", "z"), "cannot be negative"),
        (("bagplot", *XY, "--geojson", "data.csv"), "also an input"),
        (("envelope", *XY, "--p", "0.95"), "pass coverage"),
        (("envelope", *XY, "--p", "0,05"), "decimal point"),
        (("envelope", *XY, "--quantile-type", "7"), "add --n-directions"),
        (("envelope", *XY, "--extreme", "gpd", "--p", "0.01"), "--extreme cannot be"),
        (("envelope", *XY, "--n-directions", "2"), "--n-directions must be"),
        (("envelope", *XY, "--p", "a"), "takes numbers"),
        (("envelope", *XY, "--p", "0.1", "--coverage", "0.5"), "only one of"),
        (("envelope", *XY, "--return-period", "50"), "need --extreme"),
        (("envelope", *XY, "--extreme", "threshold", "--p", "0.01", "--by", "z"), "at least 10"),
    ],
)
def test_mistakes_get_one_sentence(cli, file, monkeypatch, arguments, message):
    monkeypatch.chdir(file.parent)
    done = cli(arguments[0], file, *arguments[1:])
    assert (done.code, done.out) == (1, "")
    assert message in done.err

"""`quantour peel` and the plots."""

import json
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import quantour as qt
from quantour.peeling import layers

XY = ("--measure", "x", "--measure", "y")


@pytest.fixture
def table():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)).round(3), columns=["x", "y", "$z$"])


@pytest.fixture
def file(tmp_path, table):
    table.to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_the_summary_is_the_same_from_csv_and_parquet(cli, file, table):
    table.to_parquet(file.with_suffix(".parquet"))
    done, peeling = cli("peel", file, *XY), qt.peel_hulls(table[["x", "y"]])
    assert f"600 rows in {peeling.n_layers} layers\nMedian: x {peeling.median[0]:.6g}, y" in done.out
    assert f"{peeling.volume(0.5):.6g}" in done.out
    assert cli("peel", file.with_suffix(".parquet"), *XY).out == done.out
    assert done.out.splitlines()[1] in cli("peel", file, *XY, "--sequential").out


def test_every_row_comes_back_with_its_layer(cli, tmp_path):
    rows = "".join(f"00{x}{y};{x},5;{y}\n" for x in range(3) for y in range(3))
    (tmp_path / "t.csv").write_text(f"depth;X;Y\n=a;;1\n{rows}")
    done = cli(
        "peel", tmp_path / "t.csv", *XY, "--out", tmp_path / "o.csv", "--outliers", "level", "--alpha", 0.5
    )
    assert "Left out 1 of 10 rows" in done.err
    assert (tmp_path / "o.csv").read_text().splitlines()[:4] == [
        "depth,X,Y,peel_layer,peel_depth,peel_flagged",
        "'=a,,1,,,",
        "0000,0.5,0,1,0.44444444,True",
        "0001,0.5,1,2,0.88888889,False",
    ]


def test_each_group_is_peeled_on_its_own(cli, table, tmp_path):
    table["kind"] = np.tile(["b", "a", "A ", None], 150)
    table.to_csv(tmp_path / "t.csv", index=False)
    files = ("--out", tmp_path / "o.csv", "--geojson", tmp_path / "o.json", "--plot", tmp_path / "o.png")
    done = cli(
        "peel", tmp_path / "t.csv", *XY, "--by", "kind", "--depth", 0.5, "--outliers", "balloon", *files
    )
    saved, shapes = pd.read_csv(tmp_path / "o.csv"), json.loads((tmp_path / "o.json").read_text())["features"]
    for name, rows in {"a": table["kind"].isin(["a", "A "]), "b": table["kind"] == "b"}.items():
        expected = qt.peel_hulls(table[rows][["x", "y"]])
        assert f"{name}: {rows.sum()} rows in {expected.n_layers} layers" in done.out
        assert saved["layer"][rows].tolist() == expected.layer.tolist()
        assert saved["flagged"][rows].tolist() == expected.balloon_outliers().flagged.tolist()
    assert saved[["layer", "depth", "flagged"]][3::4].isna().all(axis=None)
    assert [shape["properties"] for shape in shapes] == [{"group": name, "depth": 0.5} for name in "ab"]


@pytest.mark.parametrize(
    "options", [(), ("--outliers", "balloon"), ("--outliers", "level"), ("--sequential",)]
)
def test_the_plot_shows_the_depths_asked_for(cli, file, options):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        cli("peel", file, *XY, "--depth", "0.2,0.7", *options, "--plot", file.with_suffix(".svg"))
    assert re.findall(r">Depth ([\d.]+)<", file.with_suffix(".svg").read_text()) == ["0.2", "0.7"]


def test_differences_stopping_and_shapes(cli, file, table, tmp_path):
    options = ("--measure", "$z$", "--differences", "--max-depth", 0.1, "--depth", 0.05)
    done = cli("peel", file, *XY, *options, "--geojson", tmp_path / "o.json", "--plot", tmp_path / "o.png")
    assert (done.code, "Median" in done.out, (tmp_path / "o.png").exists()) == (0, False, True)
    [feature] = json.loads((tmp_path / "o.json").read_text())["features"]
    expected = qt.peel_hulls(-np.diff(table)).region(depth=0.05).vertices
    np.testing.assert_allclose(feature["geometry"]["coordinates"][0][:-1], expected)


def test_differences_tie_as_typed_and_coded_gaps_are_left_out(cli, tmp_path):
    rows = [
        f"{19 + k / 10 + (k % 3) / 10:.1f},{19 + k / 10:.1f},{19 + k / 10 - (k // 3) / 10:.1f}"
        for k in range(9)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["x,y,z", "0,0,0", ",1,1", *rows]))
    options = ("--measure", "z", "--differences", "--missing", 0, "--out", tmp_path / "o.csv")
    assert "Left out 2 of 11" in cli("peel", tmp_path / "t.csv", *XY, *options).err
    assert pd.read_csv(tmp_path / "o.csv")["layer"].fillna(0).tolist() == [0, 0, 1, 2, 1, 2, 3, 2, 1, 2, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--outliers", "baloon"), "Did you mean 'balloon'"),
        (("--alpha", 0.1), "goes with --outliers"),
        (("--sequential", "--outliers", "level"), "takes no --out"),
        (("--sequential", "--by", "$z$"), "takes no --out, --by"),
        (("--measure", "X"), "only one role"),
        (("--measure", "w"), "no column 'w'"),
        (("--depth", 50), "pass 0.5"),
    ],
)
def test_refusals(cli, file, options, message):
    done = cli("peel", file, *XY, *options)
    assert (done.code, done.out) == (1, "")
    assert message in done.err


def test_a_group_of_one_is_singular(cli, tmp_path):
    (tmp_path / "t.csv").write_text("x,y,kind\n1,2,a\n")
    assert "a: 1 row in 1 layer\n" in cli("peel", tmp_path / "t.csv", *XY, "--by", "kind").out


def test_the_input_is_safe_and_a_long_file_names_the_way_on(cli, file, monkeypatch):
    assert "also an input" in cli("peel", file, *XY, "--out", file).err
    monkeypatch.setitem(layers.MOST_ROWS, 2, 500)
    assert "--sequential" in cli("peel", file, *XY).err


def test_plots_show_the_results(table):
    peeling = qt.peel_hulls(table[["x", "y"]])
    outline = peeling.plot(depths=[0.5]).lines[1]
    assert outline.get_xydata()[:-1].tolist() == peeling.region(depth=0.5).vertices.tolist()
    balloon = peeling.balloon_outliers()
    [flags] = [line for line in balloon.plot().lines if line.get_label() == "Flagged"]
    assert flags.get_xydata().tolist() == table[["x", "y"]][balloon.flagged].to_numpy().tolist()
    assert peeling.plot_volumes().lines[0].get_ydata()[0] == peeling.volume(0)
    assert peeling.kurtosis(0.5) in peeling.plot_kurtosis().lines[0].get_ydata()
    assert peeling.skewness(0.5) in peeling.plot_skewness().lines[0].get_ydata()
    assert len(peeling.density().plot().patches) == len(peeling.density().heights)


def test_more_columns_are_drawn_in_pairs_under_plain_names(table):
    figure = qt.peel_hulls(table).plot()
    assert isinstance(figure, Figure)
    assert [(ax.get_xlabel(), ax.get_ylabel()) for ax in figure.axes if ax.axison] == [
        ("", "y"),
        ("x", r"\$z\$"),
        ("y", ""),
    ]

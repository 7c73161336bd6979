"""`find_outliers` and the command built on it."""

import io

import numpy as np
import pandas as pd
import pytest

from quantour.depth import find_outliers
from tests.datasets import data_path, load

CLEAN = {
    "normal": (0.003, lambda rng, shape: rng.normal(size=shape)),
    "whole units": (0.003, lambda rng, shape: rng.normal(size=shape).round()),
    "yes/no": (0.003, lambda rng, shape: rng.random(shape) < 0.15),
    "counts": (0.005, lambda rng, shape: rng.poisson(1, shape)),
    "exponential": (0.012, lambda rng, shape: rng.exponential(size=shape)),
    "lognormal": (0.012, lambda rng, shape: rng.lognormal(0, 0.5, shape)),
    "very skewed": (0.04, lambda rng, shape: rng.lognormal(0, 1, shape)),
}


@pytest.mark.parametrize("shape", [(2000, 1), (2000, 2), (2000, 5), (1000, 20)])
@pytest.mark.parametrize("name", CLEAN)
def test_clean_data_are_seldom_flagged(name, shape):
    most, draw = CLEAN[name]
    assert find_outliers(draw(np.random.default_rng(0), shape)).flagged.mean() <= most


@pytest.mark.parametrize(("skewed", "count"), [(True, 50), (True, 150), (False, 50), (False, 350)])
@pytest.mark.parametrize("dimension", [1, 2, 8])
def test_a_cluster_is_flagged_and_little_else(dimension, skewed, count):
    data = np.random.default_rng(1).normal(size=(1000, dimension))
    data[:count, 0] += 20
    flagged = find_outliers(data, skewed=skewed).flagged
    assert flagged[:count].all()
    assert flagged[count:].sum() <= 3


def test_the_known_outliers_of_classic_data():
    assert np.flatnonzero(find_outliers(load("hbk.csv")).flagged).tolist() == list(range(14))
    assert sorted(find_outliers(load("wood.csv")).reasons) == [3, 5, 7, 18]
    assert sorted(list(find_outliers(load("stars_cyg.csv")).reasons)[:4]) == [10, 19, 29, 33]


@pytest.fixture
def table():
    rng = np.random.default_rng(2)
    height = rng.normal(170, 10, 400)
    frame = pd.DataFrame({"height": height, "span": height + rng.normal(0, 2, 400)})
    frame = frame.assign(pulse=rng.normal(70, 8, 400), sugar=rng.normal(5, 0.5, 400)).round(1)
    frame.iloc[:4] = [(170, 170, 700, 50), (160, 185, 70, 5), (170, 170, 7, 5), (199, 199, 98, 3.2)]
    return frame


def test_reasons_name_the_values_to_check(table):
    reasons = find_outliers(table, cutoff=1.9).reasons
    assert list(reasons)[:4] == [0, 1, 2, 3]
    assert reasons[0] == "pulse (700) and sugar (50) are very high"
    assert reasons[1] == "span (185) is high for height (160)"
    assert reasons[2] == "pulse (7) is very low"
    assert all(part in reasons[3] for part in ("high pulse (98)", "high span (199)", "are rare together"))


def test_order_units_and_weights(table):
    found, weights = find_outliers(table), np.arange(400) % 3
    turned = find_outliers(table[::-1] / 2.54)
    assert (turned.flagged[::-1] == found.flagged).all()
    assert turned.cutoff == pytest.approx(found.cutoff)
    weighted = find_outliers(table, sample_weight=weights)
    assert weighted.cutoff == find_outliers(table.to_numpy().repeat(weights, axis=0)).cutoff
    assert weighted.flagged[0]


def test_bad_input_is_refused(table):
    with pytest.raises(ValueError, match="at least 13 rows; got 12"):
        find_outliers(table[:12])
    with pytest.raises(ValueError, match="above 0; got nan"):
        find_outliers(table, cutoff=np.nan)


def test_the_command_needs_only_a_file(cli):
    done = cli("outliers", data_path("hbk.csv"))
    assert (done.code, "14 of 75 rows flagged" in done.err, "row 14: x3 (34)" in done.err) == (0, True, True)
    assert pd.read_csv(io.StringIO(done.out))["flagged"].tolist() == [True] * 14 + [False] * 61


def test_the_command_keeps_every_row_and_says_which_it_could_not_check(cli, table, tmp_path):
    table = table.assign(row=range(1, 401), ChildID=np.arange(400)[::-1] ** 2, code="007", rare=np.nan)
    table = table.assign(site=["a"] * 395 + ["b"] * 5, reason="mine").astype({"pulse": object})
    table.loc[[5, 6, 7], "pulse"], table.loc[8, "rare"] = [np.nan, "refused", 999], 1
    table.to_csv(tmp_path / "data.csv", index=False)
    done = cli("outliers", tmp_path / "data.csv", "--by", "site", "--missing", "999")
    assert done.code == 0
    assert "Using height, span, pulse, sugar; not row (an identifier), ChildID (an identifier)" in done.err
    assert "rare (mostly empty)" in done.err
    printed = pd.read_csv(io.StringIO(done.out), dtype={"code": str})
    pd.testing.assert_frame_equal(printed[["height", "code", "reason"]], table[["height", "code", "reason"]])
    flags, reasons = printed["outliers_flagged"], printed["outliers_reason"]
    assert np.flatnonzero(flags.isna()).tolist() == [5, 6, 7, *range(395, 400)]
    assert set(reasons[5:8]) == {"not checked: pulse is missing or invalid"}
    assert reasons[399] == "not checked: its group has fewer than 13 complete rows"
    assert reasons[1] == "span (185) is high for height (160)"
    assert (reasons.isna() == flags.eq(False)).all()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\nx,y\nz,w\n", (), "Name the columns with --measure"),
        ("a,b\n4,2\n3,5\n", (), "needs at least 10 rows; got 2"),
        ("a,b\n4,2\n3,5\n", ("--measure", "c"), "no column 'c'"),
    ],
)
def test_the_command_refuses_in_a_sentence(cli, tmp_path, text, options, message):
    (tmp_path / "data.csv").write_text(text)
    done = cli("outliers", tmp_path / "data.csv", *options)
    assert (done.code, message in done.err) == (1, True)

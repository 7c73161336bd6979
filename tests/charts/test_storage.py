import copy
import errno
import gzip
import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import quantour as qt
from quantour.charts.documents import CHART, Document
from quantour.charts.joint.shell import model_of
from quantour.charts.loading import from_document
from tests.datasets import data_path
from tests.growth import COLUMNS


def leaves(node, path=()):
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(child, (*path, key))
    else:
        yield path, node


def test_a_reloaded_chart_scores_the_same(chart, chart_file, clinic):
    indices = ["bmi", 1.5, "weight_for_height"]
    for again in (qt.load_chart(chart_file), pickle.loads(pickle.dumps(chart))):
        assert again.screen(clinic, indices=indices).equals(chart.screen(clinic, indices=indices))
        assert again.summary() == chart.summary()


def test_a_format_1_file_still_scores_as_it_did():
    chart, stored = (
        qt.load_chart(data_path("chart_format_1.json")),
        pd.read_csv(data_path("chart_format_1_scores.csv")),
    )
    screened = chart.screen(stored.iloc[:, :4], indices=["bmi", "weight_for_height"])
    assert all(old in new for old, new in zip(stored.reason.fillna(""), screened.reason, strict=True))
    assert screened.flagged.tolist() == stored.flagged.tolist()
    for name in stored.select_dtypes("number"):
        np.testing.assert_allclose(screened[name], stored[name], rtol=1e-9)


def test_a_format_1_file_of_exact_ages_and_covariates_does_too_and_saves_as_format_2(tmp_path):
    (tmp_path / "old.json").write_bytes(
        gzip.decompress(data_path("chart_format_1_exact.json.gz").read_bytes())
    )
    qt.load_chart(tmp_path / "old.json").save(tmp_path / "new.json")
    stored = pd.read_csv(data_path("chart_format_1_exact_scores.csv"))
    for name in ("old.json", "new.json"):
        screened = qt.load_chart(tmp_path / name).screen(
            stored.iloc[:, :5], 0.8, indices=["bmi", 1.5, "weight_for_height"]
        )
        assert screened.status.tolist() == stored.status.tolist()
        np.testing.assert_allclose(
            screened[stored.select_dtypes("number").columns], stored.select_dtypes("number"), rtol=1e-8
        )


def test_the_largest_default_chart_loads(tmp_path):
    rng, names = np.random.default_rng(0), [f"x{place}" for place in range(14)]
    rows = pd.DataFrame(rng.normal(size=(120, 14)), columns=names).assign(t=rng.random(120), site="a")
    one = qt.growth_chart(rows, measures=names[:4], covariates=names[4:], age="t", by="site", log=False)
    replace(model_of(one), fits=dict.fromkeys([*map(str, range(49)), "a"], model_of(one).fit())).save(
        tmp_path / "c.json"
    )
    assert qt.load_chart(tmp_path / "c.json").screen(rows).depth.equals(one.screen(rows).depth)


def test_the_file_holds_no_ones_measurements(children, tmp_path):
    rng = np.random.default_rng(0)
    rows = children.assign(parent=rng.normal(170, 5, len(children)))
    rows[COLUMNS["measures"]] += rng.uniform(0, 0.01, (len(rows), 2))
    qt.growth_chart(rows, **COLUMNS, covariates=["parent"], subject="id", knots=2).save(
        tmp_path / "chart.json"
    )
    stored = [value for _, value in leaves(json.loads((tmp_path / "chart.json").read_text()))]
    private = rows[[*COLUMNS["measures"], "parent"]].to_numpy().ravel()
    numbers = np.round([value for value in stored if isinstance(value, float)], 11)
    assert not np.isin(np.round([*private, *np.log(private)], 11), numbers).any()
    assert not set(rows.id) & set(stored)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: '{"a": 1}', "not a chart file"),
        (lambda text: text.replace('"version":2', '"version":3'), "format 3.*Upgrade"),
        (lambda text: text.replace("[0.0,61.0]", "[0.0,62.0]"), "changed after it was saved"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(chart_file, tmp_path, damage, message):
    (tmp_path / "bad.json").write_text(damage(chart_file.read_text()))
    with pytest.raises(ValueError, match=message):
        qt.load_chart(tmp_path / "bad.json")


def test_a_file_that_an_editor_reformatted_still_loads(chart, chart_file, tmp_path):
    text = json.dumps(json.loads(chart_file.read_text()), indent=1, sort_keys=True)
    (tmp_path / "edited.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert qt.load_chart(tmp_path / "edited.json").summary() == chart.summary()


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
@pytest.mark.parametrize("version", [1, 2])
def test_fuzzed_contents_are_refused_or_work(clinic, chart_file, version):
    """With the checksum out of the way, so that the checks behind it are reached."""
    original = json.loads((data_path("chart_format_1.json") if version == 1 else chart_file).read_text())[
        "chart"
    ]
    places = sorted(
        {
            path[:depth]
            for path, _ in leaves(original)
            if max((key for key in path if isinstance(key, int)), default=0) < 2
            for depth in range(1, len(path) + 1)
        },
        key=str,
    )
    junk = [None, [], [[]], {}, "x", True, -1, 0, 1e140, 1e308, float("nan"), 10**400, [0.5], [[1.0, 2.0]]]
    rng, refused = np.random.default_rng(0), 0
    for _ in range(400):
        *parents, last = places[rng.integers(len(places))]
        node = fuzzed = copy.copy(original)
        for key in parents:
            node[key] = node = copy.copy(node[key])
        node[last] = junk[rng.integers(len(junk))]
        if rng.random() < 0.15:
            del node[last]
        try:
            chart = from_document(Document("fuzzed.json", CHART, version, fuzzed))
            screened = chart.screen(clinic.eval("age_years = 2 + age_months / 12"), check_units=False)
            assert len(screened) == len(clinic)
            assert chart.summary()
        except ValueError:
            refused += 1
    assert refused > 200


def test_a_full_disk_leaves_the_old_file_whole(chart, tmp_path, monkeypatch):
    def run_out_of_space(path, text, **_):
        path.write_bytes(text[:100].encode())
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "chart.json").write_text("old")
    monkeypatch.setattr(Path, "write_text", run_out_of_space)
    with pytest.raises(OSError, match=r"No space left.*chart\.json"):
        chart.save(tmp_path / "chart.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]

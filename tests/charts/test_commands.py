import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import quantour as qt

FIT = ["--age", "age_months", "--measure", "height_cm", "--measure", "weight_kg", "--by", "sex"]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"id": str})


def test_chart_then_screen_match_the_library(cli, children, chart, clinic, tmp_path):
    children.to_csv("reference.csv", sep=";", decimal=",", index=False)
    clinic.to_csv("clinic.csv", index=False)
    fitted = cli(
        "chart",
        "reference.csv",
        *FIT,
        "--out",
        "c.json",
        "--plot",
        "c.png",
        "--centiles",
        "c.xlsx",
    )
    assert (fitted.code, fitted.out.strip()) == (0, chart.summary())
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")
    np.testing.assert_allclose(
        pd.read_excel("c.xlsx", engine="openpyxl").P50, chart.centile_table().P50, atol=1e-6
    )
    screened = cli("screen", "c.json", "clinic.csv", "--coverage", 0.8, "--index", "bmi", "--index", "1.5")
    expected = chart.screen(clinic, 0.8, indices=["bmi", 1.5])
    assert table(screened.out).id.tolist() == clinic.id.tolist()
    assert table(screened.out).flagged.tolist() == expected.flagged.tolist()
    np.testing.assert_allclose(table(screened.out)["index_1.5_z"], expected["index_1.5_z"], atol=1e-6)
    assert f"Flagged {expected.flagged.sum()} of 40" in screened.err


def test_a_clinics_own_spreadsheet(cli, chart, chart_file, girl, tmp_path):
    lines = [
        "Bilan annuel",
        "",
        "Réf;Sexe;Né le;Vu le;Taille;Poids",
        "007;2;03/04/2020;10/10/2022;90,0;12,5",
        "=1+1;1;03/04/2020;10/10/2022;90,0;refusé",
    ]
    (tmp_path / "bilan.csv").write_text("\n".join(lines), encoding="cp1252", newline="\r\n")
    options = ["--column", "sex=Sexe", "--column", "height_cm=Taille", "--column", "weight_kg=Poids"]
    options += ["--birth-date", "Né le", "--visit-date", "Vu le"]
    assert "--date-order" in cli("screen", chart_file, "bilan.csv", *options).err
    options += ["--date-order", "dmy"]
    uncoded = cli("screen", chart_file, "bilan.csv", *options)
    assert uncoded.code == 1
    assert "--group 1=" in uncoded.err
    options += ["--group", "1=male", "--group", "2=female"]
    assert cli("screen", chart_file, "bilan.csv", *options, "--out", "out.xlsx").code == 0
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [("007", "s"), ("=1+1", "s")]
    assert [cell.value for cell in sheet["G"]] == ["status", "ok", "invalid"]
    assert sheet["J2"].value == pytest.approx(chart.screen(girl(age_months=920 / 30.4375)).depth[0], rel=1e-5)
    assert "\n'=1+1," in cli("screen", chart_file, "bilan.csv", *options).out


def test_refusals_are_one_sentence_and_lose_nothing(cli, chart_file, clinic, tmp_path):
    clinic.to_csv("clinic.csv", index=False)
    clinic.rename(columns={"weight_kg": "[red]mass"}).to_csv("renamed.csv", index=False)
    (tmp_path / "link.csv").hardlink_to("clinic.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, message in [
        (["screen", chart_file, "clinic.csv", "--out", "./clinic.csv"], "is also an input"),
        (["screen", chart_file, "clinic.csv", "--out", "link.csv"], "is also an input"),
        (["screen", chart_file, "clinic.csv", "--out", "nowhere/out.csv"], "folder does not exist"),
        (["screen", chart_file, "clinic.csv", "--coverage", "95", "--out", "out.csv"], "pass 0.95"),
        (["screen", chart_file, "renamed.csv"], "'[red]mass'. Name your own with"),
        (["screen", chart_file, "absent.csv"], "absent.csv"),
        (["screen", "clinic.csv", "clinic.csv"], "not a chart file"),
        (["chart", "clinic.csv", *FIT, "--out", "c.json"], "needs 100 to"),
        (["chart", "clinic.csv", *FIT, "--out", "c.json", "--report", "c.json"], "another output"),
        (["chart", "clinic.csv", *FIT, "--out", "c.json", "--plot", "c.doc"], "cannot be '.doc'"),
    ]:
        refused = cli(*arguments)
        assert (refused.code, refused.out) == (1, "")
        assert message in refused.err
        assert refused.err.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_demo_screens_held_out_children_and_writes_its_files(cli, tmp_path):
    demo = cli("demo")
    assert demo.code == 0
    standard, joint = demo.out.split("\n2. ")
    assert "severely obese" in standard
    assert "for height" in joint.partition("only the joint chart")[2]
    assert qt.load_chart("quantour-demo/chart.json").groups == ["female", "male"]
    assert (tmp_path / "quantour-demo" / "chart.png").stat().st_size > 50_000

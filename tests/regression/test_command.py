import pandas as pd
import pytest
from numpy.testing import assert_allclose

import quantour as qt
from tests.datasets import data_path


def test_it_prints_and_saves_what_the_library_gives(cli, engel, tmp_path):
    out, picture = tmp_path / "coef.csv", tmp_path / "fit.png"
    options = ["--tau", "0.25,0.5", "--tau", "0.75", "--se", "nid", "--out", out, "--plot", picture]
    done = cli("regress", data_path("engel.csv"), "foodexp ~ income", *options)
    summary = qt.quantile_regression("foodexp ~ income", engel, [0.25, 0.5, 0.75]).summary("nid")
    assert done.code == 0
    assert done.out.startswith(str(summary))
    assert "F(2, 703) = 15.56" in done.out
    assert_allclose(pd.read_csv(out).std_error, summary.to_frame().std_error)
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_file_as_people_save_it_gives_the_clean_result(cli, children, tmp_path):
    children = children.round(1).assign(home=children.index // 3)
    children.loc[4, "sex"] = None
    messy = children.rename(columns=str.upper)
    messy.loc[[4, 5], "SEX"] = ["n/a", f" {children.sex[5].title()}"]
    children.to_csv(tmp_path / "clean.csv", index=False)
    (tmp_path / "messy.csv").write_text("Clinic visits\n\n" + messy.to_csv(index=False, sep=";", decimal=","))
    clean, other = (
        cli("regress", tmp_path / name, "log(weight) ~ height + sex", "--cluster", "home", "--n-boot", 20)
        for name in ("clean.csv", "messy.csv")
    )
    assert (other.code, other.out) == (0, clean.out)
    assert "missing value: 1" in clean.out


def test_leverage_and_the_dot(cli):
    done = cli("regress", data_path("stars_cyg.csv"), "log_light ~ .", "--leverage", "idrgp")
    assert "3.28205" in done.out
    assert "left out for their leverage (idrgp): 6" in done.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["foodexp ~ incom"], "Did you mean 'income'"),
        (["foodexp ~ income", "--tau", "95"], "pass 0.95"),
        (["foodexp ~ income", "--tau", "half"], "--tau takes numbers"),
        (["foodexp ~ income", "--out", "engel.csv"], "also an input"),
        (["foodexp ~ income", "--se", "rank"], "--se cannot be 'rank'"),
        (["foodexp"], "response ~ predictors"),
    ],
)
def test_mistakes_get_a_sentence(cli, engel, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    engel.to_csv("engel.csv", index=False)
    done = cli("regress", "engel.csv", *arguments)
    assert (done.code, done.out) == (1, "")
    assert message in done.err


def test_a_panel_with_a_test_its_effects_and_a_table(cli, panel, tmp_path):
    panel.loc[0, "x"] = 999
    panel.to_csv(tmp_path / "panel.csv", index=False)
    formula, errors = "y ~ x + z | person + year", {"cluster": ["person", "year"]}
    options = ["--cluster", "person", "--cluster", "year", "--test", "x", "--test", "z", "--missing", "999"]
    outputs = ["--effects", tmp_path / "effects.csv", "--table", tmp_path / "table.tex"]
    done = cli("regress", tmp_path / "panel.csv", formula, *options, *outputs)
    fit = qt.quantile_regression(formula, panel, missing=[999])
    assert (done.code, done.err) == (0, "")
    assert done.out == f"{fit.summary(**errors)}\n\n{fit.test_terms(['x', 'z'], **errors)}\n"
    effects = pd.read_csv(tmp_path / "effects.csv").query("term == 'year'")
    assert_allclose(effects[["category", "effect"]], fit.effects["year"].reset_index())
    assert "person effects & Yes" in (tmp_path / "table.tex").read_text(encoding="utf-8")


def test_several_formulas_are_set_side_by_side(cli, panel, tmp_path):
    panel.to_csv(tmp_path / "panel.csv", index=False)
    formulas = ["y ~ x + C(year)", "y ~ x | person + year"]
    done = cli("regress", tmp_path / "panel.csv", *formulas, "--hide", "year", "--out", tmp_path / "coef.csv")
    fits = [qt.quantile_regression(formula, panel) for formula in formulas]
    assert done.out == f"{qt.regression_table(fits, hide='year')}\n"
    assert pd.read_csv(tmp_path / "coef.csv").formula.unique().tolist() == formulas

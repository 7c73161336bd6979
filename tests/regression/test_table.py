import numpy as np
import openpyxl
import pytest

import quantour as qt

pytestmark = pytest.mark.filterwarnings("error")


def test_levels_stand_side_by_side(engel):
    table = qt.regression_table(qt.quantile_regression("foodexp ~ income", engel, [0.25, 0.75]), "nid")
    assert str(table).splitlines()[1:11] == [
        "                        foodexp",
        "              tau = 0.25     tau = 0.75",
        "------------------------------------------",
        "income             0.474***       0.644***",
        "                  (0.029)        (0.023)",
        "Intercept         95.484***      62.397***",
        "                 (21.392)       (16.305)",
        "------------------------------------------",
        "Observations         235            235",
        "Pseudo-R²          0.554          0.697",
    ]


def test_models_share_their_lines_and_hide_their_effects(panel):
    formulas = {
        "Pooled": "y ~ x + C(year)",
        "Dummies": "y ~ x + z + C(person)",
        "Bar": "y ~ x | person + year",
    }
    fits = {name: qt.quantile_regression(formula, panel) for name, formula in formulas.items()}
    frame = qt.regression_table(fits, hide="year", labels={"x": "Tenure"}, stars=False).to_frame()
    rows = {term: cells for term, *cells in frame.to_numpy().tolist()}
    assert frame.columns[1] == "Pooled, y, tau = 0.5"
    assert rows["Tenure"] == [f"{fit.coef['x']:.3f}" for fit in fits.values()]
    assert frame.iloc[1, 1:].tolist() == [f"({fit.std_errors()['x']:.3f})" for fit in fits.values()]
    assert [bool(cell) for cell in rows["z"] + rows["Intercept"]] == [False, True, False, True, False, False]
    assert (rows["year effects"], rows["person effects"]) == (["Yes", "No", "Yes"], ["No", "Yes", "Yes"])
    assert any(term.startswith("Bar: ") and "clustered by person (60 clusters)" in term for term in rows)


def test_small_coefficients_keep_their_figures_and_limits_can_replace_errors(engel):
    fit = qt.quantile_regression("log(foodexp) ~ income", engel)
    lower, upper = (limit["income"] for limit in fit.conf_int(confidence=0.9))
    cells = qt.regression_table(fit, terms="income", confidence=0.9).to_frame().iloc[:2, 1].tolist()
    assert cells == [f"{fit.coef['income']:.6f}***", f"[{lower:.6f}, {upper:.6f}]"]


def test_names_stay_text(engel, tmp_path):
    name = r"=<b>$5_%&\input{x}"
    fit = qt.quantile_regression("foodexp ~ income", engel)
    table = qt.regression_table({"[a]\n<i>": fit}, labels={"income": name})
    assert "<b>" not in table.to_html()
    assert "<i>" not in table.to_html()
    assert r"=\textless{}b\textgreater{}\$5\_\%\&\textbackslash{}input\{x\} & " in table.to_latex()
    table.save(tmp_path / "table.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "table.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == (name, "s")


def test_a_missing_error_is_marked_and_explained(children):
    children.loc[:1, "sex"] = "unknown"
    with pytest.warns(UserWarning, match=r"no standard error for sex\[T.unknown\]"):
        table = qt.regression_table(qt.quantile_regression("weight ~ sex", children))
    assert "(n/a)" in str(table)
    assert "nan" not in str(table)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: qt.regression_table([]), "got none"),
        (lambda fit: qt.regression_table([fit, np.ones(2)]), "got ndarray"),
        (lambda fit: qt.regression_table(fit, terms="incom"), "Did you mean 'income'"),
        (lambda fit: qt.regression_table([fit] * 101), "holds 100 columns"),
        (lambda fit: qt.regression_table(fit).save("table.docx"), "must end in .txt"),
    ],
)
def test_mistakes_get_a_sentence(engel, call, message):
    with pytest.raises(ValueError, match=message):
        call(qt.quantile_regression("foodexp ~ income", engel))


def test_greek_and_signs_are_set_as_mathematics(engel):
    fit = qt.quantile_regression("foodexp ~ income", engel)
    latex = qt.regression_table(fit, labels={"income": "Δβ ≥ 5 m⁻¹"}).to_latex()
    assert r"$\Delta$$\beta$ $\geq$ 5 m$^-$$^1$" in latex
    assert latex.isascii()
    with pytest.warns(UserWarning, match="pdflatex may not know 年"):
        qt.regression_table(fit, labels={"income": "年"}).to_latex()


def test_baselines_weights_and_stray_labels_are_named(panel):
    panel = panel.assign(D=np.array(list("abc"))[panel.person % 3], w=1 + panel.person % 2)
    fits = [
        qt.quantile_regression("y ~ x + D", panel),
        qt.quantile_regression("y ~ x + D", panel[panel.D != "a"], sample_weight="w"),
    ]
    with pytest.warns(UserWarning, match="nothing in the table by 'intercep'"):
        frame = qt.regression_table(fits, labels={"intercep": "Constant", "D[T.c]": "c"}).to_frame()
    rows = {term: cells for term, *cells in frame.to_numpy().tolist()}
    assert [bool(cell) for cell in rows["c (vs a)"] + rows["c (vs b)"]] == [True, False, False, True]
    assert "The baseline of D is a in (1); b in (2)." in rows
    assert rows["Weighted"] == ["No", "Yes"]

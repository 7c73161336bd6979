"""Joint tests, against the answers that anova_answers.R stored."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import quantour as qt
from tests.datasets import load

pytestmark = pytest.mark.filterwarnings("error")
R = json.loads(Path(__file__).with_name("anova_answers.json").read_text())
LEVELS = [0.25, 0.5, 0.75]


@pytest.fixture
def firms():
    return pd.read_csv(Path(__file__).with_name("anova_panel.csv"))


def figures(test):
    return np.column_stack([np.full(len(test.tau), test.df[0]), test.df[1], test.statistic, test.p_value])


def assert_agrees(test, answer):
    # quantreg takes 1.5e-8 off each gap between fits, which shows in the sixth figure of a tiny p-value.
    assert_allclose(figures(test), R[answer], rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize(("method", "answer"), [("nid", "hbk"), ("ker", "hbk_ker")])
def test_terms_and_nested_models_agree_with_anova(method, answer):
    larger, smaller = (qt.quantile_regression(f, load("hbk.csv"), LEVELS) for f in ("y ~ .", "y ~ x1"))
    assert_agrees(larger.test_terms(["x2", "x3"], method), answer)
    assert_agrees(larger.test_nested(smaller, method), answer)


@pytest.mark.parametrize("term", ["ns(income, df=3)", "ns(income,df = 3)", "income"])
def test_a_spline_is_tested_whole_however_it_is_named(engel, term):
    assert_agrees(
        qt.quantile_regression("foodexp ~ ns(income, df=3)", engel, LEVELS).test_terms(term, "nid"), "spline"
    )


def test_weights(engel):
    formula = "foodexp ~ income + log(income) + sqrt(income)"
    fit = qt.quantile_regression(formula, engel, LEVELS, sample_weight=engel.index % 3 + 1)
    assert_agrees(fit.test_terms(["log(income)", "sqrt(income)"], "nid"), "weighted")


@pytest.mark.parametrize("effect", ["+ C(firm)", "| firm"])
def test_sparse_designs_agree_with_anova(firms, effect):
    larger, fewer, pooled = (
        qt.quantile_regression(formula, firms, LEVELS)
        for formula in (f"y ~ a + b + c {effect}", f"y ~ a {effect}", "y ~ a + b + c")
    )
    assert_agrees(larger.test_terms(["b", "c"], "nid"), "slopes")
    assert_agrees(larger.test_nested(fewer, "nid"), "slopes")
    assert_agrees(larger.test_terms("firm", "nid"), "firms")
    assert_agrees(larger.test_nested(pooled, "nid"), "firms")


@pytest.mark.parametrize("method", ["nid", "ker"])
def test_every_effects_error_agrees_with_quantreg(firms, method):
    fit = qt.quantile_regression("y ~ a + b + c + C(firm)", firms)
    assert_allclose(fit.std_errors(method), R[f"panel_{method}"], rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"cluster": "home"}])
def test_a_line_is_nested_in_a_curve_that_does_not_name_it(children, options):
    children["home"] = children.index // 10
    curve, powers, line = (
        qt.quantile_regression(f"height ~ {terms}", children, LEVELS)
        for terms in ("bs(age) + sex", "age + I(age**2) + I(age**3) + sex", "sex + age")
    )
    expected = powers.test_terms(["I(age ** 2)", "I(age ** 3)"], **options)
    assert_allclose(figures(curve.test_nested(line, **options)), figures(expected), rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"n_boot": 30}, {"cluster": "home"}, {"cluster": ["home", "age"]}])
def test_one_coefficient_is_tested_as_in_the_summary(children, options):
    fit = qt.quantile_regression("weight ~ height + sex", children.assign(home=children.index // 10))
    row, test = fit.summary(**options).to_frame().iloc[2], fit.test_terms("sex", **options)
    assert_allclose([test.statistic, test.p_value], [row.t**2, row.p_value])
    assert str(test).startswith("Test that sex has no effect\n  tau = 0.5: F(1, ")


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("weight ~ height", {}, "cannot express height"),
        ("weight ~ sex + age", {}, "the same model"),
        ("weight ~ sex + I(age / 12)", {}, "the same model"),
        ("height ~ age", {}, "same response"),
        ("weight ~ age", {"sample_weight": "height"}, "same weights"),
        ("weight ~ age", {"tau": 0.9}, "use test_equal_slopes"),
        ("weight ~ age", {"missing": [3]}, "the same rows"),
    ],
)
def test_models_that_are_not_nested_get_a_sentence(children, formula, options, message):
    with pytest.raises(ValueError, match=message):
        qt.quantile_regression("weight ~ age + sex", children).test_nested(
            qt.quantile_regression(formula, children, **options)
        )


def test_too_few_clusters_for_a_joint_test_give_nan_and_the_reason(children):
    fit = qt.quantile_regression("height ~ bs(age, df=8)", children)
    with pytest.warns(UserWarning, match="too few clusters or resamples for 8 restrictions"):
        assert np.isnan(fit.test_terms("age", cluster=children.index % 6).p_value)


def test_a_variable_is_tested_in_every_term_that_uses_it(children):
    fit, smaller = (
        qt.quantile_regression(f"weight ~ {t}", children, LEVELS) for t in ("age * C(sex)", "age")
    )
    assert fit.test_terms("sex").hypothesis == "C(sex) and age:C(sex) have no effect"
    assert_allclose(figures(fit.test_terms("sex")), figures(fit.test_nested(smaller)))
    assert fit.test_terms("age", alone=True).hypothesis == "age has no effect"
    for name in ("C(sex):age", "sex : age"):
        assert fit.test_terms(name).hypothesis == "age:C(sex) has no effect"

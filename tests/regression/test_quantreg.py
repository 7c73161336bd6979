"""Agreement with R's quantreg, from the answers that quantreg_answers.R stored."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import quantour as qt
from tests.datasets import load

R = json.loads(Path(__file__).with_name("quantreg_answers.json").read_text())
MODELS = {
    "engel": ("engel.csv", "foodexp ~ income"),
    "weighted_engel": ("engel.csv", "foodexp ~ income"),
    "stars": ("stars_cyg.csv", "log_light ~ log_te"),
    "hbk": ("hbk.csv", "y ~ x1 + x2 + x3"),
}


def fitted(name, taus):
    file, formula = MODELS[name]
    data = load(file)
    weights = np.arange(len(data)) % 3 + 1 if name.startswith("weighted") else None
    return qt.quantile_regression(formula, data, taus, sample_weight=weights)


@pytest.mark.parametrize("name", MODELS)
def test_coefficients_and_objectives(name):
    fit = fitted(name, R["taus"])
    assert_allclose(fit.coef, R[name]["coef"], rtol=1e-10)
    assert_allclose(fit.objective, R[name]["objective"], rtol=1e-10)
    assert list(fit.certificate().unique) == [not doubt for doubt in R[name]["doubtful"]]


@pytest.mark.parametrize("method", ["iid", "nid", "ker"])
@pytest.mark.parametrize("name", MODELS)
def test_standard_errors(name, method):
    assert_allclose(fitted(name, R["taus"]).std_errors(method), R[name][method], rtol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_equality_of_slopes(name):
    test = fitted(name, [0.75, 0.25, 0.5]).test_equal_slopes("nid")
    assert_allclose([*test.df, test.statistic, test.p_value], R[name]["quartile_test"], rtol=1e-6)


@pytest.mark.parametrize("term", R["curves"])
def test_curves(engel, term):
    fit = qt.quantile_regression(f"foodexp ~ {term}", engel, 0.75)
    assert_allclose(fit.predict({"income": [400, 700, 1000, 2000]}), R["curves"][term], rtol=1e-9)

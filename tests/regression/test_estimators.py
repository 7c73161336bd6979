import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, SplineTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import quantour as qt
from quantour.formulas.design import build_design


@pytest.mark.filterwarnings("ignore:The training rows")
@parametrize_with_checks(
    [qt.QuantileRegressor(), qt.QuantileRegressor(alpha=0.01), qt.DirectionalRegressor(n_directions=12)]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("units", [[1, 1], [1, 1e-9], [1e-3, 1e-3]])
def test_units_do_not_change_the_slope(engel, units):
    scaled = pl.from_pandas(engel * units)
    fit = qt.QuantileRegressor(0.9).fit(scaled[["income"]], scaled["foodexp"])
    assert fit.coef_[0] * units[0] / units[1] == pytest.approx(0.6862995, abs=1e-7)


def test_several_levels_are_ordered_and_scored_by_check_loss(engel):
    levels, X = [0.9, 0.1, 0.5], engel[["income"]].to_numpy()
    fit = qt.QuantileRegressor(levels).fit(X, engel.foodexp)
    same = qt.quantile_regression("foodexp ~ income", engel, levels)
    for ordered in (True, False):
        assert_allclose(
            fit.predict([[100]], ordered=ordered), same.predict({"income": [100]}, ordered=ordered)
        )
    assert fit.score(X, engel.foodexp) == pytest.approx(same.pseudo_r2.mean(), abs=1e-4)


@pytest.mark.filterwarnings("error")
def test_default_encoders_and_splines_work_despite_their_redundant_columns(children):
    columns = make_column_transformer((SplineTransformer(n_knots=3), ["age"]), (OneHotEncoder(), ["sex"]))
    pipeline = make_pipeline(columns, qt.QuantileRegressor(0.9)).fit(children, children.weight)
    same = qt.quantile_regression("weight ~ bs(age, knots=[31.5]) + sex", children, 0.9)
    assert_allclose(pipeline.predict(children), same.predict())
    assert pipeline[-1].redundant_.sum() == 2


def test_a_category_that_training_lacked_is_not_passed_as_ordinary(children):
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), qt.QuantileRegressor())
    pipeline.fit(children[["sex"]].to_numpy(), children.weight)
    with pytest.warns(UserWarning, match=r"1 of these rows \(first: index 1\)"):
        pipeline.predict([["male"], ["other"]])


@pytest.mark.parametrize(
    ("estimator", "target"),
    [(qt.QuantileRegressor(0.9), "height"), (qt.DirectionalRegressor(n_directions=12), ["height", "weight"])],
)
def test_a_grid_search_prefers_the_curve(children, estimator, target):
    search = GridSearchCV(
        make_pipeline(PolynomialFeatures(), estimator), {"polynomialfeatures__degree": [1, 3]}
    )
    assert search.fit(children[["age"]], children[target]).best_params_ == {"polynomialfeatures__degree": 3}


def test_the_directional_estimator_matches_the_formula(children):
    X, Y = children[["age"]], children[["height", "weight"]]
    fit = qt.DirectionalRegressor(0.1, n_directions=24).fit(X, Y)
    same = qt.directional_regression("height + weight ~ age", children, 0.1, n_directions=24)
    assert_allclose(fit.coef_, same.coef[..., 1:])
    assert_allclose(fit.predict_regions(X[:1])[0].vertices, same.at(children[:1]).vertices)
    assert np.array_equal(fit.contains(X, Y), same.contains())
    assert_allclose(fit.predict(X)[:, 1], qt.quantile_regression("weight ~ age", children).predict())


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(300, 8), (40, 90)])
def test_alpha_means_what_it_does_in_scikit_learn(kind, fit_intercept, shape):
    rng = np.random.default_rng(0)
    X, weight = rng.normal(1, 2, shape), rng.integers(0, 4, shape[0])
    y = 5 + X[:, 0] - 2 * X[:, 1] + rng.normal(size=len(X))
    options = {"alpha": 0.05, "fit_intercept": fit_intercept}
    ours = qt.QuantileRegressor([0.8, 0.3], **options).fit(kind(X), y, weight)
    for level, tau in enumerate([0.8, 0.3]):
        theirs = linear_model.QuantileRegressor(quantile=tau, **options).fit(X, y, weight)
        assert_allclose(ours.coef_[level], theirs.coef_, atol=1e-8)
        assert np.array_equal(ours.coef_[level] == 0, np.abs(theirs.coef_) < 1e-10)
        assert_allclose(ours.predict(kind(X), ordered=False)[:, level], theirs.predict(X), atol=1e-7)


@pytest.mark.parametrize("alpha", [-1, np.nan, np.inf, [0.1, 0.2], "auto"])
def test_alpha_is_one_number(engel, alpha):
    with pytest.raises(ValueError, match="alpha must"):
        qt.QuantileRegressor(alpha=alpha).fit(engel[["income"]], engel.foodexp)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("people", [60, 1500])
def test_one_hot_panels_stay_sparse(people):
    rng, rows = np.random.default_rng(0), np.arange(5 * people)
    panel = pd.DataFrame({"person": rows // 5, "year": rows % 5, "x": rng.normal(size=len(rows))})
    panel = panel.assign(y=panel["x"] + panel["person"] % 7 + rng.normal(size=len(rows)))
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["person", "year"]), ("passthrough", ["x"])
    )
    pipeline = make_pipeline(columns, qt.QuantileRegressor(0.7)).fit(panel, panel["y"])
    X = build_design("y ~ x | person + year", panel, None, {}, allow_sparse=True).X
    same = qt.fit_quantile(X, panel["y"], 0.7).coef
    assert pipeline[-1].coef_[-1] == pytest.approx(same[0])
    assert pipeline[-1].redundant_.sum() == 2
    assert_allclose(pipeline.predict(panel), X @ same, atol=1e-9)
    with pytest.warns(UserWarning, match=r"1 of these rows \(first: index 1\)"):
        pipeline.predict(panel[:2].assign(person=[0, -1]))
    far = panel.assign(x=np.where(rows < 9, 80, panel["x"]))
    pipeline.set_params(quantileregressor__leverage="idrgp").fit(far, far["y"])
    assert pipeline[-1].coef_[-1] == pytest.approx(1, abs=0.2)
